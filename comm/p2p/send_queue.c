#include "comm/p2p/send_queue.h"

#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"
#include "runtime/util/settings.h"

#include <stdlib.h>
#include <string.h>

/* Fragments in one round, so that two ranks that send to each other both also read. A poll of the
 * network reads one; any more would pile up in the sockets, and leave the caches. */
enum {
    LOCAL_FRAGMENTS = 8,
    REMOTE_FRAGMENTS = 1
};

struct copy {
    struct bh_outgoing outgoing;
    struct bh_frame frame;
    unsigned char payload[];
};

int64_t bh_credit_return_threshold;

static struct {
    struct bh_list queues;   /* that are not empty */
    struct bh_poller poller; /* registered while there are any */
} busy;

struct bh_send_queue *bh_send_queue_open(struct bh_peer *peer)
{
    struct bh_send_queue *queue = peer->send_queue = bh_alloc(sizeof *queue);

    queue->endpoint = bh_endpoint_to(peer);
    queue->credit = bh_settings.credit_limit;
    bh_list_init(&queue->ordered);
    bh_list_init(&queue->data);
    bh_list_init(&queue->sent);
    bh_list_init(&queue->referenced);
    bh_list_init(&queue->busy);
    return queue;
}

static bool push_first(struct bh_send_queue *queue, struct bh_list *list)
{
    struct bh_outgoing *first = bh_container_of(list->next, struct bh_outgoing, link);

    return !bh_list_is_empty(list) && first->push(first, queue);
}

static bool is_empty(const struct bh_send_queue *queue)
{
    return bh_list_is_empty(&queue->ordered) && bh_list_is_empty(&queue->data) &&
           bh_list_is_empty(&queue->sent) && bh_list_is_empty(&queue->referenced);
}

static bool flush(struct bh_send_queue *queue)
{
    int most = bh_endpoint_is_local(queue->endpoint) ? LOCAL_FRAGMENTS : REMOTE_FRAGMENTS;
    int pushes = 0;
    bool any = false;

    while (push_first(queue, &queue->ordered))
        any = true;
    while (pushes < most && push_first(queue, &queue->data))
        pushes++;
    queue->is_streaming = pushes > 0 && !bh_list_is_empty(&queue->data);
    return any || pushes > 0;
}

static bool poll_queues(struct bh_poller *poller)
{
    bool any = false;

    bh_list_for_each_safe (link, &busy.queues) {
        struct bh_send_queue *queue = bh_container_of(link, struct bh_send_queue, busy);

        while (push_first(queue, &queue->sent))
            any = true;
        any |= push_first(queue, &queue->referenced);
        any |= flush(queue);
        if (is_empty(queue))
            bh_list_remove(link);
    }
    if (bh_list_is_empty(&busy.queues))
        bh_list_remove(&poller->link);
    return any;
}

static void poll_unless_empty(struct bh_send_queue *queue)
{
    if (is_empty(queue) || !bh_list_is_empty(&queue->busy))
        return;
    bh_list_append(&busy.queues, &queue->busy);
    if (bh_list_is_empty(&busy.poller.link))
        bh_poller_add(&busy.poller);
}

void bh_send_queue_enqueue(struct bh_send_queue *queue, struct bh_list *list,
                           struct bh_outgoing *outgoing)
{
    bh_list_append(list, &outgoing->link);
    if (list->next == &outgoing->link)
        flush(queue);
    poll_unless_empty(queue);
}

void bh_send_queue_defer(struct bh_send_queue *queue, struct bh_list *list,
                         struct bh_outgoing *outgoing)
{
    bh_list_append(list, &outgoing->link);
    poll_unless_empty(queue);
}

static bool send_now(struct bh_send_queue *queue, const struct bh_frame *frame, const void *payload)
{
    void *room = bh_endpoint_reserve(queue->endpoint, frame->size);

    if (room == NULL)
        return false;
    if (frame->size > 0)
        memcpy(room, payload, frame->size);
    bh_endpoint_commit(queue->endpoint, frame);
    return true;
}

static bool push_copy(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct copy *copy = bh_container_of(outgoing, struct copy, outgoing);

    if (!send_now(queue, &copy->frame, copy->payload))
        return false;
    bh_list_remove(&outgoing->link);
    free(copy);
    return true;
}

void bh_send_queue_send(struct bh_peer *to, const struct bh_frame *frame, const void *payload)
{
    struct bh_send_queue *queue;
    struct copy *copy;

    if (to->failed)
        return;
    queue = bh_send_queue_to(to);
    if (bh_list_is_empty(&queue->ordered) && send_now(queue, frame, payload))
        return;
    copy = bh_alloc(sizeof *copy + frame->size);
    copy->outgoing.push = push_copy;
    copy->frame = *frame;
    if (frame->size > 0)
        memcpy(copy->payload, payload, frame->size);
    bh_send_queue_enqueue(queue, &queue->ordered, &copy->outgoing);
}

void bh_send_queue_discard(struct bh_peer *peer)
{
    struct bh_list *link;

    while (peer->send_queue != NULL && (link = bh_list_pop(&peer->send_queue->ordered)) != NULL)
        free(bh_container_of(link, struct copy, outgoing.link));
}

void bh_send_queue_init(void)
{
    /* Often enough that a sender whose messages are being received never runs out. */
    bh_credit_return_threshold = bh_settings.credit_limit / 8;
    bh_list_init(&busy.queues);
    bh_list_init(&busy.poller.link);
    busy.poller.poll = poll_queues;
}

void bh_send_queue_fini(void)
{
    for (int i = 0; i < bh_peer_used_count(); i++) {
        struct bh_peer *peer = bh_peer_used_at(i);

        bh_send_queue_discard(peer);
        free(peer->send_queue);
        peer->send_queue = NULL;
        peer->credits_to_return = 0;
    }
    bh_list_remove(&busy.poller.link);
}

void bh_send_queue_return_credits(struct bh_peer *peer)
{
    const struct bh_frame frame = {.kind = BH_FRAME_CREDIT,
                                   .match_bits = (uint64_t)peer->credits_to_return};

    /* A new peer's messages can arrive before its address. */
    if (peer->address == NULL)
        return;
    peer->credits_to_return = 0;
    bh_send_queue_send(peer, &frame, NULL);
}
