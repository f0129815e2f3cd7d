/* UCX's entry points, loaded on demand, and its configuration. Loading it has side effects on the
 * whole process, which a job on one node need not bear. Each of Bulkhead's choices gives way to the
 * UCX_ variable of the same name. For the thread in MPI_Init. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_LOADER_H
#define BH_RUNTIME_TRANSPORT_UCX_LOADER_H

#include "runtime/util/util.h"

/* The headers of newer releases, such as 1.22, use this GNU keyword, which -std=c11 lacks. */
#define asm __asm__
#include <ucp/api/ucp.h>
#include <ucs/config/global_opts.h>
#undef asm

#define BH_UCX_FUNCTIONS(X)                                                                        \
    X(ucp_am_send_nbx)                                                                             \
    X(ucp_cleanup)                                                                                 \
    X(ucp_config_modify)                                                                           \
    X(ucp_config_read)                                                                             \
    X(ucp_config_release)                                                                          \
    X(ucp_context_print_info)                                                                      \
    X(ucp_context_query)                                                                           \
    X(ucp_ep_close_nbx)                                                                            \
    X(ucp_ep_create)                                                                               \
    X(ucp_ep_flush_nbx)                                                                            \
    X(ucp_ep_rkey_unpack)                                                                          \
    X(ucp_get_nbx)                                                                                 \
    X(ucp_get_version_string)                                                                      \
    X(ucp_init_version)                                                                            \
    X(ucp_mem_map)                                                                                 \
    X(ucp_mem_unmap)                                                                               \
    X(ucp_put_nbx)                                                                                 \
    X(ucp_request_free)                                                                            \
    X(ucp_rkey_buffer_release)                                                                     \
    X(ucp_rkey_destroy)                                                                            \
    X(ucp_rkey_pack)                                                                               \
    X(ucp_worker_arm)                                                                              \
    X(ucp_worker_create)                                                                           \
    X(ucp_worker_destroy)                                                                          \
    X(ucp_worker_get_address)                                                                      \
    X(ucp_worker_get_efd)                                                                          \
    X(ucp_worker_progress)                                                                         \
    X(ucp_worker_release_address)                                                                  \
    X(ucp_worker_set_am_recv_handler)                                                              \
    X(ucs_global_opts_set_value)                                                                   \
    X(ucs_status_string)

struct bh_ucx_library {
#define BH_DECLARE(name) __typeof__(name) *(name);
    BH_UCX_FUNCTIONS(BH_DECLARE)
#undef BH_DECLARE
};

extern struct bh_ucx_library bh_ucx BH_HIDDEN;

struct bh_ucx_choice {
    const char *variable, *value;
};

/* The variable without "UCX_". */
static inline const char *bh_ucx_key_of(const struct bh_ucx_choice *choice)
{
    return choice->variable + sizeof "UCX_" - 1;
}

/* Puts the choices that UCX takes only from the environment there, for good. setenv is not
 * thread-safe, so this comes before Bulkhead's first thread starts. */
void bh_ucx_set_environment(void);

/* After bh_ucx_set_environment. Fills bh_ucx; harmless if that is done. */
int bh_ucx_load(void);

/* Before the first context: has UCX load its CUDA module, which starts the driver. */
void bh_ucx_allow_cuda(void);

/* Whether there are enough free descriptors to start UCX, which asserts if they run out halfway. */
int bh_ucx_check_descriptors(void);

/* What a rank may need at most, and of that for each peer: UCX's two sockets over TCP, and a
 * control connection. */
enum {
    BH_OWN_DESCRIPTORS = 64,
    BH_DESCRIPTORS_PER_PEER = 3
};

#endif
