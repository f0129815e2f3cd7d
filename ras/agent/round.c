#include "ras/agent/round.h"

#include "ras/agent/capture.h"
#include "ras/agent/sample.h"
#include "ras/agent/timer.h"
#include "runtime/util/list.h"

#include <stdlib.h>
#include <string.h>

/* How often a round checks whether the root of a subtree has failed or finalized. */
#define CHECK_INTERVAL (20 * BH_MILLISECOND)

struct bh_ras_round {
    struct bh_list link;
    uint64_t round_id;
    struct bh_ras_set awaited; /* roots of the subtrees */
    int64_t deadline;
    bool is_over;
    struct event *timer;
    bh_ras_round_callback *callback;
    void *argument;
};

/* A round that an inner node runs for its parent. */
struct relay {
    struct bh_list link;
    struct bh_peer *parent;
    struct bh_ras_envelope reply;
    struct evbuffer *answers;
    struct bh_ras_round *round;
};

static struct {
    struct bh_list rounds, relays;
    uint64_t last_id; /* never reset, so that a late answer matches no new round */
} active;

static void close_subtrees(struct bh_ras_round *round, const struct bh_peer *answered)
{
    struct bh_ras_set *awaited = &round->awaited;

    for (int i = awaited->count - 1; i >= 0; i--) {
        const struct bh_peer *root = bh_peer_at(awaited->at[i]);

        if (root == answered || !bh_ras_can_answer(root))
            awaited->at[i] = awaited->at[--awaited->count];
    }
}

static void end(struct bh_ras_round *round, struct bh_ras_round_result *result)
{
    bh_assert(!round->is_over);
    result->ends_round = round->is_over = true;
    result->late_subtrees += (uint32_t)round->awaited.count;
    evtimer_del(round->timer);
}

static void on_timer(BH_RAS_FIRED, void *argument)
{
    struct bh_ras_round *round = argument;
    int64_t left = round->deadline - bh_now();
    struct bh_ras_round_result result = {0};

    close_subtrees(round, NULL);
    if (round->awaited.count > 0 && left > 0) {
        bh_ras_timer_set(round->timer, BH_MIN(left, CHECK_INTERVAL));
        return;
    }
    end(round, &result);
    round->callback(round->argument, &result);
}

static void on_answers(const struct bh_ras_message *message)
{
    struct bh_ras_round_result result = {message->payload, message->size,
                                         (uint32_t)message->envelope->number};

    bh_list_for_each (link, &active.rounds) {
        struct bh_ras_round *round = bh_container_of(link, struct bh_ras_round, link);

        if (round->round_id != message->envelope->round_id)
            continue;
        close_subtrees(round, message->from);
        if (round->awaited.count == 0 && !round->is_over)
            end(round, &result);
        round->callback(round->argument, &result);
        return;
    }
}

struct bh_ras_round *bh_ras_round_begin(const struct bh_ras_set *peers, int fanout, int64_t timeout,
                                        size_t size_limit,
                                        const struct bh_ras_stack_request *stacks,
                                        bh_ras_round_callback *callback, void *argument)
{
    struct bh_ras_round *round = bh_alloc(sizeof *round);
    /* A child gives up earlier than its parent, so that what it has still arrives in time. */
    const struct bh_ras_envelope request = {BH_RAS_MESSAGE_REQUEST, 0, ++active.last_id,
                                            timeout - timeout / 4, size_limit};

    bh_assert_service_thread();
    *round = (struct bh_ras_round){
        .round_id = request.round_id,
        .awaited = bh_ras_tree_multicast(peers, fanout, request, stacks,
                                         stacks->token != 0 ? sizeof *stacks : 0),
        .deadline = bh_now() + timeout,
        .timer = bh_ras_timer_new(on_timer, round),
        .callback = callback,
        .argument = argument};
    bh_list_append(&active.rounds, &round->link);
    bh_ras_timer_set(round->timer, round->awaited.count > 0 ? BH_MIN(timeout, CHECK_INTERVAL) : 0);
    return round;
}

void bh_ras_round_free(struct bh_ras_round *round)
{
    if (round == NULL)
        return;
    bh_list_remove(&round->link);
    event_free(round->timer);
    free(round->awaited.at);
    free(round);
}

static void free_relay(struct relay *relay)
{
    bh_list_remove(&relay->link);
    bh_ras_round_free(relay->round);
    evbuffer_free(relay->answers);
    free(relay);
}

static void on_relay_result(void *argument, const struct bh_ras_round_result *result)
{
    struct relay *relay = argument;

    if (result->size > 0)
        evbuffer_add(relay->answers, result->answers, result->size);
    relay->reply.number += result->late_subtrees;
    if (result->ends_round) {
        const void *answers = evbuffer_pullup(relay->answers, -1);

        bh_ras_tree_send(relay->parent, relay->reply, answers,
                         answers != NULL ? evbuffer_get_length(relay->answers) : 0);
        free_relay(relay);
    }
}

static void on_request(const struct bh_ras_message *message)
{
    const struct bh_ras_envelope *request = message->envelope;
    struct evbuffer *answers = evbuffer_new();
    struct bh_ras_stack_request stacks = {0};
    struct relay *relay;

    if (answers == NULL)
        return;
    if (message->size == sizeof stacks)
        memcpy(&stacks, message->payload, sizeof stacks);
    relay = bh_alloc(sizeof *relay);
    *relay = (struct relay){.parent = message->from,
                            .reply = {BH_RAS_MESSAGE_ANSWERS, 0, request->round_id},
                            .answers = answers};
    bh_list_append(&active.relays, &relay->link);
    if (message->subtree.count > 0)
        relay->round = bh_ras_round_begin(&message->subtree, BH_RAS_FANOUT, request->timeout,
                                          request->number, &stacks, on_relay_result, relay);
    bh_ras_sample_self(answers, request->number);
    bh_ras_capture_put(answers, stacks.token, request->number);
    if (relay->round == NULL)
        on_relay_result(relay, &(struct bh_ras_round_result){.ends_round = true});
}

void bh_ras_rounds_init(void)
{
    bh_ras_capture_init();
    bh_list_init(&active.rounds);
    bh_list_init(&active.relays);
    bh_ras_tree_handle(BH_RAS_MESSAGE_REQUEST, on_request);
    bh_ras_tree_handle(BH_RAS_MESSAGE_ANSWERS, on_answers);
}

void bh_ras_rounds_fini(void)
{
    for (struct bh_list *link; (link = bh_list_pop(&active.relays)) != NULL;)
        free_relay(bh_container_of(link, struct relay, link));
    bh_assert(bh_list_is_empty(&active.rounds));
    bh_ras_capture_fini();
}
