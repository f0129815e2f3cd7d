#include "comm/object/object.h"

#include "runtime/util/log.h"

#include <pthread.h>

_Atomic(struct bh_handle_slot *) bh_handle_blocks[BH_HANDLE_BLOCKS];
struct bh_handle_slot bh_first_handle_block[BH_HANDLES_PER_BLOCK];

/* Two pools, so that a request's handle costs no mutex. */
struct bh_handle_pool bh_locked_handles = {BH_NO_SLOT};
static struct {
    struct bh_handle_pool any_thread;
    pthread_mutex_t any_thread_mutex;
    atomic_int block_count;
} table = {{BH_NO_SLOT}, PTHREAD_MUTEX_INITIALIZER};

static struct bh_handle_pool *enter_pool(const struct bh_object *object)
{
    if (bh_likely(object->kind != BH_OBJECT_INFO && object->kind != BH_OBJECT_ERRHANDLER))
        return &bh_locked_handles;
    pthread_mutex_lock(&table.any_thread_mutex);
    return &table.any_thread;
}

static void leave_pool(const struct bh_handle_pool *pool)
{
    if (bh_unlikely(pool == &table.any_thread))
        pthread_mutex_unlock(&table.any_thread_mutex);
}

/* Relaxed: a slot's pool orders the writes to it. */
static int get_held(const struct bh_handle_slot *slot)
{
    return atomic_load_explicit(&slot->held, memory_order_relaxed);
}

int bh_handle_take_unused(struct bh_handle_pool *pool)
{
    if (pool->next_unused % BH_HANDLES_PER_BLOCK == 0) {
        int block = table.block_count++;

        if (block >= BH_HANDLE_BLOCKS)
            bh_die("the program holds %d MPI objects, which is the limit; free some",
                   BH_HANDLE_BLOCKS * BH_HANDLES_PER_BLOCK);
        if (block > 0)
            bh_handle_blocks[block] =
                bh_alloc(BH_HANDLES_PER_BLOCK * sizeof(struct bh_handle_slot));
        pool->next_unused = block * BH_HANDLES_PER_BLOCK;
    }
    return pool->next_unused++;
}

static BH_INLINE void add_held(struct bh_object *object, int change)
{
    struct bh_handle_pool *pool = enter_pool(object);

    if (object->handle == NULL) {
        bh_handle_assign(pool, object, change);
    } else if ((uintptr_t)object->handle >= BH_FIRST_HANDLE) {
        struct bh_handle_slot *slot = bh_handle_live_slot(object->handle);

        bh_assert(slot->object == object && get_held(slot) + change >= 0);
        atomic_store_explicit(&slot->held, get_held(slot) + change, memory_order_relaxed);
    }
    leave_pool(pool);
}

void bh_handle_create(struct bh_object *object)
{
    add_held(object, 0);
}

void *bh_handle_hand_out(struct bh_object *object)
{
    add_held(object, 1);
    return object->handle;
}

void bh_handle_take_back(struct bh_object *object)
{
    bh_assert(object->handle != NULL);
    add_held(object, -1);
}

int bh_handle_count_held(const struct bh_object *object)
{
    return get_held(bh_handle_live_slot(object->handle));
}

void bh_handle_free_slot(struct bh_object *object)
{
    struct bh_handle_pool *pool = enter_pool(object);

    bh_handle_unassign(pool, object);
    leave_pool(pool);
}

int bh_handle_to_int(const void *handle)
{
    return (int)(uint32_t)(uintptr_t)handle;
}

void *bh_handle_from_int(int number)
{
    void *handle = (void *)(uintptr_t)(uint32_t)number;
    const struct bh_handle_slot *slot = bh_handle_slot(handle);

    return slot != NULL && slot->handle != NULL ? slot->handle : handle;
}

void bh_handle_explain(int code, const char *name, bool is_null, const char *noun)
{
    if (is_null)
        bh_error_explain(code, "%s is the null %s", name, noun);
    else
        bh_error_explain(code, "%s is not a live %s; it was freed, or never created", name, noun);
}
