/* A poll looks only at the active rings, which have a bit in the reader's segment. A writer sets
 * its bit after a commit, and the reader clears those of rings that have been idle for a while. A
 * writer can miss the clearing, or freeze before it sets the bit, so the reader also visits the
 * other rings in turn, and all of them before it sleeps. */
#include "runtime/transport/shm/ring.h"

#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Frames from one ring in one round, so that a busy writer cannot starve the others. */
    BURST = 32,
    /* Ranks that share a core share its cache, which holds only the beginnings of their rings. */
    OVERSUBSCRIBED_RESET_INTERVAL = 4096,
    /* Cache lines prefetched between two polls. */
    LINES_AT_ONCE = 16,
    /* So few rings cost a poll less than a bit would cost their next frames. */
    ALWAYS_ACTIVE = 8,
    /* Looks at rings between two reviews, and rings that a review visits in turn. */
    REVIEW_INTERVAL = 4096,
    VISITS_PER_REVIEW = 16
};

/* A mapping that is no longer in use. */
struct retired {
    struct retired *next;
    void *memory;
    size_t size;
    bool is_own; /* part of this rank's segment, which outlives the mapping */
};

/* `next` of a reader without a ring. */
static struct bh_cell empty_cell;

struct bh_list bh_rings_to_prefetch = BH_LIST_EMPTY(bh_rings_to_prefetch);

static struct {
    bh_frame_handler *receive;
    unsigned slots, words;
    unsigned announcements_seen;
    int looks_until_review;
    unsigned next_visit;
    struct retired *retired;
    int64_t retired_at;                              /* the first of them */
    struct bh_ring_reader readers[BH_SEGMENT_SLOTS]; /* set up for `words` words of bits */
} rings;

void bh_ring_init(bh_frame_handler *receive)
{
    rings.receive = receive;
}

static size_t ring_size(uint32_t capacity)
{
    return bh_page_round_up(sizeof(struct bh_ring) + capacity);
}

bool bh_ring_open(struct bh_ring_writer *writer, struct bh_peer *peer)
{
    struct bh_segment *segment;
    unsigned slot;
    int fd, failure = bh_segment_open(peer, &fd, &segment);

    if (failure == ESRCH)
        return false;
    if (failure != 0)
        bh_die("rank %d cannot open the shared memory of %s: %s%s", bh_self->rank,
               bh_peer_name(peer).text, bh_explain_errno(failure),
               failure == EACCES ? "; BULKHEAD_TRANSPORT=ucx does without it" : "");
    slot = segment->slots_taken++;
    if (slot >= BH_SEGMENT_SLOTS)
        bh_die("%s has been sent to by %d processes of its node, which is the limit",
               bh_peer_name(peer).text, BH_SEGMENT_SLOTS);
    *writer = (struct bh_ring_writer){.segment = segment,
                                      .active = &segment->active[slot / 64],
                                      .active_bit = UINT64_C(1) << slot % 64,
                                      .capacity = segment->ring_bytes,
                                      .span = segment->ring_bytes};
    bh_assert((writer->capacity & (writer->capacity - 1)) == 0);
    bh_list_init(&writer->prefetch_link);
    writer->reset_interval = bh_oversubscribed ? OVERSUBSCRIBED_RESET_INTERVAL : writer->capacity;
    writer->claims_replies = !bh_oversubscribed && bh_claims_replies;
    writer->ring = bh_segment_map_slot(fd, slot, ring_size(writer->capacity));
    close(fd);
    segment->writers[slot] = bh_self->id + 1;
    segment->announcements++;
    bh_trace(BH_LOG_SHM, "ring to %x opened in its slot %d", peer->id, slot);
    return true;
}

static void read_taken(struct bh_ring_writer *writer)
{
    /* Pairs with the reader's release: it is done with what lies before. */
    uint64_t taken = atomic_load_explicit(&writer->ring->taken, memory_order_acquire);

    /* Until it takes another frame, the reader knows nothing of a reset. */
    if ((uint32_t)(taken >> 32) != writer->frames_taken) {
        writer->frames_taken = (uint32_t)(taken >> 32);
        writer->bytes_taken = (uint32_t)taken;
    }
}

void bh_ring_claim_cells(struct bh_ring_writer *writer)
{
    /* The reader may be polling the next cell, and the one after it is prefetched. */
    uint32_t first = writer->frames + 2, end = first + BH_RING_CLAIMED_CELLS;

    if (end - writer->frames_taken > BH_RING_CELLS)
        read_taken(writer);
    for (uint32_t at = first; at != end && at - writer->frames_taken < BH_RING_CELLS; at++)
        writer->ring->cells[at % BH_RING_CELLS].bytes_end = 0;
}

void bh_ring_catch_up(struct bh_ring_writer *writer)
{
    read_taken(writer);
    if (writer->frames_taken == writer->frames)
        writer->bytes_taken = writer->bytes_end =
            (writer->bytes_end + writer->capacity - 1) & ~(writer->capacity - 1);
}

bool bh_ring_prefetch(void)
{
    struct bh_ring_writer *writer;
    uint32_t ahead, enough;

    if (bh_list_is_empty(&bh_rings_to_prefetch))
        return false;
    writer = bh_container_of(bh_rings_to_prefetch.next, struct bh_ring_writer, prefetch_link);
    enough = (uint32_t)BH_MIN(writer->span / 4, bh_crossovers[BH_PREFETCH_SIZE]) & -BH_CACHE_LINE;
    ahead = writer->prefetched_end - writer->bytes_end;
    if (ahead > enough) /* the payloads have overtaken it */
        ahead = 0;
    for (int line = 0; line < LINES_AT_ONCE && ahead < enough; line++, ahead += BH_CACHE_LINE)
        bh_prefetch_to_write(writer->ring->bytes +
                             ((writer->bytes_end + ahead) & (writer->span - 1)));
    writer->prefetched_end = writer->bytes_end + ahead;
    if (ahead == enough)
        bh_list_remove(&writer->prefetch_link);
    return true;
}

/* Unmapping takes as long as a round of agreement, so a later review does it. */
static void retire(void *memory, size_t size, bool is_own)
{
    if (rings.retired == NULL)
        rings.retired_at = bh_now();
    rings.retired =
        bh_memdup(&(struct retired){rings.retired, memory, size, is_own}, sizeof *rings.retired);
}

static void unmap_retired(void)
{
    while (rings.retired != NULL) {
        struct retired *first = rings.retired;

        if (first->is_own)
            madvise(first->memory, first->size, MADV_REMOVE);
        munmap(first->memory, first->size);
        rings.retired = first->next;
        free(first);
    }
}

void bh_ring_close(struct bh_ring_writer *writer)
{
    bh_list_remove(&writer->prefetch_link);
    retire(writer->ring, ring_size(writer->capacity), false);
    retire(writer->segment, sizeof *writer->segment, false);
    *writer = (struct bh_ring_writer){0};
}

static void make_readers(unsigned slots)
{
    unsigned words = (slots + 63) / 64;

    rings.slots = slots;
    for (unsigned slot = rings.words * 64; slot < words * 64; slot++)
        rings.readers[slot] = (struct bh_ring_reader){.next = &empty_cell};
    rings.words = words;
}

static BH_COLD void discover(void)
{
    struct bh_segment *own = bh_own_segment;
    unsigned slots;

    rings.announcements_seen = own->announcements;
    slots = own->slots_taken;
    make_readers(BH_MIN(slots, BH_SEGMENT_SLOTS));
    for (unsigned slot = 0; slot < rings.slots; slot++) {
        struct bh_ring_reader *reader = &rings.readers[slot];
        uint64_t writer = reader->peer != NULL ? 0 : own->writers[slot];

        if (writer == 0)
            continue;
        reader->peer = bh_peer_intern(writer - 1);
        if (reader->peer->failed)
            continue;
        bh_trace(BH_LOG_SHM, "ring from %x found in slot %d", reader->peer->id, slot);
        reader->ring = bh_segment_map_slot(-1, slot, ring_size(own->ring_bytes));
        reader->next = reader->ring->cells;
        reader->peer->ring_reader = reader;
    }
}

/* Returns the receive callback's result. */
static inline bool take_frame(struct bh_ring_reader *reader)
{
    bool stop = rings.receive(reader->peer, &reader->next->frame, bh_ring_next_payload(reader));

    bh_ring_pop(reader);
    return stop;
}

static bool wake_if_written(unsigned slot)
{
    if (!bh_ring_has_frame(&rings.readers[slot]))
        return false;
    bh_own_segment->active[slot / 64] |= UINT64_C(1) << slot % 64;
    return true;
}

bool bh_ring_wake_all(void)
{
    bool any = false;

    for (unsigned slot = 0; slot < rings.slots; slot++)
        any |= wake_if_written(slot);
    return any;
}

int bh_ring_active_count(void)
{
    int count = 0;

    for (unsigned word = 0; word < rings.words; word++)
        count += __builtin_popcountll(bh_own_segment->active[word]);
    return count;
}

static void deactivate_idle_rings(void)
{
    bool are_many = bh_ring_active_count() > ALWAYS_ACTIVE;

    for (unsigned word = 0; word < rings.words; word++) {
        for (uint64_t bits = bh_own_segment->active[word]; bits != 0; bits &= bits - 1) {
            unsigned slot = word * 64 + (unsigned)__builtin_ctzll(bits);
            struct bh_ring_reader *reader = &rings.readers[slot];

            if (are_many && reader->peer != NULL && reader->frames == reader->frames_at_review) {
                bh_own_segment->active[word] &= ~(bits & -bits);
                wake_if_written(slot);
            }
            reader->frames_at_review = reader->frames;
        }
    }
}

static void review(void)
{
    rings.looks_until_review = REVIEW_INTERVAL;
    if (rings.retired != NULL && bh_now() - rings.retired_at > BH_RECOVERY_TIME)
        unmap_retired();
    if (rings.slots <= ALWAYS_ACTIVE) {
        bh_ring_wake_all();
        return;
    }
    for (int i = 0; i < VISITS_PER_REVIEW; i++)
        wake_if_written(rings.next_visit++ % rings.slots);
    deactivate_idle_rings();
}

static inline uint64_t active_bits(unsigned word)
{
    /* Relaxed: bh_ring_has_frame orders what follows. */
    return atomic_load_explicit(&bh_own_segment->active[word], memory_order_relaxed);
}

/* Goes on from the rings of `bits` in `word` to the first with a frame. NULL if there is none. */
static BH_INLINE struct bh_ring_reader *find_frame(unsigned *word, uint64_t *bits)
{
    for (;;) {
        for (; *bits != 0; *bits &= *bits - 1) {
            struct bh_ring_reader *reader =
                &rings.readers[*word * 64 + (unsigned)__builtin_ctzll(*bits)];

            rings.looks_until_review--;
            if (bh_ring_has_frame(reader))
                return reader;
        }
        if (bh_likely(++*word >= rings.words))
            return NULL;
        *bits = active_bits(*word);
    }
}

struct bh_ring_reader *bh_ring_find_frame(void)
{
    return rings.words == 0 ? NULL : find_frame(&(unsigned){0}, &(uint64_t){active_bits(0)});
}

/* Polls the rings from those of `bits` in `word` on. */
static __attribute__((noinline)) bool take_frames(unsigned word, uint64_t bits)
{
    for (struct bh_ring_reader *reader; (reader = find_frame(&word, &bits)) != NULL;
         bits &= bits - 1) {
        for (int taken = 1; !take_frame(reader) && taken < BURST && bh_ring_has_frame(reader);
             taken++)
            continue;
    }
    return true;
}

static __attribute__((noinline)) bool update_and_poll(void)
{
    if (bh_own_segment->announcements != rings.announcements_seen)
        discover();
    if (rings.looks_until_review < 0)
        review();
    return bh_ring_poll();
}

/* It has only tail calls, so one that finds nothing saves no registers. */
bool bh_ring_poll(void)
{
    unsigned word = 0;
    uint64_t bits;

    /* Relaxed: discover reads it again, in order. */
    if (bh_unlikely(atomic_load_explicit(&bh_own_segment->announcements, memory_order_relaxed) !=
                        rings.announcements_seen ||
                    --rings.looks_until_review < 0))
        return update_and_poll();
    if (rings.words == 0)
        return false;
    bits = active_bits(0);
    return find_frame(&word, &bits) != NULL && take_frames(word, bits);
}

void bh_ring_drain(struct bh_peer *peer)
{
    struct bh_ring_reader *reader;

    discover();
    reader = peer->ring_reader;
    /* One lap at most, since an evicted writer may still be running. */
    for (int taken = 0; reader != NULL && taken < BH_RING_CELLS && bh_ring_has_frame(reader);
         taken++)
        take_frame(reader);
}

void bh_ring_forget(struct bh_peer *peer)
{
    struct bh_ring_reader *reader = peer->ring_reader;

    if (reader == NULL)
        return;
    retire(reader->ring, ring_size(bh_own_segment->ring_bytes), true);
    *reader = (struct bh_ring_reader){.next = &empty_cell, .peer = peer};
    peer->ring_reader = NULL;
}

void bh_ring_fini(void)
{
    for (unsigned slot = 0; slot < rings.slots; slot++) {
        if (rings.readers[slot].ring == NULL)
            continue;
        munmap(rings.readers[slot].ring, ring_size(bh_own_segment->ring_bytes));
        rings.readers[slot].peer->ring_reader = NULL;
    }
    unmap_retired();
    rings.slots = rings.words = 0;
}
