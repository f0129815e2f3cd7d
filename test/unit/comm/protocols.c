/* The eager and rendezvous protocols frame by frame, and how a failure or a revoke ends them. */
#include "comm/p2p/resend.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/util/settings.h"
#include "test/unit/comm/fixture.h"

enum {
    LONG = 3 * EAGER_LIMIT + 1
};

static char pattern[LONG];

/* The next frame that the rank has got must be of this kind. Valid until the next call. */
static const struct mock_frame *expect_frame(int rank, enum bh_frame_kind kind)
{
    static struct mock_frame *last;

    mock_settle();
    free(last);
    last = mock_take(bh_peer_at(rank));
    EXPECT(last != NULL && last->frame.kind == kind);
    return last;
}

static uint64_t expect_rts(int rank)
{
    struct bh_rts rts;

    memcpy(&rts, expect_frame(rank, BH_FRAME_RTS)->payload, sizeof rts);
    return rts.id;
}

static struct bh_cts expect_cts(int rank)
{
    struct bh_cts cts;

    memcpy(&cts, expect_frame(rank, BH_FRAME_CTS)->payload, sizeof cts);
    return cts;
}

static void inject_cts(int rank, uint64_t id, size_t wanted)
{
    mock_inject(bh_peer_at(rank),
                &(struct bh_frame){id, wanted, sizeof(struct bh_cts), BH_FRAME_CTS},
                &(struct bh_cts){77});
}

static void eager_send_completes_when_it_is_flushed(void)
{
    struct bh_transfer send;

    mock_set_stalled(bh_peer_at(1), true);
    start_send(&send, pattern, EAGER_LIMIT, 1, 0);
    EXPECT(!has_ended_with(&send, MPI_SUCCESS));
    mock_set_stalled(bh_peer_at(1), false);
    EXPECT(memcmp(expect_frame(1, BH_FRAME_EAGER)->payload, pattern, EAGER_LIMIT) == 0);
    EXPECT(has_ended_with(&send, MPI_SUCCESS));
}

static void only_unchanged_data_to_the_same_rank_is_a_resend(void)
{
    static char data[LONG];
    struct bh_transfer send = {.buffer = bh_buffer_of_bytes(data, LONG), .size = LONG};
    struct bh_endpoint *first = bh_endpoint_to(bh_peer_at(1)),
                       *second = bh_endpoint_to(bh_peer_at(2));

    bh_crossovers[BH_COPY_LIMIT] = LONG;
    for (size_t changed = 0; changed < LONG; changed += LONG / 2) {
        data[changed]++;
        EXPECT(!bh_resend_detect(&send, first) && bh_resend_detect(&send, first));
        EXPECT(!bh_resend_detect(&send, second) && bh_resend_detect(&send, second));
    }
    bh_resend_note_receive(&send);
    EXPECT(!bh_resend_detect(&send, second));
    send.size = EAGER_LIMIT;
    EXPECT(!bh_resend_detect(&send, first) && !bh_resend_detect(&send, first));
    bh_crossovers[BH_COPY_LIMIT] = 0;
}

static void rendezvous_sends_what_the_cts_asks_for(void)
{
    struct bh_transfer send;

    start_send(&send, pattern, LONG, 1, 0);
    inject_cts(1, expect_rts(1), LONG - 2);
    for (size_t offset = 0; offset < LONG - 2;) {
        const struct mock_frame *data = expect_frame(1, BH_FRAME_DATA);

        EXPECT(data->frame.context == 77 && data->frame.match_bits == offset);
        EXPECT(offset + data->frame.size <= LONG - 2);
        EXPECT(memcmp(data->payload, pattern + offset, data->frame.size) == 0);
        offset += data->frame.size;
    }
    EXPECT(has_ended_with(&send, MPI_SUCCESS) && mock_take(bh_peer_at(1)) == NULL);
}

/* Returns the size of the first fragment. */
static size_t send_in_fragments(size_t size)
{
    struct bh_transfer send;
    size_t first;

    start_send(&send, pattern, size, 1, 0);
    inject_cts(1, expect_rts(1), size);
    first = expect_frame(1, BH_FRAME_DATA)->frame.size;
    for (size_t offset = first; offset < size;)
        offset += expect_frame(1, BH_FRAME_DATA)->frame.size;
    EXPECT(has_ended_with(&send, MPI_SUCCESS));
    return first;
}

static void only_a_long_message_has_long_fragments(void)
{
    struct bh_endpoint *endpoint = bh_endpoint_to(bh_peer_at(1));
    size_t longer = endpoint->long_fragment_size = LONG / BH_LONG_FRAGMENTS;

    endpoint->fragment_size = 4;
    EXPECT(send_in_fragments(BH_LONG_FRAGMENTS * longer) == longer);
    EXPECT(send_in_fragments(BH_LONG_FRAGMENTS * longer - 1) == 4);
    endpoint->long_fragment_size = 2;
    EXPECT(send_in_fragments(LONG) == 4);
}

static void sender_without_credit_uses_the_rendezvous(void)
{
    struct bh_transfer sends[3];

    bh_send_queue_to(bh_peer_at(1))->credit = bh_credit_cost(1);
    start_send(&sends[0], pattern, 1, 1, 0);
    start_send(&sends[1], pattern, 1, 1, 0);
    expect_frame(1, BH_FRAME_EAGER);
    inject_cts(1, expect_rts(1), 0);
    mock_inject(bh_peer_at(1),
                &(struct bh_frame){.match_bits = bh_credit_cost(1), .kind = BH_FRAME_CREDIT}, NULL);
    EXPECT(has_ended_with(&sends[1], MPI_SUCCESS));
    start_send(&sends[2], pattern, 1, 1, 0);
    expect_frame(1, BH_FRAME_EAGER);
    EXPECT(has_ended_with(&sends[2], MPI_SUCCESS));
}

static void truncated_rendezvous_stays_within_the_buffer(void)
{
    struct bh_transfer receive;
    char buffer[9] = "";

    start_receive(&receive, buffer, 8, 1, 0);
    inject_rts(1, 0, 5, LONG);

    uint64_t id = expect_cts(1).id;

    inject_data(1, id, 0, pattern, 9);
    EXPECT(!has_ended_with(&receive, MPI_ERR_TRUNCATE) && buffer[0] == 0);
    inject_data(1, id, 0, pattern, 8);
    EXPECT(has_ended_with(&receive, MPI_ERR_TRUNCATE));
    EXPECT(memcmp(buffer, pattern, 8) == 0 && buffer[8] == 0);
}

static void cancel_needs_the_receivers_ack(void)
{
    struct bh_transfer send;

    start_send(&send, pattern, LONG, 1, 0);

    uint64_t id = expect_rts(1);

    bh_transfer_cancel(&send);
    EXPECT(expect_frame(1, BH_FRAME_CANCEL)->frame.match_bits == id);
    EXPECT(bh_request_is_pending(&send.request));
    mock_inject(bh_peer_at(1), &(struct bh_frame){id, .kind = BH_FRAME_CANCEL_ACK}, NULL);
    EXPECT(has_ended_with(&send, MPI_SUCCESS) && send.request.status.cancelled);
}

/* The invalidated address is not read; the receiver asks for all of the data instead. */
static void get_counts_only_in_its_epoch(void)
{
    for (int epoch = 1; epoch >= 0; epoch--) {
        const struct bh_rts rts = {LONG, 5, {(uintptr_t)pattern, (uint64_t)epoch}};
        struct bh_transfer receive;
        char buffer[LONG];

        if (epoch == 1)
            mock_invalidate(bh_peer_at(1));
        start_receive(&receive, buffer, LONG, 1, 0);
        mock_inject(bh_peer_at(1),
                    &(struct bh_frame){bh_world->context, bh_match_bits(1, false, 0), sizeof rts,
                                       BH_FRAME_RTS},
                    &rts);

        struct bh_cts cts = expect_cts(1);

        EXPECT(cts.moved == (epoch == 1 ? LONG : 0));
        for (size_t offset = cts.moved; offset < LONG; offset += EAGER_LIMIT)
            inject_data(1, cts.id, offset, pattern + offset, BH_MIN(EAGER_LIMIT, LONG - offset));
        EXPECT(has_ended_with(&receive, MPI_SUCCESS) && memcmp(buffer, pattern, LONG) == 0);
    }
}

static void inject_unsolicited(int rank, size_t from, size_t end)
{
    for (size_t offset = from; offset < end; offset += EAGER_LIMIT)
        mock_inject(bh_peer_at(rank),
                    &(struct bh_frame){0, offset, (uint32_t)BH_MIN(EAGER_LIMIT, end - offset),
                                       BH_FRAME_UNSOLICITED},
                    pattern + offset);
    mock_settle();
}

/* Takes all that the rank has got, which must be fragments from `offset` on. Returns their end. */
static size_t take_fragments(int rank, enum bh_frame_kind kind, size_t offset)
{
    mock_settle();
    for (struct mock_frame *got; (got = mock_take(bh_peer_at(rank))) != NULL; free(got)) {
        EXPECT(got->frame.kind == kind && got->frame.match_bits == offset);
        EXPECT(memcmp(got->payload, pattern + offset, got->frame.size) == 0);
        offset += got->frame.size;
    }
    return offset;
}

static void sender_goes_on_after_unsolicited_data_if_that_is_taken(void)
{
    struct bh_send_queue *queue = bh_send_queue_to(bh_peer_at(1));

    queue->endpoint->unsolicited_limit = 2 * EAGER_LIMIT + 1;
    for (uint64_t takes = 0; takes < 2; takes++) {
        struct bh_transfer sends[2];
        uint64_t first, second;
        size_t sent;

        start_send(&sends[0], pattern, LONG, 1, 0);
        first = expect_rts(1);
        sent = take_fragments(1, BH_FRAME_UNSOLICITED, 0);
        start_send(&sends[1], pattern, LONG, 1, 0);
        second = expect_rts(1);
        EXPECT(sent + take_fragments(1, BH_FRAME_UNSOLICITED, 0) <= 2 * EAGER_LIMIT);
        mock_inject(bh_peer_at(1),
                    &(struct bh_frame){first, LONG, sizeof(struct bh_cts), BH_FRAME_CTS},
                    &(struct bh_cts){77, .takes_unsolicited = takes});
        EXPECT(take_fragments(1, BH_FRAME_DATA, takes * sent) == LONG);
        mock_inject(bh_peer_at(1), &(struct bh_frame){second, .kind = BH_FRAME_CANCEL_ACK}, NULL);
        EXPECT(has_ended_with(&sends[0], MPI_SUCCESS) && has_ended_with(&sends[1], MPI_SUCCESS));
        EXPECT(queue->unsolicited == 0);
    }
}

/* The receive begins before the RTS, or after `stashed` bytes. */
static void a_huge_job_sends_no_unsolicited_data(void)
{
    struct bh_transfer send;
    uint64_t id;

    bh_endpoint_to(bh_peer_at(1))->unsolicited_limit = LONG;
    bh_job.size = 1 << 21;
    start_send(&send, pattern, LONG, 1, 0);
    id = expect_rts(1);
    bh_job.size = RANKS;
    EXPECT(take_fragments(1, BH_FRAME_UNSOLICITED, 0) == 0);
    inject_cts(1, id, LONG);
    EXPECT(take_fragments(1, BH_FRAME_DATA, 0) == LONG && has_ended_with(&send, MPI_SUCCESS));
}

static void receive_unsolicited(size_t capacity, size_t unsolicited, int stashed)
{
    struct bh_transfer receive;
    char buffer[LONG + 1] = "";
    struct bh_cts cts;

    if (stashed < 0)
        start_receive(&receive, buffer, capacity, 1, 0);
    inject_rts(1, 0, 5, LONG);
    inject_unsolicited(1, 0, BH_MIN(unsolicited, (size_t)BH_MAX(stashed, 0)));
    if (stashed >= 0)
        start_receive(&receive, buffer, capacity, 1, 0);
    inject_unsolicited(1, (size_t)BH_MAX(stashed, 0), unsolicited);
    cts = expect_cts(1);
    for (size_t offset = unsolicited; offset < capacity; offset += EAGER_LIMIT)
        inject_data(1, cts.id, offset, pattern + offset, BH_MIN(EAGER_LIMIT, capacity - offset));
    EXPECT(has_ended_with(&receive, capacity < LONG ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
    EXPECT(cts.takes_unsolicited && memcmp(buffer, pattern, capacity) == 0 &&
           buffer[capacity] == 0);
}

static void unsolicited_data_reaches_its_receive_whenever_that_begins(void)
{
    static const size_t capacities[] = {0, 1, EAGER_LIMIT, EAGER_LIMIT + 1, LONG};

    for (size_t i = 0; i < BH_COUNT_OF(capacities); i++)
        for (int stashed = -EAGER_LIMIT; stashed < LONG + EAGER_LIMIT; stashed += EAGER_LIMIT)
            for (size_t unsolicited = 0; unsolicited < LONG + EAGER_LIMIT;
                 unsolicited += EAGER_LIMIT)
                receive_unsolicited(capacities[i], BH_MIN(unsolicited, LONG), stashed);
}

static void unsolicited_data_of_a_dropped_rts_reaches_no_other_receive(void)
{
    const struct bh_frame stale = {bh_world->context + 1, .size = sizeof(struct bh_rts),
                                   .kind = BH_FRAME_RTS};
    struct bh_transfer receive;
    char buffer[LONG] = "";

    start_receive(&receive, buffer, LONG, 1, 0);
    inject_rts(1, 0, 5, LONG);
    mock_inject(bh_peer_at(1), &stale, &(struct bh_rts){LONG, 6});
    inject_unsolicited(1, 0, LONG);
    EXPECT(bh_request_is_pending(&receive.request) && buffer[0] == 0);
    bh_transfer_abandon(&receive, MPI_ERR_OTHER);
}

static void whole_message_waits_for_its_cts_to_leave_or_its_sender_to_fail(void)
{
    for (int rank = 4; rank <= 5; rank++) {
        struct bh_transfer receive;
        char buffer[LONG];

        mock_set_full(bh_peer_at(rank), true);
        start_receive(&receive, buffer, LONG, rank, 0);
        inject_rts(rank, 0, 5, LONG);
        inject_unsolicited(rank, 0, LONG);
        EXPECT(bh_request_is_pending(&receive.request));
        if (rank == 4)
            mock_set_full(bh_peer_at(rank), false);
        else
            mock_kill(bh_peer_at(rank));
        EXPECT(has_ended_with(&receive, MPI_SUCCESS) && receive.request.status.size == LONG);
        EXPECT(memcmp(buffer, pattern, LONG) == 0);
    }
}

static void revoke_ends_every_stage_and_late_frames_touch_nothing(void)
{
    struct bh_transfer transfers[4];
    char buffer[LONG] = "";

    start_send(&transfers[0], pattern, LONG, 1, 0);
    start_receive(&transfers[1], buffer, LONG, 2, 0);
    start_receive(&transfers[2], buffer, LONG, MPI_ANY_SOURCE, 1);
    mock_set_full(bh_peer_at(3), true);
    start_send(&transfers[3], pattern, 1, 3, 0);
    inject_rts(2, 0, 5, LONG);

    uint64_t send_id = expect_rts(1), receive_id = expect_cts(2).id;

    bh_comm_mark_revoked(bh_world);
    inject_cts(1, send_id, LONG);
    inject_data(2, receive_id, 0, pattern, EAGER_LIMIT);
    inject_eager(2, bh_world->context, 1, pattern, 1);
    mock_set_full(bh_peer_at(3), false);
    for (size_t i = 0; i < BH_COUNT_OF(transfers); i++)
        EXPECT(has_ended_with(&transfers[i], MPIX_ERR_REVOKED));
    EXPECT(buffer[0] == 0 && mock_take(bh_peer_at(1)) == NULL && mock_take(bh_peer_at(3)) == NULL);
}

static void failure_ends_only_what_can_no_longer_come(void)
{
    struct bh_transfer whole, partial, send, other;
    char byte = 0, buffer[LONG];

    start_receive(&partial, buffer, LONG, 7, 1);
    start_receive(&other, buffer, 1, 1, 0);
    inject_rts(7, 1, 5, LONG);
    inject_data(7, expect_cts(7).id, 0, pattern, EAGER_LIMIT);
    start_send(&send, pattern, LONG, 7, 0);
    inject_eager(7, bh_world->context, 0, pattern, 1);
    mock_kill(bh_peer_at(7));
    EXPECT(has_ended_with(&partial, MPIX_ERR_PROC_FAILED) &&
           has_ended_with(&send, MPIX_ERR_PROC_FAILED));
    start_receive(&whole, &byte, 1, 7, 0);
    EXPECT(has_ended_with(&whole, MPI_SUCCESS) && byte == pattern[0]);
    EXPECT(bh_request_is_pending(&other.request));
    bh_transfer_cancel(&other);
}

static void collective_fails_only_on_the_reply_to_its_query(void)
{
    struct bh_coll_scope scope;
    struct bh_transfer receive;

    EXPECT(bh_coll_scope_begin(&scope, bh_world) == MPI_SUCCESS);
    bh_transfer_init(&receive, bh_world,
                     &(struct bh_buffer){NULL, 0, bh_datatype_from_handle(MPI_BYTE)}, 1, 0);
    receive.collective = &scope;
    bh_receive_start(&receive);
    mock_kill(bh_peer_at(6));

    struct bh_frame reply = expect_frame(1, BH_FRAME_COLL_QUERY)->frame;

    EXPECT(bh_request_is_pending(&receive.request));
    reply.kind = BH_FRAME_COLL_REPLY;
    reply.size = 0;
    mock_inject(bh_peer_at(1), &reply, NULL);
    EXPECT(has_ended_with(&receive, MPIX_ERR_PROC_FAILED));
    bh_coll_scope_end(&scope);
    EXPECT(bh_coll_scope_begin(&scope, bh_world) == MPIX_ERR_PROC_FAILED);
}

int main(void)
{
    static void (*const cases[])(void) = {
        eager_send_completes_when_it_is_flushed, rendezvous_sends_what_the_cts_asks_for,
        sender_without_credit_uses_the_rendezvous, truncated_rendezvous_stays_within_the_buffer,
        only_unchanged_data_to_the_same_rank_is_a_resend, cancel_needs_the_receivers_ack,
        get_counts_only_in_its_epoch, revoke_ends_every_stage_and_late_frames_touch_nothing,
        only_a_long_message_has_long_fragments,
        sender_goes_on_after_unsolicited_data_if_that_is_taken,
        a_huge_job_sends_no_unsolicited_data,
        unsolicited_data_reaches_its_receive_whenever_that_begins,
        unsolicited_data_of_a_dropped_rts_reaches_no_other_receive,
        /* A failure cannot be undone, so these come last, and run once. */
        collective_fails_only_on_the_reply_to_its_query, failure_ends_only_what_can_no_longer_come,
        whole_message_waits_for_its_cts_to_leave_or_its_sender_to_fail};
    enum {
        SEEDS = 20,
        REPEATABLE = BH_COUNT_OF(cases) - 3
    };

    for (int i = 0; i < LONG; i++)
        pattern[i] = (char)(1 + i % 100);
    for (size_t i = 0; i < BH_COUNT_OF(cases); i++) {
        for (uint64_t seed = 1; seed <= (i < REPEATABLE ? SEEDS : 1); seed++) {
            fixture_init(
                (struct mock_options){seed, .max_delay = 4, .refuse_percent = 30, .can_get = true});
            bh_settings.single_copy = BH_SINGLE_COPY_ALWAYS;
            cases[i]();
            fixture_fini();
        }
    }
    return 0;
}
