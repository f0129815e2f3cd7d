/* What waits to go to one peer while its endpoint has no room, and credit-based flow control, which
 * bounds the eager messages that the peer may have to keep for this rank. Under the library lock.
 */
#ifndef BH_COMM_P2P_SEND_QUEUE_H
#define BH_COMM_P2P_SEND_QUEUE_H

#include "runtime/transport/endpoint.h"
#include "runtime/util/list.h"

struct bh_send_queue;

struct bh_outgoing;

/* Sends its next frame if there is room, leaves the queue when it is through, and returns whether
 * it made progress. */
typedef bool bh_push(struct bh_outgoing *outgoing, struct bh_send_queue *queue);

struct bh_outgoing {
    struct bh_list link;
    bh_push *push;
};

struct bh_send_queue {
    struct bh_endpoint *endpoint;
    struct bh_list ordered; /* envelopes and protocol frames, which keep their order */
    struct bh_list data;    /* the data of rendezvous, which must not hold those up */
    struct bh_list sent; /* transfers that only await a flush, which the next poll makes for all */
    struct bh_list referenced; /* flushed sends whose buffers the transport may still need */
    bool is_streaming;         /* the latest round sent some of `data`, and not the last */
    int64_t credit;            /* bytes that may still be sent eagerly */
    size_t unsolicited;        /* bytes sent of the rendezvous that await their CTS */
    uint64_t eager_sent;       /* messages; the peer counts them too, so a cancel can name one */
    struct bh_list busy;       /* among the send queues that are not empty */
};

void bh_send_queue_init(void);
void bh_send_queue_fini(void);

struct bh_send_queue *bh_send_queue_open(struct bh_peer *peer);

static inline struct bh_send_queue *bh_send_queue_to(struct bh_peer *peer)
{
    return bh_likely(peer->send_queue != NULL) ? peer->send_queue : bh_send_queue_open(peer);
}

/* Appends to `list`, which is the queue's `ordered` or `data`, and sends what can go. */
void bh_send_queue_enqueue(struct bh_send_queue *queue, struct bh_list *list,
                           struct bh_outgoing *outgoing);

/* Appends to `data` or `sent`, and leaves it to the next poll. */
void bh_send_queue_defer(struct bh_send_queue *queue, struct bh_list *list,
                         struct bh_outgoing *outgoing);

/* From a push: moves it to `sent` or `referenced`, where it holds up no frames and `push` goes on.
 */
static inline void bh_outgoing_move(struct bh_outgoing *outgoing, struct bh_list *list,
                                    bh_push *push)
{
    outgoing->push = push;
    bh_list_remove(&outgoing->link);
    bh_list_append(list, &outgoing->link);
}

/* Sends a protocol frame in order, from a copy if it has to wait. Dropped if the peer has failed.
 */
void bh_send_queue_send(struct bh_peer *to, const struct bh_frame *frame, const void *payload);

/* Drops the protocol frames that wait for the peer, once its transfers have ended. */
void bh_send_queue_discard(struct bh_peer *peer);

/* What an eager message may cost its receiver. */
static inline int64_t bh_credit_cost(size_t size)
{
    return (int64_t)size + 128;
}

void bh_send_queue_return_credits(struct bh_peer *peer);
extern int64_t bh_credit_return_threshold BH_HIDDEN;

/* An eager message of the peer's no longer takes memory here. */
static inline void bh_credit_consumed(struct bh_peer *peer, size_t size)
{
    peer->credits_to_return += bh_credit_cost(size);
    if (bh_unlikely(peer->credits_to_return >= bh_credit_return_threshold))
        bh_send_queue_return_credits(peer);
}

#endif
