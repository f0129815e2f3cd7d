/* The quorum rule. A side may go on without others that may still run only if it holds more than
 * half of the last committed view, or exactly half and the lowest.
 *
 * A dead member counts against the side, since it may have signed the other side's view before it
 * died. That is impossible if the side has a process on the dead member's node: each of the two
 * would have signed only after the other's death. Such members do not count at all. */
#ifndef BH_FT_DETECTOR_MAJORITY_H
#define BH_FT_DETECTOR_MAJORITY_H

#include "ft/detector/members.h"

/* The members that are not gone, and are in `reachable` unless that is NULL. */
struct bh_side {
    const struct bh_membership *members;
    uint32_t committed; /* the number of the view */
    const uint64_t *reachable;
    bool can_fence; /* without it, the dead count on every node */
    uint64_t (*node_of)(void *context, bh_peer_id id);
    void *context;
};

/* While jobs are joining, it must hold both with and without them. */
bool bh_majority_is_held(const struct bh_side *side);

#endif
