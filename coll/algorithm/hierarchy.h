/* The teams of a communicator. They follow from the members' addresses and the hints alone, so all
 * members derive the same teams without communication. Under the library lock. */
#ifndef BH_COLL_ALGORITHM_HIERARCHY_H
#define BH_COLL_ALGORITHM_HIERARCHY_H

#include "coll/algorithm/placement.h"
#include "coll/algorithm/select.h"
#include "coll/engine/schedule.h"
#include "comm/communicator/comm.h"

struct bh_coll_hierarchy {
    struct bh_team local;
    struct bh_team remote;   /* the same as `local` on an intracommunicator */
    struct bh_team everyone; /* both groups, in an order that both agree on */

    bool sums_in_float32;    /* the hint bulkhead_sum_16bit=float32 */
    bool has_device_buffers; /* the hint bulkhead_buffers=device */

    /* What the teams point to. */
    struct bh_level *levels;
    struct bh_choice forced[BH_COLL_TYPES];
    int *everyone_members;
};

/* Before the predefined communicators are made. */
void bh_coll_hierarchy_init(void);

const struct bh_coll_hierarchy *bh_coll_hierarchy_build(struct bh_comm *comm);

/* Valid until the hints change. */
static inline const struct bh_coll_hierarchy *bh_coll_hierarchy_of(struct bh_comm *comm)
{
    const struct bh_coll_hierarchy *hierarchy = comm->layers[BH_LAYER_COLLECTIVES];

    return bh_likely(hierarchy != NULL) ? hierarchy : bh_coll_hierarchy_build(comm);
}

/* Whether the local group of an intercommunicator comes first in `everyone`. */
static inline bool bh_coll_hierarchy_local_is_first(const struct bh_comm *comm)
{
    return bh_group_peer(comm->group, 0)->id < bh_group_peer(comm->remote, 0)->id;
}

/* The two levels of a rooted collective on a team with nodes. The root leads its node. */
struct bh_levels {
    struct bh_team leaders;
    int root_node, local_root;
    bool is_leader;
};

struct bh_levels bh_levels_of(struct bh_schedule *schedule, const struct bh_team *team, int root);

#endif
