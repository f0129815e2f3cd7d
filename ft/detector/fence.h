/* Fencing: killing a silent rank of this node, which proves its failure; and the exemptions from
 * it. One thread at a time, but any may send a signal. */
#ifndef BH_FT_DETECTOR_FENCE_H
#define BH_FT_DETECTOR_FENCE_H

#include "runtime/proc/peer.h"

/* Whether the peer's silence has a harmless cause: a debugger is attached, one of its threads waits
 * for a core, or its service thread has run since the previous call, if that was at most `max_age`
 * ago. */
bool bh_fence_is_exempt(const struct bh_peer *peer, int64_t max_age);

/* Sends the signal, which may be 0, and returns whether it went to that very process. Another that
 * has taken over its pid is never hit. */
bool bh_fence_signal(const struct bh_peer *peer, int signal);

/* Whether the ranks of this node can kill each other. In containers of their own they cannot. */
bool bh_fence_reaches_node(void);

/* Drops the samples of bh_fence_is_exempt. */
void bh_fence_fini(void);

#endif
