/* Reading a checkpoint back. The ranks renew it, or else load one from disk, fetch what they want,
 * and agree that all went well; only then is any buffer of the application's written. That can fail
 * on a device, so they agree once more. */
#include "recovery/checkpoint/durable.h"
#include "recovery/checkpoint/load.h"
#include "recovery/checkpoint/pending.h"
#include "recovery/checkpoint/reads.h"
#include "recovery/checkpoint/renew.h"
#include "runtime/util/log.h"

struct restore {
    struct bh_reads reads;
    int origin; /* whose private buffers it reads */
    const struct bh_region *regions;
    int region_count;
    bool is_fetch;
    int plan_error; /* why this rank cannot have what it wants */
};

static int plan_region(struct restore *restore, const struct bh_region *region)
{
    const struct bh_team_state *state = restore->reads.state;
    const struct bh_checkpoint *latest = &state->store->latest;

    if (restore->is_fetch || region->offset != BH_PRIVATE || !latest->is_resized)
        return bh_reads_plan(&restore->reads, restore->origin, region);
    bh_error_explain(MPI_ERR_ARG,
                     "the checkpoint in %s is of %d ranks, and this job has %d; the buffer with id "
                     "%d is no slice, so start as many as before",
                     state->config.disk.directory, latest->index.owner_count, state->config.width,
                     region->id);
    if (state->view.rank == 0)
        bh_log("cannot restore: %s", bh_error_explanation(MPI_ERR_ARG));
    return MPI_ERR_ARG;
}

/* Returns a fault, or MPI_ERR_NO_MEM. */
static int plan(struct restore *restore)
{
    struct bh_team_state *state = restore->reads.state;
    int error;

    bh_reads_clear(&restore->reads);
    error = bh_checkpoint_renew(state, &restore->reads.placement);
    restore->plan_error = error == BULKHEAD_ERR_DATA_LOST ? error : MPI_SUCCESS;
    if (error != MPI_SUCCESS)
        return restore->plan_error != MPI_SUCCESS ? MPI_SUCCESS : error;
    if (state->store->latest.index.owner_count == 0) {
        if (restore->is_fetch && restore->region_count > 0)
            restore->plan_error = bh_error(MPI_ERR_ARG, "nothing has been saved yet");
        return MPI_SUCCESS;
    }
    for (int i = 0; i < restore->region_count && restore->plan_error == MPI_SUCCESS; i++)
        restore->plan_error = plan_region(restore, &restore->regions[i]);
    return MPI_SUCCESS;
}

/* Also where only a later fetch would miss something: by then it is too late to go back. */
static bool is_incomplete(const struct restore *restore)
{
    const struct bh_checkpoint_index *index = &restore->reads.state->store->latest.index;

    for (int i = 0; i < index->extent_count; i++)
        if (index->extents[i].offset == BH_PRIVATE &&
            restore->reads.placement.of[index->extents[i].owner].count == 0)
            return true;
    return index->owner_count == 0 || restore->plan_error == BULKHEAD_ERR_DATA_LOST;
}

static int fall_back_to_disk(struct restore *restore)
{
    struct bh_team_state *state = restore->reads.state;
    bool is_loaded = false;
    int is_needed = is_incomplete(restore);
    int error = PMPI_Allreduce(MPI_IN_PLACE, &is_needed, 1, MPI_INT, MPI_MAX, state->side);

    if (error == MPI_SUCCESS && is_needed)
        error = bh_checkpoint_load(state, &is_loaded);
    return is_loaded ? plan(restore) : error;
}

static int read_back(struct restore *restore)
{
    struct bh_team_state *state = restore->reads.state;
    int error = bh_pending_settle(state);

    if (error != MPI_SUCCESS)
        return error;
    error = plan(restore);
    if (error == MPI_SUCCESS && bh_team_is_durable(state) && !restore->is_fetch)
        error = fall_back_to_disk(restore);
    if (error == MPI_SUCCESS && state->store->latest.index.owner_count > 0)
        error = bh_reads_fetch(&restore->reads);
    error = bh_checkpoint_vote(state, error != MPI_SUCCESS ? error : restore->plan_error,
                               BH_TEAM_CONDITIONS);
    if (error == MPI_SUCCESS && state->store->latest.index.owner_count > 0)
        error = bh_recovery_confirm(state, bh_reads_deliver(&restore->reads));
    bh_reads_clear(&restore->reads);
    bh_store_drop_cache(state->store);
    return error;
}

int bulkhead_restore(bulkhead_team *team, int *found)
{
    struct bh_team_state *state;
    int error;

    if (team == NULL || found == NULL)
        return bh_error(MPI_ERR_ARG, "%s is NULL", team == NULL ? "team" : "found");
    state = bh_team_state_of(team);
    error = read_back(&(struct restore){
        {state}, team->origin, state->store->regions, state->store->region_count});
    *found = error == MPI_SUCCESS && state->store->latest.index.owner_count > 0;
    return error;
}

int bulkhead_fetch(bulkhead_team *team, int origin, int id, void *buffer, size_t size)
{
    const struct bh_region region = {id, BH_PRIVATE, size, buffer};
    struct bh_team_state *state;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "team is NULL");
    state = bh_team_state_of(team);
    if (buffer == NULL && size > 0 && origin != MPI_PROC_NULL) {
        int error = bh_pending_settle(state);

        if (error != MPI_SUCCESS)
            return error;
        /* The others are already in the exchange. */
        bh_recovery_interrupt(state);
        return bh_checkpoint_vote(state,
                                  bh_error(MPI_ERR_ARG, "buffer is NULL, but size is %zu", size),
                                  BH_TEAM_CONDITIONS);
    }
    return read_back(
        &(struct restore){{state}, origin, &region, origin != MPI_PROC_NULL, .is_fetch = true});
}

int bulkhead_saved_size(const bulkhead_team *team, int origin, int id, size_t *size)
{
    const struct bh_checkpoint_extent *extent;

    if (team == NULL || size == NULL)
        return bh_error(MPI_ERR_ARG, "%s is NULL", team == NULL ? "team" : "size");
    extent = bh_checkpoint_find(&bh_team_state_of(team)->store->latest.index, origin, id);
    *size = extent == NULL ? 0 : extent->size;
    return MPI_SUCCESS;
}
