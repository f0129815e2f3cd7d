/* Control messages between service threads, over Unix sockets within a node and TCP between nodes.
 * A connection opens on first use, and proves the key in the server's address before anything else
 * is parsed; the client then sends its own address, so it need not be in the server's peer table.
 * Messages to one peer arrive once and in order, also if a connection breaks. Those to and from a
 * process in the failure log are dropped, except the detector's, which filters them itself. */
#ifndef BH_RUNTIME_CONTROL_CONTROL_H
#define BH_RUNTIME_CONTROL_CONTROL_H

#include "runtime/proc/peer.h"

enum bh_control_type {
    BH_CONTROL_DETECTOR,
    BH_CONTROL_FLOOD,
    BH_CONTROL_AGREEMENT,
    BH_CONTROL_RAS,
    BH_CONTROL_CONNECT,
    BH_CONTROL_PATH,
    BH_CONTROL_FILE_POINTER,
    BH_CONTROL_TYPES
};

enum {
    BH_CONTROL_MAX_PAYLOAD = 64 << 20
};

/* Opens the listeners for `self`, whose id, nonce, key and IP addresses are set: the Unix one, and
 * if it has such an address a TCP one, which fills in self->port. Clients wait in the backlog until
 * bh_control_start. */
int bh_control_init(struct bh_address *self);

/* Starts to accept and deliver, once the peer table is filled and the handlers are set. */
void bh_control_start(void);

/* Sends what is queued, within a bounded time, and closes all connections gracefully. Before
 * bh_service_fini. */
void bh_control_fini(void);

/* `handler` runs on the service thread; `payload` is aligned to 8 bytes and valid for the call. */
typedef void bh_control_handler(struct bh_peer *from, const void *payload, size_t size);
void bh_control_handle(enum bh_control_type type, bh_control_handler *handler);

/* Any thread; never blocks. On an open connection with room, the kernel has the message when this
 * returns. */
void bh_control_send(struct bh_peer *to, enum bh_control_type type, const void *payload,
                     size_t size);

/* Any thread. Opens the connection ahead of its first use, so that its loss is noticed. */
void bh_control_connect(struct bh_peer *to);

/* Any thread. Whether all that was sent to the peer would arrive if this process died now. */
bool bh_control_is_flushed(const struct bh_peer *to);

/* Any thread. Whether the peer has closed gracefully, or refuses connections. */
bool bh_control_is_closed(const struct bh_peer *peer);

/* Any thread. Whether a lack of descriptors or memory keeps connections from opening just now. */
bool bh_control_is_out_of_descriptors(void);

/* Two processes cannot become peers if the address of one collides at the other (bh_peer_collides).
 * A server rejects such a client; neither side reports a loss. */

/* Any thread. Whether the peer has rejected this process's address. */
bool bh_control_is_rejected(const struct bh_peer *peer);

struct bh_control_collision {
    uint64_t tag; /* what the client had come for */
    uint64_t job;
};

/* Not on the service thread. Tells a process that need not be a peer, on a connection of its own.
 * Returns when the kernel has the message, the process is known to be gone, or after `timeout`. */
void bh_control_send_collision(const struct bh_address *to,
                               const struct bh_control_collision *collision, int64_t timeout);

/* `handler` runs on the service thread. */
void bh_control_on_collision(void (*handler)(const struct bh_control_collision *collision));

/* A refusal counts only from a host that has proved to be the peer's (hosts.h). The exception is
 * while this process finalizes, when the peer may have left anyway. */
enum bh_control_loss {
    BH_CONTROL_GRACEFUL_CLOSE, /* it called bh_control_fini */
    BH_CONTROL_CLOSED,     /* it closed without notice, and its kernel now refuses connections */
    BH_CONTROL_REFUSED,    /* it never was connected and its kernel refuses: failed or finalized */
    BH_CONTROL_BROKEN,     /* it may be alive, but no connection opens for twice the timeout */
    BH_CONTROL_PARTITIONED /* its node has been out of reach for twice the failure timeout */
};

/* `handler` runs on the service thread. A lack of descriptors or memory here is never a loss. */
void bh_control_on_loss(void (*handler)(struct bh_peer *peer, enum bh_control_loss loss));

#endif
