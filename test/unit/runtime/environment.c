/* Start-up changes the environment only before its first thread, and UCX still gets Bulkhead's
 * choices, or the user's. Linked with --wrap for setenv and unsetenv. */
#include "runtime/init.h"
#include "runtime/pmix/client.h"
#include "runtime/transport/ucx/context.h"
#include "runtime/transport/ucx/send_buffer.h"
#include "runtime/transport/ucx/ucx.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "test/unit/runtime/cases.h"

#include <dlfcn.h>
#include <mpi.h>
#include <sys/resource.h>
#include <sys/stat.h>

int __real_setenv(const char *name, const char *value, int overwrite);
int __real_unsetenv(const char *name);
int __wrap_setenv(const char *name, const char *value, int overwrite);
int __wrap_unsetenv(const char *name);

static nlink_t threads_at_start; /* 0 until the runtime starts */

/* A sanitizer may have a thread of its own, so only changes of this number mean something. */
static nlink_t count_threads(void)
{
    struct stat tasks;

    EXPECT(stat("/proc/self/task", &tasks) == 0);
    return tasks.st_nlink;
}

int __wrap_setenv(const char *name, const char *value, int overwrite)
{
    EXPECT(threads_at_start == 0 || count_threads() == threads_at_start);
    return __real_setenv(name, value, overwrite);
}

int __wrap_unsetenv(const char *name)
{
    EXPECT(threads_at_start == 0 || count_threads() == threads_at_start);
    return __real_unsetenv(name);
}

static void start(const char *transport)
{
    setenv("BULKHEAD_TRANSPORT", transport, 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    threads_at_start = count_threads();
    EXPECT(bh_runtime_init(&(struct bh_runtime_callbacks){0}) == MPI_SUCCESS);
    EXPECT(count_threads() > threads_at_start);
}

static void stop(void)
{
    bh_runtime_leave();
    bh_runtime_fini();
}

static int count_ucx_variables(void)
{
    int count = 0;

    for (char **entry = environ; *entry != NULL; entry++)
        count += strncmp(*entry, "UCX_", 4) == 0;
    return count;
}

static void *ucx_function(const char *name)
{
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD);

    EXPECT(library != NULL && dlsym(library, name) != NULL);
    return dlsym(library, name);
}

static const char *global_option(const char *key)
{
    static char value[128];
    __typeof__(ucs_global_opts_get_value) *get;

    *(void **)&get = ucx_function("ucs_global_opts_get_value");
    EXPECT(get(key, value, sizeof value) == UCS_OK);
    return value;
}

/* UCX's list of the transports and devices that a context on loopback uses. */
static const char *resources(void)
{
    static char text[8192];
    FILE *file = fmemopen(text, sizeof text - 1, "w");
    __typeof__(ucp_context_print_info) *print;
    struct bh_ucx_context context;

    *(void **)&print = ucx_function("ucp_context_print_info");
    EXPECT(file != NULL &&
           bh_ucx_context_open(&context, &(struct bh_data_device){"lo"}, 1) == MPI_SUCCESS);
    print(context.handle, file);
    fclose(file);
    bh_ucx_context_close(&context);
    return text;
}

static void a_job_on_one_node_is_spared_ucx(void)
{
    setenv("BULKHEAD_PARENT", "port", 1);
    setenv("BULKHEAD_RAS_ADDR", "localhost:1", 1);
    start("auto");
    EXPECT(count_ucx_variables() == 0 && dlopen("libucs.so.0", RTLD_NOW | RTLD_NOLOAD) == NULL);
    EXPECT(getenv("BULKHEAD_PARENT") == NULL && getenv("BULKHEAD_RAS_ADDR") == NULL);
    EXPECT_TEXT(bh_settings.parent, "port");
    stop();
}

static void ucx_gets_our_choices(void)
{
    struct sigaction before, after;

    sigaction(SIGSEGV, NULL, &before);
    start("ucx");
    sigaction(SIGSEGV, NULL, &after);
    EXPECT(after.sa_handler == before.sa_handler);
    EXPECT(bh_ucx_version() != NULL);
    EXPECT_TEXT(global_option("LOG_LEVEL"), "FATAL");
    EXPECT_IN(global_option("MODULES"), "^cuda*");
    EXPECT_IN(global_option("MODULES"), ",cma");
    EXPECT_IN(resources(), "tcp/lo");
    EXPECT_NOT_IN(resources(), "posix/");
    /* As many as doc/transports.md says that children inherit. */
    EXPECT(count_ucx_variables() == 10 && getenv("UCX_TCP_CONN_NB") != NULL);
    stop();
}

static void the_users_variables_win(void)
{
    const char *max_poll;

    setenv("UCX_TCP_MAX_POLL", "2", 1);
    setenv("UCX_LOG_LEVEL", "error", 1);
    setenv("UCX_TLS", "tcp,posix", 1);
    start("ucx");
    max_poll = getenv("UCX_TCP_MAX_POLL");
    EXPECT(max_poll != NULL && strcmp(max_poll, "2") == 0);
    EXPECT_TEXT(global_option("LOG_LEVEL"), "ERROR");
    EXPECT_IN(resources(), "posix/");
    stop();
}

static void no_more_is_counted_on_than_a_socket_gets(void)
{
    static const struct {
        const char *value;
        uint32_t bytes;
    } rows[] = {{"AUTO", 40 << 10}, {"8k", 8 << 10}, {"8kb", 0}, {"4g", 0}, {"inf", 0}};

    for (size_t i = 0; i < BH_COUNT_OF(rows); i++) {
        setenv("UCX_TCP_SNDBUF", rows[i].value, 1);
        EXPECT(bh_send_buffer_sure_bytes() <= rows[i].bytes);
        EXPECT(bh_send_buffer_sure_bytes() > 0 || rows[i].bytes == 0);
    }
}

/* UCX would assert if they ran out halfway. */
static void too_few_descriptors_are_named(void)
{
    struct bh_ucx_context context;
    struct rlimit limit;

    bh_ucx_set_environment();
    EXPECT(bh_ucx_load() == MPI_SUCCESS && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){12, limit.rlim_max}) == 0);
    EXPECT(bh_ucx_context_open(&context, &(struct bh_data_device){"lo"}, 1) == MPI_ERR_OTHER);
    EXPECT_IN(bh_error_explanation(MPI_ERR_OTHER), "`ulimit -n` is 12");
    EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static void only_other_launchers_may_span_nodes(void)
{
    EXPECT(!bh_pmix_may_span_nodes());
    setenv("PMIX_NAMESPACE", "bulkhead-1-a", 1);
    EXPECT(!bh_pmix_may_span_nodes());
    setenv("PMIX_NAMESPACE", "slurm.pmix.1.0", 1);
    EXPECT(bh_pmix_may_span_nodes());
    setenv("_BULKHEAD_JOINED", "slurm.pmix.1.0", 1);
    EXPECT(!bh_pmix_may_span_nodes());
}

int main(void)
{
    clearenv();
    RUN_FORKED(a_job_on_one_node_is_spared_ucx);
    RUN_FORKED(only_other_launchers_may_span_nodes);
    setenv("BULKHEAD_NET_DEVICE", "lo", 1);
    RUN_FORKED(ucx_gets_our_choices);
    RUN_FORKED(the_users_variables_win);
    RUN_FORKED(no_more_is_counted_on_than_a_socket_gets);
    RUN_FORKED(too_few_descriptors_are_named);
    return 0;
}
