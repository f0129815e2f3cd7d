#include "rma/shm/apply.h"

#include "comm/device/view.h"
#include "runtime/proc/job.h"

#include <sched.h>

enum {
    SPINS_BEFORE_YIELDING = 1000
};

/* It makes no progress, so a frame handler may wait here: other threads log the holder's death, and
 * evict one that is frozen. */
void bh_rma_mutex_wait(const struct bh_win *win, atomic_uint *mutex)
{
    for (int spins = bh_oversubscribed ? SPINS_BEFORE_YIELDING / 10 : SPINS_BEFORE_YIELDING;;) {
        unsigned holder = atomic_load_explicit(mutex, memory_order_relaxed);
        bool is_dead = holder != 0 && win->targets[holder - 1].peer->dead;

        if (is_dead)
            bh_win_fence_off(win->targets[holder - 1].peer);
        if ((holder == 0 || is_dead) &&
            atomic_compare_exchange_strong(mutex, &holder, (unsigned)win->rank + 1))
            return;
        if (spins == 0) {
            sched_yield();
        } else {
            spins--;
            bh_cpu_relax();
        }
    }
}

/* Bytes [offset, offset + size) of the packed form: in place, or else copied to `room`. */
static char *packed(const struct bh_buffer *buffer, size_t offset, size_t size, char *room)
{
    if (buffer->type->contiguous)
        return bh_rma_bytes(buffer) + offset;
    bh_buffer_pack(buffer, offset, room, size);
    return room;
}

/* All buffers are the host's. */
static void update_in_pieces(const struct bh_win *win, atomic_uint *mutex,
                             const struct bh_rma_access *access)
{
    char current[BH_RMA_PIECE_BYTES], operands[BH_RMA_PIECE_BYTES], old[BH_RMA_PIECE_BYTES];
    bh_op_kernel *kernel =
        access->action < BH_RMA_REPLACE ? bh_kernel_of(access->action, access->basic) : NULL;
    const char *compare = access->compare.type != NULL ? bh_rma_bytes(&access->compare) : NULL;
    size_t unit = access->basic->size, step = BH_RMA_PIECE_BYTES / unit * unit;
    bool writes = bh_rma_action_writes(access->action), fetches = access->result.type != NULL;

    for (size_t offset = 0; offset < access->size; offset += step) {
        size_t size = BH_MIN(step, access->size - offset);
        const char *operand = writes ? packed(&access->origin, offset, size, operands) : NULL;
        char *at;

        bh_rma_mutex_lock(win, mutex);
        at = packed(&access->target, offset, size, current);
        bh_rma_update(access->action, kernel, at, operand, compare, fetches ? old : NULL,
                      size / unit, unit);
        if (at == current && writes)
            bh_buffer_unpack(&access->target, offset, current, size);
        bh_rma_mutex_unlock(mutex);
        if (fetches)
            bh_buffer_unpack(&access->result, offset, old, size);
    }
}

/* A window in device memory has no mutex: only its owner touches it, under the library lock. */
static int update_anywhere(const struct bh_win *win, atomic_uint *mutex,
                           struct bh_rma_access *access)
{
    struct bh_rma_host_copy target = {0};
    struct bh_rma_staging staging;
    int error = bh_rma_staging_open(&staging, access);

    if (error == MPI_SUCCESS)
        error = bh_rma_host_copy_open(&target, &access->target, access->size, true);
    if (error == MPI_SUCCESS)
        update_in_pieces(win, mutex, access);
    error =
        bh_rma_host_copy_close(&target, access->size, bh_rma_action_writes(access->action), error);
    return bh_rma_staging_close(&staging, access->size, error);
}

int bh_rma_apply(const struct bh_win *win, const struct bh_win_target *target, void *base,
                 const struct bh_rma_access *access)
{
    struct bh_buffer memory = {(void *)((uintptr_t)base + (uintptr_t)access->target.base),
                               access->target.count, access->target.type};
    struct bh_rma_access placed;

    if (access->action == BH_RMA_PUT)
        return bh_buffer_copy_anywhere(&memory, &access->origin, access->size);
    if (access->action == BH_RMA_GET)
        return bh_buffer_copy_anywhere(&access->result, &memory, access->size);
    placed = *access;
    placed.target = memory;
    if (bh_gpu_is_possible())
        return update_anywhere(win, bh_rma_mutex_of(win, target), &placed);
    update_in_pieces(win, bh_rma_mutex_of(win, target), &placed);
    return MPI_SUCCESS;
}
