/* The rings of the shared-memory transport: one ring for each writer, in the reader's segment, so a
 * writer that dies or freezes at any instruction harms only its own. Under the library lock.
 *
 * A frame is a cell, whose sequence number is stored last. A cell is a pair of cache lines, which
 * processors fetch together. A small payload shares it; a larger one lies in a byte ring beside the
 * cells, where it can never pass for a sequence number. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_RING_H
#define BH_RUNTIME_TRANSPORT_SHM_RING_H

#include "runtime/transport/frame.h"
#include "runtime/transport/shm/segment.h"
#include "runtime/util/list.h"

enum {
    BH_RING_CELLS = 128,
    BH_RING_CLAIMED_CELLS = 16,
    BH_RING_INLINE = 96
};

struct bh_cell {
    alignas(2 * BH_CACHE_LINE) atomic_uint sequence; /* the frame's number, from 1 */
    uint32_t bytes_end; /* position in the byte ring after its payload */
    struct bh_frame frame;
    unsigned char payload[BH_RING_INLINE];
};

struct bh_ring {
    /* Written by the reader: frames taken, and below them its position in the byte ring. */
    alignas(2 * BH_CACHE_LINE) _Atomic(uint64_t) taken;
    alignas(2 * BH_CACHE_LINE) struct bh_cell cells[BH_RING_CELLS];
    unsigned char bytes[];
};

/* Positions count up and wrap at 2^32. */
struct bh_ring_writer {
    struct bh_ring *ring;
    struct bh_segment *segment;
    _Atomic(uint64_t) *active; /* the word of the segment that has `active_bit` for this ring */
    uint64_t active_bit;
    uint32_t capacity;
    uint32_t span;           /* payloads go in so many bytes at its start; a power of two */
    uint32_t reset_interval; /* bytes between two tests for an empty ring; a power of two */
    uint32_t frames, bytes_end;
    uint32_t frames_taken, bytes_taken; /* as last read from the ring */
    uint32_t prefetched_end;            /* see bh_ring_prefetch */
    bool claims_replies;                /* one at a time, in place of bh_ring_claim_cells */
    struct bh_list prefetch_link;
};

/* Frames from all rings go to `receive`. */
void bh_ring_init(bh_frame_handler *receive);

/* False if the peer is gone. */
bool bh_ring_open(struct bh_ring_writer *writer, struct bh_peer *peer);
void bh_ring_close(struct bh_ring_writer *writer);

static inline uint32_t bh_ring_padded(size_t size)
{
    return (uint32_t)(size + BH_CACHE_LINE - 1) & ~(uint32_t)(BH_CACHE_LINE - 1);
}

/* Where the byte ring would end after a payload of `size`, which never wraps around. */
static inline uint32_t bh_ring_end_after(const struct bh_ring_writer *writer, size_t size)
{
    uint32_t offset = writer->bytes_end & (writer->capacity - 1);

    if (bh_likely(size <= BH_RING_INLINE))
        return writer->bytes_end;
    if (bh_unlikely(offset + bh_ring_padded(size) > writer->span))
        return writer->bytes_end - offset + writer->capacity + bh_ring_padded(size);
    return writer->bytes_end + bh_ring_padded(size);
}

static inline void *bh_ring_payload(struct bh_ring *ring, uint32_t capacity, struct bh_cell *cell,
                                    uint32_t bytes_end, size_t size)
{
    return size <= BH_RING_INLINE
               ? cell->payload
               : ring->bytes + ((bytes_end - bh_ring_padded(size)) & (capacity - 1));
}

static inline bool bh_ring_has_room(const struct bh_ring_writer *writer, uint32_t bytes_end)
{
    return writer->frames - writer->frames_taken < BH_RING_CELLS &&
           bytes_end - writer->bytes_taken <= writer->capacity;
}

/* Reads how far the reader has got. An empty ring is reset to its start, so that it stays in the
 * cache. */
void bh_ring_catch_up(struct bh_ring_writer *writer);

static inline void *bh_ring_reserve(struct bh_ring_writer *writer, size_t size)
{
    uint32_t end = bh_ring_end_after(writer, size);

    if (bh_unlikely(!bh_ring_has_room(writer, end) ||
                    (end ^ writer->bytes_end) >= writer->reset_interval)) {
        bh_ring_catch_up(writer);
        end = bh_ring_end_after(writer, size);
        if (!bh_ring_has_room(writer, end))
            return NULL;
    }
    return bh_ring_payload(writer->ring, writer->capacity,
                           &writer->ring->cells[writer->frames % BH_RING_CELLS], end, size);
}

static inline void bh_prefetch_to_write(const void *line)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

extern struct bh_list bh_rings_to_prefetch BH_HIDDEN;

/* For an idle moment: prefetches, for writing, a few cache lines that coming payloads will fill.
 * Taking a line from the reader's cache is most of the cost of writing it. False if none is left.
 */
bool bh_ring_prefetch(void);

/* Takes the coming cells from the reader's cache with a store to each, so that those misses
 * overlap. A prefetch does not take a line that both caches hold, on AMD processors. */
void bh_ring_claim_cells(struct bh_ring_writer *writer);

/* For a frame of `size` that has just come from this ring's reader: takes the cell for a reply of
 * that size, so that the miss overlaps the work until the reply is written. */
static BH_INLINE void bh_ring_claim_reply(struct bh_ring_writer *writer, size_t size)
{
    struct bh_cell *cell;

    if (!writer->claims_replies || size > BH_RING_INLINE ||
        writer->frames - writer->frames_taken == BH_RING_CELLS)
        return;
    cell = &writer->ring->cells[writer->frames % BH_RING_CELLS];
    cell->bytes_end = 0;
    if (offsetof(struct bh_cell, payload) + size > BH_CACHE_LINE)
        cell->payload[BH_RING_INLINE - 1] = 0;
}

static BH_INLINE void bh_ring_commit(struct bh_ring_writer *writer, const struct bh_frame *frame)
{
    struct bh_cell *cell = &writer->ring->cells[writer->frames % BH_RING_CELLS];

    cell->bytes_end = writer->bytes_end = bh_ring_end_after(writer, frame->size);
    /* Field by field, since a wide load of `frame` would wait for all earlier stores, and those
     * to the cell wait for the reader's cache. */
    cell->frame.context = frame->context;
    cell->frame.match_bits = frame->match_bits;
    cell->frame.size = frame->size;
    cell->frame.kind = frame->kind;
    cell->frame.detail = frame->detail;
    /* Pairs with the reader's acquire. */
    atomic_store_explicit(&cell->sequence, ++writer->frames, memory_order_release);
    /* Relaxed: the reader allows for a bit that it has cleared and the writer still sees set. */
    if (bh_unlikely(
            (atomic_load_explicit(writer->active, memory_order_relaxed) & writer->active_bit) == 0))
        *writer->active |= writer->active_bit;
    /* Prefetches the cell after the next one: the reader may be polling the next. */
    bh_prefetch_to_write(&writer->ring->cells[(writer->frames + 1) % BH_RING_CELLS]);
    bh_doorbell_ring_if_sleeping(&writer->segment->doorbell);
    if (bh_unlikely(writer->frames % BH_RING_CLAIMED_CELLS == 0) && !writer->claims_replies)
        bh_ring_claim_cells(writer);
    if (frame->size > BH_RING_INLINE && bh_list_is_empty(&writer->prefetch_link))
        bh_list_append(&bh_rings_to_prefetch, &writer->prefetch_link);
}

struct bh_ring_reader {
    struct bh_cell *next; /* the cell that the next frame will be in */
    uint32_t frames;
    uint32_t frames_at_review;
    struct bh_ring *ring; /* NULL before it is announced, and after its writer has failed */
    struct bh_peer *peer; /* NULL before it is announced */
};

static inline bool bh_ring_has_frame(const struct bh_ring_reader *reader)
{
    /* Pairs with the release in bh_ring_commit. */
    return atomic_load_explicit(&reader->next->sequence, memory_order_acquire) ==
           reader->frames + 1;
}

/* These two are for a ring that has a frame. */
static BH_INLINE const void *bh_ring_next_payload(const struct bh_ring_reader *reader)
{
    struct bh_cell *cell = reader->next;

    return bh_ring_payload(reader->ring, bh_own_segment->ring_bytes, cell, cell->bytes_end,
                           cell->frame.size);
}

static inline void bh_ring_pop(struct bh_ring_reader *reader)
{
    uint32_t end = reader->next->bytes_end, frames = ++reader->frames;

    /* A stream of cells is faster for it on Zen 5, perhaps as the prefetcher then sees no gaps. */
    __builtin_prefetch((const char *)reader->next + BH_CACHE_LINE);
    reader->next = &reader->ring->cells[frames % BH_RING_CELLS];
    /* Pairs with the writer's acquire. */
    atomic_store_explicit(&reader->ring->taken, (uint64_t)frames << 32 | end, memory_order_release);
}

/* Delivers frames from the active rings; returns whether there were any. */
bool bh_ring_poll(void);

/* The first active ring that has a frame, or NULL. */
struct bh_ring_reader *bh_ring_find_frame(void);

/* Looks at every ring, and makes those active that hold a frame. Returns whether any does. */
bool bh_ring_wake_all(void);

/* How many rings a poll looks at. */
int bh_ring_active_count(void);

/* Delivers all that the peer has written. */
void bh_ring_drain(struct bh_peer *peer);

/* Stops reading from the peer, and leaves its ring for a later poll to free. */
void bh_ring_forget(struct bh_peer *peer);

void bh_ring_fini(void);

#endif
