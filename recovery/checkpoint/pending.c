#include "recovery/checkpoint/pending.h"

#include "recovery/checkpoint/renew.h"

#include <stdlib.h>

int bh_pending_plan(struct bh_pending *pending, struct bh_team_state *state)
{
    struct bh_checkpoint *fresh = &pending->checkpoint;
    struct bh_placement placement = bh_placement_create(state->view.size, state->view.size);
    int *homes = bh_checkpoint_homes(state, &fresh->index), error;

    pending->owner = state->view.rank;
    if (state->config.parity > 0)
        bh_erasure_assign(&fresh->index, state->nodes, state->config.parity, state->config.group);
    for (int rank = 0; rank < state->view.size; rank++) {
        bh_placement_add(&placement, rank, rank);
        placement.of[rank].has_parity = fresh->index.rank_checkpoints[rank].group != BH_NO_GROUP;
    }
    bh_placement_fill(&placement, homes, state->nodes, bh_checkpoint_copies(state));
    error = bh_exchange_replicate(&pending->exchange, state, fresh, &placement, fresh->held);
    if (error == MPI_SUCCESS)
        error = bh_parity_plan(&pending->parity, state, fresh, &pending->exchange);
    bh_placement_destroy(&placement);
    free(homes);
    return error;
}

void bh_pending_end(struct bh_pending *pending, struct bh_team_state *state, bool is_adopted)
{
    if (is_adopted) {
        bh_parity_encode(&pending->parity, &pending->checkpoint, pending->owner);
        bh_store_adopt(state->store, &pending->checkpoint);
        state->has_checkpoint = true;
        state->crashes = 0;
        state->saved_at = bh_wall_time();
        bh_team_publish(state);
    } else {
        bh_store_release(state->store, &pending->checkpoint);
    }
    bh_parity_destroy(&pending->parity, state->store);
    free(pending);
    /* Parity is chosen to save memory. */
    if (state->config.parity > 0)
        bh_store_drop_cache(state->store);
}

void bh_pending_start(struct bh_pending *pending, struct bh_team_state *state)
{
    bh_exchange_start(&pending->exchange, state);
    state->store->pending = pending;
}

static void end_started(struct bh_team_state *state, bool is_adopted)
{
    bh_exchange_finish(&state->store->pending->exchange, state);
    bh_pending_end(state->store->pending, state, is_adopted);
    state->store->pending = NULL;
}

/* The copies that matter after a failure are those that the survivors have received. */
static int vote(struct bh_team_state *state, int error, int conditions, bool has_arrived)
{
    bool is_adopted;

    state->conditions = (conditions & ~BH_COPIES_ARRIVED) | (has_arrived ? BH_COPIES_ARRIVED : 0);
    error = bh_recovery_vote(state, error);
    is_adopted = (state->conditions & BH_COPIES_ARRIVED) != 0;
    if (state->store->pending != NULL && (is_adopted || error != MPI_SUCCESS))
        end_started(state, is_adopted);
    return error;
}

int bh_checkpoint_vote(struct bh_team_state *state, int error, int conditions)
{
    struct bh_pending *pending = state->store->pending;

    return vote(state, error, conditions,
                pending != NULL && bh_exchange_has_arrived(&pending->exchange));
}

int bh_pending_settle(struct bh_team_state *state)
{
    int error;

    if (state->store->pending == NULL)
        return bh_recovery_explain(state);
    error = bh_exchange_finish(&state->store->pending->exchange, state);
    return vote(state, error, BH_TEAM_CONDITIONS, error == MPI_SUCCESS);
}

void bh_pending_abandon(struct bh_team_state *state)
{
    if (state->store->pending != NULL)
        end_started(state, false);
}
