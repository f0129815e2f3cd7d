#include "coll/algorithm/blocks.h"

struct bh_buffer bh_irregular_block(const struct bh_blocks *blocks, int rank)
{
    struct bh_buffer block = {.count = (size_t)bh_count_at(blocks->counts, rank),
                              .type = blocks->each.type};
    MPI_Aint displacement = bh_count_at(blocks->displacements, rank);

    if (blocks->types == NULL)
        displacement *= block.type->extent;
    else if (block.count > 0)
        block.type = bh_datatype_from_handle(blocks->types[rank]);
    block.base = bh_displace(blocks->each.base, displacement);
    return block;
}

size_t bh_blocks_size(const struct bh_blocks *blocks, int count)
{
    size_t elements = 0;

    if (bh_blocks_are_regular(blocks))
        return (size_t)count * bh_buffer_size(&blocks->each);
    for (int rank = 0; rank < count; rank++)
        elements += (size_t)bh_count_at(blocks->counts, rank);
    return elements * blocks->each.type->size;
}

struct bh_slices bh_slices_of_counts(struct bh_schedule *schedule, const struct bh_blocks *blocks,
                                     int count)
{
    struct bh_slices slices = {.whole = blocks->each, .each = blocks->each.count};

    if (!bh_blocks_are_regular(blocks)) {
        size_t *starts = bh_arena_table(&schedule->arena, ((size_t)count + 1) * sizeof *starts);

        starts[0] = 0;
        for (int rank = 0; rank < count; rank++)
            starts[rank + 1] = starts[rank] + (size_t)bh_count_at(blocks->counts, rank);
        slices.starts = starts;
    }
    slices.whole.count = bh_slice_start(&slices, count);
    return slices;
}

struct bh_buffer bh_packed_form(struct bh_schedule *schedule, const struct bh_buffer *buffer)
{
    size_t size = bh_buffer_size(buffer);

    if (!buffer->type->contiguous)
        return bh_scratch_bytes(schedule, size, buffer);
    return bh_buffer_of_bytes(bh_displace(buffer->base, buffer->type->true_lb), size);
}
