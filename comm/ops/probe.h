/* Probing for unexpected messages. Under the library lock. */
#ifndef BH_COMM_OPS_PROBE_H
#define BH_COMM_OPS_PROBE_H

#include "comm/ops/polling.h"
#include "comm/p2p/unexpected.h"

int bh_probe_search(struct bh_comm *comm, int member, int tag, bool blocking,
                    struct bh_message **message);

static inline bool bh_probe_has_nothing(struct bh_comm *comm, int member, int tag)
{
    return bh_error_epoch == 0 && !bh_comm_is_revoked(comm) &&
           bh_unexpected_find(comm, member, tag, false) == NULL;
}

/* Looks for the message that a receive from `member` with `tag` would match, and with `blocking`
 * waits for one. `message` is NULL if there is none, or on a failure or revoke. */
static BH_INLINE int bh_probe(struct bh_comm *comm, int member, int tag, bool blocking,
                              struct bh_message **message)
{
    *message = NULL;
    /* Applications poll in their inner loops. */
    if (!blocking && bh_probe_has_nothing(comm, member, tag) &&
        (!bh_progress_test() || bh_probe_has_nothing(comm, member, tag)) && !bh_poll_miss())
        return MPI_SUCCESS;
    return bh_probe_search(comm, member, tag, blocking, message);
}

#endif
