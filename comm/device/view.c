#include "comm/device/view.h"

#include "comm/datatype/flat.h"
#include "runtime/util/hash.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>

/* The position of a flattened type's segments in the table. Flattened types share their inner
 * types, and so do the nodes. */
struct placement {
    const struct bh_type_flat *flat;
    uint32_t first;
    UT_hash_handle hh;
};

struct table {
    struct bh_gpu_node *nodes;
    size_t count, capacity;
    struct placement *placements;
    uint64_t bits;
};

static uintptr_t first_byte(const struct bh_buffer *buffer)
{
    return (uintptr_t)buffer->base + (uintptr_t)buffer->type->true_lb;
}

int bh_device_locate(const struct bh_buffer *buffer, struct bh_gpu **gpu)
{
    struct bh_gpu *other;
    int error;

    *gpu = NULL;
    if (bh_buffer_size(buffer) == 0)
        return MPI_SUCCESS;
    error = bh_gpu_locate(first_byte(buffer), gpu);
    if (error != MPI_SUCCESS || buffer->type->contiguous)
        return error;
    /* With absolute addresses a datatype can span allocations. */
    error = bh_gpu_locate(first_byte(buffer) + (uintptr_t)buffer->type->true_extent - 1, &other);
    if (error == MPI_SUCCESS && other != *gpu)
        return bh_error(MPI_ERR_BUFFER, "the datatype reaches into the memory of both the host and "
                                        "a GPU, or of two GPUs; use a message for each");
    return error;
}

static uint32_t place(struct table *table, const struct bh_type_flat *flat);

static struct bh_gpu_node node_of(struct table *table, const struct bh_type_segment *segment)
{
    struct bh_gpu_node node = {segment->offset, segment->count > 1 ? segment->stride : 0,
                               segment->count, segment->size, segment->start};

    table->bits |= node.offset | node.stride | node.size;
    if (segment->inner != NULL) {
        node.first = place(table, segment->inner);
        node.children = (uint32_t)segment->inner->count;
    }
    return node;
}

static uint32_t place(struct table *table, const struct bh_type_flat *flat)
{
    struct placement *placement;

    HASH_FIND_PTR(table->placements, &flat, placement);
    if (placement != NULL)
        return placement->first;
    placement = bh_alloc(sizeof *placement);
    placement->flat = flat;
    placement->first = (uint32_t)table->count;
    HASH_ADD_PTR(table->placements, flat, placement);
    table->count += flat->count;
    if (table->count > table->capacity) {
        table->capacity = 2 * table->count;
        table->nodes = bh_realloc(table->nodes, table->capacity * sizeof *table->nodes);
    }
    for (size_t i = 0; i < flat->count; i++) {
        struct bh_gpu_node node = node_of(table, &flat->segments[i]); /* may move the nodes */

        table->nodes[placement->first + i] = node;
    }
    return placement->first;
}

static void free_table(struct table *table)
{
    struct placement *placement = table->placements, *next;

    HASH_CLEAR(hh, table->placements);
    for (; placement != NULL; placement = next) {
        next = placement->hh.next;
        free(placement);
    }
    free(table->nodes);
}

static int stage_nodes(struct bh_view *view, const struct table *table)
{
    size_t size = table->count * sizeof *table->nodes;
    int error = bh_gpu_buffer_get_pinned(view->gpu, size, &view->nodes);

    if (error != MPI_SUCCESS)
        return error;
    memcpy((void *)view->nodes->address, table->nodes, size);
    view->nodes->filled = size;
    return bh_gpu_buffer_get_scratch(view->gpu, size, &view->table);
}

int bh_view_open(struct bh_view *view, const struct bh_buffer *buffer)
{
    struct table table = {0};
    struct bh_type_segment all;
    int error;

    *view = (struct bh_view){.buffer = *buffer};
    error = bh_device_locate(buffer, &view->gpu);
    if (error != MPI_SUCCESS || view->gpu == NULL || buffer->type->contiguous)
        return error;
    all = bh_type_flat_repeat(buffer->type->flat, buffer->count, (uintptr_t)buffer->type->extent);
    all.offset += (uintptr_t)buffer->base;
    view->root = node_of(&table, &all);
    view->bits = table.bits;
    if (table.count > 0)
        error = stage_nodes(view, &table);
    free_table(&table);
    return error;
}

void bh_view_close(struct bh_view *view)
{
    bh_gpu_buffer_put(view->table);
    bh_gpu_buffer_put(view->nodes);
    view->table = view->nodes = NULL;
}

void bh_view_close_after(struct bh_view *view, struct bh_device_work *work)
{
    bh_gpu_buffers_add(&work->buffers, view->table);
    bh_gpu_buffers_add(&work->buffers, view->nodes);
    view->table = view->nodes = NULL;
}

uintptr_t bh_view_contiguous(const struct bh_view *view)
{
    return view->buffer.type->contiguous ? first_byte(&view->buffer) : 0;
}

struct bh_gpu_packing bh_view_packing(const struct bh_view *view, size_t offset, uintptr_t packed,
                                      size_t size, bool unpacks)
{
    uint64_t bits = view->bits | offset | packed | size | BH_GPU_WIDE_BYTES;

    return (struct bh_gpu_packing){.root = view->root,
                                   .table = view->table != NULL ? view->table->address : 0,
                                   .packed = packed,
                                   .offset = offset,
                                   .size = size,
                                   .unit = (uint32_t)(bits & -bits),
                                   .unpacks = unpacks};
}

static int launch(struct bh_view *view, enum bh_gpu_stream stream, size_t offset, uintptr_t packed,
                  size_t size, bool unpacks)
{
    const struct bh_gpu_packing job = bh_view_packing(view, offset, packed, size, unpacks);
    int error = MPI_SUCCESS;

    if (view->table != NULL && !view->is_uploaded)
        error =
            bh_gpu_copy(view->gpu, stream, job.table, view->nodes->address, view->nodes->filled);
    view->is_uploaded = error == MPI_SUCCESS;
    return error != MPI_SUCCESS ? error : bh_gpu_pack(view->gpu, stream, &job);
}

int bh_view_pack(struct bh_view *view, enum bh_gpu_stream stream, size_t offset, uintptr_t packed,
                 size_t size)
{
    if (view->gpu == NULL) {
        bh_buffer_pack(&view->buffer, offset, (void *)packed, size);
        return MPI_SUCCESS;
    }
    if (view->buffer.type->contiguous)
        return bh_gpu_copy(view->gpu, stream, packed, bh_view_contiguous(view) + offset, size);
    return launch(view, stream, offset, packed, size, false);
}

int bh_view_unpack(struct bh_view *view, size_t offset, uintptr_t packed, size_t size)
{
    if (view->gpu == NULL) {
        bh_buffer_unpack(&view->buffer, offset, (const void *)packed, size);
        return MPI_SUCCESS;
    }
    if (view->buffer.type->contiguous)
        return bh_gpu_copy(view->gpu, BH_GPU_IN, bh_view_contiguous(view) + offset, packed, size);
    return launch(view, BH_GPU_IN, offset, packed, size, true);
}
