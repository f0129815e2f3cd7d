/* How a blocked call waits: it spins, then yields, then sleeps. Declared in
 * runtime/progress/progress.h. */
#include "runtime/progress/wait.h"

#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/util/futex.h"
#include "runtime/util/settings.h"

#include <limits.h>
#include <sched.h>

/* Idle rounds of pure spinning with a core of one's own: some 30 microseconds, which covers any
 * exchange with a running peer. After them a yield costs little, and lets other jobs run. */
enum {
    SPIN_ROUNDS = 1000,
    ROUNDS_BETWEEN_CHECKS = 64,
    /* On an oversubscribed node one yield may last as long as all others take to run, which is no
     * sign of a long wait. So the first ones do not count. */
    FIRST_YIELDS = 8
};

/* How long to yield before sleeping. A wake-up costs tens of microseconds, which is nothing after
 * the first; on an oversubscribed node each yielding rank also delays those with work. */
static const int64_t YIELD_WITH_OWN_CORE = 4 * BH_MILLISECOND;
static const int64_t YIELD_WHEN_OVERSUBSCRIBED = 500 * BH_MICROSECOND;

struct bh_frame_wait bh_frame_wait;

static struct {
    unsigned spin_rounds, first_yields;
    int64_t yield_time;
    unsigned idle_tests; /* calls of bh_progress_test in a row that found nothing */
} waiting;

void bh_progress_init(bool oversubscribed)
{
    bool automatic = bh_settings.wait == BH_WAIT_AUTO;

    bh_oversubscribed = oversubscribed;
    if (automatic) {
        waiting.spin_rounds = oversubscribed ? 0 : SPIN_ROUNDS;
        waiting.first_yields = oversubscribed ? FIRST_YIELDS : 0;
        waiting.yield_time = oversubscribed ? YIELD_WHEN_OVERSUBSCRIBED : YIELD_WITH_OWN_CORE;
    } else {
        waiting.spin_rounds = bh_settings.wait == BH_WAIT_SPIN ? UINT_MAX : 0;
        waiting.yield_time = bh_settings.wait == BH_WAIT_SLEEP ? 0 : INT64_MAX;
    }
    bh_frame_wait.spins = BH_MIN(waiting.spin_rounds, ROUNDS_BETWEEN_CHECKS);
}

static void yield(void)
{
    struct bh_lock_hold hold;

    /* After a context switch each page touched is a miss, that of the lock's counters too. */
    if (!bh_threaded) {
        sched_yield();
        return;
    }
    hold = bh_lock_suspend();
    sched_yield();
    bh_lock_resume(hold);
}

/* One round of progress that also wakes this rank's other threads if it got anything done. */
static inline bool advance(void)
{
    if (!bh_progress())
        return false;
    if (bh_unlikely(bh_threaded))
        bh_doorbell_ring_if_sleeping(bh_own_doorbell);
    return true;
}

static bool has_work(void)
{
    return bh_wakeup_pending || advance() || !bh_transport_arm();
}

static void wait_for_doorbell(unsigned seen, int64_t length)
{
    struct bh_lock_hold hold = bh_lock_suspend();

    bh_futex_wait(&bh_own_doorbell->futex, seen, length);
    bh_lock_resume(hold);
}

/* Returns true if there turned out to be work instead. */
static bool sleep_unless_busy(struct bh_waiter *waiter)
{
    struct bh_doorbell *own = bh_own_doorbell;
    int64_t longest = bh_progress_longest_sleep();
    int64_t length = BH_FIRST_SLEEP << (2 * BH_MIN(waiter->sleeps, 8));
    unsigned seen = bh_doorbell_reset(own);
    bool busy;

    own->sleepers++;
    busy = has_work();
    if (!busy) {
        wait_for_doorbell(seen, BH_FIRST_SLEEP);
        if (waiter->sleeps++ > 0 && own->futex == seen) {
            busy = has_work();
            if (!busy)
                wait_for_doorbell(seen, BH_MIN(length, longest));
        }
    }
    own->sleepers--;
    return busy;
}

static __attribute__((noinline)) void idle(struct bh_waiter *waiter)
{
    int64_t now = bh_now();

    bh_transport_check_liveness();
    if (waiter->idle_since == 0)
        waiter->idle_since = now;
    if (bh_wakeup_pending || (waiter->idle_rounds < waiting.spin_rounds && !bh_lock_is_wanted()))
        return;
    if (now - waiter->idle_since < waiting.yield_time)
        yield();
    else if (sleep_unless_busy(waiter))
        *waiter = (struct bh_waiter){0};
}

void bh_wait_step(struct bh_waiter *waiter)
{
    if (advance()) {
        *waiter = (struct bh_waiter){0};
        return;
    }
    waiter->idle_rounds = (waiter->idle_rounds + 1) & INT_MAX;
    if (waiter->idle_rounds < waiting.spin_rounds &&
        waiter->idle_rounds % ROUNDS_BETWEEN_CHECKS != 0) {
        /* A poll of the network is pause enough. */
        if (!bh_transport_prefetch() && bh_transport_poll_network == NULL)
            bh_cpu_relax();
    } else if (waiter->idle_rounds <= waiting.first_yields) {
        yield();
    } else {
        idle(waiter);
    }
}

/* With a core of its own, a rank that tests in a loop gives way once in SPIN_ROUNDS. */
static __attribute__((noinline)) void give_way(void)
{
    waiting.idle_tests = 0;
    bh_transport_check_liveness();
    yield();
}

bool bh_progress_test(void)
{
    int rounds = 0;

    while (rounds < BH_TRANSPORT_BACKLOG_POLLS && advance())
        rounds++;
    if (rounds > 0) {
        waiting.idle_tests = 0;
        return true;
    }
    if (bh_likely(waiting.idle_tests++ < waiting.spin_rounds) &&
        !(bh_unlikely(bh_threaded) && bh_lock_is_wanted()))
        return false;
    give_way();
    return true;
}
