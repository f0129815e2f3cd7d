#include "test/unit/mock_transport.h"

#include "runtime/proc/failure.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/util/settings.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct queue {
    struct mock_frame *first, *last;
    int length;
};

struct connection {
    struct queue incoming, outgoing, arrived;
    uint64_t epoch;
    bool stalled, full, broken, reported;
};

static struct mock {
    struct mock_options options;
    struct bh_transport_callbacks callbacks;
    struct connection *connections; /* by rank */
    int ranks;
    struct mock_frame *reserved; /* of the exact size, so that a sanitizer sees an overrun */
    uint64_t random, polls;
    bool has_refused; /* since mock_settle last looked */
} mock;

static int draw(int below)
{
    mock.random = bh_hash(mock.random, &mock.random, sizeof mock.random);
    return (int)(mock.random % (uint64_t)below);
}

static struct connection *connection_to(const struct bh_peer *peer)
{
    bh_check(peer->index < bh_job.size);
    return &mock.connections[peer->index];
}

static void push(struct queue *queue, struct mock_frame *frame)
{
    frame->next = NULL;
    *(queue->first == NULL ? &queue->first : &queue->last->next) = frame;
    queue->last = frame;
    queue->length++;
}

static void push_delayed(struct queue *queue, struct mock_frame *frame)
{
    frame->due = mock.polls + 1 + (uint64_t)draw(mock.options.max_delay + 1);
    push(queue, frame);
}

/* The first frame, if it is due by `time`. */
static struct mock_frame *pop(struct queue *queue, uint64_t time)
{
    struct mock_frame *frame = queue->first;

    if (frame == NULL || frame->due > time)
        return NULL;
    queue->first = frame->next;
    queue->length--;
    return frame;
}

static void clear(struct queue *queue)
{
    while (queue->first != NULL)
        free(pop(queue, UINT64_MAX));
}

void mock_job_init(int rank, int size)
{
    bh_check(bh_settings_load() == MPI_SUCCESS);
    snprintf(bh_job.name, sizeof bh_job.name, "mock");
    snprintf(bh_job.initial_errhandler, sizeof bh_job.initial_errhandler, "mpi_errors_return");
    bh_job.number = bh_job_number(bh_job.name);
    bh_job.rank = rank;
    bh_job.size = bh_job.universe_size = size;
    bh_job.node_size = 1;
    bh_job.spans_nodes = size > 1;
    bh_job.phase = BH_JOB_RUNNING;
    for (int i = 0; i < size; i++) {
        const struct bh_address address = {.version = BH_ADDRESS_VERSION,
                                           .job_size = size,
                                           .id = bh_peer_id_of(bh_job.number, i),
                                           .node = (uint64_t)i,
                                           .segment_fd = -1,
                                           .host = "mock"};

        bh_check(bh_peer_add(&address, sizeof address) != NULL);
    }
    bh_self = bh_peer_at(rank);
    bh_progress_init(1);
}

void mock_inject(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    struct mock_frame *copy = bh_alloc(sizeof *copy + frame->size);

    copy->frame = *frame;
    if (frame->size > 0)
        memcpy(copy->payload, payload, frame->size);
    push_delayed(&connection_to(from)->incoming, copy);
    bh_doorbell_ring_if_sleeping(bh_own_doorbell);
}

struct mock_frame *mock_take(struct bh_peer *at)
{
    return pop(&connection_to(at)->arrived, UINT64_MAX);
}

void mock_set_stalled(struct bh_peer *peer, bool stalled)
{
    connection_to(peer)->stalled = stalled;
}

void mock_set_full(struct bh_peer *peer, bool full)
{
    connection_to(peer)->full = full;
}

void mock_break(struct bh_peer *peer)
{
    connection_to(peer)->broken = true;
    clear(&connection_to(peer)->outgoing);
}

void mock_kill(struct bh_peer *peer)
{
    mock_break(peer);
    bh_failure_declare(peer, BH_DETECTED_BY_CONNECTION);
}

void mock_invalidate(struct bh_peer *peer)
{
    connection_to(peer)->epoch++;
}

static bool mock_reaches(const struct bh_peer *peer)
{
    return peer->index < bh_job.size;
}

static bool mock_connect(struct bh_endpoint *endpoint)
{
    const struct mock_options *options = &mock.options;

    endpoint->connection = connection_to(endpoint->peer);
    endpoint->eager_limit = options->eager_limit != 0 ? options->eager_limit : 1024;
    endpoint->fragment_size =
        options->fragment_size != 0 ? options->fragment_size : endpoint->eager_limit;
    endpoint->max_payload = BH_MAX(endpoint->eager_limit, endpoint->fragment_size);
    endpoint->can_get = options->can_get;
    return true;
}

static void *mock_reserve(struct bh_endpoint *endpoint, size_t size)
{
    const struct connection *connection = endpoint->connection;

    free(mock.reserved);
    mock.reserved = NULL;
    if (connection->broken || connection->full ||
        (mock.options.window > 0 && connection->outgoing.length >= mock.options.window))
        return NULL;
    if (draw(100) < mock.options.refuse_percent) {
        mock.has_refused = true;
        return NULL;
    }
    mock.reserved = bh_alloc(sizeof *mock.reserved + size);
    mock.reserved->frame.size = (uint32_t)size;
    return mock.reserved->payload;
}

static void mock_commit(struct bh_endpoint *endpoint, const struct bh_frame *frame)
{
    struct connection *connection = endpoint->connection;
    bool is_self = endpoint->peer == bh_self;

    bh_check(mock.reserved != NULL && frame->size == mock.reserved->frame.size);
    mock.reserved->frame = *frame;
    push_delayed(is_self ? &connection->incoming : &connection->outgoing, mock.reserved);
    mock.reserved = NULL;
    if (!is_self && draw(1000) < mock.options.break_per_mille)
        mock_break(endpoint->peer);
}

static bool mock_flush(const struct bh_endpoint *endpoint)
{
    const struct connection *connection = endpoint->connection;

    return !connection->broken && connection->outgoing.first == NULL;
}

/* Returns whether the receive callback wants more. */
static bool deliver(struct bh_peer *from, struct mock_frame *frame)
{
    bool stop = !from->failed && mock.callbacks.receive(from, &frame->frame, frame->payload);

    free(frame);
    return !stop;
}

static void arrive(struct bh_peer *at, struct mock_frame *frame)
{
    if (mock.options.on_arrival == NULL) {
        push(&connection_to(at)->arrived, frame);
        return;
    }
    mock.options.on_arrival(at, &frame->frame, frame->payload);
    free(frame);
}

static bool poll_peer(struct bh_peer *peer)
{
    struct connection *connection = connection_to(peer);
    struct mock_frame *frame;
    bool any = false;

    while (!connection->stalled && (frame = pop(&connection->outgoing, mock.polls)) != NULL) {
        any = true;
        arrive(peer, frame);
    }
    while ((frame = pop(&connection->incoming, mock.polls)) != NULL) {
        any = true;
        if (!deliver(peer, frame))
            break;
    }
    if (connection->broken && !connection->reported) {
        any = connection->reported = true;
        bh_transport_report_error(&mock.callbacks, peer);
    }
    return any;
}

static bool mock_poll(void)
{
    bool any = false;

    mock.polls++;
    for (int rank = 0; rank < mock.ranks; rank++)
        any |= poll_peer(bh_peer_at(rank));
    return any;
}

/* Only polls make time pass, so there is no sleeping while a frame is under way. */
static bool mock_arm(void)
{
    for (int rank = 0; rank < mock.ranks; rank++) {
        const struct connection *connection = &mock.connections[rank];

        if (connection->incoming.first != NULL || connection->broken != connection->reported ||
            (connection->outgoing.first != NULL && !connection->stalled))
            return false;
    }
    return true;
}

void mock_settle(void)
{
    do
        mock.has_refused = false;
    while (bh_progress() || mock.has_refused || !mock_arm());
}

static void mock_drain(struct bh_peer *peer)
{
    struct queue *incoming = &connection_to(peer)->incoming;

    for (int left = incoming->length; left > 0; left--)
        deliver(peer, pop(incoming, UINT64_MAX));
}

static void mock_fini(void)
{
    for (int rank = 0; rank < mock.ranks; rank++) {
        clear(&mock.connections[rank].incoming);
        clear(&mock.connections[rank].outgoing);
        clear(&mock.connections[rank].arrived);
    }
    free(mock.connections);
    free(mock.reserved);
    mock = (struct mock){0};
}

static bool mock_peer_is_alive(struct bh_endpoint *endpoint)
{
    return !connection_to(endpoint->peer)->broken;
}

static bool mock_get(struct bh_endpoint *endpoint, void *to, uint64_t address, size_t size,
                     uint64_t epoch)
{
    const struct bh_peer *peer = endpoint->peer;

    if (!mock_peer_is_alive(endpoint) ||
        epoch != (peer == bh_self ? bh_transport_epoch() : connection_to(peer)->epoch))
        return false;
    memcpy(to, (const void *)(uintptr_t)address, size);
    return true;
}

void mock_transport_open(const struct mock_options *options,
                         const struct bh_transport_callbacks *callbacks)
{
    static const struct bh_transport_ops ops = {
        .name = "the mock",
        .reaches = mock_reaches,
        .connect = mock_connect,
        .reserve = mock_reserve,
        .commit = mock_commit,
        .flush = mock_flush,
        .poll = mock_poll,
        .arm = mock_arm,
        .drain = mock_drain,
        .close = mock_break,
        .fini = mock_fini,
        .get = mock_get,
        .peer_is_alive = mock_peer_is_alive,
    };

    bh_check(mock.connections == NULL);
    mock = (struct mock){*options, *callbacks, .random = options->seed};
    mock.ranks = bh_job.size;
    mock.connections = bh_alloc((size_t)mock.ranks * sizeof *mock.connections);
    bh_transport_add(&ops);
}
