/* A libFuzzer target for all that a control connection parses. The first byte of the input chooses
 * how much of a valid opening precedes the rest, so that the fuzzer need not guess the key, and the
 * second how the stream is cut into reads. Messages that decode drive a real detector. */
#include "ft/detector/detector.h"
#include "ft/detector/join.h"
#include "runtime/control/wire.h"

#include <stdlib.h>
#include <string.h>

enum {
    JOB_SIZE = 9,
    /* A large job is valid, but walking its ring is slow. */
    MAX_JOINED = 64
};

struct session {
    struct bh_detector *detector;
    int64_t now;
    bool has_key;
    unsigned messages;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* The fuzzer's mock of the sockets. */
void bh_control_send(struct bh_peer *to BH_UNUSED, enum bh_control_type type BH_UNUSED,
                     const void *payload BH_UNUSED, size_t size BH_UNUSED)
{
}

static int64_t now(void *context)
{
    return ((struct session *)context)->now;
}

static void check_sent(void *context BH_UNUSED, bh_peer_id to BH_UNUSED,
                       const struct bh_heartbeat *message)
{
    size_t size = bh_heartbeat_size(&message->header);
    void *bytes = bh_alloc(size);
    struct bh_heartbeat decoded;

    bh_heartbeat_encode(message, bytes);
    require(bh_heartbeat_decode(bytes, size, &decoded));
    free(bytes);
}

static uint64_t node_of(void *context BH_UNUSED, bh_peer_id id)
{
    return id / 3;
}

static bool is_odd(void *context BH_UNUSED, bh_peer_id id)
{
    return id % 2 != 0;
}

static bool is_even(void *context, bh_peer_id id)
{
    return !is_odd(context, id);
}

static bool is_connected(void *context, uint32_t job)
{
    return is_odd(context, job);
}

static bool never(void *context BH_UNUSED)
{
    return false;
}

static void check_delivered(void *context BH_UNUSED, const struct bh_ft_event *event)
{
    require(event->kind != BH_FT_EVENT_FAILURE || event->subject != 0);
}

static void check_responsiveness(void *context BH_UNUSED, bh_peer_id id, bool is BH_UNUSED)
{
    require(id != 0);
}

static void check_exit(void *context BH_UNUSED, enum bh_exit_reason reason)
{
    require(reason < BH_EXIT_REASONS);
}

static void pass_time(struct session *session, int ticks)
{
    for (int i = 0; i < ticks; i++) {
        session->now += BH_SECOND / 8;
        bh_detector_tick(session->detector);
        bh_detector_flush(session->detector);
    }
}

static void on_flood(struct session *session, const void *payload, size_t size)
{
    struct bh_heartbeat message;

    if (!bh_heartbeat_decode(payload, size, &message))
        return;
    for (uint32_t i = 0; i < message.header.event_count; i++)
        if (message.events[i].kind == BH_FT_EVENT_JOIN && message.events[i].detail > MAX_JOINED)
            return;
    bh_detector_on_message(session->detector, 1 + session->messages++ % (JOB_SIZE - 1), &message);
    pass_time(session, 1);
}

static bool on_frame(void *context, uint32_t type, const void *payload, size_t size)
{
    struct session *session = context;

    require(session->has_key && size <= BH_CONTROL_MAX_PAYLOAD && (uintptr_t)payload % 8 == 0);
    if (type == BH_WIRE_HELLO || type == BH_CONTROL_DETECTOR)
        bh_join_on_addresses(NULL, payload, size);
    else if (type == BH_CONTROL_FLOOD)
        on_flood(session, payload, size);
    else
        require(type < BH_CONTROL_TYPES || type == BH_WIRE_CLOSE || type == BH_WIRE_COLLISION ||
                ((type == BH_WIRE_RESUME || type == BH_WIRE_ACKNOWLEDGE) && size == 8));
    return true;
}

static void open_stream(struct bh_wire_parser *parser, struct session *session, int steps)
{
    static const struct bh_address nobody;
    struct bh_wire_handshake handshake = bh_wire_make_handshake(parser->key);
    struct bh_wire_header hello = {BH_WIRE_HELLO, sizeof nobody};

    if (steps >= 1)
        require(bh_wire_feed(parser, &handshake, sizeof handshake, on_frame, session));
    if (steps >= 2)
        require(bh_wire_feed(parser, &hello, sizeof hello, on_frame, session) &&
                bh_wire_feed(parser, &nobody, sizeof nobody, on_frame, session));
}

/* Frames each piece of the input as a message with a fitting count of events. */
static void feed_messages(struct session *session, const uint8_t *data, size_t size, size_t events)
{
    struct bh_heartbeat_header header = {.event_count = (uint32_t)events, .bitmap_bits = JOB_SIZE};
    size_t length = bh_heartbeat_size(&header);

    for (size_t at = 0; at + length <= size; at += length) {
        struct bh_heartbeat_header *message = bh_memdup(data + at, length);

        message->event_count = header.event_count;
        message->bitmap_bits %= 64;
        on_flood(session, message, length);
        free(message);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t key[BH_KEY_BYTES] = "not a secret key";
    static const struct bh_detector_callbacks callbacks = {
        now,        check_sent,      node_of,
        is_odd,     is_even,         is_even,
        never,      check_delivered, check_responsiveness,
        check_exit, is_connected};
    struct bh_wire_parser parser = {.key = key};
    struct session session = {0};

    if (size < 2)
        return 0;

    int steps = data[0] % 4;
    size_t chunk = data[1] + 1U;
    session.has_key = steps > 0 || memmem(data, size, key, sizeof key) != NULL;
    session.detector = bh_detector_create(
        &(struct bh_detector_config){0, JOB_SIZE, BH_SECOND, true, &callbacks, &session});
    open_stream(&parser, &session, steps);
    if (steps == 3)
        feed_messages(&session, data + 2, size - 2, chunk % 4);
    for (size_t at = 2; at < size && steps < 3; at += chunk)
        bh_wire_feed(&parser, data + at, BH_MIN(chunk, size - at), on_frame, &session);
    pass_time(&session, session.messages > 0 ? 16 : 0);
    bh_wire_release(&parser);
    bh_detector_destroy(session.detector);
    return 0;
}
