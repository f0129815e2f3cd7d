#include "runtime/transport/shm/shared_events.h"

#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/transport/shm/segment.h"

struct bh_shared_events *bh_shared_events;

static struct {
    void (*on_change)(void);
    atomic_uint changes;
    uint64_t revoked[BH_SHARED_EVENTS_ROWS];
} reader;

void bh_shared_events_open(void (*on_change)(void))
{
    struct bh_peer *first = bh_peer_at(0);
    struct bh_segment *segment;

    if (!bh_oversubscribed || bh_job.node_size < bh_job.size ||
        bh_job.size > BH_SHARED_EVENTS_ROWS || !bh_peer_is_on_this_node(first) ||
        first->address->segment_fd < 0 || bh_segment_map_soon(first, &segment) != 0)
        return;
    reader.on_change = on_change;
    bh_shared_events = &segment->shared_events;
    bh_shared_events->rows[bh_job.rank].polls = 1;
}

void bh_shared_events_poll_table(void)
{
    if (bh_shared_events->changes != reader.changes)
        reader.on_change();
}

void bh_shared_events_count_sleepers(int change)
{
    if (bh_shared_events != NULL)
        bh_shared_events->rows[bh_job.rank].polls -= change;
}

static void read_failures(void)
{
    for (int rank = 0; rank < bh_job.size; rank++) {
        struct bh_shared_events_row *row = &bh_shared_events->rows[rank];
        struct bh_peer *peer = row->failure != 0 ? bh_peer_at(rank) : NULL;

        if (peer != NULL && !peer->dead)
            bh_failure_declare(peer, (enum bh_detection_source)(row->failure - 1));
        if (peer != NULL && peer->dead)
            peer->failure->launcher_knows = &row->launcher_knows;
    }
}

static bool was_evicted_alive(const struct bh_peer *peer)
{
    return peer->dead && peer->failure->detected_by == BH_DETECTED_BY_SILENCE;
}

void bh_shared_events_read(void (*on_revoke)(int rank, uint64_t context))
{
    if (bh_shared_events == NULL || bh_shared_events->changes == reader.changes)
        return;
    reader.changes = bh_shared_events->changes;
    read_failures();
    for (int rank = 0; rank < bh_job.size; rank++) {
        uint64_t context = bh_shared_events->rows[rank].revoked;

        if (context == reader.revoked[rank] || rank == bh_job.rank)
            continue;
        reader.revoked[rank] = context;
        /* As in the flood, a revoke comes after the failures that its origin knew. */
        read_failures();
        if (!was_evicted_alive(bh_peer_at(rank)))
            on_revoke(rank, context);
    }
}

/* A sleeper counts itself and then loads `changes`, so one of the two sees the other. */
static enum bh_sharing announce(void)
{
    bh_shared_events->changes++;
    for (int rank = 0; rank < bh_job.size; rank++)
        if (bh_shared_events->rows[rank].failure == 0 && bh_shared_events->rows[rank].polls != 1)
            return BH_NOT_SHARED;
    return BH_SHARED_FIRST;
}

static bool has_rows_for_all(void)
{
    return bh_shared_events != NULL && bh_peer_count() == bh_job.size;
}

enum bh_sharing bh_shared_events_add_failures(void)
{
    int count = bh_failure_count();
    bool is_new = false;

    /* After the count, so that each of these failures has a row. */
    if (!has_rows_for_all())
        return BH_NOT_SHARED;
    for (int i = 0; i < count; i++) {
        const struct bh_failure *failure = bh_failure_at(i);

        is_new |=
            atomic_compare_exchange_strong(&bh_shared_events->rows[failure->peer->rank].failure,
                                           &(int){0}, 1 + (int)failure->detected_by);
    }
    return is_new ? announce() : BH_SHARED_BEFORE;
}

enum bh_sharing bh_shared_events_add_revoke(uint64_t context)
{
    if (!has_rows_for_all())
        return BH_NOT_SHARED;
    bh_shared_events->rows[bh_job.rank].revoked = context;
    return announce();
}
