/* Making a group's parity, and rebuilding lost rank checkpoints from it. */
#ifndef BH_RECOVERY_CHECKPOINT_PARITY_H
#define BH_RECOVERY_CHECKPOINT_PARITY_H

#include "recovery/checkpoint/erasure.h"
#include "recovery/checkpoint/exchange.h"

/* This rank's part in the parity of a new checkpoint. Zeroed, it has none. */
struct bh_parity {
    struct bh_erasure_group group;
    struct bh_replica *blocks; /* the others' data, for each parity block of this rank */
};

/* Plans the transfers, and finds the memory; or returns MPI_ERR_NO_MEM. */
int bh_parity_plan(struct bh_parity *parity, struct bh_team_state *state,
                   struct bh_checkpoint *fresh, struct bh_exchange *exchange);

/* Once the blocks have arrived. `owner` is this rank's. */
void bh_parity_encode(const struct bh_parity *parity, const struct bh_checkpoint *fresh, int owner);

void bh_parity_destroy(struct bh_parity *parity, struct bh_store *store);

/* Collective. Rebuilds the latest rank checkpoint of `owner` at the rank `builder`, if enough of
 * its group is left; `found` has the holders of each object. */
int bh_parity_rebuild(struct bh_team_state *state, const struct bh_placement *found, int owner,
                      int builder);

#endif
