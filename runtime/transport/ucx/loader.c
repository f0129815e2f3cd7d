#include "runtime/transport/ucx/loader.h"

#include "runtime/transport/ucx/send_buffer.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* For a context and a worker with the verbs or TCP, and a first connection each way. */
    DESCRIPTORS = 24
};

struct bh_ucx_library bh_ucx;

static struct {
    bool environment_is_set, is_loaded, is_shared;
} loader;

void bh_ucx_set_environment(void)
{
    const struct bh_send_buffer_choice send_buffer = bh_send_buffer_choose();
    const struct bh_ucx_choice choices[] = {
        /* UCX acts on these while it is being loaded. A crash or a hang-up must end the rank, and
         * the application's mmap is its own. */
        {"UCX_ERROR_SIGNALS", ""},
        {"UCX_DEBUG_SIGNO", "0"},
        {"UCX_MEM_EVENTS", "n"},

        /* ucp_config_modify names a transport's keys without TCP_ in UCX 1.13 and with it in later
         * versions, and 1.13 accepts the wrong form without applying it. So these go here too. */

        /* Segments that hold a whole frame make a copying send as fast as a zero-copy one. */
        {"UCX_TCP_TX_SEG_SIZE", "129k"},
        {"UCX_TCP_RX_SEG_SIZE", "129k"},
        {"UCX_TCP_SNDBUF", send_buffer.text},
        /* A blocking connect stalls for minutes on a lost node, and a refused one can abort. */
        {"UCX_TCP_CONN_NB", "y"},
        /* One attempt. After a reset in mid-handshake a second can abort the peer. */
        {"UCX_TCP_MAX_CONN_RETRIES", "1"},
        /* One event can close a connection whose own event comes later in the batch. */
        {"UCX_TCP_MAX_POLL", "1"},
        /* Heartbeats decide when a silent peer has failed. */
        {"UCX_TCP_KEEPIDLE", "inf"},
    };

    for (size_t i = 0; i < BH_COUNT_OF(choices); i++)
        if (setenv(choices[i].variable, choices[i].value, 0) != 0)
            bh_die("cannot set %s: %s", choices[i].variable, bh_explain_errno(errno));
    loader.environment_is_set = true;
}

/* A version that lacks the option does without. */
static void set_global_option(const struct bh_ucx_choice *choice)
{
    if (getenv(choice->variable) == NULL)
        bh_ucx.ucs_global_opts_set_value(bh_ucx_key_of(choice), choice->value);
}

/* Every operation names its type of memory, so UCX needs no hooks on the application's
 * allocations. */
void bh_ucx_allow_cuda(void)
{
    if (loader.is_shared)
        return;
    set_global_option(&(struct bh_ucx_choice){"UCX_MODULES", "^gdrcopy,rocm*,ze*,cma"});
    set_global_option(&(struct bh_ucx_choice){"UCX_MEMTYPE_CACHE", "n"});
}

static void set_global_options(void)
{
    const struct bh_ucx_choice choices[] = {
        /* A failed peer is routine here, not an error to print. */
        {"UCX_LOG_LEVEL", bh_settings.verbose ? "warn" : "fatal"},
        {"UCX_WARN_UNUSED_ENV_VARS", "n"},
        /* Its GPU modules would load their drivers; see bh_ucx_allow_cuda. Under Yama,
         * cma would let any process trace this one. */
        {"UCX_MODULES", "^cuda*,rocm*,ze*,cma"},
    };

    for (size_t i = 0; i < BH_COUNT_OF(choices); i++)
        set_global_option(&choices[i]);
}

static int resolve_functions(void)
{
    /* By name first, so that LD_LIBRARY_PATH can choose another build. */
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);

    if (library == NULL)
        library = dlopen(BH_UCX_LIBDIR "/libucp.so.0", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        const char *why = dlerror();

        if (strstr(why, strerror(EMFILE)) != NULL)
            return bh_error(MPI_ERR_OTHER, "cannot load UCX: %s", bh_explain_errno(EMFILE));
        return bh_error(MPI_ERR_OTHER, "cannot load UCX: %s; install it (Debian: libucx0)", why);
    }
#define RESOLVE(name)                                                                              \
    *(void **)&bh_ucx.name = dlsym(library, #name);                                                \
    if (bh_ucx.name == NULL)                                                                       \
        return bh_error(MPI_ERR_OTHER, "this UCX lacks " #name "; 1.13 or later is needed");
    BH_UCX_FUNCTIONS(RESOLVE)
#undef RESOLVE
    return MPI_SUCCESS;
}

int bh_ucx_check_descriptors(void)
{
    int spares[DESCRIPTORS], count = 0, error;

    while (count < DESCRIPTORS && (spares[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    error = count == DESCRIPTORS
                ? MPI_SUCCESS
                : bh_error(MPI_ERR_OTHER, "cannot start UCX, which needs %d more descriptors: %s",
                           DESCRIPTORS - count, bh_explain_errno(errno));
    while (count > 0)
        close(spares[--count]);
    return error;
}

int bh_ucx_load(void)
{
    int error;

    bh_check(loader.environment_is_set);
    if (loader.is_loaded)
        return MPI_SUCCESS;
    /* If the application has loaded UCX for itself, the process-wide options are its own. */
    loader.is_shared = dlopen("libucs.so.0", RTLD_NOW | RTLD_NOLOAD) != NULL;
    error = resolve_functions();
    loader.is_loaded = error == MPI_SUCCESS;
    if (loader.is_loaded && !loader.is_shared)
        set_global_options();
    return error;
}
