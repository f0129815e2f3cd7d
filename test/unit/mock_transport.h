/* A transport without processes, for unit tests of the layers above runtime/. It delays frames,
 * refuses room and breaks connections, all decided by a seed. It needs no PMIx, service thread or
 * launcher; link `mock_transport`, a library of test/unit/runtime/meson.build. One thread.
 *
 * The test is one rank of a job, and plays all the others:
 *
 *     mock_job_init(0, 3);
 *     mock_transport_open(&(struct mock_options){.seed = 1, .max_delay = 3},
 *                         &(struct bh_transport_callbacks){bh_p2p_on_frame, on_error});
 *     bh_comm_layer_init();
 *     mock_inject(bh_peer_at(1), &frame, payload);      rank 1 sends a frame
 *     mock_settle();                                    progress, until nothing is under way
 *     struct mock_frame *sent = mock_take(bh_peer_at(2));   what rank 2 has received; free it
 *     mock_kill(bh_peer_at(1));
 *     ...
 *     bh_comm_layer_fini();
 *     bh_transport_fini();                              after which the mock can be opened again
 *
 * Time is counted in polls. Its endpoints count as remote, and frames to the own rank come back to
 * it. The failure log only grows, so a killed peer stays failed: use another, or fork. */
#ifndef BH_TEST_UNIT_MOCK_TRANSPORT_H
#define BH_TEST_UNIT_MOCK_TRANSPORT_H

#include "runtime/transport/ops.h"

struct mock_frame {
    struct mock_frame *next; /* the mock's */
    uint64_t due;
    struct bh_frame frame;
    unsigned char payload[];
};

/* All zero: a transport that delivers with the next poll, always has room and never fails. */
struct mock_options {
    uint64_t seed;
    int max_delay;          /* each frame takes up to this many more polls, but keeps its order */
    int refuse_percent;     /* of the reserves, which find no room although there is some */
    int window;             /* if set, no room while this many frames are under way to the peer */
    int break_per_mille;    /* of the commits to other ranks, at which the connection breaks */
    uint32_t eager_limit;   /* 1024 if unset */
    uint32_t fragment_size; /* the eager limit if unset; a frame holds the larger of the two */
    bool can_get;           /* then a get copies from this process's memory, at the address given */

    /* If set, it gets each frame that arrives at a peer, in place of mock_take. It may inject, and
     * so answer a call that blocks. */
    void (*on_arrival)(struct bh_peer *at, const struct bh_frame *frame, const void *payload);
};

/* Once: loads the settings, and fills bh_job, bh_self and the peer table, where the ranks stand at
 * their index. Each has an address, on a node of its own. */
void mock_job_init(int rank, int size);

/* Opens the mock and takes it into use. The error callback may be NULL if no connection breaks. */
void mock_transport_open(const struct mock_options *options,
                         const struct bh_transport_callbacks *callbacks);

/* The peer sends a frame, which is copied. A later poll or drain delivers it. */
void mock_inject(struct bh_peer *from, const struct bh_frame *frame, const void *payload);

/* The oldest frame that has arrived at the peer and was not taken yet, or NULL. Free it. */
struct mock_frame *mock_take(struct bh_peer *at);

/* Runs bh_progress until it finds nothing to do, and no frame is under way but to stalled peers. */
void mock_settle(void);

/* While a peer is stalled no frame arrives at it, so its endpoint is not flushed. */
void mock_set_stalled(struct bh_peer *peer, bool stalled);

/* Whether the peer's endpoint has no room, whatever the options say. */
void mock_set_full(struct bh_peer *peer, bool full);

/* Breaks the connection: frames under way to the peer are lost, there is no room any more, and the
 * next poll calls the error callback. What the peer has injected is still delivered. */
void mock_break(struct bh_peer *peer);

/* Breaks the connection and declares the peer failed, which the next progress processes. */
void mock_kill(struct bh_peer *peer);

/* The peer's side of bh_transport_invalidate. Its epoch starts at 0, and this adds 1. */
void mock_invalidate(struct bh_peer *peer);

#endif
