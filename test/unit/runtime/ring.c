/* A ring's writer against a reader that lags by seeded amounts, across the wrap of its positions.
 */
#include "runtime/transport/shm/ring.h"
#include "runtime/proc/failure.h"
#include "runtime/progress/progress.h"
#include "test/unit/expect.h"

#include <sys/resource.h>

enum {
    CAPACITY = 32 << 10,
    STEPS = 200000
};

static uint64_t state;
static struct bh_ring_writer writer;
static uint32_t frames_taken;

static uint32_t draw(uint32_t below)
{
    state = bh_hash(state, &state, sizeof state);
    return (uint32_t)(state % below);
}

static void write_frame(void)
{
    const struct bh_frame frame = {.size = draw(4) == 0 ? draw(CAPACITY / 4 + 1) : draw(200)};
    void *room;

    bh_ring_claim_reply(&writer, draw(2 * BH_RING_INLINE));
    room = bh_ring_reserve(&writer, frame.size);
    EXPECT(room != NULL || frames_taken != writer.frames);
    if (room == NULL || draw(50) == 0)
        return;
    EXPECT(frame.size <= BH_RING_INLINE ||
           (unsigned char *)room + frame.size <= writer.ring->bytes + writer.span);
    memset(room, (unsigned char)writer.frames, frame.size);
    bh_ring_commit(&writer, &frame);
}

static void read_frame(void)
{
    struct bh_cell *cell = &writer.ring->cells[frames_taken % BH_RING_CELLS];
    const unsigned char *payload =
        bh_ring_payload(writer.ring, CAPACITY, cell, cell->bytes_end, cell->frame.size);

    EXPECT(cell->sequence == frames_taken + 1);
    for (uint32_t i = 0; i < cell->frame.size; i += 31)
        EXPECT(payload[i] == (unsigned char)frames_taken);
    EXPECT(cell->frame.size == 0 || payload[cell->frame.size - 1] == (unsigned char)frames_taken);
    writer.ring->taken = (uint64_t)++frames_taken << 32 | cell->bytes_end;
}

static void run(uint32_t span, uint32_t reset_interval, bool claims_replies)
{
    static alignas(struct bh_ring) char memory[sizeof(struct bh_ring) + CAPACITY];
    uint32_t start = -(uint32_t)(100 * CAPACITY), eagerness = 0;

    frames_taken = -(uint32_t)(STEPS / 8);
    writer = (struct bh_ring_writer){.ring = (struct bh_ring *)memory,
                                     .segment = bh_own_segment,
                                     .active = bh_own_segment->active,
                                     .active_bit = 1,
                                     .capacity = CAPACITY,
                                     .span = span,
                                     .reset_interval = reset_interval,
                                     .claims_replies = claims_replies,
                                     .frames = frames_taken,
                                     .frames_taken = frames_taken,
                                     .bytes_end = start,
                                     .bytes_taken = start};
    bh_list_init(&writer.prefetch_link);
    writer.ring->taken = (uint64_t)frames_taken << 32 | start;
    for (int step = 0; step < STEPS; step++) {
        eagerness = step % 500 == 0 ? 2 + draw(7) : eagerness;
        if (frames_taken != writer.frames && draw(10) < eagerness)
            read_frame();
        else
            write_frame();
    }
    bh_list_remove(&writer.prefetch_link);
    EXPECT(writer.frames < STEPS && writer.bytes_end < start);
}

static int received;

static bool count_frame(struct bh_peer *from BH_UNUSED, const struct bh_frame *frame BH_UNUSED,
                        const void *payload BH_UNUSED)
{
    received++;
    return false;
}

static void write_empty_frame(struct bh_ring_writer *to)
{
    EXPECT(bh_ring_reserve(to, 0) != NULL);
    bh_ring_commit(to, &(struct bh_frame){0});
}

static void poll_for_a_while(void)
{
    for (int i = 0; i < 50000; i++)
        bh_ring_poll();
}

/* `own` is the latest of this rank's rings to itself. */
static void waits_for_one_ring_leave_turns_to_the_others(struct bh_ring_writer *own)
{
    int found = 0;

    EXPECT(!bh_wait_for_frame(bh_self->ring_reader));
    write_empty_frame(own);
    for (int i = 0; i < 320; i++)
        found += bh_wait_for_frame(bh_self->ring_reader);
    EXPECT(found == 310);
}

static void a_forgotten_ring_is_freed_after_the_recovery(const struct bh_ring_writer *own)
{
    int64_t start = bh_now();

    bh_ring_forget(bh_self);
    EXPECT(bh_self->ring_reader == NULL);
    while (own->ring->cells[0].sequence != 0)
        EXPECT(!bh_ring_poll());
    EXPECT(bh_now() - start > BH_RECOVERY_TIME);
}

static void idle_rings_are_not_polled(void)
{
    enum {
        WRITERS = 100
    };
    static struct bh_ring_writer writers[WRITERS];
    static struct bh_address address;
    struct bh_ring_writer *last = &writers[WRITERS - 1];

    bh_peers_init(1, 1);
    bh_self = bh_peer_at(0);
    bh_self->address = &address;
    EXPECT(bh_segment_create(&address, WRITERS) == 0);
    bh_ring_init(count_frame);
    for (int i = 0; i < WRITERS; i++) {
        EXPECT(bh_ring_open(&writers[i], bh_self));
        write_empty_frame(&writers[i]);
    }
    EXPECT(bh_ring_poll() && received == WRITERS && bh_ring_active_count() == WRITERS);
    poll_for_a_while();
    EXPECT(bh_ring_active_count() == 0);
    write_empty_frame(last);
    EXPECT(bh_ring_poll() && received == WRITERS + 1 && bh_ring_active_count() == 1);

    /* A writer that has not set its bit is found before a sleep, and else in time. */
    write_empty_frame(last);
    *last->active = 0;
    EXPECT(bh_ring_wake_all() && bh_ring_poll() && received == WRITERS + 2);
    write_empty_frame(last);
    *last->active = 0;
    poll_for_a_while();
    EXPECT(received == WRITERS + 3);
    waits_for_one_ring_leave_turns_to_the_others(last);
    a_forgotten_ring_is_freed_after_the_recovery(last);
    bh_ring_fini();
}

static uint32_t ring_bytes_with(int node_size, rlim_t file_limit)
{
    struct rlimit before;

    EXPECT(getrlimit(RLIMIT_FSIZE, &before) == 0);
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_limit, before.rlim_max}) == 0);
    EXPECT(bh_segment_create(&(struct bh_address){0}, node_size) == 0);
    EXPECT(setrlimit(RLIMIT_FSIZE, &before) == 0);
    return bh_own_segment->ring_bytes;
}

static void rings_fit_the_node_and_the_file_limit(void)
{
    EXPECT(ring_bytes_with(2, 1 << 30) >= 256 << 10);
    EXPECT(ring_bytes_with(32, 1 << 30) == 256 << 10);
    EXPECT(ring_bytes_with(1000, 1 << 30) == 32 << 10);
    EXPECT(ring_bytes_with(4, 4 << 20) == 256 << 10);
}

int main(void)
{
    for (uint32_t span = CAPACITY / 2; span <= CAPACITY; span *= 2) {
        run(span, 4096, false);
        run(span, CAPACITY, false);
        run(span, CAPACITY, true);
    }
    rings_fit_the_node_and_the_file_limit();
    idle_rings_are_not_polled();
    return 0;
}
