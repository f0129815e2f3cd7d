/* The open transports, and the endpoint: the way out to one peer, over the first transport that
 * reaches it. An endpoint connects on first use. Under the library lock.
 *
 * To send a frame: reserve room, fill it, commit. An endpoint to a peer that is gone has no room
 * and is never flushed, so a send over it stays pending until the failure is processed. The rings
 * are called inline or directly, since they are the fast path; all else goes through the interface.
 */
#ifndef BH_RUNTIME_TRANSPORT_ENDPOINT_H
#define BH_RUNTIME_TRANSPORT_ENDPOINT_H

#include "runtime/transport/ops.h"
#include "runtime/transport/shm/ring.h"
#include "runtime/transport/shm/streaming.h"
#include "runtime/util/assert.h"

#include <limits.h>

enum {
    /* Polls that suffice to receive all that one peer can have queued in a ring. */
    BH_TRANSPORT_BACKLOG_POLLS = BH_RING_CELLS,
    /* With so many fragments the two sides copy at the same time for most of a message. */
    BH_LONG_FRAGMENTS = 8
};

struct bh_endpoint {
    struct bh_ring_writer writer; /* the connection of a local endpoint; else zero */
    void *connection;             /* that of any other transport */
    uint32_t eager_limit;         /* the largest message that is faster without a rendezvous */
    uint32_t fragment_size;       /* the payload at which a long message moves fastest */
    uint32_t long_fragment_size;  /* if larger, that of a message of BH_LONG_FRAGMENTS or more */
    uint32_t max_payload;         /* of a frame; at least all of the above */
    uint32_t unsolicited_limit;   /* bytes that may precede their CTS, and hold up no later frame */
    bool can_get;                 /* with bh_endpoint_get */
    bool flush_is_costly;         /* after the latest frame, it takes a system call of its own */
    struct bh_streaming streaming;      /* of a local endpoint */
    const struct bh_transport_ops *ops; /* NULL if the peer is gone */
    struct bh_peer *peer;
    struct bh_list watch_link; /* for its transport's check_liveness */
};

/* Takes an opened transport into use. Those added earlier are preferred. */
void bh_transport_add(const struct bh_transport_ops *ops);

/* Stops all transports, and frees the endpoints. */
void bh_transport_fini(void);

/* The transport that reaches the peer, whose address is known; NULL if none does. */
const struct bh_transport_ops *bh_transport_to(const struct bh_peer *peer);

/* Whether a transport reaches the peer, whose address is known; else an error with a message. */
int bh_transport_check_route(const struct bh_peer *peer);

struct bh_endpoint *bh_endpoint_open(struct bh_peer *peer);

static inline struct bh_endpoint *bh_endpoint_to(struct bh_peer *peer)
{
    return bh_likely(peer->endpoint != NULL) ? peer->endpoint : bh_endpoint_open(peer);
}

/* Whether it goes through this node's shared memory, where a committed frame is flushed at once. */
static inline bool bh_endpoint_is_local(const struct bh_endpoint *endpoint)
{
    return endpoint->writer.ring != NULL;
}

/* Whether it is open, and goes through the network. */
static inline bool bh_endpoint_is_remote(const struct bh_endpoint *endpoint)
{
    return endpoint->ops != NULL && !bh_endpoint_is_local(endpoint);
}

/* NULL if there is no room now. */
static BH_INLINE void *bh_endpoint_reserve(struct bh_endpoint *endpoint, size_t size)
{
    bh_assert(endpoint->ops == NULL || size <= endpoint->max_payload);
    if (bh_likely(bh_endpoint_is_local(endpoint)))
        return bh_ring_reserve(&endpoint->writer, size);
    return endpoint->ops == NULL ? NULL : endpoint->ops->reserve(endpoint, size);
}

static BH_INLINE void bh_endpoint_commit(struct bh_endpoint *endpoint, const struct bh_frame *frame)
{
    bh_assert(endpoint->ops != NULL && frame->size <= endpoint->max_payload);
    if (bh_likely(bh_endpoint_is_local(endpoint)))
        bh_ring_commit(&endpoint->writer, frame);
    else
        endpoint->ops->commit(endpoint, frame);
}

static inline bool bh_endpoint_takes_references(const struct bh_endpoint *endpoint)
{
    return bh_endpoint_is_remote(endpoint) && endpoint->ops->commit_reference != NULL;
}

/* A commit straight from `bytes`, which must not change until bh_endpoint_copy_references. */
static inline void bh_endpoint_commit_reference(struct bh_endpoint *endpoint,
                                                const struct bh_frame *frame, const void *bytes)
{
    endpoint->ops->commit_reference(endpoint, frame, bytes);
}

/* As the operation of that name. */
static inline unsigned bh_endpoint_copy_references(struct bh_endpoint *endpoint, const void *start,
                                                   size_t size, unsigned most)
{
    return bh_endpoint_takes_references(endpoint)
               ? endpoint->ops->copy_references(endpoint, start, size, most)
               : 0;
}

static inline void bh_endpoint_copy_all_references(struct bh_endpoint *endpoint)
{
    bh_endpoint_copy_references(endpoint, NULL, SIZE_MAX, UINT_MAX);
}

/* Whether all committed frames have left this process; see `flush` in ops.h. */
static inline bool bh_endpoint_is_flushed(const struct bh_endpoint *endpoint)
{
    return bh_endpoint_is_local(endpoint) ||
           (endpoint->ops != NULL && endpoint->ops->flush(endpoint));
}

/* Whether the peer is on this node, and is polling in a call that has lasted a while. */
static inline bool bh_endpoint_peer_is_polling(const struct bh_endpoint *endpoint)
{
    const struct bh_segment *segment = endpoint->writer.segment;

    return segment != NULL && segment->long_waits > 0 && segment->doorbell.sleepers == 0;
}

/* Whether the peer is known to be alive at this instant, which a network cannot tell. */
bool bh_endpoint_peer_is_alive(struct bh_endpoint *endpoint);

/* A process that lets peers get from its memory gives them an address and its current epoch.
 * Invalidating ends the epoch, and with it all addresses given so far; the memory may then change.
 */
static inline uint64_t bh_transport_epoch(void)
{
    return bh_own_segment->epoch;
}

static inline void bh_transport_invalidate(void)
{
    bh_own_segment->epoch++;
    /* Pairs with the acquire fence in shm_get. The increment alone, as an exclusive load and store
     * on aarch64, lets later stores to the buffer become visible before it. */
    atomic_thread_fence(memory_order_release);
}

/* Copies from the peer's memory. False, with anything in `to`, if the peer has ended or invalidated
 * the address by the end of the copy, or if the kernel refuses. */
static inline bool bh_endpoint_get(struct bh_endpoint *endpoint, void *to, uint64_t address,
                                   size_t size, uint64_t epoch)
{
    return endpoint->can_get && endpoint->ops->get(endpoint, to, address, size, epoch);
}

/* Copies into the peer's memory, which the caller must know to be still meant for that. False, with
 * any part written, if the peer has ended or the kernel refuses. */
static inline bool bh_endpoint_put(struct bh_endpoint *endpoint, uint64_t address, const void *from,
                                   size_t size)
{
    return endpoint->can_get && endpoint->ops->put != NULL &&
           endpoint->ops->put(endpoint, address, from, size);
}

/* The `poll` of the one transport besides the rings, or NULL. */
extern bool (*bh_transport_poll_network)(void) BH_HIDDEN;

/* Delivers frames that have arrived; returns whether anything happened. */
static inline bool bh_transport_poll(void)
{
    bool any = bh_ring_poll();

    return (bh_unlikely(bh_transport_poll_network != NULL) && bh_transport_poll_network()) || any;
}

/* For a spinning thread: a little work that makes later sends faster. False if there is none. */
static inline bool bh_transport_prefetch(void)
{
    return bh_ring_prefetch();
}

/* Each applies the operation of that name to all transports. */
bool bh_transport_arm(void);
void bh_transport_check_liveness(void);
void bh_transport_drain(struct bh_peer *peer);
void bh_transport_close(struct bh_peer *peer);

#endif
