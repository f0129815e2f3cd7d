/* The local data operations of a collective: scratch space, copies and reductions. Only these know
 * about device memory. Under the library lock. */
#ifndef BH_COLL_ENGINE_MEMORY_H
#define BH_COLL_ENGINE_MEMORY_H

#include "coll/op/op.h"
#include "gpu/gpu.h"

enum {
    BH_ARENA_INLINE_BYTES = 2048
};

/* An arena allocator, released all at once. Its first bytes are inline. */
struct bh_arena {
    struct bh_arena_block *blocks;
    struct bh_gpu_buffer *device_blocks;
    size_t used;
    _Alignas(max_align_t) char bytes[BH_ARENA_INLINE_BYTES];
};

static inline void bh_arena_init(struct bh_arena *arena)
{
    arena->blocks = NULL;
    arena->device_blocks = NULL;
    arena->used = 0;
}

/* For the application's data. NULL if there is not enough. */
void *bh_arena_scratch(struct bh_arena *arena, size_t size);

/* The same on the device that holds `model`. NULL if that is host memory or the device is full;
 * the caller then uses host memory. Only if bh_gpu_is_possible(). */
void *bh_arena_device_scratch(struct bh_arena *arena, size_t size, const struct bh_buffer *model);

/* Host memory for bookkeeping; never NULL, and not zeroed. */
void *bh_arena_table(struct bh_arena *arena, size_t size);

/* Large blocks go to a bounded cache, since fresh pages cost more than the copy into them. */
void bh_arena_release(struct bh_arena *arena);

/* Empties that cache. */
void bh_arena_fini(void);

/* Copies as much of the packed form of `from` as fits. A device can make this and the next fail. */
int bh_memory_copy(const struct bh_buffer *to, const struct bh_buffer *from);

/* out = left op right; all three are laid out like `out`, which may be either operand. */
int bh_memory_reduce(const struct bh_op *op, const struct bh_buffer *out, const void *left,
                     const void *right);

/* The kernel for reduce-on-receive, straight from a transport's memory into `out`; or NULL. */
bh_op_kernel *bh_memory_receive_kernel(const struct bh_op *op, const struct bh_buffer *out,
                                       const void *own);

/* Bases may be MPI_BOTTOM or lie outside their object, so this is no pointer arithmetic. */
static inline void *bh_displace(const void *base, MPI_Aint bytes)
{
    return (void *)((uintptr_t)base + (uintptr_t)bytes);
}

#endif
