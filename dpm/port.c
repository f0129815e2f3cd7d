/* The client repeats its request until it is accepted, and each request is answered, so neither
 * side waits for a process that is gone although no detector covers it yet. Once each leader has
 * the other job's addresses the two detectors are joined, and a failure is detected like any
 * other. */
#include "dpm/port.h"

#include "coll/algorithm/build.h"
#include "dpm/collision.h"
#include "dpm/port_name.h"
#include "ft/detector/driver.h"
#include "ft/detector/join.h"
#include "runtime/control/control.h"
#include "runtime/control/service.h"
#include "runtime/proc/job.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/liveness.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t REQUEST_INTERVAL = 250 * BH_MILLISECOND;
/* For an answer from a service thread, when BULKHEAD_FAILURE_TIMEOUT is shorter or off. */
static const int64_t MIN_ANSWER_TIMEOUT = 3 * BH_SECOND;

enum kind {
    REQUEST,   /* client: with the port's tag, and the first time with bh_collision_list */
    WAIT,      /* server's service thread: the port is open */
    ACCEPT,    /* server: after its job's addresses */
    CONFIRM,   /* client: after its job's addresses */
    UNKNOWN,   /* either service thread: no such port, or handshake */
    DATA,      /* either leader: of the leader exchange */
    COLLISION, /* server: with the job's number */
};

struct header {
    uint64_t id, kind;
};

struct message {
    struct bh_list link;
    struct bh_peer *from; /* NULL for the COLLISION that stands for a rejected client */
    struct header header;
    size_t size;
    unsigned char content[];
};

struct port {
    struct bh_list link;
    uint64_t tag;
    struct bh_list requests; /* messages, one for each waiting client */
};

static struct {
    /* Guards both lists, the messages in them, and each handshake's partner and id. */
    pthread_mutex_t mutex;
    struct bh_list ports, handshakes;
} state = {PTHREAD_MUTEX_INITIALIZER};

static struct message *message_at(struct bh_list *link)
{
    return link == NULL ? NULL : bh_container_of(link, struct message, link);
}

static void send_message(struct bh_peer *to, uint64_t id, enum kind kind, const void *content,
                         size_t size)
{
    bh_trace(BH_LOG_DPM, "handshake %x: message of kind %d to %x", id, kind, to->id);
    unsigned char *bytes = bh_alloc(sizeof(struct header) + size);

    memcpy(bytes, &(struct header){id, kind}, sizeof(struct header));
    if (size > 0)
        memcpy(bytes + sizeof(struct header), content, size);
    bh_control_send(to, BH_CONTROL_CONNECT, bytes, sizeof(struct header) + size);
    free(bytes);
}

static struct port *find_port(uint64_t tag)
{
    bh_list_for_each (link, &state.ports)
        if (bh_container_of(link, struct port, link)->tag == tag)
            return bh_container_of(link, struct port, link);
    return NULL;
}

static struct bh_port_handshake *find_handshake(const struct bh_peer *partner, uint64_t id)
{
    bh_list_for_each (link, &state.handshakes) {
        struct bh_port_handshake *handshake = bh_container_of(link, struct bh_port_handshake, link);

        if (handshake->partner == partner && handshake->id == id)
            return handshake;
    }
    return NULL;
}

static bool is_queued(const struct port *port, const struct message *request)
{
    bh_list_for_each (link, &port->requests)
        if (message_at(link)->from == request->from &&
            message_at(link)->header.id == request->header.id)
            return true;
    return false;
}

/* The queue for a message; NULL drops it. `answer` is left alone unless one is due. */
static struct bh_list *queue_for(const struct message *message, int *answer)
{
    struct bh_port_handshake *handshake = find_handshake(message->from, message->header.id);
    const struct port *port;
    uint64_t tag;

    if (message->header.kind != REQUEST) {
        if (handshake == NULL && message->header.kind == ACCEPT)
            *answer = UNKNOWN;
        return handshake == NULL ? NULL : &handshake->messages;
    }
    if (handshake != NULL || message->size < sizeof tag)
        return NULL;
    memcpy(&tag, message->content, sizeof tag);
    port = find_port(tag);
    *answer = port != NULL ? WAIT : UNKNOWN;
    return port == NULL || is_queued(port, message) ? NULL : (struct bh_list *)&port->requests;
}

static void on_message(struct bh_peer *from, const void *payload, size_t size)
{
    struct header header;
    struct message *message;
    struct bh_list *list;
    int answer = -1;

    bh_assert_service_thread();
    if (size < sizeof header)
        return;
    memcpy(&header, payload, sizeof header);
    size -= sizeof header;
    message = bh_alloc(sizeof *message + size);
    *message = (struct message){.from = from, .header = header, .size = size};
    memcpy(message->content, (const char *)payload + sizeof header, size);
    pthread_mutex_lock(&state.mutex);
    list = queue_for(message, &answer);
    if (list != NULL)
        bh_list_append(list, &message->link);
    else
        free(message);
    pthread_mutex_unlock(&state.mutex);
    if (answer >= 0)
        send_message(from, header.id, (enum kind)answer, NULL, 0);
    bh_wakeup();
}

/* A client has failed on a collision. The accept that would have served it fails too. */
static void on_collision(const struct bh_control_collision *collision)
{
    uint32_t job = (uint32_t)collision->job;
    struct message *message = bh_alloc(sizeof *message + sizeof job);
    struct port *port;

    *message = (struct message){.header.kind = COLLISION, .size = sizeof job};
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
    bh_list_init(&state.handshakes);
    bh_control_handle(BH_CONTROL_CONNECT, on_message);
    bh_control_on_collision(on_collision);
}

static void discard(struct bh_list *messages)
{
    struct message *message;

    while ((message = message_at(bh_list_pop(messages))) != NULL)
        free(message);
}

void bh_ports_fini(void)
{
    struct bh_list *link;

    bh_assert(bh_list_is_empty(&state.handshakes));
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
            send_message(message_at(link)->from, message_at(link)->header.id, UNKNOWN, NULL, 0);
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

static struct message *next_message(struct bh_port_handshake *handshake)
{
    struct message *message;

    pthread_mutex_lock(&state.mutex);
    message = message_at(bh_list_pop(&handshake->messages));
    pthread_mutex_unlock(&state.mutex);
    return message;
}

/* The kind of the partner's next message, which is dropped; or -1. */
static int next_kind(struct bh_port_handshake *handshake)
{
    struct message *message = next_message(handshake);
    int kind = message == NULL ? -1 : (int)message->header.kind;

    free(message);
    return kind;
}

static void set_partner(struct bh_port_handshake *handshake, struct bh_peer *partner, uint64_t id)
{
    pthread_mutex_lock(&state.mutex);
    handshake->partner = partner;
    handshake->id = id;
    discard(&handshake->messages);
    pthread_mutex_unlock(&state.mutex);
}

static void wait_step(struct bh_port_handshake *handshake)
{
    bh_blocking_wait_step(&handshake->wait, NULL);
}

static bool is_gone(const struct bh_peer *peer)
{
    return peer->dead || peer->finalized || bh_control_is_closed(peer);
}

static int64_t answer_timeout(void)
{
    return BH_MAX(bh_settings.failure_timeout, MIN_ANSWER_TIMEOUT);
}

/* Why to stop waiting for the other leader, if there is a reason on this side. */
static int check_own_side(struct bh_port_handshake *handshake)
{
    if (bh_comm_is_revoked(handshake->comm))
        return bh_comm_explain(handshake->comm, MPIX_ERR_REVOKED, NULL);
    if (bh_comm_failed_count(handshake->comm) > 0)
        return bh_comm_explain(handshake->comm, MPIX_ERR_PROC_FAILED, NULL);
    if (handshake->deadline != 0 && bh_now() > handshake->deadline)
        return bh_error(MPI_ERR_PORT, "the other side did not come within the timeout");
    return handshake->check_progress != NULL ? handshake->check_progress(handshake) : MPI_SUCCESS;
}

static void send_job_addresses(const struct bh_port_handshake *handshake, enum kind kind)
{
    bh_join_send_addresses(handshake->partner, bh_job.number, bh_job.size);
    send_message(handshake->partner, handshake->id, kind, NULL, 0);
}

static int fail_on_collision(struct bh_port_handshake *handshake, uint32_t job)
{
    handshake->has_collided = true;
    return bh_error(MPI_ERR_PORT,
                    "job id collision: the two sides know different jobs under the id %08x, a hash "
                    "of the PMIx namespace; start one of those jobs again",
                    job);
}

/* Of a message of the kind COLLISION. */
static uint32_t collided_job(const struct message *message)
{
    uint32_t job = 0;

    memcpy(&job, message->content, BH_MIN(message->size, sizeof job));
    return job;
}

static int check_request(struct bh_port_handshake *handshake, const struct message *request)
{
    const size_t tag_size = sizeof(uint64_t);
    uint32_t job;

    if (request->from == NULL)
        return fail_on_collision(handshake, collided_job(request));
    if (!bh_collision_find(request->content + tag_size, request->size - tag_size, &job))
        return MPI_SUCCESS;
    send_message(request->from, request->header.id, COLLISION, &job, sizeof job);
    return fail_on_collision(handshake, job);
}

/* False if the client has gone, or has given up. */
static bool accept_request(struct bh_port_handshake *handshake, const struct message *request)
{
    int64_t deadline = bh_now() + answer_timeout();
    int kind;

    set_partner(handshake, request->from, request->header.id);
    send_job_addresses(handshake, ACCEPT);
    while ((kind = next_kind(handshake)) < 0 && !is_gone(request->from) && bh_now() < deadline)
        wait_step(handshake);
    /* A client that was merely slow must not wait for what follows. */
    if (kind != CONFIRM)
        send_message(request->from, request->header.id, UNKNOWN, NULL, 0);
    return kind == CONFIRM;
}

int bh_port_handshake_accept(struct bh_port_handshake *handshake)
{
    struct bh_peer *owner;
    bool accepted = false;
    uint64_t tag = 0;
    int error = bh_port_name_read(handshake->port, &tag, &owner);

    while (error == MPI_SUCCESS && !accepted &&
           (error = check_own_side(handshake)) == MPI_SUCCESS) {
        struct message *request = NULL;
        struct port *port;

        pthread_mutex_lock(&state.mutex);
        port = find_port(tag);
        if (port != NULL)
            request = message_at(bh_list_pop(&port->requests));
        pthread_mutex_unlock(&state.mutex);
        if (port == NULL)
            return reject_port();
        if (request == NULL)
            wait_step(handshake);
        else if ((error = check_request(handshake, request)) == MPI_SUCCESS)
            accepted = accept_request(handshake, request);
        free(request);
    }
    return error;
}

/* For a collision that keeps the two leaders from being peers. */
static int report_collision(struct bh_port_handshake *handshake, const struct bh_address *owner,
                            uint64_t tag, uint32_t job)
{
    bh_control_send_collision(owner, &(struct bh_control_collision){tag, job}, MIN_ANSWER_TIMEOUT);
    return fail_on_collision(handshake, job);
}

/* The server keeps the first request, so only that one needs the list. */
static void send_first_request(const struct bh_port_handshake *handshake, uint64_t tag)
{
    size_t size;
    void *content = bh_collision_list(sizeof tag, &size);

    memcpy(content, &tag, sizeof tag);
    send_message(handshake->partner, handshake->id, REQUEST, content, size);
    free(content);
}

static int request_until_accepted(struct bh_port_handshake *handshake, uint64_t tag)
{
    int64_t answered = bh_now(), next_request = answered + REQUEST_INTERVAL;
    struct bh_peer *owner = handshake->partner;

    send_first_request(handshake, tag);
    for (;;) {
        /* Read first: the answer of a server that has ended since has then been delivered. */
        bool was_gone = is_gone(owner);
        struct message *message = next_message(handshake);
        int kind = message == NULL ? -1 : (int)message->header.kind, error;
        uint32_t job = kind == COLLISION ? collided_job(message) : 0;
        int64_t now = bh_now();

        free(message);
        if (kind == ACCEPT)
            return MPI_SUCCESS;
        if (kind == WAIT)
            answered = now;
        if (kind == COLLISION)
            return fail_on_collision(handshake, job);
        if (kind == UNKNOWN)
            return bh_error(MPI_ERR_PORT, "%s has closed the port", bh_peer_name(owner).text);
        if (bh_control_is_rejected(owner))
            return report_collision(handshake, owner->address, tag, bh_job.number);
        if (kind < 0 && (was_gone || now - answered > answer_timeout()))
            return bh_error(MPI_ERR_PORT, "%s, whose port it was, %s", bh_peer_name(owner).text,
                            was_gone ? "has ended" : "does not answer");
        error = check_own_side(handshake);
        if (error != MPI_SUCCESS)
            return error;
        if (now >= next_request) {
            send_message(owner, handshake->id, REQUEST, &tag, sizeof tag);
            next_request = now + REQUEST_INTERVAL;
        } else if (kind < 0) {
            wait_step(handshake);
        }
    }
}

int bh_port_handshake_connect(struct bh_port_handshake *handshake)
{
    struct bh_peer *owner = NULL;
    struct bh_address address;
    uint64_t tag = 0, id;
    int error;

    if (bh_port_name_collides(handshake->port, &tag, &address))
        return report_collision(handshake, &address, tag, bh_job_of(address.id));
    error = bh_port_name_read(handshake->port, &tag, &owner);
    if (error != MPI_SUCCESS)
        return error;
    if (owner == bh_self)
        return bh_error(MPI_ERR_PORT, "port_name is this process's own");
    if (bh_transport_check_route(owner) != MPI_SUCCESS)
        return bh_error(MPI_ERR_PORT,
                        "%s is on another node; start both jobs with BULKHEAD_REACH=network",
                        bh_peer_name(owner).text);
    bh_random_bytes(&id, sizeof id);
    set_partner(handshake, owner, id);
    error = request_until_accepted(handshake, tag);
    if (error == MPI_SUCCESS)
        send_job_addresses(handshake, CONFIRM);
    return error;
}

static int receive_data(struct bh_port_handshake *handshake, const struct bh_buffer *in)
{
    for (;;) {
        /* Read first: what the partner wrote before its end has then been delivered. */
        bool was_gone = handshake->partner->dead || handshake->partner->finalized;
        struct message *message = next_message(handshake);
        int kind = message == NULL ? -1 : (int)message->header.kind;
        bool fits = kind == DATA && message->size == bh_buffer_size(in);

        if (fits)
            bh_buffer_unpack(in, 0, message->content, message->size);
        free(message);
        if (fits)
            return MPI_SUCCESS;
        if (kind == DATA || kind == UNKNOWN)
            return bh_error(MPI_ERR_PORT, "%s has broken the meeting off",
                            bh_peer_name(handshake->partner).text);
        if (kind < 0 && was_gone) {
            bh_failure_mark_handled(handshake->partner);
            return bh_error(MPIX_ERR_PROC_FAILED, "%s, the other side's leader, has died",
                            bh_peer_name(handshake->partner).text);
        }
        if (kind < 0)
            wait_step(handshake);
    }
}

static int connect_and_swap(struct bh_port_handshake *handshake, const struct bh_buffer *out,
                            const struct bh_buffer *in)
{
    if (!handshake->is_connected) {
        int error = check_own_side(handshake);

        if (error == MPI_SUCCESS)
            error = handshake->meet(handshake);
        if (error != MPI_SUCCESS)
            return error;
        handshake->is_connected = true;
        bh_ft_detector_join(bh_job_of(handshake->partner->id));
    }
    send_message(handshake->partner, handshake->id, DATA, out->base, bh_buffer_size(out));
    return receive_data(handshake, in);
}

static int swap(struct bh_leader_exchange *exchange, const struct bh_buffer *out,
                const struct bh_buffer *in)
{
    struct bh_port_handshake *handshake =
        bh_container_of(exchange, struct bh_port_handshake, exchange);
    int error = connect_and_swap(handshake, out, in);

    bh_blocking_wait_end(&handshake->wait);
    handshake->wait = (struct bh_blocking_wait){0};
    return error;
}

/* Only the root knows what went wrong. A rank that does not come here has succeeded, so the
 * communicator has a failed member or is revoked, and the broadcast ends too. */
static void broadcast_error(struct bh_port_handshake *handshake, int root, int error)
{
    const char *explanation = bh_error_explanation(error);
    struct outcome {
        int error, expected;
        bool has_collided;
        char text[MPI_MAX_ERROR_STRING];
    } own = {error, handshake->expected, handshake->has_collided}, shared;
    const struct bh_buffer buffer = bh_buffer_of_bytes(&shared, sizeof shared);
    struct bh_schedule schedule;

    snprintf(own.text, sizeof own.text, "%s", explanation != NULL ? explanation : "");
    shared = own;
    bh_schedule_open(&schedule, handshake->comm, NULL,
                     &(struct bh_coll_signature){BH_COLL_BCAST, root, sizeof shared});
    bh_build_bcast(&schedule, &bh_coll_hierarchy_of(handshake->comm)->local, &buffer, root);
    if (bh_schedule_close(&schedule) != MPI_SUCCESS)
        shared = own;
    handshake->expected = shared.expected;
    handshake->has_collided = shared.has_collided;
    bh_error_explain(error, "%s", shared.error == error ? shared.text : own.text);
}

int bh_port_handshake_run(struct bh_port_handshake *handshake, int root, struct bh_comm **made)
{
    int error;

    handshake->exchange.swap = swap;
    bh_list_init(&handshake->messages);
    pthread_mutex_lock(&state.mutex);
    bh_list_append(&state.handshakes, &handshake->link);
    pthread_mutex_unlock(&state.mutex);
    error = bh_construct_intercomm(handshake->comm, root, &handshake->exchange, made);
    pthread_mutex_lock(&state.mutex);
    bh_list_remove(&handshake->link);
    discard(&handshake->messages);
    pthread_mutex_unlock(&state.mutex);
    if (error != MPI_SUCCESS)
        broadcast_error(handshake, root, error);
    /* The node may have gained ranks. */
    bh_progress_init(bh_job_is_oversubscribed());
    bh_liveness_watch();
    return error;
}
