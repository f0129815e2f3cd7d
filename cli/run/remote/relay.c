#include "cli/run/remote/relay.h"

#include "cli/common/loop.h"
#include "ras/journal/journal.h"
#include "ras/server/listener.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHUNK = 64 << 10,
    MAX_UNREAD = 256 << 20 /* more than a snapshot */
};

/* What each message starts with. */
struct header {
    uint64_t connection;
    bh_peer_id rank; /* OPEN */
};

struct connection {
    struct connection *next;
    uint64_t id;
    struct bufferevent *socket;
    struct bufferevent *wire; /* NULL once the other end has closed */
};

static struct {
    struct connection *connections;
    uint64_t last_id;
    struct bufferevent *(*choose)(bh_peer_id *rank);
} relay;

static void send_header(struct bufferevent *wire, enum bh_proxy_wire_kind kind, uint64_t id,
                        bh_peer_id rank)
{
    bh_proxy_wire_send(wire, kind, &(struct header){id, rank}, sizeof(struct header));
}

static void drop(struct connection *connection)
{
    struct connection **link = &relay.connections;

    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    if (connection->wire != NULL)
        send_header(connection->wire, BH_PROXY_RELAY_CLOSE, connection->id, 0);
    bufferevent_free(connection->socket);
    free(connection);
}

static void on_input(struct bufferevent *socket, void *context)
{
    const struct connection *connection = context;
    struct {
        struct header header;
        char bytes[CHUNK];
    } message = {{connection->id}};

    for (size_t size; (size = bufferevent_read(socket, message.bytes, CHUNK)) > 0;)
        if (connection->wire != NULL)
            bh_proxy_wire_send(connection->wire, BH_PROXY_RELAY_DATA, &message,
                               sizeof message.header + size);
}

static void drop_if_done(struct bufferevent *socket, void *context)
{
    struct connection *connection = context;

    if (connection->wire == NULL && evbuffer_get_length(bufferevent_get_output(socket)) == 0)
        drop(connection);
}

static void on_closed(struct bufferevent *socket BH_UNUSED, short what BH_UNUSED, void *connection)
{
    drop(connection);
}

static void attach(int fd, struct bufferevent *wire, uint64_t id)
{
    struct connection *connection = bh_alloc(sizeof *connection);

    *connection = (struct connection){
        relay.connections, id, bufferevent_socket_new(bh_loop, fd, BEV_OPT_CLOSE_ON_FREE), wire};
    relay.connections = connection;
    bufferevent_setcb(connection->socket, on_input, drop_if_done, on_closed, connection);
    bufferevent_enable(connection->socket, EV_READ);
}

static void on_client(evutil_socket_t listener, short what BH_UNUSED, void *context BH_UNUSED)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    bh_peer_id rank;
    struct bufferevent *wire = fd >= 0 ? relay.choose(&rank) : NULL;

    if (wire != NULL) {
        send_header(wire, BH_PROXY_RELAY_OPEN, ++relay.last_id, rank);
        attach(fd, wire, relay.last_id);
    } else if (fd >= 0) {
        close(fd);
    }
}

void bh_relay_listen(int job_dir, struct bufferevent *(*choose)(bh_peer_id *rank))
{
    struct sockaddr_un address = bh_ras_relay_address(job_dir);
    int listener = bh_ras_listen((const struct sockaddr *)&address, sizeof address);

    relay.choose = choose;
    if (listener >= 0)
        bh_loop_watch(listener, on_client, NULL);
}

static void connect_to_rank(struct bufferevent *wire, const struct header *header)
{
    int job_dir = bh_ras_journal_find((uint32_t)(header->rank >> 32));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = bh_ras_socket_address(job_dir, (int)(header->rank & INT32_MAX));

    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) == 0) {
        attach(fd, wire, header->connection);
    } else {
        send_header(wire, BH_PROXY_RELAY_CLOSE, header->connection, 0);
        if (fd >= 0)
            close(fd);
    }
    if (job_dir >= 0)
        close(job_dir);
}

void bh_relay_on_message(struct bufferevent *wire, const struct bh_proxy_wire_message *message)
{
    struct connection *connection = relay.connections;
    struct header header;

    bh_proxy_wire_unpack(message, &header, sizeof header);
    if (message->kind == BH_PROXY_RELAY_OPEN) {
        connect_to_rank(wire, &header);
        return;
    }
    while (connection != NULL && (connection->id != header.connection || connection->wire != wire))
        connection = connection->next;
    if (connection == NULL || message->size < sizeof header)
        return;
    if (message->kind == BH_PROXY_RELAY_CLOSE) {
        connection->wire = NULL;
        drop_if_done(connection->socket, connection);
    } else if (evbuffer_get_length(bufferevent_get_output(connection->socket)) > MAX_UNREAD) {
        drop(connection);
    } else {
        bufferevent_write(connection->socket, message->bytes + sizeof header,
                          message->size - sizeof header);
    }
}

void bh_relay_forget(const struct bufferevent *wire)
{
    for (struct connection *connection = relay.connections, *next; connection != NULL;
         connection = next) {
        next = connection->next;
        if (connection->wire == wire) {
            connection->wire = NULL;
            drop_if_done(connection->socket, connection);
        }
    }
}
