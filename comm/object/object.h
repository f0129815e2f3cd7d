/* The header of every MPI object, and the handle table. Under the library lock, except for info
 * objects and error handlers, whose handles any thread may make, look up and retire at any time.
 *
 * A handle is a slot's index below the slot's generation, not an address, so one that is stale,
 * made up or of another kind is rejected without touching freed memory. The index alone is the
 * handle's integer form. */
#ifndef BH_COMM_OBJECT_OBJECT_H
#define BH_COMM_OBJECT_OBJECT_H

#include "runtime/util/assert.h"

#include <stdatomic.h>

enum bh_object_kind {
    BH_OBJECT_NONE,
    BH_OBJECT_COMM,
    BH_OBJECT_DATATYPE,
    BH_OBJECT_ERRHANDLER,
    BH_OBJECT_FILE,
    BH_OBJECT_GROUP,
    BH_OBJECT_INFO,
    BH_OBJECT_MESSAGE,
    BH_OBJECT_OP,
    BH_OBJECT_REQUEST,
    BH_OBJECT_SESSION,
    BH_OBJECT_WIN,
    BH_OBJECT_STREAM
};

/* The first member of its object. */
struct bh_object {
    enum bh_object_kind kind;
    int references;
    void *handle; /* NULL until it needs one */
};

/* With one reference. */
static inline void bh_object_init(struct bh_object *object, enum bh_object_kind kind)
{
    *object = (struct bh_object){kind, 1, NULL};
}

static inline void bh_object_retain(struct bh_object *object)
{
    object->references++;
}

/* Returns whether that was the last reference; the caller then destroys the object. */
static inline bool bh_object_release(struct bh_object *object)
{
    bh_assert(object->references > 0);
    return --object->references == 0;
}

enum {
    BH_FIRST_HANDLE = 4096, /* the ABI keeps the values below for predefined handles */
    BH_HANDLES_PER_BLOCK = 1 << 12,
    BH_HANDLE_BLOCKS = 1 << 16
};

/* Returns the object's handle, which the application may use until it has given back as many as it
 * got. Both leave the references alone, and do not count predefined handles. */
void *bh_handle_hand_out(struct bh_object *object);
void bh_handle_take_back(struct bh_object *object);

/* How many the application holds of an object that is not predefined. */
int bh_handle_count_held(const struct bh_object *object);

/* Gives the object its handle, if it has none, without letting the application use it yet. */
void bh_handle_create(struct bh_object *object);

void bh_handle_free_slot(struct bh_object *object);

/* Makes the object's handle, if it has one, stale for good. Before the object is freed. */
static inline void bh_handle_retire(struct bh_object *object)
{
    if ((uintptr_t)object->handle >= BH_FIRST_HANDLE)
        bh_handle_free_slot(object);
}

struct bh_handle_slot {
    void *handle;
    struct bh_object *object;
    enum bh_object_kind kind; /* BH_OBJECT_NONE while it is free */
    atomic_int held;          /* while it is free: the index of the next free slot */
};

/* Blocks are never moved or freed, so a look-up takes no lock. The first is static, which saves
 * most look-ups a load. */
extern _Atomic(struct bh_handle_slot *) bh_handle_blocks[BH_HANDLE_BLOCKS] BH_HIDDEN;
extern struct bh_handle_slot bh_first_handle_block[BH_HANDLES_PER_BLOCK] BH_HIDDEN;

/* NULL if the table has no slot of that index. */
static inline struct bh_handle_slot *bh_handle_slot(const void *handle)
{
    uint32_t index = (uint32_t)(uintptr_t)handle - BH_FIRST_HANDLE;
    struct bh_handle_slot *block;

    if (bh_likely(index < BH_HANDLES_PER_BLOCK))
        return &bh_first_handle_block[index];
    if (bh_unlikely(index / BH_HANDLES_PER_BLOCK >= BH_HANDLE_BLOCKS))
        return NULL;
    /* Pairs with the store of a new block. */
    block =
        atomic_load_explicit(&bh_handle_blocks[index / BH_HANDLES_PER_BLOCK], memory_order_acquire);
    return bh_likely(block != NULL) ? &block[index % BH_HANDLES_PER_BLOCK] : NULL;
}

/* The object, or NULL unless the application holds `handle` and it is of this kind. */
static inline void *bh_handle_object(enum bh_object_kind kind, const void *handle)
{
    struct bh_handle_slot *slot = bh_handle_slot(handle);

    /* Relaxed: whoever passed the handle to this thread has synchronized with it. */
    return bh_likely(slot != NULL && slot->handle == handle && slot->kind == kind &&
                     atomic_load_explicit(&slot->held, memory_order_relaxed) > 0)
               ? slot->object
               : NULL;
}

/* The slot of a handle that was live when this call checked it. */
static inline struct bh_handle_slot *bh_handle_live_slot(const void *handle)
{
    uint32_t index = (uint32_t)(uintptr_t)handle - BH_FIRST_HANDLE;

    if (bh_likely(index < BH_HANDLES_PER_BLOCK))
        return &bh_first_handle_block[index];
    /* Relaxed: that check has seen the block. */
    return atomic_load_explicit(&bh_handle_blocks[index / BH_HANDLES_PER_BLOCK],
                                memory_order_relaxed) +
           index % BH_HANDLES_PER_BLOCK;
}

/* The inside of bh_handle_hand_out and bh_handle_free_slot, which requests use inline. */

enum {
    BH_NO_SLOT = -1
};

/* Free slots, as a stack, and the part of a block that was never used. */
struct bh_handle_pool {
    int first_free, next_unused;
};

extern struct bh_handle_pool bh_locked_handles BH_HIDDEN;

int bh_handle_take_unused(struct bh_handle_pool *pool) BH_COLD;

/* Relaxed, in these two: a slot's pool orders the writes to it. */
static BH_INLINE void bh_handle_assign(struct bh_handle_pool *pool, struct bh_object *object,
                                       int held)
{
    bool is_reused = bh_likely(pool->first_free != BH_NO_SLOT);
    uint32_t number =
        (uint32_t)(is_reused ? pool->first_free : bh_handle_take_unused(pool)) + BH_FIRST_HANDLE;
    struct bh_handle_slot *slot = bh_handle_live_slot((void *)(uintptr_t)number);

    bh_assert(slot->kind == BH_OBJECT_NONE && object->kind != BH_OBJECT_NONE);
    if (is_reused)
        pool->first_free = atomic_load_explicit(&slot->held, memory_order_relaxed);
    object->handle = slot->handle =
        (void *)((is_reused ? (uintptr_t)slot->handle : number) + ((uintptr_t)1 << 32));
    slot->object = object;
    slot->kind = object->kind;
    atomic_store_explicit(&slot->held, held, memory_order_relaxed);
}

static BH_INLINE void bh_handle_unassign(struct bh_handle_pool *pool, struct bh_object *object)
{
    struct bh_handle_slot *slot = bh_handle_live_slot(object->handle);

    bh_check(slot->object == object);
    slot->object = NULL;
    slot->kind = BH_OBJECT_NONE;
    atomic_store_explicit(&slot->held, pool->first_free, memory_order_relaxed);
    pool->first_free = (int)((uint32_t)(uintptr_t)object->handle - BH_FIRST_HANDLE);
    object->handle = NULL;
}

/* The integer form leaves out the generation. */
int bh_handle_to_int(const void *handle);
void *bh_handle_from_int(int number);

/* Sets the message that the argument `name` is the null handle, or else not a live `noun`;
 * evaluates to `code`. */
#define bh_handle_reject(code, name, is_null, noun)                                                \
    (bh_handle_explain(code, name, is_null, noun), (code))
void bh_handle_explain(int code, const char *name, bool is_null, const char *noun) BH_COLD;

#endif
