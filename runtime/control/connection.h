/* A socket on the service thread's event loop, and the bytes that wait for room in it. The caller
 * serializes all calls, and only the service thread closes. */
#ifndef BH_RUNTIME_CONTROL_CONNECTION_H
#define BH_RUNTIME_CONTROL_CONNECTION_H

#include "runtime/util/util.h"

#include <event2/buffer.h>
#include <event2/event.h>

struct bh_connection {
    int fd;
    struct event *readable; /* for the caller to add */
    struct event *writable; /* its callback must flush */
    struct evbuffer *unsent;
    int error; /* of a failed write, which takes it from the socket */
};

/* For libevent's allocations, under the policy of bh_alloc. */
void bh_connection_require(bool succeeded);

void bh_connection_open(struct bh_connection *connection, int fd, event_callback_fn on_readable,
                        event_callback_fn on_writable, void *argument);
void bh_connection_close(struct bh_connection *connection);

/* Writes what fits. An error is left to the reader, which first reads what the peer had sent. */
void bh_connection_flush(struct bh_connection *connection);

/* Flushes, and waits for room until `deadline`. */
void bh_connection_drain(struct bh_connection *connection, int64_t deadline);

void bh_frames_append(struct evbuffer *frames, uint32_t type, const void *payload, size_t size);
void bh_frames_discard(struct evbuffer *frames);

#endif
