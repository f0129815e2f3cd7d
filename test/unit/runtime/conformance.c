/* What runtime/transport/ops.h asks of every transport: `conformance shm|ucx|mock`.
 *
 * Each case has one peer, which checks every frame that it receives and answers with one of the
 * same size. With the real transports the peer is a child process, and UCX uses loopback. A wait
 * that is in vain ends at the test's time limit. */
#include "runtime/init.h"
#include "runtime/proc/failure.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/ucx/send_buffer.h"
#include "runtime/util/futex.h"
#include "runtime/util/settings.h"
#include "test/unit/mock_transport.h"
#include "test/unit/runtime/cases.h"

#include <mpi.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum {
    MAX_FRAMES = 1 << 16,
    MAX_PAYLOAD = 128 << 10,
    FEW = 16,
    SMALL = 300
};

struct command {
    enum {
        PAUSE, /* receive nothing until the next command */
        RESUME,
        SEND,         /* `count` frames of `size`; done when they are flushed */
        SEND_AND_DIE, /* done at once; dies as soon as they are flushed */
        INVALIDATE,
        KEEP_INVALIDATING /* and rewriting `exported` */
    } action;
    uint32_t count, size;
};

/* Frames are numbered in each direction, and their contents follow from number and size. */
struct stream {
    uint32_t sent, received;
};

static const char *transport;
static uint64_t seed;
static struct bh_peer *peer; /* in the child: the parent */
static struct stream stream, mock_peer_stream;
static uint32_t sizes[MAX_FRAMES], queued; /* of the frames that the child has to send */
static int errors, channel;
static pid_t child;
static unsigned char exported[1 << 20];   /* the child fills it with its epoch */
static _Atomic(uint64_t) *exported_epoch; /* shared with the child, which sets it after that */

static bool is(const char *name)
{
    return strcmp(transport, name) == 0;
}

static unsigned char byte_at(uint32_t number, uint32_t offset)
{
    return (unsigned char)(number * 7 + offset + offset / 251);
}

static struct bh_frame make_frame(struct stream *side, uint32_t size, unsigned char *payload)
{
    uint32_t number = side->sent++;

    for (uint32_t i = 0; i < size; i++)
        payload[i] = byte_at(number, i);
    return (struct bh_frame){~(uint64_t)number, (uint64_t)size << 32 | number, size,
                             (uint16_t)number, (uint16_t)~number};
}

static void check_frame(struct stream *side, const struct bh_frame *frame, const void *payload)
{
    static unsigned char wanted[MAX_PAYLOAD];
    struct stream sender = {.sent = side->received++};
    struct bh_frame header;

    EXPECT(frame->size <= sizeof wanted);
    header = make_frame(&sender, frame->size, wanted);
    EXPECT(memcmp(frame, &header, sizeof header) == 0);
    EXPECT(frame->size == 0 || memcmp(payload, wanted, frame->size) == 0);
}

static bool try_send(uint32_t size)
{
    struct bh_endpoint *endpoint = bh_endpoint_to(peer);
    unsigned char *room = bh_endpoint_reserve(endpoint, size);
    struct bh_frame frame;

    if (room == NULL)
        return false;
    frame = make_frame(&stream, size, room);
    bh_endpoint_commit(endpoint, &frame);
    return true;
}

static void on_error(struct bh_peer *broken)
{
    EXPECT(broken == peer);
    errors++;
}

static bool on_frame(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    EXPECT(from == peer && !from->failed);
    check_frame(&stream, frame, payload);
    return stream.received % 3 == 0;
}

/* Starts the runtime as a job of one rank, and swaps addresses with the other process. */
static void start_runtime(bh_frame_handler *receive)
{
    static char address[sizeof(struct bh_address) + UINT16_MAX];
    ssize_t size;

    if (is("ucx")) {
        setenv("BULKHEAD_TRANSPORT", "ucx", 1);
        setenv("BULKHEAD_NET_DEVICE", "lo", 1);
    }
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    EXPECT(bh_runtime_init(&(struct bh_runtime_callbacks){receive, on_error}) == MPI_SUCCESS);
    EXPECT(write(channel, bh_self->address, bh_address_size(bh_self->address)) > 0);
    size = read(channel, address, sizeof address);
    EXPECT(size > 0 && (peer = bh_peer_add(address, (size_t)size)) != NULL);
    bh_control_start();
}

static void child_queue(uint32_t size)
{
    EXPECT(queued < MAX_FRAMES);
    sizes[queued++] = size;
}

/* Returns whether all has been sent. */
static bool child_send(void)
{
    while (stream.sent < queued && try_send(sizes[stream.sent]))
        continue;
    return stream.sent == queued;
}

/* It answers from inside the receive callback where there is room. */
static bool child_on_frame(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    on_frame(from, frame, payload);
    child_queue(frame->size);
    child_send();
    return false;
}

/* Failures stay unprocessed, so that the cases decide when a peer is drained and closed. */
static void step(void)
{
    if (!bh_transport_poll())
        sched_yield();
}

static void child_flush(void)
{
    while (!child_send() || !bh_endpoint_is_flushed(bh_endpoint_to(peer)))
        step();
}

static void child_invalidate(void)
{
    bh_transport_invalidate();
    memset(exported, (unsigned char)bh_transport_epoch(), sizeof exported);
    *exported_epoch = bh_transport_epoch();
}

static _Noreturn void child_main(void)
{
    struct command command = {RESUME};

    start_runtime(child_on_frame);
    for (;;) {
        struct pollfd next = {channel, POLLIN};

        if (command.action == KEEP_INVALIDATING) {
            child_invalidate();
            usleep((useconds_t)(*exported_epoch * 37 % 400));
        }
        if (poll(&next, 1, command.action == PAUSE ? -1 : 0) <= 0) {
            step();
            child_send();
            continue;
        }
        if (read(channel, &command, sizeof command) != sizeof command)
            _exit(0);
        for (uint32_t i = 0; i < command.count; i++)
            child_queue(command.size);
        if (command.action == SEND)
            child_flush();
        if (command.action == INVALIDATE)
            child_invalidate();
        EXPECT(write(channel, "", 1) == 1);
        if (command.action == SEND_AND_DIE) {
            child_flush();
            raise(SIGKILL);
        }
    }
}

static void mock_peer_send(uint32_t size)
{
    static unsigned char payload[MAX_PAYLOAD];
    const struct bh_frame frame = make_frame(&mock_peer_stream, size, payload);

    mock_inject(peer, &frame, payload);
}

static void mock_peer_on_frame(struct bh_peer *at, const struct bh_frame *frame,
                               const void *payload)
{
    EXPECT(at == peer);
    check_frame(&mock_peer_stream, frame, payload);
    mock_peer_send(frame->size);
}

static void tell_peer(struct command command)
{
    char done;

    if (!is("mock")) {
        EXPECT(write(channel, &command, sizeof command) == sizeof command);
        EXPECT(read(channel, &done, 1) == 1);
        return;
    }
    mock_set_stalled(peer, command.action == PAUSE);
    for (uint32_t i = 0; i < command.count; i++)
        mock_peer_send(command.size);
    if (command.action == SEND_AND_DIE)
        mock_break(peer);
    if (command.action == INVALIDATE) {
        mock_invalidate(peer);
        memset(exported, 1, sizeof exported);
    }
}

static void send_frame(uint32_t size)
{
    while (!try_send(size))
        step();
}

static void await_frames(uint32_t count)
{
    while (stream.received < count)
        step();
    EXPECT(stream.received == count);
}

static void await_death(void)
{
    if (child != 0) {
        int status = wait_for_child(child);

        EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
    child = 0;
}

static void process_failure(void)
{
    bh_failure_declare(peer, BH_DETECTED_BY_LAUNCHER);
    bh_progress_failures();
    EXPECT(peer->failed);
}

static void start_mock(int break_per_mille)
{
    mock_job_init(0, 2);
    peer = bh_peer_at(1);
    mock_transport_open(&(struct mock_options){.seed = seed,
                                               .max_delay = (int)(seed * 3),
                                               .refuse_percent = (int)(seed * 15),
                                               .window = 1 << seed,
                                               .break_per_mille = break_per_mille,
                                               .fragment_size = 8 << 10,
                                               .can_get = seed % 2 == 1,
                                               .on_arrival = mock_peer_on_frame},
                        &(struct bh_transport_callbacks){on_frame, on_error});
}

static void start_child(void)
{
    int ends[2] = {-1, -1};

    exported_epoch = mmap(NULL, sizeof *exported_epoch, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(exported_epoch != MAP_FAILED && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    child = fork_child();
    channel = ends[child == 0];
    close(ends[child != 0]);
    if (child == 0)
        child_main();
    start_runtime(on_frame);
}

/* One frame goes each way, so that the connection stands. */
static struct bh_endpoint *start(void)
{
    struct bh_endpoint *endpoint;

    if (is("mock"))
        start_mock(0);
    else
        start_child();
    EXPECT(bh_transport_check_route(peer) == MPI_SUCCESS);
    endpoint = bh_endpoint_to(peer);
    EXPECT(bh_endpoint_is_local(endpoint) == is("shm"));
    EXPECT(bh_endpoint_is_remote(endpoint) == !is("shm"));
    send_frame(0);
    await_frames(1);
    return endpoint;
}

static void stop(void)
{
    if (child != 0) {
        close(channel);
        EXPECT(wait_for_child(child) == 0);
    }
    errors = 0;
    if (is("mock")) {
        bh_transport_fini();
    } else {
        bh_runtime_leave();
        bh_runtime_fini();
    }
    EXPECT(peer->endpoint == NULL && errors == 0);
}

static void frames_of_all_sizes_arrive_whole_and_in_order(void)
{
    const struct bh_endpoint *endpoint = start();

    EXPECT(endpoint->eager_limit > 0 && endpoint->eager_limit <= endpoint->max_payload);
    EXPECT(endpoint->fragment_size > 0 && endpoint->fragment_size <= endpoint->max_payload);
    /* The stride is prime, and so meets every offset in a cache line. */
    for (uint32_t size = 0; size < endpoint->max_payload; size += size < 2048 ? 1 : 509)
        send_frame(size);
    for (uint32_t size = 2048; size <= endpoint->max_payload; size *= 2) {
        send_frame(size - 1);
        send_frame(size);
        send_frame(BH_MIN(size + 1, endpoint->max_payload));
    }
    send_frame(endpoint->max_payload);
    await_frames(stream.sent);
    EXPECT(errors == 0);
    stop();
}

static void unused_room_sends_nothing(void)
{
    struct bh_endpoint *endpoint = start();

    for (int i = 0; i < FEW; i++) {
        void *room;

        while ((room = bh_endpoint_reserve(endpoint, endpoint->max_payload)) == NULL)
            step();
        memset(room, 0xff, endpoint->max_payload);
        send_frame(SMALL);
    }
    await_frames(1 + FEW);
    stop();
}

static void a_slow_peer_causes_back_pressure(void)
{
    const struct bh_endpoint *endpoint = start();

    tell_peer((struct command){PAUSE});
    for (int refusals = 0; refusals < 1000; bh_transport_poll()) {
        refusals = try_send(endpoint->max_payload) ? 0 : refusals + 1;
        EXPECT((uint64_t)stream.sent * endpoint->max_payload < 256 << 20);
    }
    EXPECT(stream.received == 1);
    EXPECT(bh_endpoint_is_flushed(endpoint) == is("shm"));
    tell_peer((struct command){RESUME});
    while (!bh_endpoint_is_flushed(endpoint))
        step();
    send_frame(SMALL);
    await_frames(stream.sent);
    EXPECT(errors == 0);
    stop();
}

/* To a peer that has paused, until frames wait in the transport. */
static void a_reference_may_change_once_it_is_copied(void)
{
    static unsigned char bytes[MAX_PAYLOAD];
    struct bh_endpoint *endpoint = start();

    tell_peer((struct command){PAUSE});
    for (int refusals = 0; refusals < 10; bh_transport_poll()) {
        struct stream next = stream;
        const struct bh_frame frame = make_frame(&next, endpoint->max_payload, bytes);
        bool is_sent = bh_endpoint_reserve(endpoint, frame.size) != NULL;

        if (is_sent)
            bh_endpoint_commit_reference(endpoint, &frame, bytes);
        stream.sent += is_sent;
        refusals = is_sent ? 0 : refusals + 1;
        bh_endpoint_copy_all_references(endpoint);
    }
    memset(bytes, 0, sizeof bytes);
    tell_peer((struct command){RESUME});
    await_frames(stream.sent);
    EXPECT(errors == 0);
    stop();
}

static void flushed_frames_outlive_their_sender(void)
{
    const struct bh_endpoint *endpoint = start();

    tell_peer((struct command){SEND_AND_DIE, 4 * FEW, endpoint->max_payload});
    await_frames(1 + 4 * FEW);
    await_death();
    stop();
}

/* The sender dies with as much as it takes for flushed without a look, and none of it read. */
static void a_socket_holds_its_sure_bytes(uint32_t size)
{
    uint32_t count;

    start();
    count = BH_MAX(bh_send_buffer_sure_bytes() / (size + 512), 2) - 1;
    count = BH_MIN(count, MAX_FRAMES - 1);
    tell_peer((struct command){SEND_AND_DIE, count, size});
    await_death();
    await_frames(1 + count);
    stop();
}

static void a_socket_holds_short_frames(void)
{
    a_socket_holds_its_sure_bytes(8);
}

static void a_socket_holds_long_frames(void)
{
    a_socket_holds_its_sure_bytes(16 << 10);
}

static void drain_delivers_what_a_dead_peer_had_sent(void)
{
    start();
    tell_peer((struct command){SEND_AND_DIE, FEW, SMALL});
    await_death();
    EXPECT(stream.received == 1);
    bh_transport_drain(peer);
    EXPECT(stream.received == 1 + FEW);
    stop();
}

static void expect_closed(struct bh_endpoint *endpoint)
{
    EXPECT(!bh_endpoint_is_local(endpoint) && !bh_endpoint_is_remote(endpoint));
    EXPECT(bh_endpoint_reserve(endpoint, 0) == NULL && !bh_endpoint_is_flushed(endpoint));
    EXPECT(!endpoint->can_get && !bh_endpoint_peer_is_alive(endpoint));
}

/* As with an evicted peer, which still runs. */
static void nothing_is_delivered_after_close(void)
{
    struct bh_endpoint *endpoint = start();

    tell_peer((struct command){SEND, FEW, SMALL});
    peer->failed = true;
    bh_transport_close(peer);
    expect_closed(endpoint);
    bh_transport_drain(peer);
    while (bh_transport_poll() || !bh_transport_arm())
        continue;
    EXPECT(stream.received == 1);
    stop();
}

static void a_frame_wakes_an_armed_sleeper(void)
{
    struct bh_doorbell *doorbell;

    start();
    doorbell = bh_own_doorbell;
    doorbell->sleepers++;
    for (uint32_t round = 1; round <= FEW; round++) {
        do
            doorbell->futex = 0;
        while (bh_transport_poll() || !bh_transport_arm());
        tell_peer((struct command){SEND, 1, SMALL});
        while (doorbell->futex == 0)
            bh_futex_wait(&doorbell->futex, 0, 3600 * BH_SECOND);
        await_frames(1 + round);
    }
    doorbell->sleepers--;
    stop();
}

static void a_killed_peer_is_noticed_and_blocks_nothing(void)
{
    struct bh_endpoint *endpoint = start();

    EXPECT(bh_endpoint_peer_is_alive(endpoint) == !is("ucx"));
    tell_peer((struct command){SEND_AND_DIE});
    await_death();
    EXPECT(!bh_endpoint_peer_is_alive(endpoint));
    while (!peer->dead && errors == 0) {
        try_send(SMALL);
        step();
        bh_transport_check_liveness();
    }
    process_failure();
    expect_closed(endpoint);
    EXPECT(errors <= 1 && stream.received == 1);
    stop();
}

static bool get_exported(struct bh_endpoint *endpoint, uint64_t epoch)
{
    static unsigned char copy[sizeof exported];

    memset(copy, (unsigned char)~epoch, sizeof copy);
    if (!bh_endpoint_get(endpoint, copy, (uintptr_t)exported, sizeof copy, epoch))
        return false;
    EXPECT(copy[0] == (unsigned char)epoch && memcmp(copy, copy + 1, sizeof copy - 1) == 0);
    return true;
}

static void a_get_needs_the_epoch_and_a_living_peer(void)
{
    struct bh_endpoint *endpoint = start();

    EXPECT(get_exported(endpoint, 0) == endpoint->can_get);
    tell_peer((struct command){INVALIDATE});
    EXPECT(!get_exported(endpoint, 0));
    EXPECT(get_exported(endpoint, 1) == endpoint->can_get);
    tell_peer((struct command){SEND_AND_DIE});
    await_death();
    EXPECT(!get_exported(endpoint, 1));
    stop();
}

/* get_exported checks that a copy which counts holds no later epoch's bytes. That catches a missing
 * test of the epoch anywhere, but a missing fence only where stores are reordered, so not on x86.
 */
static void a_get_beside_invalidation_is_never_torn(void)
{
    struct bh_endpoint *endpoint = start();
    int valid = 0, invalid = 0;

    tell_peer((struct command){KEEP_INVALIDATING});
    while (invalid < 100 || (endpoint->can_get && (valid < 100 || *exported_epoch < 500))) {
        uint64_t epoch = *exported_epoch;

        while (get_exported(endpoint, epoch))
            valid++;
        invalid++;
    }
    stop();
}

static void the_mock_breaks_once_and_for_good(void)
{
    start_mock(10);
    while (errors == 0) {
        try_send(SMALL);
        step();
    }
    mock_settle();
    EXPECT(errors == 1 && !try_send(0) && !bh_endpoint_is_flushed(peer->endpoint));
    EXPECT(stream.received == mock_peer_stream.sent && stream.received < stream.sent);
    stop();
}

static void run_cases(void)
{
    RUN_FORKED(frames_of_all_sizes_arrive_whole_and_in_order);
    RUN_FORKED(unused_room_sends_nothing);
    RUN_FORKED(a_slow_peer_causes_back_pressure);
    if (is("ucx")) {
        RUN_FORKED(a_reference_may_change_once_it_is_copied);
        RUN_FORKED(a_socket_holds_short_frames);
        RUN_FORKED(a_socket_holds_long_frames);
    }
    RUN_FORKED(flushed_frames_outlive_their_sender);
    RUN_FORKED(drain_delivers_what_a_dead_peer_had_sent);
    RUN_FORKED(nothing_is_delivered_after_close);
    RUN_FORKED(a_frame_wakes_an_armed_sleeper);
    RUN_FORKED(a_killed_peer_is_noticed_and_blocks_nothing);
    RUN_FORKED(a_get_needs_the_epoch_and_a_living_peer);
    if (is("shm"))
        RUN_FORKED(a_get_beside_invalidation_is_never_torn);
    if (is("mock"))
        RUN_FORKED(the_mock_breaks_once_and_for_good);
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    transport = argv[1];
    for (seed = 0; seed < (is("mock") ? 6 : 1); seed++)
        run_cases();
    return 0;
}
