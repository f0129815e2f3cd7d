/* Making a checkpoint, and dropping it. */
#include "recovery/checkpoint/durable.h"
#include "recovery/checkpoint/pending.h"
#include "recovery/checkpoint/share.h"
#include "runtime/util/log.h"

#include <stdlib.h>

enum {
    EXIT_BY_SIGNAL = 128
};

/* Gathers what all ranks have registered, and decides who stores what. */
static int describe(const struct bh_team_state *state, struct bh_checkpoint *fresh)
{
    const struct bh_store *store = state->store;
    struct bh_checkpoint_extent *own = bh_alloc((size_t)store->region_count * sizeof *own);
    struct bh_checkpoint_index index = {state->view.size};
    int *counts, error;
    void *all;

    for (int i = 0; i < store->region_count; i++) {
        const struct bh_region *region = &store->regions[i];

        own[i] = (struct bh_checkpoint_extent){state->view.rank, region->id, region->offset,
                                               region->size};
    }
    error = bh_recovery_gather(state, own, store->region_count, sizeof *own, &all, &counts);
    index.extents = all;
    index.rank_checkpoints = bh_alloc((size_t)index.owner_count * sizeof *index.rank_checkpoints);
    for (int owner = 0; owner < index.owner_count && error == MPI_SUCCESS; owner++) {
        index.extent_count += counts[owner];
        index.rank_checkpoints[owner] =
            (struct bh_rank_checkpoint){state->origins[owner], BH_NO_GROUP};
    }
    bh_checkpoint_share_out(&index);
    *fresh = bh_checkpoint_create(index);
    free(counts);
    free(own);
    return error;
}

/* Packs this rank's buffers, and gathers the checksums of all. */
static int pack(struct bh_team_state *state, struct bh_checkpoint *fresh)
{
    const struct bh_checkpoint_extent *extents = fresh->index.extents;
    int rank = state->view.rank, error;
    struct bh_rank_checkpoint *own = &fresh->index.rank_checkpoints[rank];

    while (state->store->region_count > 0 && extents->owner != rank)
        extents++;
    fresh->held[rank] = bh_store_get_replica(state->store, own->size);
    if (fresh->held[rank] == NULL)
        return MPI_ERR_NO_MEM;
    error = bh_store_pack(state->store, extents, fresh->held[rank], &own->checksum);
    if (error != MPI_SUCCESS)
        return error;
    return PMPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, fresh->index.rank_checkpoints,
                          sizeof *own, MPI_BYTE, state->side);
}

/* All that a save does before its copies are made. */
static int prepare(struct bh_team_state *state, struct bh_pending *pending,
                   struct bh_durable_plan *plan)
{
    int error = bh_durable_plan(state, plan);

    if (error == MPI_SUCCESS)
        error = describe(state, &pending->checkpoint);
    if (error == MPI_SUCCESS)
        error = pack(state, &pending->checkpoint);
    if (error == MPI_SUCCESS)
        error = bh_pending_plan(pending, state);
    bh_store_drop_cache(state->store);
    if (error != MPI_SUCCESS || !plan->is_urgent)
        return error;
    bh_durable_write(state, &pending->checkpoint, plan);
    return bh_durable_flush(state);
}

static bool has_only_slices(const struct bh_checkpoint_index *index)
{
    for (int i = 0; i < index->extent_count; i++)
        if (index->extents[i].offset == BH_PRIVATE)
            return false;
    return true;
}

/* The signal would have ended the application at once. */
static void stop_job(const struct bh_team_state *state, int signal)
{
    if (state->view.rank == 0) {
        bh_log("stopping after a checkpoint in %s; run the job again to go on",
               state->config.disk.directory);
        PMPI_Abort(state->view.comm, EXIT_BY_SIGNAL + signal);
    }
    /* If rank 0 dies first, the repair is followed by another save. */
    PMPI_Barrier(state->side);
}

static int save(bulkhead_team *team, bool is_async)
{
    struct bh_team_state *state;
    struct bh_durable_plan plan;
    struct bh_pending *pending;
    bool is_growable;
    int error;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "team is NULL");
    state = bh_team_state_of(team);
    error = bh_pending_settle(state);
    if (error != MPI_SUCCESS)
        return error;
    pending = bh_alloc(sizeof *pending);
    error = prepare(state, pending, &plan);
    is_async = (is_async || state->config.is_async) && !plan.is_urgent;
    if (!is_async)
        error = bh_exchange_run(&pending->exchange, state, error);
    is_growable = has_only_slices(&pending->checkpoint.index);
    error = bh_checkpoint_vote(state, error, bh_resize_conditions(state, is_growable));
    if (error != MPI_SUCCESS) {
        bh_exchange_run(&pending->exchange, state, error);
        bh_pending_end(pending, state, false);
        return error;
    }
    if (plan.is_written && !plan.is_urgent)
        bh_durable_write(state, &pending->checkpoint, &plan);
    if (is_async)
        bh_pending_start(pending, state);
    else
        bh_pending_end(pending, state, true);
    if (plan.exit_signal != 0)
        stop_job(state, plan.exit_signal);
    else if ((state->conditions & BH_NO_REQUEST) == 0 && bh_pending_settle(state) == MPI_SUCCESS)
        bh_resize_begin(state, is_growable);
    /* The save has succeeded. If a later vote has not, ranks that wait must find that out. */
    if (bh_recovery_is_down(state))
        bh_recovery_interrupt(state);
    return MPI_SUCCESS;
}

int bulkhead_save(bulkhead_team *team)
{
    return save(team, false);
}

int bulkhead_save_async(bulkhead_team *team)
{
    return save(team, true);
}

int bulkhead_forget(bulkhead_team *team)
{
    struct bh_team_state *state;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "team is NULL");
    state = bh_team_state_of(team);
    /* After a final error all ranks are here. Otherwise one may have left its step before this
     * call, and must not be the only one to keep the checkpoint. */
    if (state->unrecoverable == MPI_SUCCESS || state->is_shut_down) {
        int error = bh_checkpoint_vote(state, MPI_SUCCESS, BH_TEAM_CONDITIONS);

        if (error != MPI_SUCCESS)
            return error;
    }
    bh_pending_abandon(state);
    bh_store_adopt(state->store, &(struct bh_checkpoint){0});
    bh_store_drop_cache(state->store);
    state->store->forgotten = bh_wall_time();
    state->saved_at = 0;
    bh_team_publish(state);
    state->unrecoverable = MPI_SUCCESS;
    return MPI_SUCCESS;
}
