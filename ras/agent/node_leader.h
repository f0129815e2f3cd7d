/* The node leader is the lowest surviving rank of a node. It writes the journal, binds the TCP
 * listener and cleans the state directory. Any thread. */
#ifndef BH_RAS_AGENT_NODE_LEADER_H
#define BH_RAS_AGENT_NODE_LEADER_H

#include "runtime/proc/job.h"

/* `is_absent`, if not NULL, excludes further processes. */
static inline bool bh_ras_is_node_leader(bool (*is_absent)(const struct bh_peer *peer))
{
    for (int i = 0; i < bh_peer_used_count(); i++) {
        const struct bh_peer *peer = bh_peer_used_at(i);

        if (peer->index < bh_job.rank && !peer->dead && bh_peer_is_on_this_node(peer) &&
            (is_absent == NULL || !is_absent(peer)))
            return false;
    }
    return true;
}

#endif
