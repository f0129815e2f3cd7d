#include "gpu/direct.h"

#include "gpu/driver.h"
#include "runtime/util/assert.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

/* A buffer is known by its serial, since a new context may reuse its address. */
struct context {
    struct context *next;
    struct bh_gpu *gpu;
    bool works, needs_flush;
    int count;
    uint64_t serials[BH_GPU_MAX_EXPORTABLE];
    struct bh_region regions[BH_GPU_MAX_EXPORTABLE];
};

static struct context *contexts;

static int attribute(int ordinal, CUdevice_attribute key)
{
    CUdevice device;
    int value = 0;

    if (bh_cuda.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS)
        bh_cuda.cuDeviceGetAttribute(&value, key, device);
    return value;
}

static bool needs_flush(int ordinal)
{
    return attribute(ordinal, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) <
           CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
}

/* The files are those by which UCX tells that the kernel can register device memory. */
const char *bh_gpu_direct_obstacle(int ordinal)
{
    if (!attribute(ordinal, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED))
        return "the GPU does not support it";
    if (!attribute(ordinal, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) &&
        access("/sys/module/nvidia_peermem/version", F_OK) != 0 &&
        access("/sys/kernel/mm/memory_peers/nv_mem/version", F_OK) != 0)
        return "the driver offers no dma-buf; use its open kernel modules, or load nvidia_peermem";
    if (needs_flush(ordinal) &&
        !(attribute(ordinal, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS) &
          CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST))
        return "the GPU neither orders nor flushes an adapter's writes";
    return NULL;
}

static void deregister(struct context *context)
{
    for (; context->count > 0; context->count--)
        bh_rdma->unmap(&context->regions[context->count - 1]);
}

/* A registration would keep the memory of a destroyed context from being reused. */
static void drop_destroyed(void)
{
    for (struct context *context = contexts; context != NULL; context = context->next) {
        int users = 0;

        for (int i = 0; i < context->count; i++)
            users += context->regions[i].users;
        if (users == 0 && !bh_gpu_exists(context->gpu))
            deregister(context);
    }
}

static struct context *context_of(struct bh_gpu *gpu)
{
    struct context *context = contexts;
    const char *obstacle;

    while (context != NULL && context->gpu != gpu)
        context = context->next;
    if (context != NULL)
        return context;
    drop_destroyed();
    obstacle = bh_gpu_direct_obstacle(gpu->ordinal);
    bh_debug(BH_LOG_GPU, "GPUDirect RDMA on GPU %d: %s", gpu->ordinal,
             obstacle != NULL ? obstacle : "on");
    context = bh_alloc(sizeof *context);
    *context = (struct context){contexts, gpu, obstacle == NULL, needs_flush(gpu->ordinal)};
    return contexts = context;
}

bool bh_gpu_direct_works(struct bh_gpu *gpu)
{
    return bh_rdma != NULL && bh_rdma_cuda.is_available && context_of(gpu)->works;
}

struct bh_region *bh_gpu_direct_region(const struct bh_gpu_buffer *buffer)
{
    struct context *context = context_of(buffer->gpu);
    struct bh_region *region = &context->regions[context->count];

    for (int i = 0; i < context->count; i++)
        if (context->serials[i] == buffer->ipc_handle.serial)
            return &context->regions[i];
    if (!context->works || !bh_cuda_enter(buffer->gpu))
        return NULL;
    bh_check(context->count < BH_GPU_MAX_EXPORTABLE);
    *region = (struct bh_region){(char *)buffer->address, buffer->size, .is_cuda = true};
    context->works = bh_rdma->map(region);
    bh_cuda_leave(buffer->gpu, CUDA_SUCCESS, "");
    if (!context->works) {
        bh_debug(BH_LOG_GPU, "memory of GPU %d cannot be registered, and goes through the host",
                 buffer->gpu->ordinal);
        return NULL;
    }
    context->serials[context->count++] = buffer->ipc_handle.serial;
    return region;
}

void bh_gpu_direct_start(struct bh_gpu *gpu, struct bh_rdma_op *op)
{
    op->state = BH_RDMA_FAILED;
    if (!bh_cuda_enter(gpu))
        return;
    bh_rdma_start(op);
    bh_cuda_leave(gpu, CUDA_SUCCESS, "");
}

int bh_gpu_direct_flush(struct bh_gpu *gpu)
{
    if (!context_of(gpu)->needs_flush)
        return MPI_SUCCESS;
    return BH_CUDA_CALL(gpu, cuFlushGPUDirectRDMAWrites,
                        CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                        CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER);
}

void bh_gpu_direct_fini(void)
{
    for (struct context *context; (context = contexts) != NULL; free(context)) {
        deregister(context);
        contexts = context->next;
    }
}
