#include "recovery/checkpoint/reads.h"

#include "recovery/team/internal.h"
#include "runtime/util/log.h"

#include <stdlib.h>

/* A part of one rank checkpoint. Sent as bytes. */
struct range {
    int64_t owner;
    uint64_t position, size;
};

struct bh_read {
    struct range range;
    int holder;
    void *from, *to;
};

enum availability {
    LOST,
    REMOTE,
    LOCAL
};

const struct bh_checkpoint_extent *bh_checkpoint_find(const struct bh_checkpoint_index *index,
                                                      int origin, int id)
{
    for (int i = 0; i < index->extent_count; i++) {
        const struct bh_checkpoint_extent *extent = &index->extents[i];

        if (extent->id == id && index->rank_checkpoints[extent->owner].origin == origin)
            return extent;
    }
    return NULL;
}

static enum availability availability(const struct bh_reads *reads, int owner)
{
    if (reads->placement.of[owner].count == 0)
        return LOST;
    return reads->state->store->latest.held[owner] != NULL ? LOCAL : REMOTE;
}

/* `skip` counts from the extent's stored part. */
static int add(struct bh_reads *reads, const struct bh_checkpoint_extent *extent, size_t skip,
               size_t size, void *buffer)
{
    const struct bh_holders *holders = &reads->placement.of[extent->owner];
    struct bh_replica *own = reads->state->store->latest.held[extent->owner];
    struct bh_read read = {
        {extent->owner, extent->position + skip, size}, reads->state->view.rank, .to = buffer};

    if (holders->count == 0)
        return BULKHEAD_ERR_DATA_LOST;
    if (own != NULL)
        read.from = own->bytes + read.range.position;
    else
        read.holder = holders->ranks[reads->state->view.rank % holders->count];
    reads->at = bh_realloc(reads->at, (size_t)(reads->count + 1) * sizeof read);
    reads->at[reads->count++] = read;
    return MPI_SUCCESS;
}

/* The nearest that stores that byte of the array. */
static const struct bh_checkpoint_extent *find_byte(const struct bh_reads *reads, int id,
                                                    int64_t at)
{
    const struct bh_checkpoint_index *index = &reads->state->store->latest.index;
    const struct bh_checkpoint_extent *best = NULL;

    for (int i = 0; i < index->extent_count; i++) {
        const struct bh_checkpoint_extent *extent = &index->extents[i];

        if (bh_extent_stores(extent, id, at) &&
            (best == NULL || availability(reads, extent->owner) > availability(reads, best->owner)))
            best = extent;
    }
    return best;
}

static int plan_slice(struct bh_reads *reads, const struct bh_region *region)
{
    int64_t at = region->offset, end = at + (int64_t)region->size;
    int error = MPI_SUCCESS;

    while (at < end && error == MPI_SUCCESS) {
        const struct bh_checkpoint_extent *extent = find_byte(reads, region->id, at);
        int64_t stop;

        if (extent == NULL)
            return bh_error(MPI_ERR_ARG, "no rank saved byte %lld of the array with id %d",
                            (long long)at, region->id);
        stop = BH_MIN(end, bh_extent_stored_from(extent) + (int64_t)extent->stored);
        error = add(reads, extent, (size_t)(at - bh_extent_stored_from(extent)),
                    (size_t)(stop - at), (char *)region->buffer + (at - region->offset));
        at = stop;
    }
    return error;
}

int bh_reads_plan(struct bh_reads *reads, int origin, const struct bh_region *region)
{
    const struct bh_checkpoint_extent *extent;

    if (region->offset != BH_PRIVATE)
        return plan_slice(reads, region);
    extent = bh_checkpoint_find(&reads->state->store->latest.index, origin, region->id);
    /* An empty buffer is never saved. */
    if (extent == NULL && region->size == 0)
        return MPI_SUCCESS;
    if (extent == NULL || extent->size != region->size)
        return bh_error(MPI_ERR_ARG, "the buffer with id %d has %zu bytes, but rank %d saved %zu",
                        region->id, region->size, origin,
                        extent == NULL ? 0 : (size_t)extent->size);
    if (extent->stored == extent->size)
        return add(reads, extent, 0, region->size, region->buffer);
    return plan_slice(
        reads, &(struct bh_region){region->id, extent->offset, region->size, region->buffer});
}

static int compare_holders(const void *a, const void *b)
{
    return ((const struct bh_read *)a)->holder - ((const struct bh_read *)b)->holder;
}

/* The ranges for, or from, each rank. */
struct requests {
    struct range *ranges;
    int *sizes, *positions; /* in bytes */
};

static void lay_out(struct requests *requests, int ranks)
{
    int total = 0;

    requests->positions = bh_alloc((size_t)ranks * sizeof(int));
    for (int rank = 0; rank < ranks; rank++) {
        requests->positions[rank] = total;
        total += requests->sizes[rank];
    }
    requests->ranges = bh_alloc((size_t)total);
}

static void free_requests(struct requests *requests)
{
    free(requests->ranges);
    free(requests->sizes);
    free(requests->positions);
}

/* Tells the holders what this rank wants, and plans to send what others want of it. */
static int plan_sends(const struct bh_reads *reads, struct bh_exchange *exchange)
{
    const struct bh_team_state *state = reads->state;
    int ranks = state->view.size, error;
    struct requests out = {.sizes = bh_alloc((size_t)ranks * sizeof(int))};
    struct requests in = {.sizes = bh_alloc((size_t)ranks * sizeof(int))};

    for (int i = 0; i < reads->count; i++)
        if (reads->at[i].holder != state->view.rank)
            out.sizes[reads->at[i].holder] += sizeof(struct range);
    lay_out(&out, ranks);
    for (int i = 0, count = 0; i < reads->count; i++)
        if (reads->at[i].holder != state->view.rank)
            out.ranges[count++] = reads->at[i].range;
    error = PMPI_Alltoall(out.sizes, 1, MPI_INT, in.sizes, 1, MPI_INT, state->side);
    if (error == MPI_SUCCESS) {
        lay_out(&in, ranks);
        error = PMPI_Alltoallv(out.ranges, out.sizes, out.positions, MPI_BYTE, in.ranges, in.sizes,
                               in.positions, MPI_BYTE, state->side);
    }
    for (int rank = 0, at = 0; rank < ranks && error == MPI_SUCCESS; rank++) {
        for (size_t i = 0; i < (size_t)in.sizes[rank] / sizeof(struct range); i++) {
            const struct range *range = &in.ranges[at++];

            bh_exchange_send(exchange, rank,
                             state->store->latest.held[range->owner]->bytes + range->position,
                             range->size);
        }
    }
    free_requests(&out);
    free_requests(&in);
    return error;
}

int bh_reads_fetch(struct bh_reads *reads)
{
    struct bh_exchange exchange = {0};
    size_t total = 0;

    if (reads->count > 0)
        qsort(reads->at, (size_t)reads->count, sizeof *reads->at, compare_holders);
    for (int i = 0; i < reads->count; i++)
        total += reads->at[i].from == NULL ? reads->at[i].range.size : 0;
    reads->fetched = malloc(total + 1);
    if (reads->fetched == NULL)
        return MPI_ERR_NO_MEM;
    total = 0;
    for (int i = 0; i < reads->count; i++) {
        struct bh_read *read = &reads->at[i];

        if (read->from != NULL)
            continue;
        read->from = reads->fetched + total;
        total += read->range.size;
        bh_exchange_receive(&exchange, read->holder, read->from, read->range.size);
    }
    return bh_exchange_run(&exchange, reads->state, plan_sends(reads, &exchange));
}

int bh_reads_deliver(const struct bh_reads *reads)
{
    int error = MPI_SUCCESS;

    for (int i = 0; i < reads->count && error == MPI_SUCCESS; i++)
        error = bh_recovery_copy(reads->at[i].to, reads->at[i].from, reads->at[i].range.size);
    return error;
}

void bh_reads_clear(struct bh_reads *reads)
{
    bh_placement_destroy(&reads->placement);
    free(reads->at);
    free(reads->fetched);
    *reads = (struct bh_reads){reads->state};
}
