/* The TCP connection between the launcher and a proxy: its handshake and its messages. Main thread.
 *
 * A proxy does not know which of the launcher's addresses it can reach, and tries them all. The
 * launcher first sends its random name, so that the proxy sends the secret to nobody else. */
#ifndef BH_CLI_RUN_REMOTE_WIRE_H
#define BH_CLI_RUN_REMOTE_WIRE_H

#include "cli/run/config/policy.h"
#include "runtime/proc/notify_wire.h"

#include <event2/bufferevent.h>

enum bh_proxy_wire_kind {
    /* From the proxy. */
    BH_PROXY_HELLO = 1, /* struct bh_proxy_wire_hello */
    BH_PROXY_STARTED,   /* the rank's process id, followed by its binding as text */
    BH_PROXY_FAILED,    /* text: why it cannot start; its status follows in EXIT */
    BH_PROXY_OUTPUT,
    BH_PROXY_ERROR,
    BH_PROXY_NOTIFY, /* struct bh_notification */
    BH_PROXY_FROZEN, /* 1 or 0 */
    BH_PROXY_EXIT,   /* its wait status */
    /* From the launcher. */
    BH_PROXY_ARGUMENT,  /* text */
    BH_PROXY_VARIABLE,  /* text: NAME=value */
    BH_PROXY_DIRECTORY, /* text */
    BH_PROXY_START,     /* struct bh_proxy_wire_start */
    BH_PROXY_SIGNAL,    /* its number */
    BH_PROXY_CPU_LIST,  /* text */
    BH_PROXY_INPUT,     /* a block of standard input, or none for its end */
    BH_PROXY_ANSWER,    /* to BH_NOTIFY_SPAWN: its token, and a text */
    BH_PROXY_PING,      /* asks for FROZEN */
    /* From the proxy. */
    BH_PROXY_INPUT_TAKEN, /* 1, or 0 if the rank has closed its input */
    /* From the launcher of a detached job: the paths of the rank's output, error and record. */
    BH_PROXY_FILE,
    /* From either, and the last; see relay.h. */
    BH_PROXY_RELAY_OPEN,
    BH_PROXY_RELAY_DATA,
    BH_PROXY_RELAY_CLOSE
};

struct bh_proxy_wire_hello {
    char secret[BH_NOTIFY_SECRET_CHARS];
    char version[32];
    char job[256], host[BH_HOST_BYTES];
    int32_t rank;
    int32_t ordinal; /* of its job */
};

struct bh_proxy_wire_start {
    struct bh_binding_policy binding;
    int32_t local_rank, local_size;
    int32_t wants_terminal, has_input;
};

/* `bytes` is terminated, so a text needs no copy, and is freed by the caller of
 * bh_proxy_wire_receive. */
struct bh_proxy_wire_message {
    uint32_t kind, size;
    char *bytes;
};

enum bh_proxy_wire_result {
    BH_PROXY_RECEIVED,
    BH_PROXY_INCOMPLETE,
    BH_PROXY_OVERSIZED
};

/* For the launcher. `on_connection` owns a connection that is not yet authenticated. Returns the
 * address for proxies, "IP,IP/PORT/NAME/SECRET", which the caller frees. */
char *bh_proxy_wire_listen(bool loopback_only, void (*on_connection)(struct bufferevent *wire));
bool bh_proxy_wire_is_secret(const char secret[BH_NOTIFY_SECRET_CHARS]);

/* For a proxy. Returns the connected socket and fills in `secret`, or returns -1. */
int bh_proxy_wire_connect(const char *address, char secret[BH_NOTIFY_SECRET_CHARS]);

/* Takes over a connected socket. */
struct bufferevent *bh_proxy_wire_open(int fd);

/* How long either side waits for an unreachable peer. */
int64_t bh_proxy_wire_timeout(void);

/* Sets TCP keepalive to fail the connection when the other host has been unreachable for that
 * long. */
void bh_proxy_wire_set_keepalive(struct bufferevent *wire, int64_t nanoseconds);

/* Keepalive does not run while sent data is unacknowledged; this is the test for that case. */
bool bh_proxy_wire_is_unacknowledged(struct bufferevent *wire, int64_t nanoseconds);

void bh_proxy_wire_send(struct bufferevent *wire, enum bh_proxy_wire_kind kind, const void *bytes,
                        size_t size);
void bh_proxy_wire_send_text(struct bufferevent *wire, enum bh_proxy_wire_kind kind,
                             const char *text);
void bh_proxy_wire_send_number(struct bufferevent *wire, enum bh_proxy_wire_kind kind,
                               int32_t number);

/* `size` bytes, followed by a text. */
void bh_proxy_wire_send_with_text(struct bufferevent *wire, enum bh_proxy_wire_kind kind,
                                  const void *bytes, size_t size, const char *text);

/* Sends what the socket takes now, without waiting for the loop. */
void bh_proxy_wire_flush(struct bufferevent *wire);

enum bh_proxy_wire_result bh_proxy_wire_receive(struct bufferevent *wire, size_t limit,
                                                struct bh_proxy_wire_message *message);

/* Copies the message to a structure; what a short one lacks is zero. */
void bh_proxy_wire_unpack(const struct bh_proxy_wire_message *message, void *structure,
                          size_t size);
int32_t bh_proxy_wire_number(const struct bh_proxy_wire_message *message);

#endif
