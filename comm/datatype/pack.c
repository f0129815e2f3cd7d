/* Moves data between a buffer's flattened type and its packed form. */
#include "comm/datatype/datatype.h"
#include "comm/datatype/flat.h"

#include <string.h>

enum {
    /* Repetitions of a flattened type are moved a segment at a time, in batches that stay in the L1
     * cache. */
    BATCH_BYTES = 8192,
    STAGING_BYTES = 8192
};

enum direction {
    PACK,
    UNPACK
};

/* Evenly spaced blocks, on one side of a copy. */
struct strided {
    uintptr_t address, stride;
};

/* With a list of offsets, the blocks of one side lie at those instead. */
struct blocks {
    struct strided to, from;
    const uintptr_t *to_offsets, *from_offsets;
    size_t size, count;
};

#define SPECIALIZED static BH_INLINE

static inline void copy(uintptr_t to, uintptr_t from, size_t size)
{
    memcpy((void *)to, (const void *)from, size);
}

SPECIALIZED uintptr_t block_at(struct strided side, const uintptr_t *offsets, size_t i)
{
    return side.address + (offsets != NULL ? offsets[i] : i * side.stride);
}

/* With a constant `width` each copy is one load and one store. A block is that wide, or takes two
 * copies that may overlap. */
SPECIALIZED void copy_by_width(struct blocks blocks, size_t width)
{
    if (blocks.size == width) {
#pragma GCC unroll 4
        for (size_t i = 0; i < blocks.count; i++)
            copy(block_at(blocks.to, blocks.to_offsets, i),
                 block_at(blocks.from, blocks.from_offsets, i), width);
        return;
    }
    for (size_t i = 0; i < blocks.count; i++) {
        uintptr_t to = block_at(blocks.to, blocks.to_offsets, i);
        uintptr_t from = block_at(blocks.from, blocks.from_offsets, i);

        copy(to, from, width);
        copy(to + blocks.size - width, from + blocks.size - width, width);
    }
}

SPECIALIZED void copy_any(struct blocks blocks)
{
    if (blocks.size > 64)
        copy_by_width(blocks, blocks.size);
    else if (blocks.size >= 32)
        copy_by_width(blocks, 32);
    else if (blocks.size >= 16)
        copy_by_width(blocks, 16);
    else if (blocks.size >= 8)
        copy_by_width(blocks, 8);
    else if (blocks.size >= 4)
        copy_by_width(blocks, 4);
    else if (blocks.size >= 2)
        copy_by_width(blocks, 2);
    else
        copy_by_width(blocks, 1);
}

static void copy_blocks(struct strided to, struct strided from, size_t size, size_t count)
{
    copy_any((struct blocks){to, from, NULL, NULL, size, count});
}

/* Moves `count` blocks of `size` bytes, which lie at `offsets` from `base`. */
__attribute__((nonnull)) static void move_listed(enum direction direction, const uintptr_t *offsets,
                                                 size_t size, size_t count, uintptr_t base,
                                                 uintptr_t packed)
{
    if (direction == PACK)
        copy_any((struct blocks){{packed, size}, {base, 0}, NULL, offsets, size, count});
    else
        copy_any((struct blocks){{base, 0}, {packed, size}, offsets, NULL, size, count});
}

static void move_whole(enum direction direction, const struct bh_type_flat *flat, size_t size,
                       size_t count, struct strided data, struct strided packed);

/* Moves `count` whole repetitions of `flat`, or with NULL of a block of `size` bytes. */
static inline void move_repetitions(enum direction direction, const struct bh_type_flat *flat,
                                    size_t size, size_t count, struct strided data,
                                    struct strided packed)
{
    if (flat != NULL)
        move_whole(direction, flat, size, count, data, packed);
    else if (direction == PACK)
        copy_blocks(packed, data, size, count);
    else
        copy_blocks(data, packed, size, count);
}

/* Moves one segment of each of `count` repetitions. The longer of the two loops is the inner one.
 */
static inline void move_across(enum direction direction, const struct bh_type_segment *segment,
                               size_t count, struct strided data, struct strided packed)
{
    data.address += segment->offset;
    packed.address += segment->start;
    if (count > segment->count) {
        for (size_t i = 0; i < segment->count; i++) {
            move_repetitions(direction, segment->inner, segment->size, count, data, packed);
            data.address += segment->stride;
            packed.address += segment->size;
        }
        return;
    }
    for (size_t i = 0; i < count; i++)
        move_repetitions(direction, segment->inner, segment->size, segment->count,
                         (struct strided){data.address + i * data.stride, segment->stride},
                         (struct strided){packed.address + i * packed.stride, segment->size});
}

static void move_whole(enum direction direction, const struct bh_type_flat *flat, size_t size,
                       size_t count, struct strided data, struct strided packed)
{
    /* A repetition takes at least a cache line unless its neighbors share it. */
    size_t batch = BH_MAX(1, BATCH_BYTES / BH_MAX(size, BH_CACHE_LINE));

    if (flat->offsets != NULL) {
        for (size_t i = 0; i < count; i++)
            move_listed(direction, flat->offsets, flat->unit, size / flat->unit,
                        data.address + i * data.stride, packed.address + i * packed.stride);
        return;
    }
    while (count > 0) {
        batch = BH_MIN(batch, count);
        for (size_t i = 0; i < flat->count; i++)
            move_across(direction, &flat->segments[i], batch, data, packed);
        data.address += batch * data.stride;
        packed.address += batch * packed.stride;
        count -= batch;
    }
}

static void move_listed_part(enum direction direction, const struct bh_type_flat *flat,
                             uintptr_t base, size_t offset, uintptr_t packed, size_t size)
{
    while (size > 0) {
        size_t skipped = offset % flat->unit, part = BH_MIN(size, flat->unit - skipped);
        size_t count = part == flat->unit ? size / part : 1;

        move_listed(direction, &flat->offsets[offset / flat->unit], part, count, base + skipped,
                    packed);
        offset += count * part;
        packed += count * part;
        size -= count * part;
    }
}

static void move_range(enum direction direction, const struct bh_type_segment *segment,
                       uintptr_t base, size_t offset, uintptr_t packed, size_t size);

/* Moves bytes [offset, offset + size) of the one repetition of `flat`, or of a block, at `base`. */
static void move_part(enum direction direction, const struct bh_type_flat *flat, uintptr_t base,
                      size_t offset, uintptr_t packed, size_t size)
{
    if (flat == NULL) {
        move_repetitions(direction, NULL, size, 1, (struct strided){base + offset, 0},
                         (struct strided){packed, 0});
        return;
    }
    if (flat->offsets != NULL) {
        move_listed_part(direction, flat, base, offset, packed, size);
        return;
    }
    for (const struct bh_type_segment *segment = bh_type_flat_segment_at(flat, offset); size > 0;
         segment++) {
        size_t all = segment->count * segment->size, skipped = offset - segment->start;
        size_t part = BH_MIN(size, all - skipped);

        if (part == all)
            move_repetitions(direction, segment->inner, segment->size, segment->count,
                             (struct strided){base + segment->offset, segment->stride},
                             (struct strided){packed, segment->size});
        else
            move_range(direction, segment, base, skipped, packed, part);
        offset += part;
        packed += part;
        size -= part;
    }
}

/* Moves bytes [offset, offset + size) of a segment: the rest of one repetition, whole ones, and the
 * start of another. */
static void move_range(enum direction direction, const struct bh_type_segment *segment,
                       uintptr_t base, size_t offset, uintptr_t packed, size_t size)
{
    uintptr_t address = base + segment->offset + offset / segment->size * segment->stride;
    size_t skipped = offset % segment->size, whole, rest;

    if (skipped > 0) {
        size_t part = BH_MIN(size, segment->size - skipped);

        move_part(direction, segment->inner, address, skipped, packed, part);
        address += segment->stride;
        packed += part;
        size -= part;
    }
    whole = size / segment->size;
    rest = size % segment->size;
    move_repetitions(direction, segment->inner, segment->size, whole,
                     (struct strided){address, segment->stride},
                     (struct strided){packed, segment->size});
    if (rest > 0)
        move_part(direction, segment->inner, address + whole * segment->stride, 0,
                  packed + size - rest, rest);
}

static void move(enum direction direction, const struct bh_buffer *buffer, size_t offset,
                 const void *packed, size_t size)
{
    struct bh_type_segment segment =
        bh_type_flat_repeat(buffer->type->flat, buffer->count, (uintptr_t)buffer->type->extent);

    move_range(direction, &segment, (uintptr_t)buffer->base, offset, (uintptr_t)packed, size);
}

static uintptr_t first_byte(const struct bh_buffer *buffer)
{
    return (uintptr_t)buffer->base + (uintptr_t)buffer->type->true_lb;
}

void bh_buffer_pack(const struct bh_buffer *buffer, size_t offset, void *packed, size_t size)
{
    if (size == 0)
        return;
    bh_assert(offset + size <= bh_buffer_size(buffer));
    if (buffer->type->contiguous)
        copy((uintptr_t)packed, first_byte(buffer) + offset, size);
    else
        move(PACK, buffer, offset, packed, size);
}

void bh_buffer_unpack(const struct bh_buffer *buffer, size_t offset, const void *packed,
                      size_t size)
{
    if (size == 0)
        return;
    bh_assert(offset + size <= bh_buffer_size(buffer));
    if (buffer->type->contiguous)
        copy(first_byte(buffer) + offset, (uintptr_t)packed, size);
    else
        move(UNPACK, buffer, offset, packed, size);
}

static void copy_in_stages(const struct bh_buffer *to, const struct bh_buffer *from, size_t size)
{
    char staging[STAGING_BYTES];

    for (size_t offset = 0; offset < size; offset += sizeof staging) {
        size_t part = BH_MIN(sizeof staging, size - offset);

        bh_buffer_pack(from, offset, staging, part);
        bh_buffer_unpack(to, offset, staging, part);
    }
}

void bh_buffer_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size)
{
    if (to->base == from->base && to->type == from->type)
        return;
    if (to->type->contiguous)
        bh_buffer_pack(from, 0, (void *)first_byte(to), size);
    else if (from->type->contiguous)
        bh_buffer_unpack(to, 0, (const void *)first_byte(from), size);
    else
        copy_in_stages(to, from, size);
}
