#include "recovery/checkpoint/durable.h"

#include "recovery/disk/writer.h"
#include "runtime/util/trace.h"

#include <math.h>
#include <stdlib.h>

/* The time between failures that is assumed until there are some. */
#define PRIOR_RUNTIME (3600 * BH_SECOND)

struct bh_durable {
    struct bh_writer *writer;  /* the latest */
    struct bh_replica *pinned; /* what it writes */
    int64_t began, serial;
};

/* The ranks combine these by their maximum. A new process knows none of them. */
struct status {
    int64_t is_writing, since_write, cost, serial, runtime;
    int64_t stop_cause, is_stopping, handles_stop;
};

int64_t bh_durable_interval(int64_t cost, int64_t runtime, int64_t failures)
{
    double between_failures = (double)(runtime + PRIOR_RUNTIME) / (double)(failures + 1);

    /* Daly's first-order correction, but never more than half of the time for writing. */
    return BH_MAX((int64_t)sqrt(2 * (double)cost * between_failures) - cost, 2 * cost);
}

int64_t bh_durable_cost(const struct bh_store *store)
{
    return store->durable != NULL ? store->durable->writer->cost : 0;
}

static struct bh_provenance provenance_now(const struct bh_team_state *state)
{
    struct bh_provenance now = state->config.disk.provenance;

    now.time = bh_wall_time();
    now.runtime += BH_MAX(now.time - state->config.disk.provenance.time, 0);
    now.failures += state->view.repairs;
    return now;
}

static bool is_writing(struct bh_store *store)
{
    struct bh_durable *durable = store->durable;

    if (durable == NULL)
        return false;
    if (bh_writer_phase(durable->writer) == BH_WRITER_WRITING)
        return true;
    bh_store_put_replica(store, durable->pinned);
    durable->pinned = NULL;
    return false;
}

static bool is_due(const struct bh_team_state *state, const struct status *team)
{
    const struct bh_disk_config *disk = &state->config.disk;

    return team->since_write < 0 ||
           team->since_write >= (disk->interval >= 0
                                     ? disk->interval
                                     : bh_durable_interval(team->cost, team->runtime,
                                                           provenance_now(state).failures));
}

int bh_durable_plan(struct bh_team_state *state, struct bh_durable_plan *plan)
{
    struct bh_durable *durable = state->store->durable;
    struct status status;
    int error;

    *plan = (struct bh_durable_plan){0};
    if (!bh_team_is_durable(state))
        return MPI_SUCCESS;
    bh_stop_note_step(false);
    status = (struct status){.is_writing = is_writing(state->store),
                             .since_write = durable != NULL ? bh_now() - durable->began : -1,
                             .cost = bh_durable_cost(state->store),
                             .serial = durable != NULL ? durable->serial : 0,
                             .runtime = provenance_now(state).runtime,
                             .stop_cause = bh_stop_cause(bh_durable_cost(state->store)),
                             .is_stopping = state->is_stopping,
                             .handles_stop = bh_stop_is_handled()};
    error = PMPI_Allreduce(MPI_IN_PLACE, &status, sizeof status / sizeof(int64_t), MPI_INT64_T,
                           MPI_MAX, state->side);
    if (error != MPI_SUCCESS)
        return error;
    plan->is_urgent = status.is_stopping || status.stop_cause != 0;
    plan->is_written = plan->is_urgent || (!status.is_writing && is_due(state, &status));
    plan->exit_signal = status.handles_stop ? 0 : (int)status.stop_cause;
    plan->serial = status.serial + 1;
    if (status.is_writing)
        return plan->is_urgent ? bh_durable_flush(state) : MPI_SUCCESS;
    if (durable != NULL)
        bh_writer_complete(durable->writer);
    return MPI_SUCCESS;
}

void bh_durable_write(struct bh_team_state *state, const struct bh_checkpoint *checkpoint,
                      const struct bh_durable_plan *plan)
{
    struct bh_store *store = state->store;
    struct bh_writer *writer = bh_alloc(sizeof *writer);
    int rank = state->view.rank;

    writer->config = &state->config.disk;
    writer->partial = bh_disk_partial_path(writer->config, state->view.repairs, plan->serial);
    writer->owner = rank;
    writer->bytes = checkpoint->held[rank]->bytes;
    writer->size = checkpoint->index.rank_checkpoints[rank].size;
    writer->cost = bh_durable_cost(store);
    if (rank == 0)
        writer->manifest = (struct bh_manifest){provenance_now(state),
                                                bh_checkpoint_index_copy(&checkpoint->index)};
    if (store->durable == NULL)
        store->durable = bh_alloc(sizeof *store->durable);
    writer->previous = store->durable->writer;
    checkpoint->held[rank]->references++;
    *store->durable = (struct bh_durable){writer, checkpoint->held[rank], bh_now(), plan->serial};
    bh_trace(BH_LOG_RECOVERY, "durable checkpoint %d: %d bytes", plan->serial, writer->size);
    bh_writer_start(writer);
}

void bh_durable_await_own_file(struct bh_store *store)
{
    while (is_writing(store))
        bh_writer_wait(store->durable->writer, BH_WRITER_COMMITTING);
}

int bh_durable_flush(struct bh_team_state *state)
{
    struct bh_durable *durable = state->store->durable;
    int error;

    bh_durable_await_own_file(state->store);
    error = PMPI_Barrier(state->side);
    if (error != MPI_SUCCESS)
        return error;
    if (durable != NULL) {
        bh_writer_complete(durable->writer);
        bh_writer_wait(durable->writer, BH_WRITER_DONE);
    }
    return PMPI_Barrier(state->side);
}

void bh_durable_fini(struct bh_store *store)
{
    if (store->durable == NULL)
        return;
    bh_durable_await_own_file(store);
    bh_writer_destroy(store->durable->writer);
    free(store->durable);
    store->durable = NULL;
}
