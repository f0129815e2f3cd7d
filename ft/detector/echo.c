/* Ranks that are no neighbors in the overlay still see each other exit, in shared memory or on a
 * connection. So nobody exits over an abort until all know of it, which an echo finds out. It goes
 * up the spanning tree of bh_overlay_parent, and returns from the root.
 *
 * A process does not know its children, only that they are among its higher neighbors. So it waits
 * for all of those, and a process that is not its child echoes at once. */
#include "ft/detector/state.h"

static bool is_awaited(const struct bh_detector *detector, const struct bh_neighbor *link)
{
    return link->is_monitored && !link->has_echoed &&
           !bh_membership_is_refused(&detector->members, link->id);
}

static bool subtree_knows(const struct bh_detector *detector)
{
    for (int i = 0; i < detector->neighbor_count; i++)
        if (detector->neighbors[i].id > detector->config.self &&
            is_awaited(detector, &detector->neighbors[i]))
            return false;
    return true;
}

bool bh_echo_has_returned(const struct bh_detector *detector)
{
    const struct bh_neighbor *parent = bh_overlay_find(detector, bh_overlay_parent(detector));

    return subtree_knows(detector) && (parent == NULL || !is_awaited(detector, parent));
}

void bh_echo_advance(struct bh_detector *detector)
{
    bh_peer_id parent = bh_overlay_parent(detector);
    bool goes_up = subtree_knows(detector), has_returned = bh_echo_has_returned(detector);

    for (int i = 0; i < detector->neighbor_count; i++) {
        struct bh_neighbor *link = &detector->neighbors[i];
        bool is_due =
            link->id > detector->config.self ? has_returned : link->id != parent || goes_up;

        if (is_due && !link->is_owed_echo)
            link->is_owed_echo = link->needs_heartbeat = true;
    }
}
