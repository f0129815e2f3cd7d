/* Gets the descriptor of a peer's segment from its service thread, over a Unix socket. That works
 * where /proc does not show it: between containers, under hidepid, and for a process that is not
 * dumpable. The socket also tells for certain whether the peer is gone. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_HANDOVER_H
#define BH_RUNTIME_TRANSPORT_SHM_HANDOVER_H

#include "runtime/proc/peer.h"

/* Once the service thread runs, and before `self` is published. */
int bh_handover_init(const struct bh_address *self);

/* After the service thread has stopped. */
void bh_handover_fini(void);

/* Not on the service thread. Returns 0 or an errno value: ESRCH if the peer is gone or in the
 * failure log, and ETIMEDOUT at `deadline`. */
int bh_handover_request(const struct bh_peer *peer, int64_t deadline, int *fd);

#endif
