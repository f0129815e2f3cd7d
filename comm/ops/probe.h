/* Probing for unexpected messages. Under the library lock. */
#ifndef BH_COMM_OPS_PROBE_H
#define BH_COMM_OPS_PROBE_H

#include "comm/p2p/unexpected.h"

/* Looks for the message that a receive from `member` with `tag` would match, and with `blocking`
 * waits for one. `message` is NULL if there is none, or on a failure or revoke. */
int bh_probe(struct bh_comm *comm, int member, int tag, bool blocking, struct bh_message **message);

#endif
