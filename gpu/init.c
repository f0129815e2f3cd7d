/* Start-up and shut-down of gpu/. Declared in gpu/gpu.h. */
#include "gpu/driver.h"
#include "gpu/health.h"
#include "runtime/hw/topology.h"
#include "runtime/transport/rdma.h"

void bh_gpu_init(void)
{
    char bus_id[32];
    CUdevice device;
    struct bh_gpu *gpu;
    CUcontext context;

    if (!bh_gpu_is_present() || bh_cuda.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return;
    if (bh_cuda.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device) == CUDA_SUCCESS) {
        bh_rdma_cuda.has_context = true;
        bh_topology_anchor_at(bus_id);
        bh_gpu_health_watch(device, bus_id);
    }
    /* No kernel can be waiting for another rank yet. An error comes again at the first use. */
    if (bh_cuda.cuCtxGetCurrent(&context) == CUDA_SUCCESS)
        bh_gpu_of_context(context, device, &gpu);
}

void bh_gpu_fini(void)
{
    bh_gpu_health_fini();
    if (bh_gpu_first() == NULL)
        return;
    for (struct bh_gpu *gpu = bh_gpu_first(); gpu != NULL; gpu = gpu->next) {
        bh_gpu_exists(gpu);
        bh_gpu_drop_imports(gpu);
        bh_gpu_drop_buffers(gpu);
    }
    bh_gpu_retire_fini();
}
