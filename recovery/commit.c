/* The calls between a team's steps: commit, the question whether to stop, and repair. */
#include "recovery/commit.h"

#include "recovery/checkpoint/durable.h"
#include "recovery/checkpoint/pending.h"
#include "recovery/checkpoint/renew.h"
#include "runtime/util/log.h"

enum {
    LOCK_HOLDERS = 4
};

int bulkhead_commit(bulkhead_team *team, int ok)
{
    struct bh_team_state *state;
    int error = ok ? MPI_SUCCESS : MPIX_ERR_REVOKED;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "team is NULL");
    state = bh_team_state_of(team);
    /* A team that saves goes back to its last save after a repair, so only saves are progress. */
    if (state->has_checkpoint || state->store->pending != NULL)
        return bh_checkpoint_vote(state, error, BH_TEAM_CONDITIONS);
    error = bh_checkpoint_vote(state, error, bh_resize_conditions(state, true));
    if (error != MPI_SUCCESS)
        return error;
    if (state->crashes > 0) {
        state->crashes = 0;
        bh_team_publish(state);
    }
    if ((state->conditions & BH_NO_REQUEST) == 0)
        bh_resize_begin(state, true);
    return MPI_SUCCESS;
}

int bulkhead_should_stop(bulkhead_team *team, int *stop)
{
    struct bh_team_state *state;
    int error;

    if (team == NULL || stop == NULL)
        return bh_error(MPI_ERR_ARG, "%s is NULL", team == NULL ? "team" : "stop");
    state = bh_team_state_of(team);
    bh_stop_catch_signals();
    bh_stop_note_step(true);
    error =
        bh_checkpoint_vote(state, MPI_SUCCESS,
                           state->is_stopping || bh_stop_cause(bh_durable_cost(state->store)) != 0
                               ? BH_TEAM_CONDITIONS & ~BH_NOT_STOPPING
                               : BH_TEAM_CONDITIONS);
    *stop = error == MPI_SUCCESS && (state->conditions & BH_NOT_STOPPING) == 0;
    state->is_stopping |= *stop;
    return error;
}

void bh_recovery_resume(struct bh_team_state *state)
{
    struct bh_placement placement;
    int error;

    if (bh_team_is_durable(state) && state->lock < 0 && state->view.rank < LOCK_HOLDERS)
        state->lock = bh_disk_lock(&state->config.disk);
    if (!state->has_checkpoint || state->view.lost_count == 0)
        return;
    error = bh_checkpoint_renew(state, &placement);
    bh_placement_destroy(&placement);
    bh_store_drop_cache(state->store);
    /* Whether a loss matters is for the restore to say. */
    if (bh_checkpoint_vote(state, error == BULKHEAD_ERR_DATA_LOST ? MPI_SUCCESS : error,
                           BH_TEAM_CONDITIONS) != MPI_SUCCESS)
        bh_recovery_interrupt(state);
}

int bulkhead_repair(bulkhead_team *team)
{
    struct bh_team_state *state;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "team is NULL");
    state = bh_team_state_of(team);
    bh_checkpoint_vote(state, MPIX_ERR_REVOKED, BH_TEAM_CONDITIONS);
    if (state->unrecoverable == MPI_SUCCESS)
        state->unrecoverable = bh_recovery_repair(state, state->pool, false);
    if (state->unrecoverable == MPI_SUCCESS)
        bh_recovery_resume(state);
    return state->unrecoverable == MPI_SUCCESS ? MPI_SUCCESS : bh_recovery_explain(state);
}
