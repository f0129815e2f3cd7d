#include "gpu/locality.h"

#include "runtime/util/log.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    VENDOR_NVIDIA = 0x10de,
    CLASS_DISPLAY = 0x03 /* a GPU's other functions, and NVSwitches, have other classes */
};

static bool is_gpu(hwloc_obj_t device)
{
    return device->attr->pcidev.vendor_id == VENDOR_NVIDIA &&
           device->attr->pcidev.class_id >> 8 == CLASS_DISPLAY;
}

static uint64_t pci_address(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;

    return (uint64_t)pci->domain << 24 | (uint64_t)pci->bus << 16 | pci->dev << 8 | pci->func;
}

static hwloc_obj_t physical_gpu(hwloc_topology_t topology, long index)
{
    for (hwloc_obj_t gpu = NULL; (gpu = hwloc_get_next_pcidev(topology, gpu)) != NULL;) {
        long before = 0;

        for (hwloc_obj_t other = NULL; (other = hwloc_get_next_pcidev(topology, other)) != NULL;)
            before += is_gpu(other) && pci_address(other) < pci_address(gpu);
        if (is_gpu(gpu) && before == index)
            return gpu;
    }
    return NULL;
}

/* As for CUDA, the list ends at its first entry that names no device. */
hwloc_obj_t bh_gpu_in_topology(hwloc_topology_t topology, int index)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    hwloc_obj_t gpu = NULL;

    if (list == NULL)
        return physical_gpu(topology, index);
    for (; index >= 0; index--) {
        char *end;

        if (!isdigit((unsigned char)*list))
            return NULL;
        gpu = physical_gpu(topology, strtol(list, &end, 10));
        if (gpu == NULL)
            return NULL;
        list = end + (*end == ',');
    }
    return gpu;
}

hwloc_cpuset_t bh_gpu_near_cpus(hwloc_topology_t topology, hwloc_obj_t gpu,
                                hwloc_const_cpuset_t allowed)
{
    hwloc_const_cpuset_t near = hwloc_get_non_io_ancestor_obj(topology, gpu)->cpuset;
    hwloc_cpuset_t cpus = hwloc_bitmap_dup(allowed);

    if (cpus == NULL)
        bh_die("out of memory for a set of processors");
    if (hwloc_bitmap_intersects(cpus, near))
        hwloc_bitmap_and(cpus, cpus, near);
    return cpus;
}
