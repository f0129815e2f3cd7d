/* Each process always sends to a peer over one connection of its route, whichever of them opened
 * it; two that connect to each other at once keep both. Only a refusal by the peer's kernel shows
 * that it is gone, so a connection that ends without a graceful close is followed by a reconnect.
 * The sender keeps its frames until they are acknowledged, and sends them again on the new
 * connection. */
#include "runtime/control/hosts.h"
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/state.h"
#include "runtime/proc/job.h"
#include "runtime/proc/wakeup.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

/* A real client sends its handshake with its first packet. */
static const struct timeval handshake_timeout = {.tv_sec = 2};

struct bh_control_state bh_control = {PTHREAD_MUTEX_INITIALIZER};

static struct {
    struct bh_route **at; /* by the peer's index */
    int capacity;
} routes;

static void on_retry(evutil_socket_t fd, short what, void *argument);

void bh_control_warn_of_shortage(int error)
{
    if (bh_control.last_shortage == 0)
        bh_log("warning: %s cannot open a control connection and will keep trying: %s",
               bh_peer_name(bh_self).text, bh_explain_errno(error));
    bh_control.last_shortage = bh_now();
}

void bh_route_report_loss(struct bh_peer *peer, enum bh_control_loss loss)
{
    bh_trace(BH_LOG_CONTROL, "peer %x: loss of kind %d", peer->id, loss);
    if (bh_control.loss_handler != NULL)
        bh_control.loss_handler(peer, loss);
}

struct bh_route *bh_route_find(const struct bh_peer *peer)
{
    return peer->index < routes.capacity ? routes.at[peer->index] : NULL;
}

static struct bh_route *route_to(struct bh_peer *peer)
{
    struct bh_route *route = bh_route_find(peer);

    if (route != NULL)
        return route;
    if (peer->index >= routes.capacity) {
        int capacity = BH_MAX(2 * routes.capacity, bh_peer_count());

        routes.at = bh_realloc(routes.at, (size_t)capacity * sizeof(struct bh_route *));
        while (routes.capacity < capacity)
            routes.at[routes.capacity++] = NULL;
    }
    route = routes.at[peer->index] = bh_alloc(sizeof *route);
    route->peer = peer;
    route->unconfirmed = evbuffer_new();
    route->retry = evtimer_new(bh_service_base(), on_retry, route);
    bh_connection_require(route->unconfirmed != NULL && route->retry != NULL);
    return route;
}

static void on_writable(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument)
{
    pthread_mutex_lock(&bh_control.mutex);
    bh_connection_flush(&((struct bh_route_connection *)argument)->stream);
    pthread_mutex_unlock(&bh_control.mutex);
}

struct bh_route_connection *bh_route_connection_open(int fd, struct bh_route *route)
{
    struct bh_route_connection *connection = bh_alloc(sizeof *connection);

    bh_connection_open(&connection->stream, fd, bh_control.on_readable, on_writable, connection);
    connection->route = route;
    connection->ip_index = BH_SOCKET_LOCAL;
    connection->parser.key = bh_control.own_key;
    bh_list_append(route == NULL ? &bh_control.unauthenticated : &bh_control.connections,
                   &connection->link);
    bh_control.unauthenticated_count += route == NULL;
    if (bh_control.state == BH_PLANE_STARTED)
        bh_connection_require(
            event_add(connection->stream.readable, route == NULL ? &handshake_timeout : NULL) == 0);
    return connection;
}

void bh_route_connection_close(struct bh_route_connection *connection)
{
    if (connection->route == NULL)
        bh_control.unauthenticated_count--;
    else if (connection->route->sender == connection)
        connection->route->sender = NULL;
    bh_list_remove(&connection->link);
    bh_connection_close(&connection->stream);
    bh_wire_release(&connection->parser);
    free(connection);
    if (bh_control.state == BH_PLANE_STARTED)
        bh_socket_fill_reserve();
}

/* Begins our direction of the connection, and makes it the sender if there is none. */
static void send_handshake(struct bh_route_connection *connection)
{
    struct bh_route *route = connection->route;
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
static void retry_later(struct bh_route *route)
{
    enum {
        FAST_ATTEMPTS = 500
    };
    const struct timeval pause =
        bh_timeval(route->attempts < FAST_ATTEMPTS ? BH_CONTROL_RETRY_PAUSE : BH_SECOND);

    evtimer_add(route->retry, &pause);
}

void bh_route_close(struct bh_route *route)
{
    route->is_closed = true;
    bh_frames_discard(route->unconfirmed);
}

int bh_route_choose_ip(const struct bh_address *address, int attempt)
{
    return address->node == bh_self->address->node ? BH_SOCKET_LOCAL
                                                   : bh_host_choose(address, attempt);
}

/* Notes a refusal, and returns whether it is to be reported; see enum bh_control_loss. Another job
 * whose addresses all refuse is given up in silence, so that connecting to a stale port fails. */
static bool refusal_counts(struct bh_route *route, int ip_index)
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
        bh_route_close(route);
        bh_wakeup();
    }
    return false;
}

static void connect_route(struct bh_route *route)
{
    int ip_index = bh_route_choose_ip(route->peer->address, route->attempts);
    int fd = bh_socket_connect(route->peer->address, ip_index);
    int error = errno;

    bh_assert(route->sender == NULL && !route->is_closed);
    bh_trace(BH_LOG_CONTROL, "peer %x: connect, attempt %d, errno %d", route->peer->id,
             route->attempts, fd < 0 ? error : 0);
    route->attempts++;
    if (route->connecting_since == 0 || (fd < 0 && bh_socket_is_shortage(error)))
        route->connecting_since = bh_now();
    if (fd >= 0) {
        struct bh_route_connection *connection = bh_route_connection_open(fd, route);

        connection->ip_index = ip_index;
        send_handshake(connection);
    } else if (error == ECONNREFUSED && refusal_counts(route, ip_index)) {
        route->is_refused = true;
        if (bh_control.state == BH_PLANE_STARTED)
            event_active(route->retry, 0, 0);
    } else {
        if (bh_socket_is_shortage(error))
            bh_control_warn_of_shortage(error);
        retry_later(route);
    }
}

struct bh_route *bh_route_open(struct bh_peer *to)
{
    if (bh_control.state == BH_PLANE_CLOSED || to->address == NULL)
        return NULL;

    struct bh_route *route = route_to(to);
    if (route->sender == NULL && route->connecting_since == 0 && !route->is_closed)
        connect_route(route);
    return route->is_closed ? NULL : route;
}

static void on_retry(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument)
{
    struct bh_route *route = argument;
    enum bh_control_loss loss = BH_CONTROL_BROKEN;
    bool is_lost = false;

    bh_assert_service_thread();
    pthread_mutex_lock(&bh_control.mutex);
    if (route->peer->dead)
        bh_route_close(route);
    if (route->is_refused && !route->is_closed) {
        loss = route->was_connected ? BH_CONTROL_CLOSED : BH_CONTROL_REFUSED;
        is_lost = true;
        bh_route_close(route);
    } else if (route->sender == NULL && !route->is_closed) {
        /* Twice the timeout, so that a peer that nobody can reach has been evicted before. */
        is_lost = bh_settings.failure_timeout != 0 &&
                  bh_now() - route->connecting_since > 2 * bh_settings.failure_timeout;
        if (is_lost)
            route->connecting_since = 0;
        connect_route(route);
    }
    pthread_mutex_unlock(&bh_control.mutex);
    if (is_lost)
        bh_route_report_loss(route->peer, loss);
}

void bh_route_lose_sender(struct bh_route *route, int error)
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

void bh_route_attach(struct bh_route_connection *connection, struct bh_peer *peer)
{
    bh_assert(connection->route == NULL && bh_control.unauthenticated_count > 0);
    connection->route = route_to(peer);
    bh_control.unauthenticated_count--;
    bh_list_remove(&connection->link);
    bh_list_append(&bh_control.connections, &connection->link);
    event_remove_timer(connection->stream.readable);
    send_handshake(connection);
}

void bh_routes_start(void)
{
    bh_list_for_each (link, &bh_control.connections)
        bh_connection_require(
            event_add(bh_container_of(link, struct bh_route_connection, link)->stream.readable,
                      NULL) == 0);
    for (int i = 0; i < routes.capacity; i++)
        if (routes.at[i] != NULL && routes.at[i]->is_refused)
            event_active(routes.at[i]->retry, 0, 0);
}

void bh_routes_fini(void)
{
    while (routes.capacity > 0) {
        struct bh_route *route = routes.at[--routes.capacity];

        if (route == NULL)
            continue;
        event_free(route->retry);
        evbuffer_free(route->unconfirmed);
        free(route);
    }
    free(routes.at);
    routes.at = NULL;
}
