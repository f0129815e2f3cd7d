#include "dpm/port.h"

#include "dpm/port_name.h"
#include "runtime/control/control.h"
#include "runtime/control/service.h"
#include "runtime/proc/wakeup.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct port {
    struct bh_list link;
    uint64_t tag;
    struct bh_list requests; /* messages, one for each waiting client */
};

static struct {
    /* Guards both lists, the messages in them, and each channel's partner and id. */
    pthread_mutex_t mutex;
    struct bh_list ports, channels;
} state = {PTHREAD_MUTEX_INITIALIZER};

static struct bh_port_message *message_at(struct bh_list *link)
{
    return link == NULL ? NULL : bh_container_of(link, struct bh_port_message, link);
}

void bh_port_send(struct bh_peer *to, uint64_t id, enum bh_port_kind kind, const void *content,
                  size_t size)
{
    bh_trace(BH_LOG_DPM, "handshake %x: message of kind %d to %x", id, kind, to->id);
    unsigned char *bytes = bh_alloc(sizeof(struct bh_port_header) + size);

    memcpy(bytes, &(struct bh_port_header){id, kind}, sizeof(struct bh_port_header));
    if (size > 0)
        memcpy(bytes + sizeof(struct bh_port_header), content, size);
    bh_control_send(to, BH_CONTROL_CONNECT, bytes, sizeof(struct bh_port_header) + size);
    free(bytes);
}

static struct port *find_port(uint64_t tag)
{
    bh_list_for_each (link, &state.ports)
        if (bh_container_of(link, struct port, link)->tag == tag)
            return bh_container_of(link, struct port, link);
    return NULL;
}

static struct bh_port_channel *find_channel(const struct bh_peer *partner, uint64_t id)
{
    bh_list_for_each (link, &state.channels) {
        struct bh_port_channel *channel = bh_container_of(link, struct bh_port_channel, link);

        if (channel->partner == partner && channel->id == id)
            return channel;
    }
    return NULL;
}

static bool is_queued(const struct port *port, const struct bh_port_message *request)
{
    bh_list_for_each (link, &port->requests)
        if (message_at(link)->from == request->from &&
            message_at(link)->header.id == request->header.id)
            return true;
    return false;
}

/* The queue for a message; NULL drops it. `answer` is left alone unless one is due. */
static struct bh_list *queue_for(const struct bh_port_message *message, int *answer)
{
    struct bh_port_channel *channel = find_channel(message->from, message->header.id);
    const struct port *port;
    uint64_t tag;

    if (message->header.kind != BH_PORT_REQUEST) {
        if (channel == NULL && message->header.kind == BH_PORT_ACCEPT)
            *answer = BH_PORT_UNKNOWN;
        return channel == NULL ? NULL : &channel->messages;
    }
    if (channel != NULL || message->size < sizeof tag)
        return NULL;
    memcpy(&tag, message->content, sizeof tag);
    port = find_port(tag);
    *answer = port != NULL ? BH_PORT_WAIT : BH_PORT_UNKNOWN;
    return port == NULL || is_queued(port, message) ? NULL : (struct bh_list *)&port->requests;
}

static void on_message(struct bh_peer *from, const void *payload, size_t size)
{
    struct bh_port_header header;
    struct bh_port_message *message;
    struct bh_list *list;
    int answer = -1;

    bh_assert_service_thread();
    if (size < sizeof header)
        return;
    memcpy(&header, payload, sizeof header);
    size -= sizeof header;
    message = bh_alloc(sizeof *message + size);
    *message = (struct bh_port_message){.from = from, .header = header, .size = size};
    memcpy(message->content, (const char *)payload + sizeof header, size);
    pthread_mutex_lock(&state.mutex);
    list = queue_for(message, &answer);
    if (list != NULL)
        bh_list_append(list, &message->link);
    else
        free(message);
    pthread_mutex_unlock(&state.mutex);
    if (answer >= 0)
        bh_port_send(from, header.id, (enum bh_port_kind)answer, NULL, 0);
    bh_wakeup();
}

/* A client has failed on a collision. The accept that would have served it fails too. */
static void on_collision(const struct bh_control_collision *collision)
{
    uint32_t job = (uint32_t)collision->job;
    struct bh_port_message *message = bh_alloc(sizeof *message + sizeof job);
    struct port *port;

    *message = (struct bh_port_message){.header.kind = BH_PORT_COLLISION, .size = sizeof job};
    memcpy(message->content, &job, sizeof job);
    pthread_mutex_lock(&state.mutex);
    port = find_port(collision->tag);
    if (port != NULL)
        bh_list_append(&port->requests, &message->link);
    else
        free(message);
    pthread_mutex_unlock(&state.mutex);
    bh_wakeup();
}

void bh_ports_init(void)
{
    bh_list_init(&state.ports);
    bh_list_init(&state.channels);
    bh_control_handle(BH_CONTROL_CONNECT, on_message);
    bh_control_on_collision(on_collision);
}

static void discard(struct bh_list *messages)
{
    struct bh_port_message *message;

    while ((message = message_at(bh_list_pop(messages))) != NULL)
        free(message);
}

void bh_ports_fini(void)
{
    struct bh_list *link;

    bh_assert(bh_list_is_empty(&state.channels));
    while ((link = bh_list_pop(&state.ports)) != NULL) {
        struct port *port = bh_container_of(link, struct port, link);

        discard(&port->requests);
        free(port);
    }
}

int bh_port_open(char *name)
{
    struct port *port;
    uint64_t tag;
    int error;

    bh_assert_locked();
    bh_random_bytes(&tag, sizeof tag);
    error = bh_port_name_write(tag, name);
    if (error != MPI_SUCCESS)
        return error;
    port = bh_alloc(sizeof *port);
    port->tag = tag;
    bh_list_init(&port->requests);
    pthread_mutex_lock(&state.mutex);
    bh_list_append(&state.ports, &port->link);
    pthread_mutex_unlock(&state.mutex);
    return MPI_SUCCESS;
}

static int reject_port(void)
{
    return bh_error(MPI_ERR_PORT, "port_name is not an open port of this process");
}

int bh_port_close(const char *name)
{
    struct bh_peer *owner;
    struct port *port;
    uint64_t tag = 0;
    int error = bh_port_name_read(name, &tag, &owner);

    bh_assert_locked();
    if (error != MPI_SUCCESS)
        return error;
    pthread_mutex_lock(&state.mutex);
    port = find_port(tag);
    if (port != NULL)
        bh_list_remove(&port->link);
    pthread_mutex_unlock(&state.mutex);
    if (port == NULL)
        return reject_port();
    bh_list_for_each (link, &port->requests)
        if (message_at(link)->from != NULL)
            bh_port_send(message_at(link)->from, message_at(link)->header.id, BH_PORT_UNKNOWN, NULL,
                         0);
    discard(&port->requests);
    free(port);
    return MPI_SUCCESS;
}

bool bh_port_has_client(const char *name)
{
    struct bh_peer *owner;
    const struct port *port;
    uint64_t tag = 0;
    bool has_client;

    bh_port_name_read(name, &tag, &owner);
    pthread_mutex_lock(&state.mutex);
    port = find_port(tag);
    has_client = port != NULL && !bh_list_is_empty(&port->requests);
    pthread_mutex_unlock(&state.mutex);
    return has_client;
}

int bh_port_take_request(uint64_t tag, struct bh_port_message **request)
{
    struct port *port;

    pthread_mutex_lock(&state.mutex);
    port = find_port(tag);
    *request = port != NULL ? message_at(bh_list_pop(&port->requests)) : NULL;
    pthread_mutex_unlock(&state.mutex);
    return port != NULL ? MPI_SUCCESS : reject_port();
}

void bh_port_channel_open(struct bh_port_channel *channel)
{
    bh_list_init(&channel->messages);
    pthread_mutex_lock(&state.mutex);
    bh_list_append(&state.channels, &channel->link);
    pthread_mutex_unlock(&state.mutex);
}

void bh_port_channel_close(struct bh_port_channel *channel)
{
    pthread_mutex_lock(&state.mutex);
    bh_list_remove(&channel->link);
    discard(&channel->messages);
    pthread_mutex_unlock(&state.mutex);
}

void bh_port_channel_set_partner(struct bh_port_channel *channel, struct bh_peer *partner,
                                 uint64_t id)
{
    pthread_mutex_lock(&state.mutex);
    channel->partner = partner;
    channel->id = id;
    discard(&channel->messages);
    pthread_mutex_unlock(&state.mutex);
}

struct bh_port_message *bh_port_channel_next(struct bh_port_channel *channel)
{
    struct bh_port_message *message;

    pthread_mutex_lock(&state.mutex);
    message = message_at(bh_list_pop(&channel->messages));
    pthread_mutex_unlock(&state.mutex);
    return message;
}
