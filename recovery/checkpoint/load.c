#include "recovery/checkpoint/load.h"

#include "recovery/checkpoint/durable.h"
#include "recovery/checkpoint/pending.h"
#include "recovery/checkpoint/renew.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* What rank 0 proposes. Sent as bytes. */
struct candidate {
    struct bh_disk_entry entry; /* number 0: there is none */
    enum bh_disk_status status; /* of its manifest */
    struct bh_provenance provenance;
};

static void report(enum bh_disk_status status)
{
    if (status == BH_DISK_DAMAGED)
        bh_log("warning: passing over a damaged checkpoint: %s", bh_error_explanation(MPI_ERR_IO));
    else if (status == BH_DISK_UNREADABLE)
        bh_log("cannot restore: %s", bh_error_explanation(MPI_ERR_IO));
}

/* The newest that is older than `before`. */
static struct candidate propose(const struct bh_team_state *state, int64_t before,
                                struct bh_checkpoint_index *index)
{
    const struct bh_disk_config *disk = &state->config.disk;
    struct bh_manifest manifest = {0};
    struct candidate candidate = {0};
    struct bh_disk_entry *entries;
    int count = bh_disk_list(disk->directory, &entries), i = 0;

    while (i < count && (entries[i].is_set_aside || entries[i].number >= before))
        i++;
    if (count < 0) {
        candidate.status = BH_DISK_UNREADABLE;
    } else if (i < count) {
        candidate.entry = entries[i];
        candidate.status =
            bh_disk_read_manifest(bh_disk_path(disk->directory, entries[i]).text, &manifest);
    }
    free(entries);
    report(candidate.status);
    candidate.provenance = manifest.provenance;
    *index = manifest.index;
    if (candidate.status == BH_DISK_WHOLE && manifest.provenance.time < state->store->forgotten)
        candidate.entry.number = 0;
    return candidate;
}

/* A new job numbers its ranks anew. */
static void renumber(struct bh_checkpoint *checkpoint, const struct bh_team_config *config)
{
    for (int owner = 0; owner < checkpoint->index.owner_count; owner++)
        checkpoint->index.rank_checkpoints[owner].origin = owner;
    checkpoint->is_resized = checkpoint->index.owner_count != config->width;
}

/* Each rank checkpoint is read by its home rank, or else by one in turn. */
static int read_files(struct bh_team_state *state, const char *path,
                      struct bh_checkpoint *checkpoint, int *status)
{
    int *homes = bh_checkpoint_homes(state, &checkpoint->index), error = MPI_SUCCESS;

    for (int owner = 0; owner < checkpoint->index.owner_count; owner++) {
        const struct bh_rank_checkpoint *saved = &checkpoint->index.rank_checkpoints[owner];
        int reader = homes[owner] >= 0 ? homes[owner] : owner % state->view.size;

        if (reader != state->view.rank || error != MPI_SUCCESS || *status != BH_DISK_WHOLE)
            continue;
        checkpoint->held[owner] = bh_store_get_replica(state->store, saved->size);
        if (checkpoint->held[owner] == NULL)
            error = MPI_ERR_NO_MEM;
        else
            *status = bh_disk_read_rank(path, owner, saved, checkpoint->held[owner]->bytes);
        report(*status);
    }
    free(homes);
    return error != MPI_SUCCESS
               ? error
               : PMPI_Allreduce(MPI_IN_PLACE, status, 1, MPI_INT, MPI_MAX, state->side);
}

/* Tries the one before `candidate`. Afterwards that has the status of all its files. */
static int try_next(struct bh_team_state *state, struct candidate *candidate,
                    struct bh_checkpoint *checkpoint)
{
    const struct bh_disk_config *disk = &state->config.disk;
    struct bh_checkpoint_index index = {0};
    int error, status = BH_DISK_WHOLE;

    if (state->view.rank == 0)
        *candidate = propose(state, candidate->entry.number, &index);
    error = PMPI_Bcast(candidate, sizeof *candidate, MPI_BYTE, 0, state->side);
    if (error == MPI_SUCCESS)
        error = bh_recovery_broadcast_index(state, 0, &index);
    bh_store_release(state->store, checkpoint);
    *checkpoint = bh_checkpoint_create(index);
    if (error != MPI_SUCCESS || candidate->status != BH_DISK_WHOLE || candidate->entry.number == 0)
        return error;
    if (candidate->provenance.job != disk->provenance.job)
        renumber(checkpoint, &state->config);
    error = read_files(state, bh_disk_path(disk->directory, candidate->entry).text, checkpoint,
                       &status);
    candidate->status = status;
    return error;
}

static void announce(const struct bh_team_state *state, const struct candidate *candidate)
{
    const struct bh_provenance *own = &state->config.disk.provenance;
    const struct bh_provenance *saved = &candidate->provenance;
    int ranks = state->store->latest.index.owner_count;
    time_t seconds = (time_t)(saved->time / BH_SECOND);
    char date[32];

    strftime(date, sizeof date, "%F %T", localtime_r(&seconds, &(struct tm){0}));
    bh_log("%s %s, saved by %d rank%s at %s",
           saved->job == own->job ? "the copies in memory are lost; going back to"
                                  : "resuming from",
           bh_disk_path(state->config.disk.directory, candidate->entry).text, ranks,
           ranks == 1 ? "" : "s", date);
    if (strcmp(saved->arguments, own->arguments) != 0)
        bh_log("warning: that run had the arguments `%s`, and this one has `%s`", saved->arguments,
               own->arguments);
}

int bh_checkpoint_load(struct bh_team_state *state, bool *is_loaded)
{
    struct candidate candidate = {{INT64_MAX}, BH_DISK_DAMAGED};
    struct bh_checkpoint checkpoint = {0};
    int error = bh_durable_flush(state);

    while (error == MPI_SUCCESS && candidate.status == BH_DISK_DAMAGED) {
        error = try_next(state, &candidate, &checkpoint);
        if (error == MPI_SUCCESS && candidate.status == BH_DISK_DAMAGED && state->view.rank == 0)
            bh_disk_set_aside(state->config.disk.directory, candidate.entry);
    }
    if (error == MPI_SUCCESS && candidate.status == BH_DISK_UNREADABLE)
        error = MPI_ERR_IO;
    error = bh_checkpoint_vote(state, error, BH_TEAM_CONDITIONS);
    *is_loaded = error == MPI_SUCCESS && candidate.entry.number > 0;
    if (!*is_loaded) {
        bh_store_release(state->store, &checkpoint);
        return error;
    }
    bh_store_adopt(state->store, &checkpoint);
    state->has_checkpoint = true;
    if (state->view.rank == 0)
        announce(state, &candidate);
    return MPI_SUCCESS;
}
