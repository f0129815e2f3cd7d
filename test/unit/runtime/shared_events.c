/* The shared event table, as rank 0 of four. The test writes the rows of the others. */
#include "runtime/transport/shm/shared_events.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/transport/shm/segment.h"
#include "test/unit/expect.h"

enum {
    RANKS = 4
};

static struct bh_shared_events_row *rows;

static struct {
    int count, rank, failures_before;
    uint64_t context;
} revokes;

static void on_revoke(int rank, uint64_t context)
{
    revokes.count++;
    revokes.rank = rank;
    revokes.context = context;
    revokes.failures_before = bh_failure_count();
}

static void on_change(void)
{
    bh_shared_events_read(on_revoke);
}

static void revoke_as(int rank, uint64_t context)
{
    rows[rank].revoked = context;
    bh_shared_events->changes++;
}

static void only_an_oversubscribed_job_on_one_node_has_one(void)
{
    bh_job.node_size = RANKS;
    bh_shared_events_open(on_change);
    bh_oversubscribed = true;
    bh_job.node_size = RANKS - 1;
    bh_shared_events_open(on_change);
    EXPECT(bh_shared_events == NULL && bh_shared_events_add_revoke(7) == BH_NOT_SHARED);
    bh_job.node_size = RANKS;
    bh_shared_events_open(on_change);
    EXPECT(bh_shared_events != NULL);
    rows = bh_shared_events->rows;
}

static void all_living_ranks_must_poll(void)
{
    rows[1].polls = 1;
    bh_failure_declare(bh_peer_at(3), BH_DETECTED_BY_LIVENESS);
    /* Else nobody would be told that it was first, and see to the flood. */
    EXPECT(bh_shared_events_add_revoke(6) == BH_NOT_SHARED && rows[3].failure == 0);
    EXPECT(bh_shared_events_add_failures() == BH_NOT_SHARED);
    EXPECT(bh_shared_events_add_failures() == BH_SHARED_BEFORE);
    rows[2].polls = 1;
    EXPECT(bh_shared_events_add_revoke(7) == BH_SHARED_FIRST && rows[0].revoked == 7);
    bh_shared_events_count_sleepers(1);
    EXPECT(bh_shared_events_add_revoke(8) == BH_NOT_SHARED);
    bh_shared_events_count_sleepers(-1);
    EXPECT(bh_shared_events_add_revoke(9) == BH_SHARED_FIRST);
    bh_shared_events_poll();
    EXPECT(revokes.count == 0);
}

static void a_revoke_is_read_once_and_after_the_failures(void)
{
    rows[2].failure = 1 + BH_DETECTED_BY_SILENCE;
    revoke_as(1, 10);
    bh_shared_events_poll();
    EXPECT(revokes.count == 1 && revokes.rank == 1 && revokes.context == 10);
    EXPECT(revokes.failures_before == 2 && bh_failure_at(1)->detected_by == BH_DETECTED_BY_SILENCE);
    bh_shared_events->changes++;
    bh_shared_events_poll();
    EXPECT(revokes.count == 1);
}

static void a_crashed_rank_may_have_revoked_but_an_evicted_one_may_not(void)
{
    revoke_as(2, 11);
    revoke_as(3, 12);
    bh_shared_events_poll();
    EXPECT(revokes.count == 2 && revokes.context == 12);
}

static void another_job_has_no_rows(void)
{
    bh_failure_declare(bh_peer_intern(bh_peer_id_of(2, 1)), BH_DETECTED_BY_CONNECTION);
    EXPECT(bh_shared_events_add_failures() == BH_NOT_SHARED && rows[1].failure == 0);
    EXPECT(bh_shared_events_add_revoke(13) == BH_NOT_SHARED);
}

int main(void)
{
    static struct bh_address address;

    bh_job.size = RANKS;
    bh_peers_init(1, RANKS);
    bh_self = bh_peer_at(0);
    bh_self->address = &address;
    EXPECT(bh_segment_create(&address, RANKS) == 0);
    only_an_oversubscribed_job_on_one_node_has_one();
    all_living_ranks_must_poll();
    a_revoke_is_read_once_and_after_the_failures();
    a_crashed_rank_may_have_revoked_but_an_evicted_one_may_not();
    another_job_has_no_rows();
    return 0;
}
