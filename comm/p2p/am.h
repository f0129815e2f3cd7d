/* Active messages of the runtime's own protocols, over the data transports. They bypass matching,
 * and so reach a peer whatever became of its communicators, but only while it is inside MPI.
 * Under the library lock. */
#ifndef BH_COMM_P2P_AM_H
#define BH_COMM_P2P_AM_H

#include "runtime/transport/frame.h"

enum bh_am_type {
    BH_AM_AGREEMENT,
    BH_AM_FINALIZING,
    BH_AM_RMA_COMMANDS,
    BH_AM_RMA_PIECE,
    BH_AM_RMA_REPLY,
    BH_AM_RMA_LOCK,
    BH_AM_RMA_WAKE,
    BH_AM_PARTITIONED,
    BH_AM_TYPES
};

/* Up to BH_RING_INLINE bytes share a cell with the header. */
enum {
    BH_AM_MAX_SIZE = 4096
};

/* `handler` runs as a frame handler: it may send active messages, complete requests and defer
 * tasks. `bytes` is valid for the call and may be unaligned. `context` and `number` are the
 * sender's to define. */
typedef void bh_am_handler(struct bh_peer *from, uint64_t context, uint64_t number,
                           const void *bytes, size_t size);
void bh_am_register(enum bh_am_type type, bh_am_handler *handler);

/* Never blocks; queues a copy if the transport is full. Dropped if the peer has failed. */
void bh_am_send(struct bh_peer *to, enum bh_am_type type, uint64_t context, uint64_t number,
                const void *bytes, size_t size);

/* Whether those sent to the peer will arrive without more progress by this process. */
bool bh_am_is_flushed(const struct bh_peer *to);

/* For protocol.c. */
void bh_am_on_frame(struct bh_peer *from, const struct bh_frame *frame, const void *payload);

#endif
