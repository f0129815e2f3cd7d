/* Reachability probes. The overlay links only some pairs of nodes, and UCX takes a quarter of an
 * hour to give up on a connection. So each process also probes the other nodes with a TCP connect,
 * one after another, and reports any that it cannot reach. The kernel answers a probe, so a stopped
 * or failed rank passes. On the service thread, except bh_reachability_init. */
#ifndef BH_RUNTIME_CONTROL_REACHABILITY_H
#define BH_RUNTIME_CONTROL_REACHABILITY_H

#include "runtime/proc/peer.h"

/* Does nothing if the failure timeout is off. */
void bh_reachability_init(void (*unreachable)(struct bh_peer *peer));
void bh_reachability_fini(void);

#endif
