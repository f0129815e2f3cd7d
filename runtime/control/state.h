/* What the files of the control plane share. Private to them.
 *
 * The mutex covers all state but the parsers, and is never held while a handler runs. Any thread
 * may open a connection and write to it; only the service thread reads and closes. A function here
 * needs the mutex unless it says otherwise. */
#ifndef BH_RUNTIME_CONTROL_STATE_H
#define BH_RUNTIME_CONTROL_STATE_H

#include "runtime/control/connection.h"
#include "runtime/control/control.h"
#include "runtime/control/wire.h"
#include "runtime/util/list.h"

#include <event2/event.h>
#include <pthread.h>

/* Between attempts that failed for a transient reason: long enough not to spin. */
#define BH_CONTROL_RETRY_PAUSE (20 * BH_MILLISECOND)

struct bh_route_connection {
    struct bh_list link; /* in `unauthenticated` while `route` is NULL, then in `connections` */
    struct bh_connection stream;
    struct bh_wire_parser parser;
    struct bh_route *route;
    bool is_authenticated; /* the other end has proved our key */
    int ip_index;          /* what this end connected to; BH_SOCKET_LOCAL also if it accepted */
    uint64_t offset;       /* of the next frame, in the peer's stream */
};

struct bh_route {
    struct bh_peer *peer;
    struct bh_route_connection *sender;
    struct evbuffer *unconfirmed; /* the stream to the peer, from `confirmed` on */
    uint64_t confirmed;
    uint64_t received, acknowledged; /* of the stream from it */
    struct event *retry;
    int64_t connecting_since; /* 0 unless an attempt is unanswered */
    int attempts;
    unsigned refusals; /* a bit for each of its IP addresses that has refused */
    bool was_connected, is_refused, is_rejected, is_closed;
};

extern struct bh_control_state {
    pthread_mutex_t mutex;
    enum {
        BH_PLANE_CLOSED,
        BH_PLANE_LISTENING,
        BH_PLANE_STARTED
    } state;
    uint8_t own_key[BH_KEY_BYTES];
    struct bh_list connections, unauthenticated;
    int unauthenticated_count;
    int64_t last_shortage; /* of descriptors */

    event_callback_fn on_readable; /* of each connection */
    bh_control_handler *handlers[BH_CONTROL_TYPES];
    void (*loss_handler)(struct bh_peer *peer, enum bh_control_loss loss);
    void (*collision_handler)(const struct bh_control_collision *collision);
} bh_control;

static inline bool bh_control_is_wanted(const struct bh_peer *peer, uint32_t type)
{
    return !peer->dead || type == BH_CONTROL_DETECTOR || type == BH_CONTROL_FLOOD;
}

/* route.c */

/* NULL if there is none yet. */
struct bh_route *bh_route_find(const struct bh_peer *peer);

/* Begins to connect, if need be. NULL if nothing can reach the peer. */
struct bh_route *bh_route_open(struct bh_peer *to);
void bh_route_close(struct bh_route *route);

/* Before its sender is closed. `error` is an errno, or 0. */
void bh_route_lose_sender(struct bh_route *route, int error);

/* Without the mutex. */
void bh_route_report_loss(struct bh_peer *peer, enum bh_control_loss loss);

/* `route` is NULL for one that was accepted, until bh_route_attach. */
struct bh_route_connection *bh_route_connection_open(int fd, struct bh_route *route);
void bh_route_connection_close(struct bh_route_connection *connection);
void bh_route_attach(struct bh_route_connection *connection, struct bh_peer *peer);

int bh_route_choose_ip(const struct bh_address *address, int attempt);
void bh_control_warn_of_shortage(int error);

/* The first takes up what has happened before the start. */
void bh_routes_start(void);
void bh_routes_fini(void);

/* receive.c; without the mutex. */

void bh_control_on_readable(evutil_socket_t fd, short what, void *connection);
void bh_control_write_collision(int fd, const uint8_t *key,
                                const struct bh_control_collision *collision);

/* listener.c */

/* Sets the port of `self`. An error has a message. */
int bh_listeners_open(struct bh_address *self);
void bh_listeners_start(void);
void bh_listeners_close(void);

/* Leaves the events alone, which are the parent's. */
void bh_listeners_close_in_child(void);

#endif
