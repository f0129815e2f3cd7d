/* What progress, the library lock and waiting need of each other. Private to runtime/. */
#ifndef BH_RUNTIME_PROGRESS_WAIT_H
#define BH_RUNTIME_PROGRESS_WAIT_H

#include "runtime/progress/progress.h"

/* A sender reads `sleepers` without a memory barrier, so a wake-up can be lost. The first futex
 * wait of each sleep is therefore short, and followed by another poll. */
#define BH_FIRST_SLEEP (200 * BH_MICROSECOND)
#define BH_LONGEST_SLEEP (100 * BH_MILLISECOND)

/* Less than that while some work is pending that no event will announce, as room in a full ring. */
int64_t bh_progress_longest_sleep(void);

/* steal.c. A wait calls bh_steal_ranks at each step while bh_steal_until is not 0. */
extern int64_t bh_steal_until BH_HIDDEN;
void bh_steal_init(int ranks_per_core);
void bh_steal_ranks(unsigned idle_rounds);

/* sched_yield, during which another rank may move this thread. It needs no lock. */
void bh_yield(void);

/* Drops the posts that never ran. */
void bh_progress_fini(void);

/* As bh_lock_drop, for a thread that has done nothing that a sleeping one could wait for. */
struct bh_lock_hold bh_lock_suspend(void);

/* Whether another thread is waiting for the lock. */
bool bh_lock_is_wanted(void);

/* Whether the progress thread exists. Like bh_lock_set_threaded. */
void bh_lock_set_shared(bool shared);

/* For the progress thread: takes the lock unless a thread of the application holds it, wants it, or
 * has suspended it to wait. */
bool bh_lock_borrow(void);
void bh_lock_give_back(void);

/* Any thread: how often the application has left MPI. */
unsigned bh_lock_call_count(void);

/* The progress thread naps on it. It rings when the application leaves MPI, if progress is
 * expected.
 */
extern struct bh_doorbell bh_progress_thread_doorbell;
extern _Thread_local bool bh_is_progress_thread;

/* Makes a doorbell even again, and returns the value to sleep on. One thread at a time. */
static inline unsigned bh_doorbell_reset(struct bh_doorbell *doorbell)
{
    unsigned seen = doorbell->futex;

    if ((seen & 1) != 0)
        doorbell->futex = ++seen;
    return seen;
}

#endif
