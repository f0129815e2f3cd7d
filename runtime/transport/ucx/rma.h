/* runtime/transport/rdma.h over UCX. Under the library lock.
 *
 * A stale key fails the endpoint that used it, and only closing an endpoint cancels an operation,
 * so these have endpoints that can be thrown away. They also have a worker of their own: within one
 * worker UCX would pair them with endpoints that the peer has opened, and share their fate. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_RMA_H
#define BH_RUNTIME_TRANSPORT_UCX_RMA_H

#include "runtime/transport/rdma.h"
#include "runtime/transport/ucx/context.h"

/* Sets bh_rdma, if the context is safe for it. `uses_device` says whether frames to a peer go over
 * that context. */
void bh_ucx_rma_init(const struct bh_ucx_context *context,
                     bool (*uses_device)(const struct bh_peer *peer));
void bh_ucx_rma_fini(void);

/* As the transport's `arm`. */
bool bh_ucx_rma_arm(void);

#endif
