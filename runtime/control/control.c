/* Each process always sends to a peer over one connection, whichever of them opened it; two that
 * connect to each other at once keep both. Only a refusal by the peer's kernel shows that it is
 * gone, so a connection that ends without a graceful close is followed by a reconnect. The
 * sender keeps its frames until they are acknowledged, and sends them again on the new connection.
 *
 * `control.mutex` covers all state but the parsers, and is never held while a handler runs. Any
 * thread may open a connection and write to it; only the service thread reads and closes. */
#include "runtime/control/control.h"

#include "runtime/control/connection.h"
#include "runtime/control/hosts.h"
#include "runtime/control/reachability.h"
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/wire.h"
#include "runtime/proc/job.h"
#include "runtime/proc/wakeup.h"
#include "runtime/util/list.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Connections that have not proved the key. A real client that is pushed out connects again. */
#define MAX_UNAUTHENTICATED 32
/* A real client sends its handshake with its first packet. */
static const struct timeval handshake_timeout = {.tv_sec = 2};
/* Between attempts that failed for a transient reason: long enough not to spin. */
static const struct timeval retry_pause = {.tv_usec = 20000};
/* Bytes from a peer between two acknowledgements: the heartbeats of a minute or so. */
#define ACKNOWLEDGE_EVERY (16 << 10)
/* How long bh_control_fini waits for peers that do not read. */
#define STOP_TIMEOUT (250 * BH_MILLISECOND)

struct route;

struct connection {
    struct bh_list link; /* in `unauthenticated` while `route` is NULL, then in `connections` */
    struct bh_connection stream;
    struct bh_wire_parser parser;
    struct route *route;
    bool is_authenticated; /* the other end has proved our key */
    int ip_index;          /* what this end connected to; BH_SOCKET_LOCAL also if it accepted */
    uint64_t offset;       /* of the next frame, in the peer's stream */
};

struct route {
    struct bh_peer *peer;
    struct connection *sender;
    struct evbuffer *unconfirmed; /* the stream to the peer, from `confirmed` on */
    uint64_t confirmed;
    uint64_t received, acknowledged; /* of the stream from it */
    struct event *retry;
    int64_t connecting_since; /* 0 unless an attempt is unanswered */
    int attempts;
    unsigned refusals; /* a bit for each of its IP addresses that has refused */
    bool was_connected, is_refused, is_rejected, is_closed;
};

struct listener {
    int fd;
    struct event *readable, *resume;
};

static struct {
    pthread_mutex_t mutex;
    enum {
        CLOSED,
        LISTENING,
        STARTED
    } state;
    uint8_t own_key[BH_KEY_BYTES];
    struct listener listeners[2];
    int listener_count;
    struct route **routes; /* by the peer's index */
    int route_capacity;
    struct bh_list connections, unauthenticated;
    int unauthenticated_count;
    int64_t last_shortage;

    bh_control_handler *handlers[BH_CONTROL_TYPES];
    void (*loss_handler)(struct bh_peer *peer, enum bh_control_loss loss);
    void (*collision_handler)(const struct bh_control_collision *collision);
    char input[64 << 10]; /* the service thread's */
} control = {PTHREAD_MUTEX_INITIALIZER};

static void on_readable(evutil_socket_t fd, short what, void *argument);
static void on_writable(evutil_socket_t fd, short what, void *argument);
static void on_retry(evutil_socket_t fd, short what, void *argument);

static void warn_of_shortage(int error)
{
    if (control.last_shortage == 0)
        bh_log("warning: %s cannot open a control connection and will keep trying: %s",
               bh_peer_name(bh_self).text, bh_explain_errno(error));
    control.last_shortage = bh_now();
}

static void report_loss(const struct route *route, enum bh_control_loss loss)
{
    bh_trace(BH_LOG_CONTROL, "peer %x: loss of kind %d", route->peer->id, loss);
    if (control.loss_handler != NULL)
        control.loss_handler(route->peer, loss);
}

static void report_partition(struct bh_peer *peer)
{
    bh_trace(BH_LOG_CONTROL, "peer %x: reachability probes fail", peer->id);
    if (control.loss_handler != NULL)
        control.loss_handler(peer, BH_CONTROL_PARTITIONED);
}

static struct route *find_route(const struct bh_peer *peer)
{
    return peer->index < control.route_capacity ? control.routes[peer->index] : NULL;
}

static struct route *route_to(struct bh_peer *peer)
{
    struct route *route = find_route(peer);

    if (route != NULL)
        return route;
    if (peer->index >= control.route_capacity) {
        int capacity = BH_MAX(2 * control.route_capacity, bh_peer_count());

        control.routes = bh_realloc(control.routes, (size_t)capacity * sizeof(struct route *));
        while (control.route_capacity < capacity)
            control.routes[control.route_capacity++] = NULL;
    }
    route = control.routes[peer->index] = bh_alloc(sizeof *route);
    route->peer = peer;
    route->unconfirmed = evbuffer_new();
    route->retry = evtimer_new(bh_service_base(), on_retry, route);
    bh_connection_require(route->unconfirmed != NULL && route->retry != NULL);
    return route;
}

static struct connection *open_connection(int fd, struct route *route)
{
    struct connection *connection = bh_alloc(sizeof *connection);

    bh_connection_open(&connection->stream, fd, on_readable, on_writable, connection);
    connection->route = route;
    connection->ip_index = BH_SOCKET_LOCAL;
    connection->parser.key = control.own_key;
    bh_list_append(route == NULL ? &control.unauthenticated : &control.connections,
                   &connection->link);
    control.unauthenticated_count += route == NULL;
    if (control.state == STARTED)
        bh_connection_require(
            event_add(connection->stream.readable, route == NULL ? &handshake_timeout : NULL) == 0);
    return connection;
}

static void close_connection(struct connection *connection)
{
    if (connection->route == NULL)
        control.unauthenticated_count--;
    else if (connection->route->sender == connection)
        connection->route->sender = NULL;
    bh_list_remove(&connection->link);
    bh_connection_close(&connection->stream);
    bh_wire_release(&connection->parser);
    free(connection);
    if (control.state == STARTED)
        bh_socket_fill_reserve();
}

static void on_writable(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument)
{
    pthread_mutex_lock(&control.mutex);
    bh_connection_flush(&((struct connection *)argument)->stream);
    pthread_mutex_unlock(&control.mutex);
}

/* Begins our direction of the connection, and makes it the sender if there is none. */
static void send_handshake(struct connection *connection)
{
    struct route *route = connection->route;
    struct bh_wire_handshake handshake = bh_wire_make_handshake(route->peer->address->key);
    struct bh_address *self = bh_memdup(bh_self->address, bh_address_size(bh_self->address));
    size_t waiting = evbuffer_get_length(route->unconfirmed);

    bh_connection_require(evbuffer_add(connection->stream.unsent, &handshake, sizeof handshake) ==
                          0);
    /* A rank of this job has our key already; whoever took over a failed one's port must not. */
    if (bh_job_of(route->peer->id) == bh_job_of(self->id))
        memset(self->key, 0, sizeof self->key);
    bh_frames_append(connection->stream.unsent, BH_WIRE_HELLO, self, bh_address_size(self));
    free(self);
    if (route->sender == NULL) {
        route->sender = connection;
        if (route->confirmed != 0)
            bh_frames_append(connection->stream.unsent, BH_WIRE_RESUME, &route->confirmed,
                             sizeof route->confirmed);
        bh_connection_require(waiting == 0 ||
                              evbuffer_add(connection->stream.unsent,
                                           evbuffer_pullup(route->unconfirmed, -1), waiting) == 0);
    }
    bh_connection_flush(&connection->stream);
}

/* A stale or mangled address may never answer. */
static void retry_later(struct route *route)
{
    enum {
        FAST_ATTEMPTS = 500
    };
    static const struct timeval long_pause = {.tv_sec = 1};

    evtimer_add(route->retry, route->attempts < FAST_ATTEMPTS ? &retry_pause : &long_pause);
}

static void close_route(struct route *route)
{
    route->is_closed = true;
    bh_frames_discard(route->unconfirmed);
}

static int choose_ip(const struct bh_address *address, int attempt)
{
    return address->node == bh_self->address->node ? BH_SOCKET_LOCAL
                                                   : bh_host_choose(address, attempt);
}

/* Notes a refusal, and returns whether it is to be reported; see enum bh_control_loss. Another job
 * whose addresses all refuse is given up in silence, so that connecting to a stale port fails. */
static bool refusal_counts(struct route *route, int ip_index)
{
    const struct bh_address *address = route->peer->address;

    if (ip_index == BH_SOCKET_LOCAL || bh_host_is_proved(address, ip_index))
        return true;
    route->refusals |= 1U << ip_index;
    if (route->refusals + 1 != 1U << address->ip_count)
        return false;
    if (bh_job.phase >= BH_JOB_FINALIZE)
        return true;
    if (bh_job_of(address->id) != bh_job_of(bh_self->id)) {
        close_route(route);
        bh_wakeup();
    }
    return false;
}

static void connect_route(struct route *route)
{
    int ip_index = choose_ip(route->peer->address, route->attempts);
    int fd = bh_socket_connect(route->peer->address, ip_index);
    int error = errno;

    bh_assert(route->sender == NULL && !route->is_closed);
    bh_trace(BH_LOG_CONTROL, "peer %x: connect, attempt %d, errno %d", route->peer->id,
             route->attempts, fd < 0 ? error : 0);
    route->attempts++;
    if (route->connecting_since == 0 || (fd < 0 && bh_socket_is_shortage(error)))
        route->connecting_since = bh_now();
    if (fd >= 0) {
        struct connection *connection = open_connection(fd, route);

        connection->ip_index = ip_index;
        send_handshake(connection);
    } else if (error == ECONNREFUSED && refusal_counts(route, ip_index)) {
        route->is_refused = true;
        if (control.state == STARTED)
            event_active(route->retry, 0, 0);
    } else {
        if (bh_socket_is_shortage(error))
            warn_of_shortage(error);
        retry_later(route);
    }
}

static void on_retry(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument)
{
    struct route *route = argument;
    enum bh_control_loss loss = BH_CONTROL_BROKEN;
    bool is_lost = false;

    bh_assert_service_thread();
    pthread_mutex_lock(&control.mutex);
    if (route->peer->dead)
        close_route(route);
    if (route->is_refused && !route->is_closed) {
        loss = route->was_connected ? BH_CONTROL_CLOSED : BH_CONTROL_REFUSED;
        is_lost = true;
        close_route(route);
    } else if (route->sender == NULL && !route->is_closed) {
        /* Twice the timeout, so that a peer that nobody can reach has been evicted before. */
        is_lost = bh_settings.failure_timeout != 0 &&
                  bh_now() - route->connecting_since > 2 * bh_settings.failure_timeout;
        if (is_lost)
            route->connecting_since = 0;
        connect_route(route);
    }
    pthread_mutex_unlock(&control.mutex);
    if (is_lost)
        report_loss(route, loss);
}

static void lose_sender(struct route *route, int error)
{
    bh_trace(BH_LOG_CONTROL, "peer %x: connection ended, errno %d", route->peer->id, error);
    /* A dying process may close its listener last, so the first few attempts follow at once. */
    enum {
        IMMEDIATE_ATTEMPTS = 3
    };

    if (route->connecting_since == 0)
        route->connecting_since = bh_now();
    route->is_refused = error == ECONNREFUSED && refusal_counts(route, route->sender->ip_index);
    if (route->is_refused || route->attempts < IMMEDIATE_ATTEMPTS)
        event_active(route->retry, 0, 0);
    else
        retry_later(route);
}

static void attach_route(struct connection *connection, struct bh_peer *peer)
{
    bh_assert(connection->route == NULL && control.unauthenticated_count > 0);
    connection->route = route_to(peer);
    control.unauthenticated_count--;
    bh_list_remove(&connection->link);
    bh_list_append(&control.connections, &connection->link);
    event_remove_timer(connection->stream.readable);
    send_handshake(connection);
}

/* Begins and ends our direction of a new connection, whose socket has room for so little. */
static void write_collision(int fd, const uint8_t *key,
                            const struct bh_control_collision *collision)
{
    struct bh_wire_handshake handshake = bh_wire_make_handshake(key);
    struct bh_wire_header header = {BH_WIRE_COLLISION, collision != NULL ? sizeof *collision : 0};
    struct iovec parts[] = {
        {&handshake, sizeof handshake}, {&header, sizeof header}, {(void *)collision, header.size}};

    sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = BH_COUNT_OF(parts)}, MSG_NOSIGNAL);
}

static void on_collision(struct route *route, const void *payload, size_t size)
{
    if (route != NULL) {
        bh_trace(BH_LOG_CONTROL, "peer %x: it rejects this process's id", route->peer->id);
        pthread_mutex_lock(&control.mutex);
        route->is_rejected = true;
        close_route(route);
        pthread_mutex_unlock(&control.mutex);
    } else if (size > 0 && control.collision_handler != NULL) {
        control.collision_handler(payload);
    }
}

/* Whoever opened the connection, its other end is an address of the peer's host. */
static void prove_host(const struct connection *connection, const struct bh_address *address)
{
    int index = connection->ip_index != BH_SOCKET_LOCAL
                    ? connection->ip_index
                    : bh_socket_remote_ip(connection->stream.fd, address);

    if (index != BH_SOCKET_LOCAL)
        bh_host_prove(address, index);
}

static bool on_hello(struct connection *connection, const void *payload, size_t size)
{
    struct bh_peer *peer = bh_peer_add(payload, size);
    const struct bh_address *address = payload;

    if (peer == NULL && connection->route == NULL && bh_peer_collides(address))
        write_collision(connection->stream.fd, address->key, NULL);
    if (peer == NULL || (connection->route != NULL && connection->route->peer != peer))
        return false;
    pthread_mutex_lock(&control.mutex);
    if (connection->route == NULL)
        attach_route(connection, peer);
    connection->is_authenticated = true;

    struct route *route = connection->route;
    if (route->sender == connection) {
        if (route->was_connected)
            bh_debug(BH_LOG_CONTROL, "rank %d has reconnected to %s", bh_self->rank,
                     bh_peer_name(peer).text);
        route->was_connected = true;
        route->connecting_since = 0;
        route->attempts = 0;
    }
    pthread_mutex_unlock(&control.mutex);
    prove_host(connection, peer->address);
    return true;
}

static void on_acknowledgement(struct route *route, uint64_t offset)
{
    pthread_mutex_lock(&control.mutex);
    if (offset > route->confirmed) {
        evbuffer_drain(route->unconfirmed, offset - route->confirmed);
        route->confirmed = offset;
    }
    pthread_mutex_unlock(&control.mutex);
}

/* Counts a frame of the stream. False if it has come before, on another connection. */
static bool is_new(struct connection *connection, size_t size)
{
    struct route *route = connection->route;

    connection->offset += sizeof(struct bh_wire_header) + size;
    if (connection->offset <= route->received)
        return false;
    route->received = connection->offset;
    if (route->received - route->acknowledged >= ACKNOWLEDGE_EVERY) {
        route->acknowledged = route->received;
        pthread_mutex_lock(&control.mutex);
        bh_frames_append(connection->stream.unsent, BH_WIRE_ACKNOWLEDGE, &route->received,
                         sizeof route->received);
        bh_connection_flush(&connection->stream);
        pthread_mutex_unlock(&control.mutex);
    }
    return true;
}

static bool is_wanted(const struct bh_peer *peer, uint32_t type)
{
    return !peer->dead || type == BH_CONTROL_DETECTOR || type == BH_CONTROL_FLOOD;
}

static bool on_frame(void *context, uint32_t type, const void *payload, size_t size)
{
    struct connection *connection = context;

    if (type == BH_WIRE_HELLO)
        return on_hello(connection, payload, size);
    if (type == BH_WIRE_COLLISION) {
        on_collision(connection->route, payload, size);
        return false;
    }
    if (type == BH_WIRE_CLOSE) {
        pthread_mutex_lock(&control.mutex);
        close_route(connection->route);
        pthread_mutex_unlock(&control.mutex);
        report_loss(connection->route, BH_CONTROL_GRACEFUL_CLOSE);
    } else if (type == BH_WIRE_RESUME) {
        memcpy(&connection->offset, payload, size);
    } else if (type == BH_WIRE_ACKNOWLEDGE) {
        on_acknowledgement(connection->route, *(const uint64_t *)payload);
    } else if (is_new(connection, size) && control.handlers[type] != NULL &&
               is_wanted(connection->route->peer, type)) {
        control.handlers[type](connection->route->peer, payload, size);
    }
    return true;
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    struct connection *connection = argument;
    ssize_t got = recv(fd, control.input, sizeof control.input, 0);
    int error = got < 0 ? errno : 0;

    bh_assert_service_thread();
    if (got > 0 &&
        bh_wire_feed(&connection->parser, control.input, (size_t)got, on_frame, connection))
        return;

    struct route *route = connection->route;
    bool is_icmp_rejected = route != NULL && !connection->is_authenticated &&
                            !bh_peer_is_on_this_node(route->peer) && bh_socket_was_rejected(fd);
    if (is_icmp_rejected)
        error = EHOSTUNREACH;
    if ((error == EAGAIN || error == EINTR || bh_socket_is_shortage(error)) && !(what & EV_TIMEOUT))
        return;

    pthread_mutex_lock(&control.mutex);
    if (!is_icmp_rejected && connection->stream.error != 0)
        error = connection->stream.error;
    if (route != NULL && route->sender == connection)
        lose_sender(route, error);
    close_connection(connection);
    pthread_mutex_unlock(&control.mutex);
}

static void drop_oldest_unauthenticated(void)
{
    close_connection(bh_container_of(control.unauthenticated.next, struct connection, link));
}

static void on_accept(evutil_socket_t fd, short what BH_UNUSED, void *argument)
{
    struct listener *listener = argument;
    struct connection *connection = NULL;

    bh_assert_service_thread();
    pthread_mutex_lock(&control.mutex);
    /* Unauthenticated connections get one descriptor of the reserve at most. */
    int accepted = bh_socket_accept(fd, control.unauthenticated_count == 0), error = errno;
    if (accepted >= 0) {
        if (control.unauthenticated_count == MAX_UNAUTHENTICATED)
            drop_oldest_unauthenticated();
        connection = open_connection(accepted, NULL);
    } else if (bh_socket_is_shortage(error) && control.unauthenticated_count > 0) {
        drop_oldest_unauthenticated();
    } else if (bh_socket_is_shortage(error)) {
        warn_of_shortage(error);
        event_del(listener->readable);
        evtimer_add(listener->resume, &retry_pause);
    }
    pthread_mutex_unlock(&control.mutex);
    if (connection != NULL)
        on_readable(accepted, EV_READ, connection);
}

static void on_resume(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument)
{
    struct listener *listener = argument;

    event_add(listener->readable, NULL);
}

static int add_listener(int fd, const char *kind)
{
    if (fd < 0)
        return bh_error(MPI_ERR_OTHER, "cannot listen for control connections on a %s socket: %s",
                        kind, bh_explain_errno(errno));
    control.listeners[control.listener_count++] = (struct listener){.fd = fd};
    return MPI_SUCCESS;
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&control.mutex);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&control.mutex);
}

/* A child that kept the sockets open would hide its parent's failure. */
static void close_in_child(void)
{
    bh_list_for_each (link, &control.connections)
        close(bh_container_of(link, struct connection, link)->stream.fd);
    while (control.listener_count > 0)
        close(control.listeners[--control.listener_count].fd);
    bh_list_init(&control.connections);
    control.state = CLOSED;
    pthread_mutex_unlock(&control.mutex);
}

int bh_control_init(struct bh_address *self)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, close_in_child);
    pthread_mutex_lock(&control.mutex);
    bh_assert(control.state == CLOSED);
    bh_list_init(&control.connections);
    bh_list_init(&control.unauthenticated);
    memcpy(control.own_key, self->key, sizeof control.own_key);
    control.state = LISTENING;

    int error = add_listener(bh_socket_listen_local(self->nonce), "Unix");
    if (error == MPI_SUCCESS && self->ip_count > 0)
        error = add_listener(bh_socket_listen_tcp(self, &self->port), "TCP");
    bh_socket_fill_reserve();
    pthread_mutex_unlock(&control.mutex);
    return error;
}

void bh_control_start(void)
{
    struct event_base *base = bh_service_base();

    pthread_mutex_lock(&control.mutex);
    control.state = STARTED;
    for (struct listener *listener = control.listeners;
         listener < control.listeners + control.listener_count; listener++) {
        listener->readable =
            event_new(base, listener->fd, EV_READ | EV_PERSIST, on_accept, listener);
        listener->resume = evtimer_new(base, on_resume, listener);
        bh_connection_require(listener->readable && listener->resume &&
                              event_add(listener->readable, NULL) == 0);
    }
    bh_list_for_each (link, &control.connections)
        bh_connection_require(
            event_add(bh_container_of(link, struct connection, link)->stream.readable, NULL) == 0);
    for (int i = 0; i < control.route_capacity; i++)
        if (control.routes[i] != NULL && control.routes[i]->is_refused)
            event_active(control.routes[i]->retry, 0, 0);
    if (bh_self->address->port != 0)
        bh_reachability_init(report_partition);
    pthread_mutex_unlock(&control.mutex);
}

static void free_route(struct route *route)
{
    event_free(route->retry);
    evbuffer_free(route->unconfirmed);
    free(route);
}

static void stop(void *unused BH_UNUSED)
{
    int64_t deadline = bh_now() + STOP_TIMEOUT;

    bh_reachability_fini();
    pthread_mutex_lock(&control.mutex);
    control.state = CLOSED;
    bh_list_for_each_safe (link, &control.connections) {
        struct connection *connection = bh_container_of(link, struct connection, link);

        bh_frames_append(connection->stream.unsent, BH_WIRE_CLOSE, NULL, 0);
        bh_connection_drain(&connection->stream, connection->route->peer->dead ? 0 : deadline);
        close_connection(connection);
    }
    bh_list_for_each_safe (link, &control.unauthenticated)
        close_connection(bh_container_of(link, struct connection, link));
    while (control.listener_count > 0) {
        struct listener *listener = &control.listeners[--control.listener_count];

        if (listener->readable != NULL) {
            event_free(listener->readable);
            event_free(listener->resume);
        }
        close(listener->fd);
    }
    while (control.route_capacity > 0)
        if (control.routes[--control.route_capacity] != NULL)
            free_route(control.routes[control.route_capacity]);
    free(control.routes);
    control.routes = NULL;
    bh_hosts_fini();
    bh_socket_empty_reserve();
    pthread_mutex_unlock(&control.mutex);
}

void bh_control_fini(void)
{
    bh_service_call(stop, NULL);
}

void bh_control_handle(enum bh_control_type type, bh_control_handler *handler)
{
    control.handlers[type] = handler;
}

void bh_control_on_loss(void (*handler)(struct bh_peer *peer, enum bh_control_loss loss))
{
    control.loss_handler = handler;
}

/* NULL if nothing can reach the peer. */
static struct route *open_route(struct bh_peer *to)
{
    if (control.state == CLOSED || to->address == NULL)
        return NULL;

    struct route *route = route_to(to);
    if (route->sender == NULL && route->connecting_since == 0 && !route->is_closed)
        connect_route(route);
    return route->is_closed ? NULL : route;
}

void bh_control_connect(struct bh_peer *to)
{
    pthread_mutex_lock(&control.mutex);
    open_route(to);
    pthread_mutex_unlock(&control.mutex);
}

void bh_control_send(struct bh_peer *to, enum bh_control_type type, const void *payload,
                     size_t size)
{
    if (size > BH_CONTROL_MAX_PAYLOAD)
        bh_die("a control message of %zu bytes is over the limit of %d", size,
               BH_CONTROL_MAX_PAYLOAD);
    pthread_mutex_lock(&control.mutex);
    struct route *route = is_wanted(to, type) ? open_route(to) : NULL;
    if (route != NULL)
        bh_frames_append(route->unconfirmed, type, payload, size);
    if (route != NULL && route->sender != NULL) {
        bh_frames_append(route->sender->stream.unsent, type, payload, size);
        bh_connection_flush(&route->sender->stream);
    }
    pthread_mutex_unlock(&control.mutex);
}

bool bh_control_is_flushed(const struct bh_peer *to)
{
    pthread_mutex_lock(&control.mutex);
    const struct route *route = find_route(to);
    bool is_flushed =
        route == NULL || route->is_closed ||
        (route->sender != NULL && evbuffer_get_length(route->sender->stream.unsent) == 0);
    pthread_mutex_unlock(&control.mutex);
    return is_flushed;
}

bool bh_control_is_closed(const struct bh_peer *peer)
{
    pthread_mutex_lock(&control.mutex);
    const struct route *route = find_route(peer);
    bool is_closed = route != NULL && route->is_closed;
    pthread_mutex_unlock(&control.mutex);
    return is_closed;
}

bool bh_control_is_rejected(const struct bh_peer *peer)
{
    pthread_mutex_lock(&control.mutex);
    const struct route *route = find_route(peer);
    bool is_rejected = route != NULL && route->is_rejected;
    pthread_mutex_unlock(&control.mutex);
    return is_rejected;
}

void bh_control_send_collision(const struct bh_address *to,
                               const struct bh_control_collision *collision, int64_t timeout)
{
    int64_t deadline = bh_now() + timeout;
    int ready;

    bh_assert(!bh_service_is_this_thread());
    pthread_mutex_lock(&control.mutex);
    struct pollfd room = {bh_socket_connect(to, choose_ip(to, 0)), POLLOUT};
    pthread_mutex_unlock(&control.mutex);
    if (room.fd < 0)
        return;
    do
        ready = poll(&room, 1, (int)(BH_MAX(deadline - bh_now(), 0) / BH_MILLISECOND));
    while (ready < 0 && errno == EINTR);
    if (ready > 0)
        write_collision(room.fd, to->key, collision);
    close(room.fd);
}

void bh_control_on_collision(void (*handler)(const struct bh_control_collision *collision))
{
    control.collision_handler = handler;
}

bool bh_control_is_out_of_descriptors(void)
{
    pthread_mutex_lock(&control.mutex);
    /* A shortage that lasts is met again after each pause. */
    bool is_short = control.last_shortage != 0 &&
                    bh_now() - control.last_shortage < 10 * retry_pause.tv_usec * BH_MICROSECOND;
    pthread_mutex_unlock(&control.mutex);
    return is_short;
}
