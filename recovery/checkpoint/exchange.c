#include "recovery/checkpoint/exchange.h"

#include <stdlib.h>

struct bh_exchange_transfer {
    int peer;
    bool is_receive, has_failed;
    void *bytes;
    size_t size;
    MPI_Request request;
};

int bh_recovery_gather(const struct bh_team_state *state, const void *items, int count,
                       size_t item_size, void **all, int **counts)
{
    size_t ranks = (size_t)state->view.size, total = 0;
    MPI_Count *sizes = bh_alloc(ranks * sizeof *sizes);
    MPI_Aint *positions = bh_alloc(ranks * sizeof *positions);
    int error;

    *counts = bh_alloc(ranks * sizeof **counts);
    error = PMPI_Allgather(&count, 1, MPI_INT, *counts, 1, MPI_INT, state->side);
    for (size_t rank = 0; rank < ranks && error == MPI_SUCCESS; rank++) {
        positions[rank] = (MPI_Aint)total;
        sizes[rank] = (MPI_Count)((size_t)(*counts)[rank] * item_size);
        total += (size_t)sizes[rank];
    }
    *all = bh_alloc(total);
    if (error == MPI_SUCCESS)
        error = PMPI_Allgatherv_c(items, sizes[state->view.rank], MPI_BYTE, *all, sizes, positions,
                                  MPI_BYTE, state->side);
    free(sizes);
    free(positions);
    return error;
}

int bh_recovery_broadcast_index(const struct bh_team_state *state, int root,
                                struct bh_checkpoint_index *index)
{
    int counts[] = {index->owner_count, index->extent_count};
    int error = PMPI_Bcast(counts, 2, MPI_INT, root, state->side);

    if (error != MPI_SUCCESS)
        return error;
    if (state->view.rank != root)
        *index = bh_checkpoint_index_create(counts[0], counts[1]);
    error = PMPI_Bcast_c(index->rank_checkpoints,
                         counts[0] * (MPI_Count)sizeof *index->rank_checkpoints, MPI_BYTE, root,
                         state->side);
    if (error == MPI_SUCCESS)
        error = PMPI_Bcast_c(index->extents, counts[1] * (MPI_Count)sizeof *index->extents,
                             MPI_BYTE, root, state->side);
    return error;
}

static void plan(struct bh_exchange *exchange, int peer, bool is_receive, void *bytes, size_t size)
{
    exchange->transfers = bh_realloc(exchange->transfers,
                                     (size_t)(exchange->count + 1) * sizeof *exchange->transfers);
    exchange->transfers[exchange->count++] =
        (struct bh_exchange_transfer){peer, is_receive, false, bytes, size, MPI_REQUEST_NULL};
}

void bh_exchange_send(struct bh_exchange *exchange, int to, const void *bytes, size_t size)
{
    plan(exchange, to, false, (void *)bytes, size);
}

void bh_exchange_receive(struct bh_exchange *exchange, int from, void *bytes, size_t size)
{
    plan(exchange, from, true, bytes, size);
}

int bh_exchange_replicate(struct bh_exchange *exchange, struct bh_team_state *state,
                          const struct bh_checkpoint *checkpoint,
                          const struct bh_placement *placement, struct bh_replica **arriving)
{
    for (int owner = 0; owner < placement->owner_count; owner++) {
        const struct bh_holders *holders = &placement->of[owner];
        size_t size = checkpoint->index.rank_checkpoints[owner].size;

        for (int i = holders->sources; i < holders->count; i++) {
            int from = holders->ranks[i % holders->sources], to = holders->ranks[i];

            if (from == state->view.rank)
                bh_exchange_send(exchange, to, checkpoint->held[owner]->bytes, size);
            if (to != state->view.rank)
                continue;
            arriving[owner] = bh_store_get_replica(state->store, size);
            if (arriving[owner] == NULL)
                return MPI_ERR_NO_MEM;
            bh_exchange_receive(exchange, from, arriving[owner]->bytes, size);
        }
    }
    return MPI_SUCCESS;
}

void bh_exchange_start(struct bh_exchange *exchange, const struct bh_team_state *state)
{
    for (int i = 0; i < exchange->count; i++) {
        struct bh_exchange_transfer *one = &exchange->transfers[i];

        if (one->is_receive)
            PMPI_Irecv_c(one->bytes, (MPI_Count)one->size, MPI_BYTE, one->peer, 0, state->side,
                         &one->request);
        else
            PMPI_Isend_c(one->bytes, (MPI_Count)one->size, MPI_BYTE, one->peer, 0, state->side,
                         &one->request);
    }
}

bool bh_exchange_has_arrived(struct bh_exchange *exchange)
{
    int is_done = true;

    for (int i = 0; i < exchange->count && is_done; i++) {
        struct bh_exchange_transfer *one = &exchange->transfers[i];

        if (!one->is_receive)
            continue;
        one->has_failed |= PMPI_Test(&one->request, &is_done, MPI_STATUS_IGNORE) != MPI_SUCCESS;
        is_done = is_done && !one->has_failed;
    }
    return is_done;
}

static void empty(struct bh_exchange *exchange)
{
    free(exchange->transfers);
    *exchange = (struct bh_exchange){0};
}

int bh_exchange_finish(struct bh_exchange *exchange, const struct bh_team_state *state)
{
    int error = MPI_SUCCESS;

    /* A peer that has failed before it started its side has interrupted the team, too. */
    for (int i = 0; i < exchange->count; i++) {
        struct bh_exchange_transfer *one = &exchange->transfers[i];

        one->has_failed |= PMPI_Wait(&one->request, MPI_STATUS_IGNORE) != MPI_SUCCESS;
        if (one->has_failed && error == MPI_SUCCESS) {
            error = MPIX_ERR_PROC_FAILED;
            bh_recovery_interrupt(state);
        }
    }
    empty(exchange);
    return error;
}

int bh_exchange_run(struct bh_exchange *exchange, const struct bh_team_state *state, int error)
{
    if (error != MPI_SUCCESS) {
        empty(exchange);
        return error;
    }
    bh_exchange_start(exchange, state);
    return bh_exchange_finish(exchange, state);
}
