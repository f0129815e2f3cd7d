/* bulkhead_start and bulkhead_finish, which make and free a team and its checkpoint store. */
#include "recovery/checkpoint/durable.h"
#include "recovery/checkpoint/pending.h"
#include "recovery/commit.h"
#include "recovery/team/team.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <unistd.h>

static void destroy(struct bh_team_state *state)
{
    bh_store_destroy(state->store);
    bh_free_comm(&state->view.comm);
    bh_free_comm(&state->side);
    bh_free_comm(&state->pool);
    free(state->origins);
    free(state->pool_ranks);
    free(state->nodes);
    free(state->lost);
    free(state->records);
    free(state->members);
    if (state->lock >= 0)
        close(state->lock);
    free(state);
}

/* Deletes an attribute of MPI_COMM_SELF, so MPI_Finalize also releases the spares. */
static int shut_down(MPI_Comm self BH_UNUSED, int keyval BH_UNUSED, void *value,
                     void *extra BH_UNUSED)
{
    struct bh_team_state *state = value;

    bh_recovery_count_team(-1);
    bh_pending_abandon(state);
    bh_durable_await_own_file(state->store);
    bh_recovery_shut_down(state);
    bh_durable_fini(state->store);
    return MPI_SUCCESS;
}

int bulkhead_finish(bulkhead_team **team)
{
    struct bh_team_state *state;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "the pointer to the team is NULL");
    if (*team == NULL)
        return MPI_SUCCESS;
    state = bh_team_state_of(*team);
    PMPI_Comm_delete_attr(MPI_COMM_SELF, state->keyval);
    PMPI_Comm_free_keyval(&state->keyval);
    destroy(state);
    *team = NULL;
    return MPI_SUCCESS;
}

/* Assigns origins to the ranks of `comm` as if none had failed. */
static int init_from_comm(struct bh_team_state *state, MPI_Comm comm)
{
    int size, rank, is_inter, error;

    if (comm == MPI_COMM_NULL)
        return bh_error(MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    error = PMPI_Comm_test_inter(comm, &is_inter);
    if (error != MPI_SUCCESS)
        return error;
    if (is_inter)
        return bh_error(MPI_ERR_COMM, "comm is an intercommunicator");
    PMPI_Comm_size(comm, &size);
    PMPI_Comm_rank(comm, &rank);
    state->initial_size = size;
    /* The first repair round rejects a bad number of spares. */
    state->view.size = size - BH_MAX(0, BH_MIN(state->options->spares, size));
    state->view.origin = rank < state->view.size ? rank : BH_NO_ORIGIN;
    state->origins = bh_alloc((size_t)state->view.size * sizeof *state->origins);
    for (int origin = 0; origin < state->view.size; origin++)
        state->origins[origin] = origin;
    bh_options_apply(state, comm);
    return MPI_SUCCESS;
}

int bulkhead_start(MPI_Comm comm, const struct bulkhead_options *options, bulkhead_team **team)
{
    static const struct bulkhead_options defaults;
    struct bh_team_state *state;
    int error = MPI_SUCCESS;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "the pointer to the team is NULL");
    *team = NULL;
    bh_recovery_disarm_watchdog();
    state = bh_alloc(sizeof *state);
    state->view = (bulkhead_team){.comm = MPI_COMM_NULL, .origin = BH_NO_ORIGIN, .repairs = -1};
    state->store = bh_alloc(sizeof *state->store);
    state->pool = state->side = MPI_COMM_NULL;
    state->options = options != NULL ? options : &defaults;
    state->lock = -1;
    if (bh_recovery_is_replacement()) {
        bh_recovery_join(state);
        comm = state->pool;
    } else {
        error = init_from_comm(state, comm);
    }
    if (bh_team_is_durable(state))
        bh_stop_catch_signals();
    /* The start is a repair of a team that has never worked, so it survives failures like one. */
    if (error == MPI_SUCCESS)
        state->unrecoverable = bh_recovery_repair(state, comm, false);
    while (error == MPI_SUCCESS && !state->is_shut_down && state->view.origin == BH_NO_ORIGIN) {
        bh_recovery_sleep(state->pool, state->pool_ranks, state->view.size);
        state->unrecoverable = bh_recovery_repair(state, state->pool, false);
    }
    if (error == MPI_SUCCESS && !state->is_shut_down) {
        state->store->has_metadata = state->view.repairs == 0;
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, shut_down, &state->keyval, NULL);
        PMPI_Comm_set_attr(MPI_COMM_SELF, state->keyval, state);
        *team = &state->view;
        bh_recovery_count_team(1);
        bh_recovery_resume(state);
        return MPI_SUCCESS;
    }
    if (error == MPI_SUCCESS &&
        (state->unrecoverable == MPI_ERR_ARG || state->unrecoverable == MPI_ERR_IO))
        error = state->unrecoverable;
    if (error == MPI_SUCCESS && state->unrecoverable == BULKHEAD_ERR_NO_REPLACEMENT)
        error = bh_recovery_explain(state);
    destroy(state);
    return error;
}
