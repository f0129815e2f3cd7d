#include "runtime/hw/topology.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct {
    hwloc_topology_t topology; /* NULL until its first use */
    char anchor_bus_id[32];
} node;

hwloc_topology_t bh_topology(void)
{
    /* The first is slow and leaks, and the others start a GPU's driver. hwloc finds the same PCI
     * devices through sysfs. */
    static const char *const unwanted[] = {"pci", "cuda", "nvml",     "opencl",
                                           "gl",  "rsmi", "levelzero"};

    if (node.topology != NULL)
        return node.topology;
    if (hwloc_topology_init(&node.topology) != 0)
        bh_die("hwloc cannot start: %s", bh_explain_errno(errno));
    /* This fails, silently, for a component that is not installed. */
    for (size_t i = 0; i < BH_COUNT_OF(unwanted); i++)
        (void)hwloc_topology_set_components(node.topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                            unwanted[i]);
    if (hwloc_topology_set_io_types_filter(node.topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) != 0 ||
        hwloc_topology_load(node.topology) != 0)
        bh_die("hwloc cannot read this node's topology: %s", bh_explain_errno(errno));
    return node.topology;
}

void bh_topology_anchor_at(const char *bus_id)
{
    snprintf(node.anchor_bus_id, sizeof node.anchor_bus_id, "%s", bus_id);
}

/* PCI bridges count too, so a device behind the same switch shares the most. */
static int shared_ancestors(hwloc_obj_t one, hwloc_obj_t other)
{
    int count = 0;

    for (; one != NULL; one = one->parent)
        for (hwloc_obj_t above = other; above != NULL; above = above->parent)
            count += above == one;
    return count;
}

int bh_topology_nearness(const char *name)
{
    hwloc_obj_t device = NULL, parent, anchor;
    hwloc_bitmap_t own;
    int nearness = 1;

    do
        device = hwloc_get_next_osdev(bh_topology(), device);
    while (device != NULL && strcmp(device->name, name) != 0);
    if (device == NULL)
        return 0;
    anchor = hwloc_get_pcidev_by_busidstring(node.topology, node.anchor_bus_id);
    if (anchor != NULL)
        return shared_ancestors(device, anchor);
    parent = hwloc_get_non_io_ancestor_obj(node.topology, device);
    own = hwloc_bitmap_alloc();
    if (own != NULL && hwloc_get_cpubind(node.topology, own, HWLOC_CPUBIND_THREAD) == 0 &&
        hwloc_bitmap_intersects(own, parent->cpuset))
        nearness = 2 + BH_MAX(parent->depth, 0);
    hwloc_bitmap_free(own);
    return nearness;
}

/* By its first CPU, since hwloc's indices depend on what a cgroup lets this process see. */
static uint16_t name_of(hwloc_obj_t object)
{
    return object == NULL ? 0 : (uint16_t)(hwloc_bitmap_first(object->complete_cpuset) + 1);
}

void bh_topology_find_domains(uint16_t *numa_node, uint16_t *cache)
{
    hwloc_obj_t object, last_cache = NULL, with_memory = NULL;
    hwloc_bitmap_t own;
    cpu_set_t cpus;

    *numa_node = *cache = 0;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        CPU_COUNT(&cpus) >= sysconf(_SC_NPROCESSORS_ONLN) || (own = hwloc_bitmap_alloc()) == NULL)
        return;
    hwloc_cpuset_from_glibc_sched_affinity(bh_topology(), own, &cpus, sizeof cpus);
    for (object = hwloc_get_obj_covering_cpuset(bh_topology(), own); object != NULL;
         object = object->parent) {
        if (object->type >= HWLOC_OBJ_L3CACHE && object->type <= HWLOC_OBJ_L5CACHE)
            last_cache = object;
        if (with_memory == NULL && object->memory_arity > 0)
            with_memory = object;
    }
    hwloc_bitmap_free(own);
    *numa_node = name_of(with_memory);
    *cache = name_of(last_cache);
}

void bh_topology_fini(void)
{
    if (node.topology != NULL)
        hwloc_topology_destroy(node.topology);
    node.topology = NULL;
    node.anchor_bus_id[0] = '\0';
}
