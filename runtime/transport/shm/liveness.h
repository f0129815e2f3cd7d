/* Failure detection within a node. Each rank holds a robust futex, the liveness futex, in its
 * shared segment, and a thread of the previous living rank on the node blocks on it. The kernel
 * releases the futex before it tears down the failed process's memory, so this is the fastest
 * detection source of the failure log. Any thread. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_LIVENESS_H
#define BH_RUNTIME_TRANSPORT_SHM_LIVENESS_H

#include "runtime/proc/peer.h"

struct bh_segment;

/* Takes this rank's liveness futex, once its segment exists and before `self` is published. */
int bh_liveness_hold(struct bh_address *self);

/* Starts watching, once the peer table is filled; and again when it has grown. */
void bh_liveness_watch(void);

/* Whether the owner of a mapped segment lives, which takes one load. If not, it is declared failed
 * or marked finalized. */
bool bh_liveness_check(struct bh_peer *owner, struct bh_segment *segment);

/* The same for the rank that is watched, whose watcher may be queued behind its exit. */
void bh_liveness_check_watched(void);

/* Releases the futex so that watchers see a finalized process, not a failed one. */
void bh_liveness_release(void);

#endif
