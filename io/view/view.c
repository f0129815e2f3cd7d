#include "io/view/view.h"

#include "runtime/util/log.h"

#include <inttypes.h>
#include <stdlib.h>

/* What a flattened type covers, relative to its base. */
struct survey {
    int64_t first, end; /* of its first and its last block */
    int64_t blocks;
    bool ascends;
};

static struct survey survey(const struct bh_type_flat *flat)
{
    struct survey whole = {.ascends = true};

    for (size_t i = 0; i < flat->count; i++) {
        const struct bh_type_segment *segment = &flat->segments[i];
        struct survey each = segment->inner != NULL
                                 ? survey(segment->inner)
                                 : (struct survey){0, (int64_t)segment->size, 1, true};
        int64_t first = (int64_t)segment->offset + each.first;

        whole.ascends &= each.ascends && (i == 0 || first >= whole.end) &&
                         (segment->count == 1 || (int64_t)segment->stride >= each.end - each.first);
        if (i == 0)
            whole.first = first;
        whole.end = (int64_t)(segment->offset + (segment->count - 1) * segment->stride) + each.end;
        whole.blocks += (int64_t)segment->count * each.blocks;
    }
    return whole;
}

static int check(const struct bh_file_view *view)
{
    const struct bh_datatype *tile = view->tile;

    if (view->etype_size == 0)
        return tile->size == 0 ? MPI_SUCCESS : bh_error(MPI_ERR_TYPE, "etype has no data");
    if (tile->size % (size_t)view->etype_size != 0)
        return bh_error(MPI_ERR_TYPE,
                        "filetype has %zu bytes, which is no multiple of the %" PRId64 " of etype",
                        tile->size, view->etype_size);
    if (tile->size > 0 && (tile->true_lb < -view->displacement || tile->extent < 0))
        return bh_error(MPI_ERR_TYPE, "filetype has a negative displacement or extent");
    return MPI_SUCCESS;
}

static void lay_tiles(struct bh_file_view *view)
{
    const struct bh_datatype *tile = view->tile;
    struct survey one;

    if (tile->size == 0)
        return;
    one = survey(tile->flat);
    view->tiles = bh_type_flat_repeat(tile->flat, INT64_MAX / tile->size, (uintptr_t)tile->extent);
    view->tile_ascends = one.ascends;
    view->blocks_per_tile = bh_type_segment_is_contiguous(&view->tiles) ? 0 : one.blocks;
}

int bh_file_view_create(int64_t displacement, struct bh_datatype *etype,
                        struct bh_datatype *filetype, const char *datarep,
                        struct bh_file_view **created)
{
    struct bh_file_view *view = bh_alloc(sizeof *view);
    struct bh_datatype *etype_layout = NULL;
    int error = bh_datarep_find(datarep, &view->datarep);

    view->references = 1;
    view->displacement = displacement;
    bh_datatype_retain(view->etype = etype);
    bh_datatype_retain(view->filetype = filetype);
    if (error == MPI_SUCCESS)
        error = bh_datarep_layout(view->datarep, etype, &etype_layout);
    if (error == MPI_SUCCESS) {
        view->etype_size = (int64_t)etype_layout->size;
        bh_datatype_release(etype_layout);
        error = bh_datarep_layout(view->datarep, filetype, &view->tile);
    }
    if (error == MPI_SUCCESS)
        error = check(view);
    if (error != MPI_SUCCESS) {
        bh_file_view_release(view);
        return error;
    }
    view->etype_size = BH_MAX(view->etype_size, 1);
    lay_tiles(view);
    *created = view;
    return MPI_SUCCESS;
}

void bh_file_view_release(struct bh_file_view *view)
{
    if (view == NULL || --view->references > 0)
        return;
    if (view->tile != NULL)
        bh_datatype_release(view->tile);
    bh_datatype_release(view->filetype);
    bh_datatype_release(view->etype);
    free(view);
}

/* Whether the tile that holds the position ends within the largest file. */
static bool is_reachable(const struct bh_file_view *view, int64_t position)
{
    const struct bh_datatype *tile = view->tile;
    int64_t index = position / (int64_t)tile->size, end;

    return index < INT64_MAX / (int64_t)tile->size &&
           !__builtin_mul_overflow(index, tile->extent, &end) &&
           !__builtin_add_overflow(end, view->displacement, &end) &&
           !__builtin_add_overflow(end, tile->true_lb + tile->true_extent, &end);
}

int bh_file_view_locate(const struct bh_file_view *view, int64_t etypes, size_t size,
                        int64_t *position)
{
    int64_t end;

    if (etypes < 0)
        return bh_error(MPI_ERR_ARG, "offset is %" PRId64 "; it must not be negative", etypes);
    if (__builtin_mul_overflow(etypes, view->etype_size, position) ||
        __builtin_add_overflow(*position, size, &end) ||
        (view->tile->size > 0 && !is_reachable(view, end - (size > 0))))
        return bh_error(MPI_ERR_ARG, "offset is %" PRId64 ", which reaches past 2^63 bytes",
                        etypes);
    return MPI_SUCCESS;
}

int64_t bh_file_view_offset(const struct bh_file_view *view, int64_t position)
{
    const struct bh_type_segment *segment = &view->tiles;
    uint64_t offset = (uint64_t)view->displacement, rest = (uint64_t)position;

    if (view->tile->size == 0)
        return view->displacement;
    for (;;) {
        offset += segment->offset + rest / segment->size * segment->stride;
        rest %= segment->size;
        if (segment->inner == NULL)
            return (int64_t)(offset + rest);
        segment = bh_type_flat_segment_at(segment->inner, rest);
        rest -= segment->start;
    }
}

bool bh_file_view_ascends(const struct bh_file_view *view, int64_t position, size_t size)
{
    const struct bh_datatype *tile = view->tile;

    return view->tile_ascends && (tile->extent >= tile->true_extent ||
                                  (size_t)position % tile->size + size <= tile->size);
}

struct bh_file_range bh_file_view_range(const struct bh_file_view *view, int64_t position,
                                        size_t size)
{
    const struct bh_datatype *tile = view->tile;
    int64_t last = position + (int64_t)size - 1, first_tile = view->displacement + tile->true_lb;

    if (bh_file_view_ascends(view, position, size))
        return (struct bh_file_range){bh_file_view_offset(view, position),
                                      bh_file_view_offset(view, last) + 1};
    return (struct bh_file_range){first_tile + position / (int64_t)tile->size * tile->extent,
                                  first_tile + last / (int64_t)tile->size * tile->extent +
                                      tile->true_extent};
}

int64_t bh_file_view_search(const struct bh_file_view *view, int64_t offset, int64_t low,
                            int64_t high)
{
    while (low < high) {
        int64_t middle = low + (high - low) / 2;

        if (is_reachable(view, middle) && bh_file_view_offset(view, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t bh_file_view_end(const struct bh_file_view *view, int64_t file_size)
{
    int64_t position;

    if (view->tile->size == 0)
        return 0;
    position = bh_file_view_search(view, file_size, 0, INT64_MAX);
    return position / view->etype_size + (position % view->etype_size > 0);
}

void bh_blocks_append(struct bh_type_flat **blocks, uint64_t offset, size_t size, size_t count,
                      uint64_t stride)
{
    struct bh_type_segment block = {.count = 1, .size = size};

    bh_type_flat_append(blocks, offset, count, stride,
                        &(struct bh_type_flat){.size = size, .count = 1, .segments = &block});
}

/* Appends bytes [position, position + size) of a segment whose type lies at `base`. */
static void collect(struct bh_type_flat **blocks, const struct bh_type_segment *segment,
                    uint64_t base, size_t position, size_t size)
{
    while (size > 0) {
        uint64_t offset = base + segment->offset + position / segment->size * segment->stride;
        size_t within = position % segment->size, part = BH_MIN(size, segment->size - within);
        size_t count = segment->inner == NULL && part == segment->size ? size / part : 1;
        const struct bh_type_segment *inner =
            segment->inner == NULL ? NULL : bh_type_flat_segment_at(segment->inner, within);

        position += count * part;
        size -= count * part;
        if (inner == NULL)
            bh_blocks_append(blocks, offset + within, part, count, segment->stride);
        for (size_t end = within + part; inner != NULL && within < end; inner++) {
            size_t stop = BH_MIN(end, inner->start + inner->count * inner->size);

            collect(blocks, inner, offset, within - inner->start, stop - within);
            within = stop;
        }
    }
}

struct bh_type_flat *bh_file_view_blocks(const struct bh_file_view *view, int64_t position,
                                         size_t size)
{
    struct bh_type_flat *blocks = NULL;

    collect(&blocks, &view->tiles, (uint64_t)view->displacement, (size_t)position, size);
    return blocks;
}

static struct bh_file_range range_of(const struct bh_type_segment *segment)
{
    int64_t first = (int64_t)segment->offset;
    int64_t last = (int64_t)(segment->offset + (segment->count - 1) * segment->stride);

    return (struct bh_file_range){BH_MIN(first, last),
                                  BH_MAX(first, last) + (int64_t)segment->size};
}

size_t bh_blocks_size_before(const struct bh_type_flat *blocks, int64_t offset)
{
    for (size_t i = 0; i < blocks->count; i++) {
        const struct bh_type_segment *segment = &blocks->segments[i];

        for (size_t index = 0; range_of(segment).end > offset; index++) {
            int64_t room = offset - (int64_t)(segment->offset + index * segment->stride);

            if (room < (int64_t)segment->size)
                return segment->start + index * segment->size + (size_t)BH_MAX(room, 0);
        }
    }
    return blocks->size;
}

struct bh_file_range bh_blocks_range(const struct bh_type_flat *blocks)
{
    struct bh_file_range all = {INT64_MAX, 0};

    for (size_t i = 0; i < blocks->count; i++) {
        struct bh_file_range each = range_of(&blocks->segments[i]);

        all = (struct bh_file_range){BH_MIN(all.first, each.first), BH_MAX(all.end, each.end)};
    }
    return all;
}
