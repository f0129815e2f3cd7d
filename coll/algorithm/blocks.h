/* Ways to see a buffer as one block for each rank. Under the library lock. */
#ifndef BH_COLL_ALGORITHM_BLOCKS_H
#define BH_COLL_ALGORITHM_BLOCKS_H

#include "coll/engine/schedule.h"

/* One of the application's arrays: of int, or in a large-count call of 64-bit numbers. */
struct bh_count_array {
    const void *values;
    bool wide;
};

static inline int64_t bh_count_at(struct bh_count_array numbers, int index)
{
    return numbers.wide ? ((const int64_t *)numbers.values)[index]
                        : ((const int *)numbers.values)[index];
}

/* Blocks as the application describes them. Without `counts` they are all like `each`, one behind
 * the other. Displacements are in extents of each.type or, with `types`, in bytes. The arrays are
 * read only while steps are issued. */
struct bh_blocks {
    struct bh_buffer each;
    struct bh_count_array counts, displacements;
    const MPI_Datatype *types;
};

static inline bool bh_blocks_are_regular(const struct bh_blocks *blocks)
{
    return blocks->counts.values == NULL;
}

/* Elements [first, first + count) of the buffer. */
static inline struct bh_buffer bh_elements(const struct bh_buffer *buffer, size_t first,
                                           size_t count)
{
    return (struct bh_buffer){bh_displace(buffer->base, (MPI_Aint)first * buffer->type->extent),
                              count, buffer->type};
}

struct bh_buffer bh_irregular_block(const struct bh_blocks *blocks, int rank);

static inline struct bh_buffer bh_block(const struct bh_blocks *blocks, int rank)
{
    if (!bh_blocks_are_regular(blocks))
        return bh_irregular_block(blocks, rank);
    return bh_elements(&blocks->each, (size_t)rank * blocks->each.count, blocks->each.count);
}

/* Of the first `count` blocks, of one type. */
size_t bh_blocks_size(const struct bh_blocks *blocks, int count);

/* Blocks that follow each other, so that a range of them is one buffer. */
struct bh_slices {
    struct bh_buffer whole;
    const size_t
        *starts;        /* in elements, with the end behind the last; NULL for an even partition */
    size_t each, extra; /* of an even partition: the first `extra` slices have one more element */
};

static inline struct bh_slices bh_slices_even(const struct bh_buffer *whole, int count)
{
    return (struct bh_slices){*whole, NULL, whole->count / (size_t)count,
                              whole->count % (size_t)count};
}

static inline size_t bh_slice_start(const struct bh_slices *slices, int index)
{
    size_t i = (size_t)index;

    return slices->starts != NULL ? slices->starts[i] : i * slices->each + BH_MIN(i, slices->extra);
}

/* Slices [first, end). */
static inline struct bh_buffer bh_slice_range(const struct bh_slices *slices, int first, int end)
{
    size_t start = bh_slice_start(slices, first);

    return bh_elements(&slices->whole, start, bh_slice_start(slices, end) - start);
}

static inline struct bh_buffer bh_slice(const struct bh_slices *slices, int index)
{
    return bh_slice_range(slices, index, index + 1);
}

/* The same partition of another buffer of the same layout. */
static inline struct bh_slices bh_slices_at(const struct bh_slices *slices, void *base)
{
    struct bh_slices moved = *slices;

    moved.whole.base = base;
    return moved;
}

/* The first `count` blocks, of one type, as if they followed each other from the base. */
struct bh_slices bh_slices_of_counts(struct bh_schedule *schedule, const struct bh_blocks *blocks,
                                     int count);

/* The packed form of `buffer` as bytes: in place if it is contiguous, else as empty scratch
 * space.
 */
struct bh_buffer bh_packed_form(struct bh_schedule *schedule, const struct bh_buffer *buffer);

#endif
