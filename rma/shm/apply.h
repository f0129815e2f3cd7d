/* Carries out an access on memory that this process can reach: its own, or that of a rank on its
 * node. Under the library lock.
 *
 * Accumulates on shared memory exclude each other with the target's mutex, so they can use the
 * vector kernels and any operator. Its holder does a bounded piece of work and waits for nothing,
 * and a waiter takes it from a holder that has died. */
#ifndef BH_RMA_SHM_APPLY_H
#define BH_RMA_SHM_APPLY_H

#include "coll/op/kernel.h"
#include "rma/shm/control.h"
#include "rma/window/access.h"

#include <string.h>

/* Under one hold of the mutex: a few hundred nanoseconds of work. */
enum {
    BH_RMA_PIECE_BYTES = 8192
};

/* The mutex that accumulates on the target need, or NULL if nobody else can be at work there. */
static inline atomic_uint *bh_rma_mutex_of(const struct bh_win *win,
                                           const struct bh_win_target *target)
{
    return win->shares_memory && target->lock != BH_LOCK_EXCLUSIVE ? &target->control->mutex : NULL;
}

void bh_rma_mutex_wait(const struct bh_win *win, atomic_uint *mutex) BH_COLD;

static inline void bh_rma_mutex_lock(const struct bh_win *win, atomic_uint *mutex)
{
    /* Pairs with bh_rma_mutex_unlock. */
    if (mutex != NULL && bh_unlikely(!atomic_compare_exchange_strong_explicit(
                             mutex, &(unsigned){0}, (unsigned)win->rank + 1, memory_order_acquire,
                             memory_order_relaxed)))
        bh_rma_mutex_wait(win, mutex);
}

static inline void bh_rma_mutex_unlock(atomic_uint *mutex)
{
    if (mutex != NULL)
        atomic_store_explicit(mutex, 0, memory_order_release);
}

/* As memmove. An element of up to 8 bytes takes one store, which a death cannot cut in half. */
static BH_INLINE void bh_rma_move(void *to, const void *from, size_t size)
{
    if (size == 8)
        memmove(to, from, 8);
    else if (size == 4)
        memmove(to, from, 4);
    else if (size == 2)
        memmove(to, from, 2);
    else
        memmove(to, from, size);
}

/* An atomic action on `count` packed elements of `unit` bytes at `at`, under the mutex. `kernel` is
 * NULL unless the action is an operation, `compare` unless it compares, and `old` unless it
 * fetches. */
static BH_INLINE void bh_rma_update(int action, bh_op_kernel *kernel, char *at, const void *operand,
                                    const void *compare, void *old, size_t count, size_t unit)
{
    if (old != NULL)
        bh_rma_move(old, at, count * unit);
    if (kernel != NULL)
        kernel(at, at, operand, count);
    else if (operand != NULL &&
             (action == BH_RMA_REPLACE || (compare != NULL && memcmp(at, compare, unit) == 0)))
        bh_rma_move(at, operand, count * unit);
}

/* The target's memory starts at `base`. Any buffer may be in device memory. Returns an error class,
 * with a message. */
int bh_rma_apply(const struct bh_win *win, const struct bh_win_target *target, void *base,
                 const struct bh_rma_access *access);

#endif
