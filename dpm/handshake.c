/* The client repeats its request until it is accepted, and each request is answered, so neither
 * side waits for a process that is gone although no detector covers it yet. Once each leader has
 * the other job's addresses the two detectors are joined, and a failure is detected like any
 * other. */
#include "dpm/handshake.h"

#include "coll/algorithm/build.h"
#include "dpm/collision.h"
#include "dpm/port_name.h"
#include "ft/detector/driver.h"
#include "ft/detector/join.h"
#include "runtime/control/control.h"
#include "runtime/proc/job.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/liveness.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int64_t REQUEST_INTERVAL = 250 * BH_MILLISECOND;
/* For an answer from a service thread, when BULKHEAD_FAILURE_TIMEOUT is shorter or off. */
static const int64_t MIN_ANSWER_TIMEOUT = 3 * BH_SECOND;

/* The kind of the partner's next message, which is dropped; or -1. */
static int next_kind(struct bh_port_handshake *handshake)
{
    struct bh_port_message *message = bh_port_channel_next(&handshake->channel);
    int kind = message == NULL ? -1 : (int)message->header.kind;

    free(message);
    return kind;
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

static void send_job_addresses(const struct bh_port_handshake *handshake, enum bh_port_kind kind)
{
    bh_join_send_addresses(handshake->channel.partner, bh_job.number, bh_job.size);
    bh_port_send(handshake->channel.partner, handshake->channel.id, kind, NULL, 0);
}

static int fail_on_collision(struct bh_port_handshake *handshake, uint32_t job)
{
    handshake->has_collided = true;
    return bh_error(MPI_ERR_PORT,
                    "job id collision: the two sides know different jobs under the id %08x, a hash "
                    "of the PMIx namespace; start one of those jobs again",
                    job);
}

/* Of a message of the kind BH_PORT_COLLISION. */
static uint32_t collided_job(const struct bh_port_message *message)
{
    uint32_t job = 0;

    memcpy(&job, message->content, BH_MIN(message->size, sizeof job));
    return job;
}

static int check_request(struct bh_port_handshake *handshake, const struct bh_port_message *request)
{
    const size_t tag_size = sizeof(uint64_t);
    uint32_t job;

    if (request->from == NULL)
        return fail_on_collision(handshake, collided_job(request));
    if (!bh_collision_find(request->content + tag_size, request->size - tag_size, &job))
        return MPI_SUCCESS;
    bh_port_send(request->from, request->header.id, BH_PORT_COLLISION, &job, sizeof job);
    return fail_on_collision(handshake, job);
}

/* False if the client has gone, or has given up. */
static bool accept_request(struct bh_port_handshake *handshake,
                           const struct bh_port_message *request)
{
    int64_t deadline = bh_now() + answer_timeout();
    int kind;

    bh_port_channel_set_partner(&handshake->channel, request->from, request->header.id);
    send_job_addresses(handshake, BH_PORT_ACCEPT);
    while ((kind = next_kind(handshake)) < 0 && !is_gone(request->from) && bh_now() < deadline)
        wait_step(handshake);
    /* A client that was merely slow must not wait for what follows. */
    if (kind != BH_PORT_CONFIRM)
        bh_port_send(request->from, request->header.id, BH_PORT_UNKNOWN, NULL, 0);
    return kind == BH_PORT_CONFIRM;
}

int bh_port_handshake_accept(struct bh_port_handshake *handshake)
{
    struct bh_peer *owner;
    bool accepted = false;
    uint64_t tag = 0;
    int error = bh_port_name_read(handshake->port, &tag, &owner);

    while (error == MPI_SUCCESS && !accepted &&
           (error = check_own_side(handshake)) == MPI_SUCCESS) {
        struct bh_port_message *request;

        error = bh_port_take_request(tag, &request);
        if (error != MPI_SUCCESS)
            return error;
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
    bh_port_send(handshake->channel.partner, handshake->channel.id, BH_PORT_REQUEST, content, size);
    free(content);
}

static int request_until_accepted(struct bh_port_handshake *handshake, uint64_t tag)
{
    int64_t answered = bh_now(), next_request = answered + REQUEST_INTERVAL;
    struct bh_peer *owner = handshake->channel.partner;

    send_first_request(handshake, tag);
    for (;;) {
        /* Read first: the answer of a server that has ended since has then been delivered. */
        bool was_gone = is_gone(owner);
        struct bh_port_message *message = bh_port_channel_next(&handshake->channel);
        int kind = message == NULL ? -1 : (int)message->header.kind, error;
        uint32_t job = kind == BH_PORT_COLLISION ? collided_job(message) : 0;
        int64_t now = bh_now();

        free(message);
        if (kind == BH_PORT_ACCEPT)
            return MPI_SUCCESS;
        if (kind == BH_PORT_WAIT)
            answered = now;
        if (kind == BH_PORT_COLLISION)
            return fail_on_collision(handshake, job);
        if (kind == BH_PORT_UNKNOWN)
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
            bh_port_send(owner, handshake->channel.id, BH_PORT_REQUEST, &tag, sizeof tag);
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
    bh_port_channel_set_partner(&handshake->channel, owner, id);
    error = request_until_accepted(handshake, tag);
    if (error == MPI_SUCCESS)
        send_job_addresses(handshake, BH_PORT_CONFIRM);
    return error;
}

static int receive_data(struct bh_port_handshake *handshake, const struct bh_buffer *in)
{
    for (;;) {
        /* Read first: what the partner wrote before its end has then been delivered. */
        bool was_gone = handshake->channel.partner->dead || handshake->channel.partner->finalized;
        struct bh_port_message *message = bh_port_channel_next(&handshake->channel);
        int kind = message == NULL ? -1 : (int)message->header.kind;
        bool fits = kind == BH_PORT_DATA && message->size == bh_buffer_size(in);

        if (fits)
            bh_buffer_unpack(in, 0, message->content, message->size);
        free(message);
        if (fits)
            return MPI_SUCCESS;
        if (kind == BH_PORT_DATA || kind == BH_PORT_UNKNOWN)
            return bh_error(MPI_ERR_PORT, "%s has broken the meeting off",
                            bh_peer_name(handshake->channel.partner).text);
        if (kind < 0 && was_gone) {
            bh_failure_mark_handled(handshake->channel.partner);
            return bh_error(MPIX_ERR_PROC_FAILED, "%s, the other side's leader, has died",
                            bh_peer_name(handshake->channel.partner).text);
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
        bh_ft_detector_join(bh_job_of(handshake->channel.partner->id));
    }
    bh_port_send(handshake->channel.partner, handshake->channel.id, BH_PORT_DATA, out->base,
                 bh_buffer_size(out));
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
    bh_port_channel_open(&handshake->channel);
    error = bh_construct_intercomm(handshake->comm, root, &handshake->exchange, made);
    bh_port_channel_close(&handshake->channel);
    if (error != MPI_SUCCESS)
        broadcast_error(handshake, root, error);
    /* The node may have gained ranks. */
    bh_progress_init(bh_job_ranks_per_core());
    bh_liveness_watch();
    return error;
}
