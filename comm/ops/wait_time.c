#include "comm/ops/wait_time.h"

#include "runtime/progress/progress.h"

#include <pthread.h>

/* Time is charged in pieces of this size, to whomever the thread waits for as a piece fills up. */
#define CHARGE_AFTER BH_MILLISECOND

/* The atomics are relaxed: they are statistics, and tell of no other memory. */
static struct {
    pthread_t main_thread;
    int64_t uncharged;
    _Atomic int64_t total;
    int64_t taken; /* of `total` */
    pthread_mutex_t mutex;
    struct bh_wait_time charged; /* under the mutex */
} timing = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void bh_wait_time_init(void)
{
    timing.main_thread = pthread_self();
}

bool bh_is_main_thread(void)
{
    return pthread_equal(pthread_self(), timing.main_thread);
}

bool bh_wait_time_add(int64_t length)
{
    if (!bh_is_main_thread())
        return false;
    atomic_fetch_add_explicit(&timing.total, length, memory_order_relaxed);
    timing.uncharged += length;
    return timing.uncharged >= CHARGE_AFTER;
}

void bh_wait_time_merge(struct bh_wait_time *into, struct bh_awaited awaited)
{
    struct bh_awaited *least = into->awaited;

    for (struct bh_awaited *slot = least; slot < into->awaited + BH_AWAITED_SLOTS; slot++) {
        if (slot->peer == awaited.peer && slot->context == awaited.context) {
            slot->time += awaited.time;
            return;
        }
        least = slot->time < least->time ? slot : least;
    }
    if (awaited.time > 0)
        *least = awaited;
}

void bh_wait_time_charge(const struct bh_peer *peer, uint64_t context)
{
    pthread_mutex_lock(&timing.mutex);
    bh_wait_time_merge(&timing.charged, (struct bh_awaited){peer, context, timing.uncharged});
    pthread_mutex_unlock(&timing.mutex);
    timing.uncharged = 0;
}

struct bh_wait_time bh_wait_time_take(void)
{
    struct bh_wait_time time;

    pthread_mutex_lock(&timing.mutex);
    time = timing.charged;
    timing.charged = (struct bh_wait_time){0};
    pthread_mutex_unlock(&timing.mutex);
    time.total = atomic_load_explicit(&timing.total, memory_order_relaxed) - timing.taken;
    timing.taken += time.total;
    bh_progress_renew_timed_yields();
    return time;
}
