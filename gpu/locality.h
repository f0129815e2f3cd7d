/* The position of this node's NVIDIA GPUs in the hardware topology. It needs only hwloc, so that
 * the launcher can use it. Main thread, or under the library lock. */
#ifndef BH_GPU_LOCALITY_H
#define BH_GPU_LOCALITY_H

#include <hwloc.h>

/* The GPU that CUDA calls `index`, or NULL past the last. They count in the order of their PCI
 * addresses, and CUDA_VISIBLE_DEVICES picks among them if it lists numbers. */
hwloc_obj_t bh_gpu_in_topology(hwloc_topology_t topology, int index);

/* The CPUs of `allowed` that are near the GPU, or all if none is. The caller frees the set. */
hwloc_cpuset_t bh_gpu_near_cpus(hwloc_topology_t topology, hwloc_obj_t gpu,
                                hwloc_const_cpuset_t allowed);

#endif
