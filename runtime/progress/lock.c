/* The library lock, declared in runtime/progress/progress.h. */
#include "runtime/control/service.h"
#include "runtime/progress/progress.h"
#include "runtime/progress/wait.h"

#include <pthread.h>

bool bh_threaded, bh_locking;
const char *bh_current_call;
atomic_bool bh_progress_is_expected;
struct bh_doorbell bh_progress_thread_doorbell;

static struct {
    pthread_mutex_t mutex;
    atomic_int contenders;
    atomic_uint calls; /* that have ended; only the holder writes it */
    int waiting;       /* threads that have suspended it in a wait */
    bool is_shared;    /* with the progress thread */
} lock = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};

static _Thread_local int depth;

static void take(void)
{
    if (pthread_mutex_trylock(&lock.mutex) == 0)
        return;
    lock.contenders++;
    pthread_mutex_lock(&lock.mutex);
    lock.contenders--;
}

/* Turns locking on or off inside a call, which then holds the lock or does not. */
static void update_locking(void)
{
    bool is_needed = bh_threaded || lock.is_shared;

    if (is_needed == bh_locking)
        return;
    bh_locking = is_needed;
    if (is_needed)
        take();
    else if (depth > 0)
        pthread_mutex_unlock(&lock.mutex);
    depth = is_needed;
}

void bh_lock_set_threaded(bool threaded)
{
    __atomic_store_n(&bh_threaded, threaded, __ATOMIC_RELAXED); /* the reporter reads it */
    update_locking();
}

void bh_lock_set_shared(bool shared)
{
    lock.is_shared = shared;
    update_locking();
}

void bh_lock_acquire(void)
{
    if (depth++ == 0)
        take();
}

/* The application gets control. */
static void leave(void)
{
    /* Relaxed, here and for `calls`: they are hints, and the progress thread's naps are bounded. */
    bool wakes =
        lock.is_shared && atomic_load_explicit(&bh_progress_is_expected, memory_order_relaxed);

    atomic_store_explicit(&lock.calls, bh_lock_call_count() + 1, memory_order_relaxed);
    if (wakes)
        atomic_store_explicit(&bh_progress_is_expected, false, memory_order_relaxed);
    pthread_mutex_unlock(&lock.mutex);
    /* This call may have completed what a sleeping thread waits for. */
    bh_doorbell_ring_if_sleeping(bh_own_doorbell);
    if (wakes)
        bh_doorbell_ring(&bh_progress_thread_doorbell);
}

void bh_lock_release(void)
{
    /* Another thread's call may have begun before there was a lock to take. */
    if (depth > 0 && --depth == 0)
        leave();
}

struct bh_lock_hold bh_lock_suspend(void)
{
    struct bh_lock_hold hold = {depth, bh_current_call, depth > 0};

    if (depth > 0) {
        depth = 0;
        lock.waiting++;
        pthread_mutex_unlock(&lock.mutex);
    }
    return hold;
}

struct bh_lock_hold bh_lock_drop(void)
{
    struct bh_lock_hold hold = {depth, bh_current_call};

    if (depth > 0) {
        depth = 0;
        leave();
    }
    return hold;
}

/* A callback may have turned locking on or off. */
void bh_lock_resume(struct bh_lock_hold hold)
{
    if (bh_locking) {
        take();
        depth = BH_MAX(hold.depth, 1);
        lock.waiting -= hold.is_waiting;
    }
    bh_current_call = hold.call;
}

bool bh_lock_borrow(void)
{
    if (bh_lock_is_wanted() || pthread_mutex_trylock(&lock.mutex) != 0)
        return false;
    depth = 1;
    if (lock.waiting == 0)
        return true;
    bh_lock_give_back();
    return false;
}

void bh_lock_give_back(void)
{
    depth = 0;
    pthread_mutex_unlock(&lock.mutex);
}

unsigned bh_lock_call_count(void)
{
    return atomic_load_explicit(&lock.calls, memory_order_relaxed);
}

bool bh_lock_is_held(void)
{
    return !bh_service_is_this_thread() && (!bh_locking || depth > 0);
}

bool bh_lock_is_wanted(void)
{
    /* Relaxed: only a hint to give way. */
    return atomic_load_explicit(&lock.contenders, memory_order_relaxed) > 0;
}
