#include "cli/common/cpus.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>

static void restrict_to_affinity(hwloc_topology_t topology)
{
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();

    if (hwloc_topology_is_thissystem(topology) &&
        hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_topology_restrict(topology, allowed, 0);
    hwloc_bitmap_free(allowed);
}

hwloc_topology_t bh_cpu_topology(void)
{
    static hwloc_topology_t topology;

    if (topology != NULL)
        return topology;

    /* hwloc's plug-ins find devices, not processors, and loading them costs more than the rest. */
    bool hide_plugins = getenv("HWLOC_PLUGINS_PATH") == NULL;

    if (hide_plugins)
        setenv("HWLOC_PLUGINS_PATH", "", 1);
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0)
        bh_die("hwloc cannot read this node's topology: %s", bh_explain_errno(errno));
    if (hide_plugins)
        unsetenv("HWLOC_PLUGINS_PATH");
    restrict_to_affinity(topology);
    return topology;
}
