/* Cuts a piece out of a flattened type, as a list of strided segments. Declared in rma/am/wire.h.
 */
#include "comm/datatype/flat.h"
#include "rma/am/wire.h"

struct slice {
    struct bh_rma_segment *segments;
    size_t count, capacity;
    size_t skipped, wanted; /* bytes yet to pass over, and then to cover */
};

static bool is_open(const struct slice *slice)
{
    return slice->wanted > 0 && slice->count < slice->capacity;
}

static void add(struct slice *slice, uintptr_t offset, uintptr_t stride, size_t count, size_t size)
{
    if (!is_open(slice) || count == 0)
        return;
    slice->segments[slice->count++] =
        (struct bh_rma_segment){offset, stride, (uint32_t)count, (uint32_t)size};
    slice->wanted -= count * size;
}

/* The rest of one block, whole ones, and the start of another. */
static void add_blocks(struct slice *slice, uintptr_t address, uintptr_t stride, size_t count,
                       size_t size)
{
    size_t whole;

    if (slice->skipped > 0) {
        add(slice, address + slice->skipped, 0, 1, BH_MIN(slice->wanted, size - slice->skipped));
        slice->skipped = 0;
        address += stride;
        count--;
    }
    whole = BH_MIN(count, slice->wanted / size);
    add(slice, address, stride, whole, size);
    if (whole < count)
        add(slice, address + whole * stride, 0, 1, slice->wanted);
}

static void walk(struct slice *slice, const struct bh_type_segment *segment, uintptr_t base)
{
    size_t first = slice->skipped / segment->size;
    uintptr_t address = base + segment->offset + first * segment->stride;
    const struct bh_type_flat *inner = segment->inner;

    slice->skipped %= segment->size;
    if (inner == NULL) {
        add_blocks(slice, address, segment->stride, segment->count - first, segment->size);
        return;
    }
    for (size_t i = first; i < segment->count && is_open(slice); i++, address += segment->stride) {
        const struct bh_type_segment *piece = bh_type_flat_segment_at(inner, slice->skipped);

        slice->skipped -= piece->start;
        for (; piece < inner->segments + inner->count && is_open(slice); piece++)
            walk(slice, piece, address);
    }
}

size_t bh_rma_slice(const struct bh_buffer *buffer, size_t offset, size_t size, size_t unit,
                    struct bh_rma_segment *segments, size_t capacity, size_t *count)
{
    struct bh_type_segment all =
        bh_type_flat_repeat(buffer->type->flat, buffer->count, (uintptr_t)buffer->type->extent);
    struct slice slice = {segments, 0, capacity, offset, size};
    size_t covered;

    walk(&slice, &all, 0);
    covered = size - slice.wanted;
    if (covered < size && covered % unit != 0)
        return bh_rma_slice(buffer, offset, covered - covered % unit, unit, segments, capacity,
                            count);
    *count = slice.count;
    return covered;
}
