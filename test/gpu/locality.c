/* The network device follows the GPU that the application has picked. In node.xml each of the
 * mock's GPUs hangs from a package of its own; mlx5_1 shares a switch with GPU 0, and mlx5_2 with
 * GPU 1. */
#include "gpu/driver.h"
#include "runtime/hw/topology.h"

#include <stdio.h>

static bool is_nearest(CUdevice device, const char *first, const char *second, const char *third)
{
    CUcontext context;

    if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS ||
        cuCtxSetCurrent(context) != CUDA_SUCCESS)
        return false;
    bh_gpu_init();
    printf("GPU %d: %s %d, %s %d, %s %d\n", device, first, bh_topology_nearness(first), second,
           bh_topology_nearness(second), third, bh_topology_nearness(third));
    return bh_topology_nearness(first) > bh_topology_nearness(second) &&
           bh_topology_nearness(second) >= bh_topology_nearness(third);
}

int main(void)
{
    return !(is_nearest(0, "mlx5_1", "mlx5_0", "mlx5_2") &&
             is_nearest(1, "mlx5_2", "mlx5_0", "mlx5_1"));
}
