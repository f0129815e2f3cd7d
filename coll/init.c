#include "coll/init.h"

#include "coll/algorithm/hierarchy.h"
#include "coll/engine/schedule.h"
#include "coll/nccl/plane.h"
#include "coll/stats.h"
#include "coll/topology/topology.h"

void bh_coll_init(void)
{
    bh_coll_stats_init();
    bh_engine_init();
    bh_virtual_topology_init();
    bh_coll_hierarchy_init();
    if (BH_NCCL)
        bh_nccl_plane_init();
}

void bh_coll_fini(void)
{
    if (BH_NCCL)
        bh_nccl_plane_fini();
    bh_engine_fini();
}
