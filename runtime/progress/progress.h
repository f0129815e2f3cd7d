/* The progress engine: the library lock, polling, and waiting.
 *
 * All state of the layers above belongs to the lock holder: whichever application thread is inside
 * an MPI call, or else the progress thread (thread.h). Where there can be two, the library lock
 * admits one at a time. Other threads never take that lock: they post work with bh_progress_post.
 * All else here needs the lock. */
#ifndef BH_RUNTIME_PROGRESS_PROGRESS_H
#define BH_RUNTIME_PROGRESS_PROGRESS_H

#include "runtime/proc/job.h"
#include "runtime/proc/wakeup.h"
#include "runtime/transport/shm/ring.h"
#include "runtime/util/assert.h"
#include "runtime/util/list.h"

#include <stdatomic.h>

/* Whether the level is MPI_THREAD_MULTIPLE, and whether the lock is in use. */
extern bool bh_threaded BH_HIDDEN, bh_locking BH_HIDDEN;

/* From the entry point that sets the thread level, which must end with bh_unlock. */
void bh_lock_set_threaded(bool threaded);

void bh_lock_acquire(void);
void bh_lock_release(void);

/* The MPI call that holds the lock, as "MPI_Recv". */
extern const char *bh_current_call BH_HIDDEN;

/* For assertions. While the lock is not in use every thread but the service thread counts. */
bool bh_lock_is_held(void);
#define bh_assert_locked() bh_assert(bh_lock_is_held())

/* The lock nests, so the library may call its own entry points. */
static inline void bh_lock(void)
{
    if (bh_unlikely(bh_locking))
        bh_lock_acquire();
}

static inline void bh_unlock(void)
{
    if (bh_unlikely(bh_locking))
        bh_lock_release();
}

/* Drop the lock entirely, however deeply it is held, and take it back. The application's callbacks
 * run between the two: one may wait for a lock of the application's, whose holder is calling MPI.
 */
struct bh_lock_hold {
    int depth;
    const char *call;
    bool is_waiting;
};
struct bh_lock_hold bh_lock_drop(void);
void bh_lock_resume(struct bh_lock_hold hold);

/* Work to run from the top of progress, where it may start and abandon transfers and drop the lock.
 * So other threads may run inside every function below that runs tasks. */
struct bh_task {
    struct bh_list link; /* bh_list_init it once; bh_list_remove withdraws the task */
    void (*run)(struct bh_task *task);
};

/* Runs `task` once, before the current or next bh_progress returns. Harmless if it is queued. */
void bh_task_defer(struct bh_task *task);

/* For a task that is about to call the application: true on the progress thread, where the task
 * must return instead. It then runs again on a thread of the application. */
bool bh_task_postpone(struct bh_task *task);

/* For a non-blocking call that has begun work which is worth a system call: has the progress
 * thread, if there is one, take over as soon as the call returns. */
extern atomic_bool bh_progress_is_expected BH_HIDDEN;
static inline void bh_progress_expect(void)
{
    /* Relaxed: a hint, which this thread reads itself when it releases the lock. */
    atomic_store_explicit(&bh_progress_is_expected, true, memory_order_relaxed);
}

/* Any thread: has the lock holder call `run` with a copy of `data`, in the order of posting. */
void bh_progress_post(void (*run)(const void *data, size_t size), const void *data, size_t size);

/* Processes all entries of the failure log: receives what each failed peer had sent, closes its
 * connections and runs the hooks. Progress calls it; so may a task, but not a frame's handler. */
void bh_progress_failures(void);

/* Answers bh_wakeup: processes failures and posts, and then runs the tasks. */
void bh_progress_process_wakeups(void);

/* Processes failures and posts without polling the transports: one load when there are none. */
static inline void bh_progress_check(void)
{
    /* Relaxed: bh_progress_process_wakeups synchronizes with bh_wakeup. */
    if (bh_unlikely(atomic_load_explicit(&bh_wakeup_pending, memory_order_relaxed)))
        bh_progress_process_wakeups();
}

/* `poll` runs in every bh_progress until it is removed, and returns whether it got anything done.
 * While one is registered a waiting rank sleeps only briefly. */
struct bh_poller {
    struct bh_list link;
    bool (*poll)(struct bh_poller *poller);
};
void bh_poller_add(struct bh_poller *poller);

/* One round of all pending work. Returns whether anything happened. */
bool bh_progress(void);

/* The rest of bh_progress_test, after a first round that got something done, or did not. */
bool bh_test_go_on(void);
bool bh_test_idle(void);

/* How many more calls of bh_progress_test may find nothing before one gives way. */
extern int bh_idle_tests_left BH_HIDDEN;

/* bh_progress for a call that does not block. Gives way to other ranks that share the core when
 * nothing happened, since the application may be testing in a loop. False means that no state
 * has changed. Inline, since each call that a poll of the network returns through is a
 * mispredicted branch. */
static BH_INLINE bool bh_progress_test(void)
{
    if (bh_progress())
        return bh_test_go_on();
    return bh_unlikely(--bh_idle_tests_left < 0 || bh_threaded) && bh_test_idle();
}

/* Zero one, then:  while (!condition) bh_wait_step(&waiter);  The lock is released in between. */
struct bh_waiter {
    unsigned idle_rounds;
    unsigned sleeps;    /* sleeps since the last progress */
    int64_t idle_since; /* 0 until the clock was first read */
};
void bh_wait_step(struct bh_waiter *waiter);

/* On an oversubscribed node one yield may last as long as all others take to run, which is no sign
 * of a long wait. So a wait's first steps only yield. */
enum {
    BH_FIRST_YIELDS = 8
};

/* Their callers may time as many of those steps as this says. Reading the clock after a context
 * switch is dear, so the count is renewed only at intervals, by any thread. */
extern atomic_int bh_yields_to_time BH_HIDDEN;
void bh_progress_renew_timed_yields(void);

extern struct bh_frame_wait {
    unsigned spins, yields, calls;
} bh_frame_wait BH_HIDDEN;
bool bh_yield_for_frame(const struct bh_ring_reader *reader);

static inline bool bh_round_is_due(void)
{
    enum {
        CALLS_BETWEEN_ROUNDS = 32
    };

    return bh_unlikely(++bh_frame_wait.calls % CALLS_BETWEEN_ROUNDS == 0);
}

/* Whether the ring has a frame, after looking at it alone: for a microsecond or two if this rank
 * has a core, and else between a few yields. False now and then in any case, so that the caller's
 * next wait polls all else. */
static BH_INLINE bool bh_wait_for_frame(const struct bh_ring_reader *reader)
{
    if (bh_round_is_due())
        return false;
    for (unsigned spins = bh_frame_wait.spins; !bh_ring_has_frame(reader); spins--) {
        if (spins == 0)
            return bh_frame_wait.yields > 0 && bh_yield_for_frame(reader);
        if (bh_list_is_empty(&bh_rings_to_prefetch) || !bh_ring_prefetch())
            bh_cpu_relax();
    }
    return true;
}

/* The same for any ring. Returns the one that has a frame, or NULL. */
struct bh_ring_reader *bh_wait_for_any_frame(void);

/* Chooses how to wait, once the peers are known. */
void bh_progress_init(int ranks_per_core);

#endif
