/* This node's hardware, through hwloc. Loading it takes milliseconds, so it happens on first use.
 * Under the library lock. */
#ifndef BH_RUNTIME_HW_TOPOLOGY_H
#define BH_RUNTIME_HW_TOPOLOGY_H

#include "runtime/util/util.h"

#include <hwloc.h>

/* With its network and other I/O devices. */
hwloc_topology_t bh_topology(void);

/* How near the operating-system device `name` is to this rank's cores: 0 if hwloc does not know it,
 * as with a virtual device; 1 if it is attached to other cores; more the closer it is. */
int bh_topology_nearness(const char *name);

/* Names the NUMA node and the last-level cache that this rank is bound within, or gives 0. The
 * names are the same for all ranks of a node. For a rank that is not bound it loads no topology. */
void bh_topology_find_domains(uint16_t *numa_node, uint16_t *cache);

/* From now on nearness is to the PCI device with this address, if hwloc knows it. */
void bh_topology_anchor_at(const char *bus_id);

void bh_topology_fini(void);

#endif
