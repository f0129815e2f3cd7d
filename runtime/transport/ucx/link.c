#include "runtime/transport/ucx/link.h"

#include "runtime/control/control.h"
#include "runtime/control/hosts.h"
#include "runtime/proc/job.h"
#include "runtime/transport/rdma.h"
#include "runtime/transport/ucx/path_message.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* More than a jumbo frame, since a switch with too small an MTU loses only long packets. */
    PING_BYTES = 10 << 10,
    /* In a larger job only UCX's timeouts find a first contact that goes nowhere. Else all ranks
     * that send to one that computes would open control connections to it. */
    LARGEST_WATCHED_JOB = 256,
    /* Polls for which other peers' traffic can hold up a connection. */
    MOST_POSTPONEMENTS = 256
};

/* How often a link that waits for its peer looks whether the control plane has given up. */
static const int64_t CHECK_PERIOD = 100 * BH_MILLISECOND;

/* Making an endpoint takes longer than this only if the thread lost its core meanwhile. */
static const int64_t LONGEST_CONNECT = 200 * BH_MICROSECOND;

static struct {
    struct bh_transport_callbacks callbacks;
    struct bh_link **at; /* by the peer's index */
    int slots;
    struct bh_list busy;  /* with something to post, or with a send that may yet fail */
    struct bh_list timed; /* whose path is neither unused, working nor lost */
    int64_t next_tick;
    bool prefers_fallback, has_warned;

    /* Connecting or sending from inside UCX's receive callback can take away the TCP buffer that it
     * is still reading, so the frames that handlers send wait until it has returned. */
    bool in_progress;
} links = {.busy = BH_LIST_EMPTY(links.busy), .timed = BH_LIST_EMPTY(links.timed)};

struct bh_link *bh_link_find(const struct bh_peer *peer)
{
    return peer->index < links.slots ? links.at[peer->index] : NULL;
}

struct bh_link *bh_link_to(struct bh_peer *peer)
{
    struct bh_link *link = bh_link_find(peer);

    if (bh_likely(link != NULL))
        return link;
    if (peer->index >= links.slots) {
        int slots = 2 * peer->index + 1;

        links.at = bh_realloc(links.at, (size_t)slots * sizeof(struct bh_link *));
        while (links.slots < slots)
            links.at[links.slots++] = NULL;
    }
    link = links.at[peer->index] = bh_alloc(sizeof *link);
    bh_stream_init(&link->stream, peer);
    link->path.patience = bh_settings.failure_timeout != 0 ? bh_settings.failure_timeout : -1;
    link->rail = bh_rail_primary();
    bh_list_init(&link->busy_link);
    bh_list_init(&link->timed_link);
    return link;
}

static void mark_busy(struct bh_link *link)
{
    if (bh_list_is_empty(&link->busy_link))
        bh_list_append(&links.busy, &link->busy_link);
}

/* After any change of the path. */
static void mark_timed(struct bh_link *link)
{
    if (bh_list_is_empty(&link->timed_link))
        bh_list_append(&links.timed, &link->timed_link);
    if (link->path.due != 0)
        links.next_tick = BH_MIN(links.next_tick, link->path.due);
}

static void report_loss(struct bh_link *link)
{
    bh_debug(BH_LOG_UCX, "rank %d lost its UCX connection to %s: %s", bh_self->rank,
             bh_peer_name(link->stream.peer).text, link->cause);
    if (!link->is_being_proved)
        bh_transport_report_error(&links.callbacks, link->stream.peer);
}

void bh_link_lose(struct bh_link *link, const char *cause)
{
    if (link->path.state == BH_PATH_LOST)
        return;
    link->path.state = BH_PATH_LOST;
    link->cause = cause;
    report_loss(link);
}

void bh_link_close(struct bh_link *link)
{
    link->path.state = BH_PATH_LOST;
    bh_stream_close(&link->stream);
}

/* Repair */

static void note_failure(struct bh_link *link, const char *cause, bool has_given_up)
{
    const struct bh_peer *peer = link->stream.peer;

    link->cause = cause;
    bh_debug(BH_LOG_UCX, "rank %d: the path to %s through %s has failed: %s", bh_self->rank,
             bh_peer_name(peer).text, link->rail->context.device.name, cause);
    /* The peer has answered since the first failure, so it lives. */
    if (link->path.failures == BH_PATH_TRIES && !link->is_being_proved && !peer->dead)
        bh_log("warning: rank %d cannot send to %s through %s: %s", bh_self->rank,
               bh_peer_name(peer).text, link->rail->context.device.name, cause);
    if (has_given_up)
        report_loss(link);
    else
        mark_timed(link);
}

static void on_error(struct bh_link *link, ucs_status_t status)
{
    if (bh_path_carries(&link->path))
        note_failure(link, bh_ucx.ucs_status_string(status),
                     bh_path_on_error(&link->path, bh_now()) == BH_PATH_GIVE_UP);
}

static void on_ep_error(void *argument, ucp_ep_h ep, ucs_status_t status)
{
    struct bh_link *link = argument;

    if (ep == link->stream.ep)
        on_error(link, status);
}

/* Otherwise the path would count as broken, and the healthy end might be the one evicted. */
static void die_if_out_of_descriptors(const struct bh_link *link)
{
    int fd = fcntl(link->rail->worker.event_fd, F_DUPFD_CLOEXEC, 0);

    if (fd < 0)
        bh_die("rank %d cannot connect to %s: %s", bh_self->rank,
               bh_peer_name(link->stream.peer).text, bh_explain_errno(errno));
    close(fd);
}

/* A new endpoint takes over the TCP connection that its peer has opened. If that has been reset and
 * UCX 1.13 has not noticed, it aborts. So it first handles the events that are pending, and a dead
 * peer, whose link is about to be closed, gets none. */
static bool must_wait_to_connect(struct bh_link *link)
{
    return link->rail->context.device.rdma_ports == 0 &&
           (link->stream.peer->dead ||
            (bh_rails_have_events() && ++link->postponements % MOST_POSTPONEMENTS != 0));
}

/* The events that the other links have waited for are no longer all that there are. */
static void restart_postponements(void)
{
    bh_list_for_each_safe (each, &links.busy)
        bh_container_of(each, struct bh_link, busy_link)->postponements = 0;
}

static void connect_link(struct bh_link *link)
{
    const void *address =
        link->offered_address != NULL ? link->offered_address : link->stream.peer->address->ucx;
    ucs_status_t status = bh_ucx_connect(&link->rail->worker, address,
                                         (ucp_err_handler_t){on_ep_error, link}, &link->stream.ep);

    bh_trace(BH_LOG_UCX, "endpoint to %x created in generation %d, status %d",
             link->stream.peer->id, link->path.generation, status);
    if (status == UCS_OK)
        return;
    die_if_out_of_descriptors(link);
    on_error(link, status);
}

static void append_ping(struct bh_link *link)
{
    memset(bh_stream_reserve(PING_BYTES), 0, PING_BYTES);
    bh_stream_append(&link->stream, BH_UCX_PING, &(struct bh_frame){.size = PING_BYTES});
    link->proof_volume = link->stream.sent;
}

static void reconnect(struct bh_link *link, const struct bh_path_message *offer)
{
    free(link->offered_address);
    link->offered_address = bh_memdup(offer->address, offer->address_size);
    if (link->rail != bh_rail_primary())
        bh_rdma_abort(link->stream.peer);
    bh_stream_rewind(&link->stream);
    append_ping(link);
    mark_busy(link);
}

static void send_messages(struct bh_link *link, unsigned actions)
{
    struct bh_peer *peer = link->stream.peer;
    uint32_t generation = link->path.generation;

    if (actions & BH_PATH_SEND_OFFER) {
        link->rail = bh_path_is_fallback(&link->path) ? bh_rail_fallback(peer) : bh_rail_primary();
        bh_path_message_send(peer, BH_PATH_OFFER, generation, link->rail);
    }
    if (actions & BH_PATH_SEND_QUERY)
        bh_path_message_send(peer, BH_PATH_QUERY, generation, NULL);
    if (actions & BH_PATH_SEND_ANSWER)
        bh_path_message_send(peer, BH_PATH_ANSWER, generation, NULL);
    mark_timed(link);
}

static void handle_message(const struct bh_path_message *message)
{
    struct bh_link *link = bh_link_to(message->from);
    bool was_trying = link->path.state == BH_PATH_TRYING;
    unsigned actions =
        bh_path_on_message(&link->path, message->kind, message->generation, bh_now());

    if (was_trying && !bh_path_carries(&link->path))
        note_failure(link, "packets get lost", actions == BH_PATH_GIVE_UP);
    else
        send_messages(link, actions);
    if (actions & BH_PATH_CONNECT)
        reconnect(link, message);
}

static void handle_messages(void)
{
    for (struct bh_path_message *message; (message = bh_path_message_take()) != NULL; free(message))
        if (message->kind == BH_PATH_ACK)
            bh_stream_confirm(&bh_link_to(message->from)->stream, message->generation);
        else if (!message->from->dead && !message->from->finalized)
            handle_message(message);
}

/* Returns whether the link still needs ticks. */
static bool tick_link(struct bh_link *link, int64_t now)
{
    const struct bh_peer *peer = link->stream.peer;
    enum bh_path_state state = link->path.state;
    unsigned actions;

    if (state == BH_PATH_UNUSED || state == BH_PATH_WORKING || state == BH_PATH_LOST ||
        peer->dead || peer->finalized)
        return false;
    if (state == BH_PATH_OFFERED && bh_control_is_closed(peer)) {
        bh_link_lose(link, "it refuses connections");
        return false;
    }
    actions = bh_path_tick(&link->path, now);
    if (actions == BH_PATH_GIVE_UP)
        report_loss(link);
    else
        send_messages(link, actions);
    return true;
}

static void tick(void)
{
    int64_t now = bh_now();

    if (now < links.next_tick)
        return;
    links.next_tick = now + CHECK_PERIOD;
    bh_list_for_each_safe (each, &links.timed)
        if (!tick_link(bh_container_of(each, struct bh_link, timed_link), now))
            bh_list_remove(each);
}

/* Sending */

/* An RDMA port may work although the first of the peer's IP addresses does not. */
static bool primary_is_futile(const struct bh_peer *peer)
{
    return links.prefers_fallback ||
           (bh_rail_primary()->context.device.rdma_ports == 0 && !bh_peer_is_on_this_node(peer) &&
            !bh_ucx_device_is_named() && bh_host_choose(peer->address, 0) != 0);
}

static BH_COLD void open_path(struct bh_link *link)
{
    if (link->offered_address == NULL && primary_is_futile(link->stream.peer)) {
        bh_path_skip_primary(&link->path, bh_now());
        mark_timed(link);
    } else if (!must_wait_to_connect(link)) {
        int64_t start = bh_now();

        connect_link(link);
        if (bh_now() - start > LONGEST_CONNECT)
            restart_postponements();
    }
}

/* Returns whether anything happened. */
static BH_INLINE bool post(struct bh_link *link)
{
    struct bh_stream *stream = &link->stream;
    bool any;

    /* A new peer's packets can arrive before its address. */
    if (!bh_path_carries(&link->path) || stream->peer->address == NULL)
        return false;
    if (link->owes_ack) {
        link->owes_ack = false;
        bh_stream_reserve(0);
        bh_stream_append(stream, BH_UCX_ACK, &(struct bh_frame){0});
    }
    if (bh_unlikely(stream->ep == NULL))
        open_path(link);
    if (stream->ep == NULL)
        return !stream->peer->dead;
    any = bh_stream_post(stream);
    if (bh_unlikely(stream->error != UCS_OK))
        on_error(link, stream->error);
    /* UCX takes a packet only after a handshake, which is proof enough for a first contact. */
    else if (bh_unlikely(link->path.state == BH_PATH_TRYING) && link->proof_volume == 0 &&
             bh_stream_is_idle(stream))
        bh_path_on_proof(&link->path);
    return any;
}

static bool is_busy(const struct bh_link *link)
{
    return bh_path_carries(&link->path) &&
           (link->owes_ack || link->stream.wants_poll || !bh_stream_is_idle(&link->stream));
}

void bh_link_push(struct bh_link *link)
{
    if (!links.in_progress)
        post(link);
    if (is_busy(link))
        mark_busy(link);
}

static void begin_trying(struct bh_link *link)
{
    bh_path_try(&link->path, bh_now());
    mark_timed(link);
}

void bh_link_append(struct bh_link *link, const struct bh_frame *frame)
{
    bool is_first = link->path.state == BH_PATH_UNUSED && bh_job.size <= LARGEST_WATCHED_JOB;

    link->owes_ack = false;
    bh_stream_append(&link->stream, BH_UCX_FRAME, frame);
    if (bh_unlikely(is_first))
        begin_trying(link);
}

void bh_link_ping(struct bh_link *link)
{
    append_ping(link);
    if (bh_path_carries(&link->path))
        begin_trying(link);
    bh_link_push(link);
}

void bh_links_prefer_fallback(void)
{
    links.prefers_fallback = true;
}

/* Receiving */

static void note_proof(struct bh_link *link)
{
    const char *primary = bh_rail_primary()->context.device.name;

    bh_path_on_proof(&link->path);
    if (link->path.generation > 0)
        bh_debug(BH_LOG_UCX, "rank %d has reconnected to %s through %s", bh_self->rank,
                 bh_peer_name(link->stream.peer).text, link->rail->context.device.name);
    if (link->rail == bh_rail_primary() || link->is_being_proved || links.has_warned ||
        links.prefers_fallback)
        return;
    links.has_warned = true;
    bh_log("warning: rank %d cannot reach %s through %s, and uses TCP on %s", bh_self->rank,
           bh_peer_name(link->stream.peer).text, primary, link->rail->context.device.name);
}

void bh_link_accept(struct bh_link *link, const struct bh_ucx_header *header)
{
    bh_stream_accept(&link->stream, header);
    if (bh_unlikely(link->path.state == BH_PATH_TRYING) && link->proof_volume != 0 &&
        (int32_t)(link->stream.confirmed - link->proof_volume) >= 0)
        note_proof(link);
    link->has_had_ping |= header->kind == BH_UCX_PING;
    /* If a process dies with an unread ACK in a TCP socket, its kernel resets the connection, and
     * drops the frames that it had flushed. The sender of a ping waits for the answer. */
    if (header->wants_ack && header->kind == BH_UCX_FRAME &&
        link->rail->context.device.rdma_ports == 0) {
        bh_path_message_send(link->stream.peer, BH_PATH_ACK, link->stream.received, NULL);
    } else if (header->wants_ack) {
        link->owes_ack = true;
        mark_busy(link);
    }
}

bool bh_links_poll(void)
{
    bool any;

    bh_assert(!links.in_progress);
    links.in_progress = true;
    any = bh_rails_progress();
    links.in_progress = false;
    if (bh_unlikely(bh_path_message_is_waiting())) {
        handle_messages();
        any = true;
    }
    if (bh_unlikely(!bh_list_is_empty(&links.timed)))
        tick();
    bh_list_for_each_safe (each, &links.busy) {
        struct bh_link *link = bh_container_of(each, struct bh_link, busy_link);

        any |= post(link) || link->stream.wants_poll;
        link->stream.wants_poll = false;
        if (!is_busy(link))
            bh_list_remove(each);
    }
    return bh_rdma_poll() || any;
}

int64_t bh_links_idle_time(void)
{
    return bh_list_is_empty(&links.timed) ? -1 : BH_MAX(links.next_tick - bh_now(), 0);
}

void bh_links_init(const struct bh_transport_callbacks *callbacks)
{
    links.callbacks = *callbacks;
    bh_streams_init();
    bh_path_messages_init();
}

void bh_links_close(void)
{
    for (int i = 0; i < links.slots; i++)
        if (links.at[i] != NULL)
            bh_link_close(links.at[i]);
}

void bh_links_fini(void)
{
    bh_path_messages_fini();
    for (; links.slots > 0; links.slots--) {
        struct bh_link *link = links.at[links.slots - 1];

        if (link == NULL)
            continue;
        link->stream.posted = NULL;
        bh_stream_close(&link->stream);
        free(link->offered_address);
        free(link);
    }
    free(links.at);
    links.at = NULL;
    bh_list_init(&links.busy);
    bh_list_init(&links.timed);
    links.prefers_fallback = links.has_warned = false;
    bh_streams_fini();
}
