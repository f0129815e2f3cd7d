#include "comm/datatype/flat.h"

#include "runtime/util/assert.h"

#include <stdlib.h>

enum {
    /* A flattened type of up to this many segments that occurs once is copied in, so that they can
     * merge. */
    MAX_SEGMENTS_TO_COPY = 8,
    /* Visiting a segment costs about as much as copying this many units from a list of offsets. */
    UNITS_PER_SEGMENT = 8
};

struct bh_type_segment bh_type_flat_repeat(struct bh_type_flat *inner, size_t count,
                                           uintptr_t stride)
{
    struct bh_type_segment segment = inner->segments[0];

    if (inner->count == 1 && segment.count == 1) {
        segment.count = count;
        segment.stride = stride;
    } else if (inner->count == 1 && (count == 1 || stride == segment.count * segment.stride)) {
        segment.count *= count;
    } else {
        segment = (struct bh_type_segment){
            .stride = stride, .count = count, .size = inner->size, .inner = inner};
    }
    if (segment.inner == NULL && segment.stride == segment.size) {
        segment.size *= segment.count;
        segment.count = 1;
    }
    return segment;
}

/* Makes `last` cover `next` as well, if one segment can. */
static bool merge(struct bh_type_segment *last, const struct bh_type_segment *next)
{
    uintptr_t stride = last->count > 1 ? last->stride : next->offset - last->offset;

    if (bh_type_segment_is_contiguous(last) && bh_type_segment_is_contiguous(next) &&
        stride == last->size) {
        last->size += next->size;
        return true;
    }
    if (next->size != last->size || next->inner != last->inner ||
        next->offset != last->offset + last->count * stride ||
        (next->count > 1 && next->stride != stride))
        return false;
    last->stride = stride;
    last->count += next->count;
    return true;
}

static void append_segment(struct bh_type_flat *flat, struct bh_type_segment segment,
                           uintptr_t offset)
{
    segment.offset += offset;
    segment.start = flat->size;
    flat->size += segment.count * segment.size;
    if (flat->count > 0 && merge(&flat->segments[flat->count - 1], &segment)) {
        /* A block that has grown may now continue the pattern before it. */
        if (flat->count > 1 &&
            merge(&flat->segments[flat->count - 2], &flat->segments[flat->count - 1])) {
            bh_type_flat_release(segment.inner);
            flat->count--;
        }
        return;
    }
    if (flat->count == flat->capacity) {
        flat->capacity = BH_MAX(1, 2 * flat->capacity);
        flat->segments = bh_realloc(flat->segments, flat->capacity * sizeof segment);
    }
    if (segment.inner != NULL)
        segment.inner->references++;
    flat->segments[flat->count++] = segment;
}

void bh_type_flat_append(struct bh_type_flat **flat, uintptr_t offset, size_t count,
                         uintptr_t stride, struct bh_type_flat *inner)
{
    if (inner == NULL || count == 0)
        return;
    bh_assert(*flat == NULL || (*flat)->references == 1); /* a shared one is constant */
    if (*flat == NULL) {
        *flat = bh_alloc(sizeof **flat);
        (*flat)->references = 1;
    }
    if (count > 1 || inner->count > MAX_SEGMENTS_TO_COPY) {
        append_segment(*flat, bh_type_flat_repeat(inner, count, stride), offset);
        return;
    }
    for (size_t i = 0; i < inner->count; i++)
        append_segment(*flat, inner->segments[i], offset);
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b > 0) {
        size_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

void bh_type_flat_finish(struct bh_type_flat *flat)
{
    const struct bh_type_segment *end;
    uintptr_t *place;
    size_t unit;

    if (flat == NULL || flat->count <= MAX_SEGMENTS_TO_COPY)
        return;
    end = flat->segments + flat->count;
    unit = flat->segments[0].size;
    for (const struct bh_type_segment *segment = flat->segments; segment < end; segment++) {
        if (segment->inner != NULL)
            return;
        unit = common_divisor(segment->size, unit);
    }
    if (unit == 0 || unit > BH_CACHE_LINE || flat->size / unit > UNITS_PER_SEGMENT * flat->count)
        return;
    flat->unit = unit;
    flat->offsets = place = bh_alloc(flat->size / unit * sizeof *place);
    for (const struct bh_type_segment *segment = flat->segments; segment < end; segment++)
        for (size_t i = 0; i < segment->count; i++)
            for (size_t within = 0; within < segment->size; within += unit)
                *place++ = segment->offset + i * segment->stride + within;
}

void bh_type_flat_release(struct bh_type_flat *flat)
{
    if (flat == NULL || --flat->references > 0)
        return;
    for (size_t i = 0; i < flat->count; i++)
        bh_type_flat_release(flat->segments[i].inner);
    free(flat->offsets);
    free(flat->segments);
    free(flat);
}
