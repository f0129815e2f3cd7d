/* The active messages of windows. Their context is the window's. Private to rma/.
 *
 * BH_AM_RMA_COMMANDS goes from an origin to a target: a series of commands, and then a signal. Each
 * command is complete in itself, so the target keeps no state between frames, and an origin that
 * dies leaves nothing half received. The target answers with BH_AM_RMA_REPLY if it is asked to,
 * if the commands fetch anything, or if one has failed. Replies come in order, so their payloads
 * are one stream of results and need no ids.
 *
 * BH_AM_RMA_PIECE is a part of a long put, which goes straight from the origin's buffer: only the
 * data, with its offset as the `number`. The put's last bytes follow as a command. */
#ifndef BH_RMA_AM_WIRE_H
#define BH_RMA_AM_WIRE_H

#include "comm/p2p/am.h"
#include "comm/p2p/protocol.h"
#include "rma/am/channel.h"

enum {
    BH_RMA_MAX_SEGMENTS = 256, /* of a command */
    BH_RMA_MAX_REPLY = 1 << 19,
    BH_RMA_GONE = MPI_ERR_WIN /* the error of a target that no longer has the window */
};

/* The `number` of both kinds of message. */
struct bh_rma_header {
    uint32_t sequence; /* of the latest operation that ends in this frame or before it */
    uint32_t reply_size : 20;
    uint32_t signal : 3;   /* enum bh_rma_signal */
    uint32_t confirms : 1; /* commands: a reply is wanted. Reply: `sequence` is complete */
    uint32_t error : 8;    /* reply: of any of the commands */
};

union bh_rma_number {
    struct bh_rma_header header;
    uint64_t number;
};

/* It is followed by its segments, by the origin's data and by the compare value; none is aligned.
 * Without segments the target's bytes are contiguous. */
struct bh_rma_command {
    uint64_t offset; /* in the target's memory */
    uint32_t size;   /* of the packed data */
    uint16_t segment_count;
    uint8_t action : 7, fetches : 1;
    uint8_t basic; /* among the named datatypes */
};

/* `count` blocks of `size` bytes. The offset counts from the command's; both it and the stride wrap
 * around. */
struct bh_rma_segment {
    uint64_t offset, stride;
    uint32_t count, size;
};

/* The `number` of BH_AM_RMA_LOCK. */
enum bh_rma_lock_message {
    BH_RMA_LOCK_GRANT,  /* struct bh_dead_holders */
    BH_RMA_LOCK_QUERY,  /* who holds it? With the time of asking */
    BH_RMA_LOCK_HOLDERS /* struct bh_lock_holders */
};

static inline struct bh_frame bh_rma_frame(uint64_t context, enum bh_am_type type,
                                           struct bh_rma_header header, size_t size)
{
    return (struct bh_frame){context, (union bh_rma_number){header}.number, (uint32_t)size,
                             BH_FRAME_AM, (uint16_t)type};
}

/* slice.c: describes bytes [offset, offset + size) of the packed form of `buffer` in up to
 * `capacity` segments. Returns how many bytes they cover: all, or a multiple of `unit`. */
size_t bh_rma_slice(const struct bh_buffer *buffer, size_t offset, size_t size, size_t unit,
                    struct bh_rma_segment *segments, size_t capacity, size_t *count);

/* The handlers: in origin.c, target.c and lock_server.c. */
bh_am_handler bh_rma_on_reply, bh_rma_on_commands, bh_rma_on_piece, bh_rma_on_lock, bh_rma_on_wake;

/* lock_server.c: the signals of an origin on another node. */
void bh_rma_serve_lock(struct bh_win *win, struct bh_win_target *origin, enum bh_rma_signal signal);
void bh_rma_serve_unlock(struct bh_win *win, struct bh_win_target *origin);

/* A reply that confirms nothing. */
static inline void bh_rma_reply_error(struct bh_peer *origin, uint64_t context, int error)
{
    union bh_rma_number reply = {{.error = (uint8_t)error}};

    bh_am_send(origin, BH_AM_RMA_REPLY, context, reply.number, NULL, 0);
}

#endif
