#include "ras/agent/gather.h"

#include "ras/agent/capture.h"
#include "ras/agent/event_source.h"
#include "ras/agent/history.h"
#include "ras/agent/round.h"
#include "ras/agent/sample.h"
#include "ras/agent/timer.h"
#include "runtime/util/trace.h"

#include <stdlib.h>
#include <string.h>

/* A round's timeout doubles up to this, which bounds what piles up for a frozen rank to read. */
#define MAX_ROUND_TIMEOUT (4 * BH_SECOND)

enum {
    OPEN_ROUNDS = 8,         /* whose late answers still count */
    RETRY_FANOUT = 64,       /* so few are missing, as a rule, that each is asked directly */
    ALL_ANSWERS = 128 << 20, /* bytes, shared among the processes within these two bounds */
    MIN_SIZE_LIMIT = 1 << 10,
    MAX_SIZE_LIMIT = 4 << 20
};

struct bh_ras_gather {
    int peer_count;
    bool *answered; /* by index in the peer table */
    struct evbuffer *answers, *snapshot;
    int64_t began, round_timeout;
    uint32_t late_subtrees;
    unsigned round_count;
    struct bh_ras_stack_request stacks;
    struct bh_ras_round *rounds[OPEN_ROUNDS];
    struct event *deadline;
    void (*done)(void *argument, struct evbuffer *snapshot);
    void *argument;
};

static size_t size_limit(const struct bh_ras_gather *gather)
{
    int asked = gather->stacks.count > 0 ? (int)gather->stacks.count : gather->peer_count;

    return (size_t)BH_MAX(BH_MIN(ALL_ANSWERS / asked, MAX_SIZE_LIMIT), MIN_SIZE_LIMIT);
}

static struct bh_ras_set missing(const struct bh_ras_gather *gather)
{
    struct bh_ras_set peers = {0};

    for (int i = 0; i < gather->peer_count; i++)
        if (!gather->answered[i] && bh_ras_can_answer(bh_peer_at(i)))
            bh_ras_set_add(&peers, i);
    return peers;
}

void bh_ras_gather_cancel(struct bh_ras_gather *gather)
{
    for (int i = 0; i < OPEN_ROUNDS; i++)
        bh_ras_round_free(gather->rounds[i]);
    if (gather->answers != NULL)
        evbuffer_free(gather->answers);
    if (gather->snapshot != NULL)
        evbuffer_free(gather->snapshot);
    event_free(gather->deadline);
    free(gather->answered);
    free(gather);
}

static void finish(struct bh_ras_gather *gather, bool timed_out)
{
    struct bh_ras_gather finished = *gather;
    struct bh_ras_job job = bh_ras_sample_job();

    job.collection_time = bh_now() - gather->began;
    job.late_subtrees = gather->late_subtrees;
    job.timed_out = timed_out;
    bh_ras_put(finished.snapshot, BH_RAS_JOB, &job, sizeof job);
    bh_ras_sample_peers(finished.snapshot, gather->peer_count);
    bh_ras_record_events();
    bh_ras_history_put(finished.snapshot);
    evbuffer_add_buffer(finished.snapshot, gather->answers);
    gather->snapshot = NULL;
    bh_ras_gather_cancel(gather);
    finished.done(finished.argument, finished.snapshot);
}

static void on_deadline(BH_RAS_FIRED, void *gather)
{
    finish(gather, true);
}

static void take_answers(struct bh_ras_gather *gather, const struct bh_ras_round_result *result)
{
    struct bh_ras_reader reader = {result->answers, result->size};
    struct bh_ras_record record;

    if (result->size == 0 || evbuffer_add(gather->answers, result->answers, result->size) != 0)
        return;
    while (bh_ras_next(&reader, &record)) {
        const struct bh_peer *peer = NULL;

        if (record.type == BH_RAS_ANSWER && record.size == sizeof(struct bh_ras_answer))
            peer = bh_peer_find(((const struct bh_ras_answer *)record.body)->id);
        if (peer != NULL && peer->index < gather->peer_count)
            gather->answered[peer->index] = true;
    }
}

static void on_result(void *argument, const struct bh_ras_round_result *result);

static void begin_round(struct bh_ras_gather *gather, struct bh_ras_set *peers)
{
    struct bh_ras_round **slot = &gather->rounds[gather->round_count % OPEN_ROUNDS];

    /* Shuffle, so that the subtrees get other roots than those that have just timed out. */
    if (gather->round_count > 0 && peers->count > RETRY_FANOUT) {
        for (int i = peers->count - 1; i > 0; i--) {
            int other = (int)(bh_hash(gather->round_count, &i, sizeof i) % (uint64_t)(i + 1));
            int peer = peers->at[other];

            peers->at[other] = peers->at[i];
            peers->at[i] = peer;
        }
    }
    /* Only retries are traced: regular queries would evict the detector's records from the ring. */
    if (gather->round_count > 0)
        bh_trace(BH_LOG_RAS, "snapshot round %d asks %d missing ranks again", gather->round_count,
                 peers->count);
    bh_ras_round_free(*slot);
    *slot = bh_ras_round_begin(peers, gather->round_count == 0 ? BH_RAS_FANOUT : RETRY_FANOUT,
                               gather->round_timeout, size_limit(gather), &gather->stacks,
                               on_result, gather);
    gather->round_count++;
    gather->round_timeout = BH_MIN(2 * gather->round_timeout, MAX_ROUND_TIMEOUT);
}

static void on_result(void *argument, const struct bh_ras_round_result *result)
{
    struct bh_ras_gather *gather = argument;
    struct bh_ras_set peers;

    take_answers(gather, result);
    if (gather->round_count == 1)
        gather->late_subtrees += result->late_subtrees;
    peers = missing(gather);
    if (peers.count == 0)
        finish(gather, false);
    else if (result->ends_round)
        begin_round(gather, &peers);
    free(peers.at);
}

static void leave_out_all_but_targets(struct bh_ras_gather *gather)
{
    memset(gather->answered, gather->stacks.count > 0, (size_t)gather->peer_count * sizeof(bool));
    for (uint64_t i = 0; i < gather->stacks.count; i++) {
        const struct bh_peer *target = bh_peer_find(gather->stacks.targets[i]);

        if (target != NULL && target->index < gather->peer_count)
            gather->answered[target->index] = false;
    }
}

struct bh_ras_gather *bh_ras_gather_begin(int64_t timeout,
                                          const struct bh_ras_stack_request *stacks,
                                          void (*done)(void *argument, struct evbuffer *snapshot),
                                          void *argument)
{
    struct bh_ras_gather *gather = bh_alloc(sizeof *gather);
    int peer_count = bh_peer_count();
    struct bh_ras_set peers;
    uint64_t token;

    bh_assert_service_thread();
    *gather = (struct bh_ras_gather){
        .peer_count = peer_count,
        .answered = bh_alloc((size_t)peer_count * sizeof(bool)),
        .answers = evbuffer_new(),
        .snapshot = evbuffer_new(),
        .began = bh_now(),
        .stacks = *stacks,
        .round_timeout = timeout > 0 ? BH_MIN(timeout / 4, BH_RAS_FIRST_ROUND) : BH_RAS_FIRST_ROUND,
        .deadline = bh_ras_timer_new(on_deadline, gather),
        .done = done,
        .argument = argument};
    if (gather->answers == NULL || gather->snapshot == NULL) {
        bh_ras_gather_cancel(gather);
        return NULL;
    }
    if (timeout > 0)
        bh_ras_timer_set(gather->deadline, timeout);
    leave_out_all_but_targets(gather);
    token = gather->answered[bh_self->index] ? 0 : stacks->token;
    gather->answered[bh_self->index] = true;
    peers = missing(gather);
    begin_round(gather, &peers);
    bh_ras_sample_self(gather->answers, size_limit(gather));
    bh_ras_capture_put(gather->answers, token, size_limit(gather));
    free(peers.at);
    return gather;
}
