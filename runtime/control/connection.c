#include "runtime/control/connection.h"

#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/wire.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

void bh_connection_require(bool succeeded)
{
    if (!succeeded)
        bh_die("cannot keep up a control connection: %s", bh_explain_errno(ENOMEM));
}

void bh_connection_open(struct bh_connection *connection, int fd, event_callback_fn on_readable,
                        event_callback_fn on_writable, void *argument)
{
    struct event_base *base = bh_service_base();

    *connection = (struct bh_connection){
        .fd = fd,
        .readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, argument),
        .writable = event_new(base, fd, EV_WRITE, on_writable, argument),
        .unsent = evbuffer_new()};
    bh_connection_require(connection->readable && connection->writable && connection->unsent);
}

void bh_connection_close(struct bh_connection *connection)
{
    event_free(connection->readable);
    event_free(connection->writable);
    evbuffer_free(connection->unsent);
    close(connection->fd);
}

/* Not evbuffer_write, which would raise SIGPIPE on an application's thread. */
void bh_connection_flush(struct bh_connection *connection)
{
    while (evbuffer_get_length(connection->unsent) > 0) {
        struct iovec segments[8];
        int count = evbuffer_peek(connection->unsent, -1, NULL, segments, BH_COUNT_OF(segments));
        struct msghdr message = {.msg_iov = segments,
                                 .msg_iovlen = BH_MIN((size_t)count, BH_COUNT_OF(segments))};
        ssize_t sent = sendmsg(connection->fd, &message, MSG_NOSIGNAL);

        if (sent >= 0) {
            evbuffer_drain(connection->unsent, (size_t)sent);
        } else if (errno == EAGAIN || errno == EINTR || bh_socket_is_shortage(errno)) {
            event_add(connection->writable, NULL);
            return;
        } else {
            connection->error = connection->error != 0 ? connection->error : errno;
            bh_frames_discard(connection->unsent);
        }
    }
}

void bh_connection_drain(struct bh_connection *connection, int64_t deadline)
{
    struct pollfd room = {.fd = connection->fd, .events = POLLOUT};

    bh_connection_flush(connection);
    while (evbuffer_get_length(connection->unsent) > 0) {
        int64_t left = deadline - bh_now();

        if (left <= 0 || poll(&room, 1, (int)(left / BH_MILLISECOND)) <= 0)
            return;
        bh_connection_flush(connection);
    }
}

void bh_frames_append(struct evbuffer *frames, uint32_t type, const void *payload, size_t size)
{
    struct bh_wire_header header = {type, (uint32_t)size};

    bh_connection_require(evbuffer_add(frames, &header, sizeof header) == 0 &&
                          (size == 0 || evbuffer_add(frames, payload, size) == 0));
}

void bh_frames_discard(struct evbuffer *frames)
{
    evbuffer_drain(frames, evbuffer_get_length(frames));
}
