/* Renewal: finding what is left of the latest checkpoint, and making its copies anew. */
#ifndef BH_RECOVERY_CHECKPOINT_RENEW_H
#define BH_RECOVERY_CHECKPOINT_RENEW_H

#include "recovery/checkpoint/exchange.h"

/* Collective. Returns a fault, MPI_ERR_NO_MEM, or at all ranks BULKHEAD_ERR_DATA_LOST if none has
 * even the index. On success `placement` has the holders of each rank checkpoint, if any are left;
 * the caller destroys it in any case. */
int bh_checkpoint_renew(struct bh_team_state *state, struct bh_placement *placement);

/* For each owner, the rank that has its origin, or -1. The caller frees it. */
int *bh_checkpoint_homes(const struct bh_team_state *state,
                         const struct bh_checkpoint_index *index);

/* How many replicas a rank checkpoint without parity gets. */
static inline int bh_checkpoint_copies(const struct bh_team_state *state)
{
    return BH_MAX(state->config.copies, state->config.parity + 1);
}

#endif
