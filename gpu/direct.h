/* GPUDirect RDMA on exportable staging buffers, which last as long as their context and so are
 * registered once. Under the library lock. */
#ifndef BH_GPU_DIRECT_H
#define BH_GPU_DIRECT_H

#include "gpu/gpu.h"
#include "runtime/transport/rdma.h"

enum {
    /* UCX copies a shorter read, with calls that block in the driver. */
    BH_GPU_DIRECT_SHORTEST = 256 << 10
};

/* What the device or its driver lacks for it, or NULL. */
const char *bh_gpu_direct_obstacle(int ordinal);

/* False if there is an obstacle, here or in the transport, or a registration has failed. */
bool bh_gpu_direct_works(struct bh_gpu *gpu);

/* NULL if the buffer cannot be registered. */
struct bh_region *bh_gpu_direct_region(const struct bh_gpu_buffer *buffer);

/* bh_rdma_start in the context, which UCX needs to be current. */
void bh_gpu_direct_start(struct bh_gpu *gpu, struct bh_rdma_op *op);

/* Makes what the adapter has written visible to the work that is issued next. */
int bh_gpu_direct_flush(struct bh_gpu *gpu);

/* Deregisters all. No operation may be pending. */
void bh_gpu_direct_fini(void);

#endif
