/* A team's agreements: the vote, and the entry to the shut-down. */
#include "recovery/team/team.h"

#include "runtime/util/log.h"
#include "runtime/util/trace.h"

/* A vote has one bit for a successful step, one for successful copies, and one for the absence of
 * each final error, and one for each condition. */
static const struct {
    int error;
    const char *explanation;
} final_errors[] = {
    {BULKHEAD_ERR_DATA_LOST,
     "each copy was damaged, or its holder died, before a repair could renew it; "
     "raise the option `copies` to outlive more"},
    {MPI_ERR_NO_MEM, "a rank has no memory for its checkpoint copies"},
    {MPI_ERR_IO, "a checkpoint on disk cannot be read; a message before this one says why"},
    {MPI_ERR_ARG, "a rank asked for data that the checkpoint does not hold"},
};

enum {
    STEP_OK = BH_TEAM_CONDITIONS + 1,
    COPY_OK = STEP_OK << 1,
    FIRST_FINAL = COPY_OK << 1
};

int bh_recovery_explain(const struct bh_team_state *state)
{
    for (size_t i = 0; i < BH_COUNT_OF(final_errors); i++)
        if (state->unrecoverable == final_errors[i].error)
            return bh_error(state->unrecoverable, "%s", final_errors[i].explanation);
    if (state->unrecoverable == BULKHEAD_ERR_NO_REPLACEMENT && bh_team_is_looping(state))
        return bh_error(state->unrecoverable,
                        "ranks have crashed %d times with no save in between, so respawning has "
                        "been given up; BULKHEAD_CRASH_LIMIT sets that number",
                        state->crashes);
    if (state->unrecoverable == BULKHEAD_ERR_NO_REPLACEMENT)
        return bh_error(state->unrecoverable,
                        "no spare is left and none could be spawned; "
                        "the fallback BULKHEAD_SHRINK would go on with fewer ranks");
    if (state->unrecoverable != MPI_SUCCESS)
        return bh_error(state->unrecoverable, "other ranks have finished the team");
    if (state->broken == MPI_ERR_OTHER)
        return bh_error(
            state->broken,
            "a rank could not copy a buffer on its device; the team needs bulkhead_repair");
    if (state->broken != MPI_SUCCESS)
        return bh_error(state->broken, "%s; the team needs bulkhead_repair",
                        state->broken == MPIX_ERR_PROC_FAILED ? "a rank has died"
                        : bh_team_has_request(state) ? "the team is to change its processes"
                                                     : "a rank's step has failed");
    return MPI_SUCCESS;
}

void bh_recovery_interrupt(const struct bh_team_state *state)
{
    PMPIX_Comm_revoke(state->view.comm);
    PMPIX_Comm_revoke(state->side);
}

/* Every way into a repair passes through exactly one failed agreement at each rank. */
static void agree(struct bh_team_state *state, int flags)
{
    flags &= state->conditions | ~BH_TEAM_CONDITIONS;
    if (PMPIX_Comm_agree(state->side, &flags) != MPI_SUCCESS)
        state->broken = MPIX_ERR_PROC_FAILED;
    else if ((flags & COPY_OK) == 0)
        state->broken = MPI_ERR_OTHER;
    else if ((flags & STEP_OK) == 0)
        state->broken = MPIX_ERR_REVOKED;
    for (size_t i = 0; i < BH_COUNT_OF(final_errors) && state->unrecoverable == MPI_SUCCESS; i++)
        if ((flags & FIRST_FINAL << i) == 0)
            state->unrecoverable = final_errors[i].error;
    state->conditions = flags & BH_TEAM_CONDITIONS;
    if (bh_recovery_is_down(state))
        bh_trace(BH_LOG_RECOVERY, "the vote has failed: error %d, final error %d", state->broken,
                 state->unrecoverable);
}

int bh_recovery_vote(struct bh_team_state *state, int error)
{
    int flags = error == MPI_ERR_OTHER ? ~COPY_OK : ~0;

    if (bh_recovery_is_down(state))
        return bh_recovery_explain(state);
    for (size_t i = 0; i < BH_COUNT_OF(final_errors); i++)
        if (error == final_errors[i].error)
            flags &= ~(FIRST_FINAL << i);
    /* A rank that finds data lost or misnamed has still done its part of the exchange. */
    if (error != MPI_SUCCESS && error != BULKHEAD_ERR_DATA_LOST && error != MPI_ERR_ARG &&
        error != MPI_ERR_IO) {
        flags &= ~STEP_OK;
        bh_recovery_interrupt(state);
    }
    agree(state, flags);
    /* This rank's own message about a bad argument is the more precise. */
    return error == MPI_ERR_ARG && state->unrecoverable == error ? error
                                                                 : bh_recovery_explain(state);
}

int bh_recovery_confirm(struct bh_team_state *state, int error)
{
    int ok = error == MPI_SUCCESS;

    PMPIX_Comm_agree(state->side, &ok);
    if (!ok)
        state->broken = MPI_ERR_OTHER;
    return bh_recovery_explain(state);
}

void bh_recovery_shut_down(struct bh_team_state *state)
{
    if (state->is_shut_down)
        return;
    /* Without a revoke, since the others may still be in their last messages. */
    state->conditions = 0;
    if (state->broken == MPI_SUCCESS)
        agree(state, ~STEP_OK);
    state->unrecoverable = bh_recovery_repair(state, state->pool, true);
}
