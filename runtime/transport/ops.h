/* The transport interface, which shm/, ucx/ and the tests' mock implement. A transport delivers
 * whole frames, in order for each peer; test/unit/runtime/conformance.c checks all that is said
 * here. Every operation and callback runs under the library lock, and none waits for a peer. */
#ifndef BH_RUNTIME_TRANSPORT_OPS_H
#define BH_RUNTIME_TRANSPORT_OPS_H

#include "runtime/transport/frame.h"

struct bh_endpoint;

/* A transport is given these when it opens. */
struct bh_transport_callbacks {
    /* From poll and drain. It may send. */
    bh_frame_handler *receive;
    /* Once, when frames to or from the peer are lost for good. That does not prove a failure. */
    void (*error)(struct bh_peer *peer);
};

struct bh_transport_ops {
    const char *name;

    /* Whether it can carry frames to the peer, whose address is known. */
    bool (*reaches)(const struct bh_peer *peer);

    /* Sets the endpoint's limits, capabilities and connection. False if the peer is gone. */
    bool (*connect)(struct bh_endpoint *endpoint);

    /* Room for a payload of `size`, or NULL if there is none now. It holds until the next commit or
     * reserve on any endpoint, or the next poll, and need not be used. */
    void *(*reserve)(struct bh_endpoint *endpoint, size_t size);

    /* Sends the reserved payload, of frame->size bytes. */
    void (*commit)(struct bh_endpoint *endpoint, const struct bh_frame *frame);

    /* Optional, both or neither. The first is a commit whose payload is at `bytes`, and not in the
     * reserved room. Of such payloads that begin in the given memory and are still needed, the
     * second copies up to `most`, and returns how many are left. Once none is, that memory may
     * change. */
    void (*commit_reference)(struct bh_endpoint *endpoint, const struct bh_frame *frame,
                             const void *bytes);
    unsigned (*copy_references)(struct bh_endpoint *endpoint, const void *start, size_t size,
                                unsigned most);

    /* Whether all committed frames will arrive even if this process dies now, short of a TCP reset.
     * If not, polling and asking again gets there, unless the connection is broken. */
    bool (*flush)(const struct bh_endpoint *endpoint);

    /* Delivers some frames that have arrived, from any peer; returns whether anything happened. */
    bool (*poll)(void);

    /* Before a sleep, with the thread counted among the doorbell's sleepers: has the next event
     * ring the doorbell. False if one is pending, and so the caller must poll instead. */
    bool (*arm)(void);

    /* Delivers all that has arrived from the peer, in bounded time even if it still sends. */
    void (*drain)(struct bh_peer *peer);

    /* For a peer that has `failed` set, with or without an endpoint: drops what is unsent, and
     * delivers nothing more from it. */
    void (*close)(struct bh_peer *peer);

    /* Closes all connections, with no callback, and stops the transport. */
    void (*fini)(void);

    /* Optional; needed where connect sets `can_get`. See bh_endpoint_get. */
    bool (*get)(struct bh_endpoint *endpoint, void *to, uint64_t address, size_t size,
                uint64_t epoch);

    /* Optional. See bh_endpoint_put. */
    bool (*put)(struct bh_endpoint *endpoint, uint64_t address, const void *from, size_t size);

    /* Optional: whether the peer is alive at this instant. */
    bool (*peer_is_alive)(struct bh_endpoint *endpoint);

    /* Optional, for idle moments: checks some connected peers, and declares those that have failed.
     */
    void (*check_liveness)(void);
};

/* The connection to a peer that has failed or finalized is expected to break. */
static inline void bh_transport_report_error(const struct bh_transport_callbacks *callbacks,
                                             struct bh_peer *peer)
{
    if (!peer->dead && !peer->finalized)
        callbacks->error(peer);
}

#endif
