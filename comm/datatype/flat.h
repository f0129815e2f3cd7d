/* The flattened type: where the bytes of a datatype lie, in a form that is compact and quick to
 * walk.
 *
 * It is a sorted list of segments. A segment repeats, at a stride, either a contiguous block or
 * another flattened type. Adjacent and evenly spaced blocks merge as they are appended, so a
 * regular pattern takes one segment per dimension however it was described. Build and count
 * references under the library lock; a finished flattened type is constant. */
#ifndef BH_COMM_DATATYPE_FLAT_H
#define BH_COMM_DATATYPE_FLAT_H

#include "runtime/util/util.h"

/* Addresses, offsets and strides are unsigned and wrap around: they may stand for negative numbers,
 * and the base may be MPI_BOTTOM. */
struct bh_type_segment {
    uintptr_t offset, stride;
    size_t count;
    size_t size;                /* bytes of data in one repetition; never 0 */
    size_t start;               /* bytes of data in the segments before it */
    struct bh_type_flat *inner; /* NULL for a contiguous block */
};

struct bh_type_flat {
    int references;
    size_t size;
    size_t count, capacity;
    struct bh_type_segment *segments;
    /* Many short blocks in no pattern also get a list: the offset of each `unit` bytes. Or NULL. */
    uintptr_t *offsets;
    size_t unit;
};

/* Appends `count` repetitions of `inner` to `*flat`, which starts as NULL. The caller has made
 * sure that the size does not overflow. */
void bh_type_flat_append(struct bh_type_flat **flat, uintptr_t offset, size_t count,
                         uintptr_t stride, struct bh_type_flat *inner);

/* Call it after the last append. Harmless on NULL. */
void bh_type_flat_finish(struct bh_type_flat *flat);

void bh_type_flat_release(struct bh_type_flat *flat); /* harmless on NULL */

/* The segment that is `count` repetitions of `inner`. It takes no reference. */
struct bh_type_segment bh_type_flat_repeat(struct bh_type_flat *inner, size_t count,
                                           uintptr_t stride);

/* The segment that holds byte `offset` of the packed form. */
static inline const struct bh_type_segment *bh_type_flat_segment_at(const struct bh_type_flat *flat,
                                                                    size_t offset)
{
    size_t low = 0, high = flat->count;

    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;

        if (flat->segments[middle].start <= offset)
            low = middle;
        else
            high = middle;
    }
    return &flat->segments[low];
}

static inline bool bh_type_segment_is_contiguous(const struct bh_type_segment *segment)
{
    return segment->inner == NULL && segment->count == 1;
}

#endif
