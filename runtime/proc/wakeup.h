/* Waking a rank that sleeps inside an MPI call. It sleeps on its doorbell, a futex that the
 * shared-memory transport places in its segment so that peers can ring it too. Any thread. */
#ifndef BH_RUNTIME_PROC_WAKEUP_H
#define BH_RUNTIME_PROC_WAKEUP_H

#include "runtime/util/util.h"

#include <stdatomic.h>

struct bh_doorbell {
    atomic_uint sleepers; /* the owner's threads that sleep on `futex`, or are about to */
    atomic_uint futex;    /* odd once rung; only the owner's lock holder makes it even again */
};

/* In private memory until bh_segment_create moves it. */
extern struct bh_doorbell *bh_own_doorbell BH_HIDDEN;

void bh_doorbell_ring(struct bh_doorbell *doorbell);

/* No memory barrier separates the caller's stores from this load, since the fast path cannot afford
 * one. So a wake-up can be lost, and the owner's first sleep is short. */
static inline void bh_doorbell_ring_if_sleeping(struct bh_doorbell *doorbell)
{
    if (bh_unlikely(atomic_load_explicit(&doorbell->sleepers, memory_order_relaxed) != 0))
        bh_doorbell_ring(doorbell);
}

/* Makes the lock holder process the failure log and the posts, and wakes it. Never lost. */
void bh_wakeup(void);

/* Set by bh_wakeup, and cleared by bh_progress_process_wakeups. */
extern atomic_bool bh_wakeup_pending BH_HIDDEN;

#endif
