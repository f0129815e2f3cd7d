/* A UCX context on one device: Bulkhead's choices for it, and whether it is safe for zero copy. It
 * needs no job, so the command can make the same checks. One thread at a time. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_CONTEXT_H
#define BH_RUNTIME_TRANSPORT_UCX_CONTEXT_H

#include "runtime/hw/network.h"
#include "runtime/transport/ucx/loader.h"

struct bh_ucx_context {
    ucp_context_h handle;
    struct bh_data_device device;
    char transports[80];          /* those that may carry data, as "rc_verbs, ud_verbs" */
    const char *why_no_zero_copy; /* NULL if it is on */
    const char *why_no_cuda;      /* the same for zero copy of device memory */
    char warning[320];            /* why an RDMA port was passed over; else empty */
};

/* After bh_ucx_load. An error names the device, the cause and the cure. */
int bh_ucx_context_open(struct bh_ucx_context *context, const struct bh_data_device *device,
                        int job_size);
void bh_ucx_context_close(struct bh_ucx_context *context);

/* On the network's device; or, if UCX cannot use an RDMA port that the user has not named, on its
 * first interface. */
int bh_ucx_context_open_best(struct bh_ucx_context *context, const struct bh_network *network,
                             int job_size);

/* Whether the user has chosen the device, so that no other may be used. */
bool bh_ucx_device_is_named(void);

/* As "mlx5_0:1 (rc_mlx5), zero copy" or "eth0 (tcp), no zero copy: ...". */
void bh_ucx_context_describe(const struct bh_ucx_context *context, char *text, size_t size);

/* "check UCX_TLS=tcp; " for each of the user's settings that can leave UCX without a path. */
struct bh_ucx_advice {
    char text[128];
};
struct bh_ucx_advice bh_ucx_advice(void);

/* MPI_ERR_OTHER, with a message that includes that advice. */
int bh_ucx_error(const char *action, const char *device, ucs_status_t status);

#endif
