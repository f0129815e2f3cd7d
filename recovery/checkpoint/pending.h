/* A new checkpoint whose copies are being made. It is built whole beside the latest, and a vote
 * swaps them. So every vote of a team goes through here. */
#ifndef BH_RECOVERY_CHECKPOINT_PENDING_H
#define BH_RECOVERY_CHECKPOINT_PENDING_H

#include "recovery/checkpoint/parity.h"

struct bh_pending {
    struct bh_checkpoint checkpoint;
    struct bh_exchange exchange;
    struct bh_parity parity;
    int owner; /* this rank's */
};

/* Plans the copies or the parity of its checkpoint; or returns MPI_ERR_NO_MEM. */
int bh_pending_plan(struct bh_pending *pending, struct bh_team_state *state);

/* Once its exchange is empty. Frees it; if it `is_adopted`, its checkpoint becomes the latest. */
void bh_pending_end(struct bh_pending *pending, struct bh_team_state *state, bool is_adopted);

/* Starts the exchange of one that a vote has accepted, and leaves it to later votes. */
void bh_pending_start(struct bh_pending *pending, struct bh_team_state *state);

/* bh_recovery_vote, which also adopts such a one if all its copies have arrived, and else drops it
 * if the vote fails. `conditions` are this rank's, but for BH_COPIES_ARRIVED. */
int bh_checkpoint_vote(struct bh_team_state *state, int error, int conditions);

/* Collective. Waits for such a one, if there is one, and votes. */
int bh_pending_settle(struct bh_team_state *state);

/* Before the team shuts down: waits for such a one, and drops it. */
void bh_pending_abandon(struct bh_team_state *state);

#endif
