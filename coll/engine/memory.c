#include "coll/engine/memory.h"

#include "coll/device/reduce.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>

struct bh_arena_block {
    struct bh_arena_block *next;
    size_t size;
    _Alignas(BH_CACHE_LINE) char bytes[];
};

enum {
    CACHE_MAX_BLOCKS = 8,
    CACHE_MAX_BYTES = 32 << 20,
    BLOCK_GRANULE = 4096
};

static struct {
    struct bh_arena_block *blocks; /* the most recently used first */
} cache;

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

static void *take_inline(struct bh_arena *arena, size_t size)
{
    void *memory = arena->bytes + arena->used;

    if (size > BH_ARENA_INLINE_BYTES - arena->used)
        return NULL;
    arena->used += round_up(size, _Alignof(max_align_t));
    return memory;
}

/* The smallest cached block that is large enough, or a new one. */
static struct bh_arena_block *take_block(size_t size)
{
    struct bh_arena_block **best = NULL, *block;

    for (struct bh_arena_block **at = &cache.blocks; *at != NULL; at = &(*at)->next)
        if ((*at)->size >= size && (best == NULL || (*at)->size < (*best)->size))
            best = at;
    if (best != NULL) {
        block = *best;
        *best = block->next;
        return block;
    }
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    size = round_up(size, BLOCK_GRANULE);
    block = aligned_alloc(BH_CACHE_LINE, sizeof *block + size);
    if (block != NULL)
        block->size = size;
    return block;
}

void *bh_arena_scratch(struct bh_arena *arena, size_t size)
{
    void *memory = take_inline(arena, size);
    struct bh_arena_block *block;

    if (memory != NULL)
        return memory;
    block = take_block(size);
    if (block == NULL)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *bh_arena_device_scratch(struct bh_arena *arena, size_t size, const struct bh_buffer *model)
{
    struct bh_gpu_buffer *block;
    struct bh_gpu *gpu;

    if (!BH_CUDA || bh_device_locate(model, &gpu) != MPI_SUCCESS || gpu == NULL ||
        bh_gpu_buffer_get_scratch(gpu, size, &block) != MPI_SUCCESS)
        return NULL;
    bh_gpu_buffers_add(&arena->device_blocks, block);
    return (void *)block->address;
}

void *bh_arena_table(struct bh_arena *arena, size_t size)
{
    void *memory = bh_arena_scratch(arena, size);

    if (memory == NULL)
        bh_die("out of memory for a collective's table of %zu bytes; see ulimit -v", size);
    return memory;
}

static void trim_cache(int max_blocks, size_t max_bytes)
{
    for (struct bh_arena_block **at = &cache.blocks; *at != NULL;) {
        struct bh_arena_block *block = *at;

        if (max_blocks > 0 && block->size <= max_bytes) {
            max_blocks--;
            max_bytes -= block->size;
            at = &block->next;
        } else {
            *at = block->next;
            free(block);
        }
    }
}

void bh_arena_release(struct bh_arena *arena)
{
    if (BH_CUDA)
        bh_gpu_buffers_put(&arena->device_blocks);
    while (arena->blocks != NULL) {
        struct bh_arena_block *block = arena->blocks;

        arena->blocks = block->next;
        block->next = cache.blocks;
        cache.blocks = block;
    }
    trim_cache(CACHE_MAX_BLOCKS, CACHE_MAX_BYTES);
}

void bh_arena_fini(void)
{
    trim_cache(0, 0);
}

int bh_memory_copy(const struct bh_buffer *to, const struct bh_buffer *from)
{
    size_t size = BH_MIN(bh_buffer_size(to), bh_buffer_size(from));

    if (bh_gpu_is_possible())
        return bh_device_copy(to, from, size);
    if (to->type->contiguous && from->type->contiguous)
        memmove(bh_displace(to->base, to->type->true_lb),
                bh_displace(from->base, from->type->true_lb), size);
    else
        bh_buffer_copy(to, from, size);
    return MPI_SUCCESS;
}

int bh_memory_reduce(const struct bh_op *op, const struct bh_buffer *out, const void *left,
                     const void *right)
{
    if (bh_gpu_is_possible())
        return bh_device_reduce(op, out, left, right);
    bh_op_combine(op, out->type, out->base, left, right, out->count);
    return MPI_SUCCESS;
}

bh_op_kernel *bh_memory_receive_kernel(const struct bh_op *op, const struct bh_buffer *out,
                                       const void *own)
{
    size_t size = out->type->size;

    /* No fragment of a message may end inside an element. */
    if (size > BH_CACHE_LINE || (size & (size - 1)) != 0)
        return NULL;
    if (bh_gpu_is_possible() && !bh_device_can_reduce_on_receive(op, out, own))
        return NULL;
    return bh_op_kernel_for(op, out->type);
}
