#include "recovery/checkpoint/renew.h"

#include "recovery/checkpoint/parity.h"
#include "runtime/util/log.h"

#include <stdlib.h>

/* The lowest rank that has the metadata of the latest checkpoint broadcasts it. */
static int share_metadata(struct bh_team_state *state)
{
    struct bh_store *store = state->store;
    int lowest[] = {store->has_metadata ? state->view.rank : state->view.size, store->has_metadata};
    int64_t header[] = {store->forgotten, store->latest.is_resized};
    int error = PMPI_Allreduce(MPI_IN_PLACE, lowest, 2, MPI_INT, MPI_MIN, state->side);
    struct bh_checkpoint_index received = {0};
    int source = lowest[0];

    if (error != MPI_SUCCESS || lowest[1])
        return error;
    if (source == state->view.size)
        return BULKHEAD_ERR_DATA_LOST;
    error = PMPI_Bcast(header, 2, MPI_INT64_T, source, state->side);
    if (error == MPI_SUCCESS)
        error = bh_recovery_broadcast_index(
            state, source, state->view.rank == source ? &store->latest.index : &received);
    if (error == MPI_SUCCESS && !store->has_metadata) {
        struct bh_checkpoint checkpoint = bh_checkpoint_create(received);

        store->forgotten = header[0];
        checkpoint.is_resized = header[1] != 0;
        bh_store_adopt(store, &checkpoint);
    } else {
        bh_checkpoint_index_destroy(&received);
    }
    return error;
}

/* Parity has no checksum of its own: what is rebuilt from it must match the owner's. */
static void drop_damaged(struct bh_store *store)
{
    struct bh_checkpoint *latest = &store->latest;

    for (int owner = 0; owner < latest->index.owner_count; owner++) {
        const struct bh_rank_checkpoint *saved = &latest->index.rank_checkpoints[owner];

        if (latest->held[owner] == NULL ||
            bh_checkpoint_checksum(0, latest->held[owner]->bytes, saved->size) == saved->checksum)
            continue;
        bh_log("a copy of the checkpoint of rank %d fails its checksum and is dropped",
               saved->origin);
        bh_store_put_replica(store, latest->held[owner]);
        latest->held[owner] = NULL;
    }
}

/* Makes `found` list the holders of each replica and each parity. */
static int find_holders(struct bh_team_state *state, struct bh_placement *found)
{
    const struct bh_checkpoint *latest = &state->store->latest;
    int objects = 2 * latest->index.owner_count, count = 0, at = 0, error;
    int *own = bh_alloc((size_t)objects * sizeof *own), *counts;
    void *all;

    drop_damaged(state->store);
    for (int object = 0; object < objects; object++)
        if (latest->held[object] != NULL)
            own[count++] = object;
    error = bh_recovery_gather(state, own, count, sizeof *own, &all, &counts);
    bh_placement_destroy(found);
    *found = bh_placement_create(objects, state->view.size);
    for (int rank = 0; rank < state->view.size && error == MPI_SUCCESS; rank++)
        for (int i = 0; i < counts[rank]; i++)
            bh_placement_add(found, ((int *)all)[at++], rank);
    free(own);
    free(all);
    free(counts);
    return error;
}

/* Both owners and ranks ascend by origin. */
int *bh_checkpoint_homes(const struct bh_team_state *state, const struct bh_checkpoint_index *index)
{
    int *homes = bh_alloc((size_t)index->owner_count * sizeof *homes);

    for (int owner = 0, rank = 0; owner < index->owner_count; owner++) {
        int origin = index->rank_checkpoints[owner].origin;

        while (rank < state->view.size && state->origins[rank] < origin)
            rank++;
        homes[owner] = rank < state->view.size && state->origins[rank] == origin ? rank : -1;
    }
    return homes;
}

static int rebuild_lost(struct bh_team_state *state, struct bh_placement *found, const int *homes)
{
    const struct bh_checkpoint_index *index = &state->store->latest.index;
    int error = MPI_SUCCESS;
    bool has_tried = false;

    for (int owner = 0; owner < index->owner_count && error == MPI_SUCCESS; owner++) {
        if (found->of[owner].count > 0 || index->rank_checkpoints[owner].group == BH_NO_GROUP)
            continue;
        error = bh_parity_rebuild(state, found, owner,
                                  homes[owner] >= 0 ? homes[owner] : owner % state->view.size);
        has_tried = true;
    }
    return error == MPI_SUCCESS && has_tried ? find_holders(state, found) : error;
}

/* A group that has lost anything has whole copies until the next save. */
static struct bh_placement place(const struct bh_team_state *state,
                                 const struct bh_placement *found, const int *homes)
{
    const struct bh_checkpoint_index *index = &state->store->latest.index;
    const struct bh_rank_checkpoint *saved = index->rank_checkpoints;
    struct bh_placement placement = bh_placement_create(index->owner_count, state->view.size);
    bool *is_degraded = bh_alloc((size_t)index->owner_count * sizeof(bool));

    for (int owner = 0; owner < index->owner_count; owner++) {
        for (int i = 0; i < found->of[owner].count; i++)
            bh_placement_add(&placement, owner, found->of[owner].ranks[i]);
        if (saved[owner].group != BH_NO_GROUP)
            is_degraded[saved[owner].group] |=
                found->of[owner].count == 0 || found->of[index->owner_count + owner].count == 0;
    }
    for (int owner = 0; owner < index->owner_count; owner++)
        placement.of[owner].has_parity =
            saved[owner].group != BH_NO_GROUP && !is_degraded[saved[owner].group];
    bh_placement_fill(&placement, homes, state->nodes, bh_checkpoint_copies(state));
    free(is_degraded);
    return placement;
}

/* A replica that has arrived is kept without a vote, since a renewal takes what it finds. */
static int replicate(struct bh_team_state *state, const struct bh_placement *placement)
{
    struct bh_checkpoint *latest = &state->store->latest;
    struct bh_replica **arriving =
        bh_alloc((size_t)placement->owner_count * sizeof(struct bh_replica *));
    struct bh_exchange exchange = {0};
    int error = bh_exchange_replicate(&exchange, state, latest, placement, arriving);

    error = bh_exchange_run(&exchange, state, error);
    for (int owner = 0; owner < placement->owner_count; owner++) {
        const struct bh_rank_checkpoint *saved = &latest->index.rank_checkpoints[owner];

        /* Damaged on the way: the next attempt sends it again. */
        if (error == MPI_SUCCESS && arriving[owner] != NULL &&
            bh_checkpoint_checksum(0, arriving[owner]->bytes, saved->size) != saved->checksum)
            error = MPIX_ERR_REVOKED;
        if (error == MPI_SUCCESS && arriving[owner] != NULL)
            latest->held[owner] = arriving[owner];
        else
            bh_store_put_replica(state->store, arriving[owner]);
    }
    free(arriving);
    return error;
}

int bh_checkpoint_renew(struct bh_team_state *state, struct bh_placement *placement)
{
    const struct bh_checkpoint_index *index = &state->store->latest.index;
    struct bh_placement found = {0};
    int error = share_metadata(state), *homes;

    *placement = found;
    if (error != MPI_SUCCESS || index->owner_count == 0)
        return error;
    homes = bh_checkpoint_homes(state, index);
    error = find_holders(state, &found);
    if (error == MPI_SUCCESS)
        error = rebuild_lost(state, &found, homes);
    if (error == MPI_SUCCESS) {
        *placement = place(state, &found, homes);
        error = replicate(state, placement);
    }
    bh_placement_destroy(&found);
    free(homes);
    return error;
}
