#include "runtime/control/control.h"

#include "runtime/control/hosts.h"
#include "runtime/control/reachability.h"
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/state.h"
#include "runtime/proc/job.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* How long bh_control_fini waits for peers that do not read. */
#define STOP_TIMEOUT (250 * BH_MILLISECOND)

static void report_partition(struct bh_peer *peer)
{
    bh_route_report_loss(peer, BH_CONTROL_PARTITIONED);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&bh_control.mutex);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&bh_control.mutex);
}

/* A child that kept the sockets open would hide its parent's failure. */
static void close_in_child(void)
{
    bh_list_for_each (link, &bh_control.connections)
        close(bh_container_of(link, struct bh_route_connection, link)->stream.fd);
    bh_listeners_close_in_child();
    bh_list_init(&bh_control.connections);
    bh_control.state = BH_PLANE_CLOSED;
    pthread_mutex_unlock(&bh_control.mutex);
}

int bh_control_init(struct bh_address *self)
{
    pthread_atfork(lock_for_fork, unlock_after_fork, close_in_child);
    pthread_mutex_lock(&bh_control.mutex);
    bh_assert(bh_control.state == BH_PLANE_CLOSED);
    bh_list_init(&bh_control.connections);
    bh_list_init(&bh_control.unauthenticated);
    memcpy(bh_control.own_key, self->key, sizeof bh_control.own_key);
    bh_control.on_readable = bh_control_on_readable;
    bh_control.state = BH_PLANE_LISTENING;

    int error = bh_listeners_open(self);
    bh_socket_fill_reserve();
    pthread_mutex_unlock(&bh_control.mutex);
    return error;
}

void bh_control_start(void)
{
    pthread_mutex_lock(&bh_control.mutex);
    bh_control.state = BH_PLANE_STARTED;
    bh_listeners_start();
    bh_routes_start();
    if (bh_self->address->port != 0)
        bh_reachability_init(report_partition);
    pthread_mutex_unlock(&bh_control.mutex);
}

static void stop(void *unused BH_UNUSED)
{
    int64_t deadline = bh_now() + STOP_TIMEOUT;

    bh_reachability_fini();
    pthread_mutex_lock(&bh_control.mutex);
    bh_control.state = BH_PLANE_CLOSED;
    bh_list_for_each_safe (link, &bh_control.connections) {
        struct bh_route_connection *connection =
            bh_container_of(link, struct bh_route_connection, link);

        bh_frames_append(connection->stream.unsent, BH_WIRE_CLOSE, NULL, 0);
        bh_connection_drain(&connection->stream, connection->route->peer->dead ? 0 : deadline);
        bh_route_connection_close(connection);
    }
    bh_list_for_each_safe (link, &bh_control.unauthenticated)
        bh_route_connection_close(bh_container_of(link, struct bh_route_connection, link));
    bh_listeners_close();
    bh_routes_fini();
    bh_hosts_fini();
    bh_socket_empty_reserve();
    pthread_mutex_unlock(&bh_control.mutex);
}

void bh_control_fini(void)
{
    bh_service_call(stop, NULL);
}

void bh_control_handle(enum bh_control_type type, bh_control_handler *handler)
{
    bh_control.handlers[type] = handler;
}

void bh_control_on_loss(void (*handler)(struct bh_peer *peer, enum bh_control_loss loss))
{
    bh_control.loss_handler = handler;
}

void bh_control_connect(struct bh_peer *to)
{
    pthread_mutex_lock(&bh_control.mutex);
    bh_route_open(to);
    pthread_mutex_unlock(&bh_control.mutex);
}

void bh_control_send(struct bh_peer *to, enum bh_control_type type, const void *payload,
                     size_t size)
{
    if (size > BH_CONTROL_MAX_PAYLOAD)
        bh_die("a control message of %zu bytes is over the limit of %d", size,
               BH_CONTROL_MAX_PAYLOAD);
    pthread_mutex_lock(&bh_control.mutex);
    struct bh_route *route = bh_control_is_wanted(to, type) ? bh_route_open(to) : NULL;
    if (route != NULL)
        bh_frames_append(route->unconfirmed, type, payload, size);
    if (route != NULL && route->sender != NULL) {
        bh_frames_append(route->sender->stream.unsent, type, payload, size);
        bh_connection_flush(&route->sender->stream);
    }
    pthread_mutex_unlock(&bh_control.mutex);
}

bool bh_control_is_flushed(const struct bh_peer *to)
{
    pthread_mutex_lock(&bh_control.mutex);
    const struct bh_route *route = bh_route_find(to);
    bool is_flushed =
        route == NULL || route->is_closed ||
        (route->sender != NULL && evbuffer_get_length(route->sender->stream.unsent) == 0);
    pthread_mutex_unlock(&bh_control.mutex);
    return is_flushed;
}

bool bh_control_is_closed(const struct bh_peer *peer)
{
    pthread_mutex_lock(&bh_control.mutex);
    const struct bh_route *route = bh_route_find(peer);
    bool is_closed = route != NULL && route->is_closed;
    pthread_mutex_unlock(&bh_control.mutex);
    return is_closed;
}

bool bh_control_is_rejected(const struct bh_peer *peer)
{
    pthread_mutex_lock(&bh_control.mutex);
    const struct bh_route *route = bh_route_find(peer);
    bool is_rejected = route != NULL && route->is_rejected;
    pthread_mutex_unlock(&bh_control.mutex);
    return is_rejected;
}

void bh_control_send_collision(const struct bh_address *to,
                               const struct bh_control_collision *collision, int64_t timeout)
{
    int64_t deadline = bh_now() + timeout;
    int ready;

    bh_assert(!bh_service_is_this_thread());
    pthread_mutex_lock(&bh_control.mutex);
    struct pollfd room = {bh_socket_connect(to, bh_route_choose_ip(to, 0)), POLLOUT};
    pthread_mutex_unlock(&bh_control.mutex);
    if (room.fd < 0)
        return;
    do
        ready = poll(&room, 1, (int)(BH_MAX(deadline - bh_now(), 0) / BH_MILLISECOND));
    while (ready < 0 && errno == EINTR);
    if (ready > 0)
        bh_control_write_collision(room.fd, to->key, collision);
    close(room.fd);
}

void bh_control_on_collision(void (*handler)(const struct bh_control_collision *collision))
{
    bh_control.collision_handler = handler;
}

bool bh_control_is_out_of_descriptors(void)
{
    pthread_mutex_lock(&bh_control.mutex);
    /* A shortage that lasts is met again after each pause. */
    bool is_short = bh_control.last_shortage != 0 &&
                    bh_now() - bh_control.last_shortage < 10 * BH_CONTROL_RETRY_PAUSE;
    pthread_mutex_unlock(&bh_control.mutex);
    return is_short;
}
