/* What arrives on a control connection: its handshake, its frames, and its end. Service thread. */
#include "runtime/control/hosts.h"
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/state.h"
#include "runtime/proc/job.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <event2/buffer.h>
#include <string.h>
#include <sys/socket.h>

/* Bytes from a peer between two acknowledgements: the heartbeats of a minute or so. */
#define ACKNOWLEDGE_EVERY (16 << 10)

/* Begins and ends our direction of a new connection, whose socket has room for so little. */
void bh_control_write_collision(int fd, const uint8_t *key,
                                const struct bh_control_collision *collision)
{
    struct bh_wire_handshake handshake = bh_wire_make_handshake(key);
    struct bh_wire_header header = {BH_WIRE_COLLISION, collision != NULL ? sizeof *collision : 0};
    struct iovec parts[] = {
        {&handshake, sizeof handshake}, {&header, sizeof header}, {(void *)collision, header.size}};

    sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = BH_COUNT_OF(parts)}, MSG_NOSIGNAL);
}

static void on_collision(struct bh_route *route, const void *payload, size_t size)
{
    if (route != NULL) {
        bh_trace(BH_LOG_CONTROL, "peer %x: it rejects this process's id", route->peer->id);
        pthread_mutex_lock(&bh_control.mutex);
        route->is_rejected = true;
        bh_route_close(route);
        pthread_mutex_unlock(&bh_control.mutex);
    } else if (size > 0 && bh_control.collision_handler != NULL) {
        bh_control.collision_handler(payload);
    }
}

/* Whoever opened the connection, its other end is an address of the peer's host. */
static void prove_host(const struct bh_route_connection *connection,
                       const struct bh_address *address)
{
    int index = connection->ip_index != BH_SOCKET_LOCAL
                    ? connection->ip_index
                    : bh_socket_remote_ip(connection->stream.fd, address);

    if (index != BH_SOCKET_LOCAL)
        bh_host_prove(address, index);
}

static bool on_hello(struct bh_route_connection *connection, const void *payload, size_t size)
{
    struct bh_peer *peer = bh_peer_add(payload, size);
    const struct bh_address *address = payload;

    if (peer == NULL && connection->route == NULL && bh_peer_collides(address))
        bh_control_write_collision(connection->stream.fd, address->key, NULL);
    if (peer == NULL || (connection->route != NULL && connection->route->peer != peer))
        return false;
    pthread_mutex_lock(&bh_control.mutex);
    if (connection->route == NULL)
        bh_route_attach(connection, peer);
    connection->is_authenticated = true;

    struct bh_route *route = connection->route;
    if (route->sender == connection) {
        if (route->was_connected)
            bh_debug(BH_LOG_CONTROL, "rank %d has reconnected to %s", bh_self->rank,
                     bh_peer_name(peer).text);
        route->was_connected = true;
        route->connecting_since = 0;
        route->attempts = 0;
    }
    pthread_mutex_unlock(&bh_control.mutex);
    prove_host(connection, peer->address);
    return true;
}

static void on_acknowledgement(struct bh_route *route, uint64_t offset)
{
    pthread_mutex_lock(&bh_control.mutex);
    if (offset > route->confirmed) {
        evbuffer_drain(route->unconfirmed, offset - route->confirmed);
        route->confirmed = offset;
    }
    pthread_mutex_unlock(&bh_control.mutex);
}

/* Counts a frame of the stream. False if it has come before, on another connection. */
static bool is_new(struct bh_route_connection *connection, size_t size)
{
    struct bh_route *route = connection->route;

    connection->offset += sizeof(struct bh_wire_header) + size;
    if (connection->offset <= route->received)
        return false;
    route->received = connection->offset;
    if (route->received - route->acknowledged >= ACKNOWLEDGE_EVERY) {
        route->acknowledged = route->received;
        pthread_mutex_lock(&bh_control.mutex);
        bh_frames_append(connection->stream.unsent, BH_WIRE_ACKNOWLEDGE, &route->received,
                         sizeof route->received);
        bh_connection_flush(&connection->stream);
        pthread_mutex_unlock(&bh_control.mutex);
    }
    return true;
}

static bool on_frame(void *context, uint32_t type, const void *payload, size_t size)
{
    struct bh_route_connection *connection = context;

    if (type == BH_WIRE_HELLO)
        return on_hello(connection, payload, size);
    if (type == BH_WIRE_COLLISION) {
        on_collision(connection->route, payload, size);
        return false;
    }
    if (type == BH_WIRE_CLOSE) {
        pthread_mutex_lock(&bh_control.mutex);
        bh_route_close(connection->route);
        pthread_mutex_unlock(&bh_control.mutex);
        bh_route_report_loss(connection->route->peer, BH_CONTROL_GRACEFUL_CLOSE);
    } else if (type == BH_WIRE_RESUME) {
        memcpy(&connection->offset, payload, size);
    } else if (type == BH_WIRE_ACKNOWLEDGE) {
        on_acknowledgement(connection->route, *(const uint64_t *)payload);
    } else if (is_new(connection, size) && bh_control.handlers[type] != NULL &&
               bh_control_is_wanted(connection->route->peer, type)) {
        bh_control.handlers[type](connection->route->peer, payload, size);
    }
    return true;
}

void bh_control_on_readable(evutil_socket_t fd, short what, void *argument)
{
    static char input[64 << 10];
    struct bh_route_connection *connection = argument;
    ssize_t got = recv(fd, input, sizeof input, 0);
    int error = got < 0 ? errno : 0;

    bh_assert_service_thread();
    if (got > 0 && bh_wire_feed(&connection->parser, input, (size_t)got, on_frame, connection))
        return;

    struct bh_route *route = connection->route;
    bool is_icmp_rejected = route != NULL && !connection->is_authenticated &&
                            !bh_peer_is_on_this_node(route->peer) && bh_socket_was_rejected(fd);
    if (is_icmp_rejected)
        error = EHOSTUNREACH;
    if ((error == EAGAIN || error == EINTR || bh_socket_is_shortage(error)) && !(what & EV_TIMEOUT))
        return;

    pthread_mutex_lock(&bh_control.mutex);
    if (!is_icmp_rejected && connection->stream.error != 0)
        error = connection->stream.error;
    if (route != NULL && route->sender == connection)
        bh_route_lose_sender(route, error);
    bh_route_connection_close(connection);
    pthread_mutex_unlock(&bh_control.mutex);
}
