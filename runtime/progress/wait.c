/* How a blocked call waits: it spins, then yields, then sleeps. Declared in
 * runtime/progress/progress.h. */
#include "runtime/progress/wait.h"

#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/shared_events.h"
#include "runtime/util/futex.h"
#include "runtime/util/settings.h"

#include <limits.h>

/* Idle rounds of pure spinning with a core of one's own: some 30 microseconds, which covers any
 * exchange with a running peer. After them a yield costs little, and lets other jobs run. */
enum {
    SPIN_ROUNDS = 1000,
    ROUNDS_BETWEEN_CHECKS = 64,
    YIELDS_FOR_FRAME = 4,
    YIELDS_BEFORE_LIVENESS = 2,
    /* Between two renewals, shared by the ranks of a core. */
    TIMED_YIELDS_PER_CORE = 2048
};

/* How long to yield before sleeping. A wake-up costs tens of microseconds, which is nothing after
 * the first; on an oversubscribed node each yielding rank also delays those with work. */
static const int64_t YIELD_WITH_OWN_CORE = 4 * BH_MILLISECOND;
static const int64_t YIELD_WHEN_OVERSUBSCRIBED = 500 * BH_MICROSECOND;

struct bh_frame_wait bh_frame_wait;
atomic_int bh_yields_to_time;
int bh_idle_tests_left;

static struct {
    unsigned spin_rounds, first_yields;
    int64_t yield_time;
    atomic_int timed_yields;
} waiting;

void bh_progress_init(int ranks_per_core)
{
    bool automatic = bh_settings.wait == BH_WAIT_AUTO, oversubscribed = ranks_per_core > 1;

    bh_oversubscribed = oversubscribed;
    waiting.timed_yields = oversubscribed ? TIMED_YIELDS_PER_CORE / ranks_per_core : 0;
    if (automatic) {
        waiting.spin_rounds = oversubscribed ? 0 : SPIN_ROUNDS;
        waiting.first_yields = oversubscribed ? BH_FIRST_YIELDS : 0;
        waiting.yield_time = oversubscribed ? YIELD_WHEN_OVERSUBSCRIBED : YIELD_WITH_OWN_CORE;
    } else {
        waiting.spin_rounds = bh_settings.wait == BH_WAIT_SPIN ? UINT_MAX : 0;
        waiting.yield_time = bh_settings.wait == BH_WAIT_SLEEP ? 0 : INT64_MAX;
    }
    bh_frame_wait.spins = BH_MIN(waiting.spin_rounds, ROUNDS_BETWEEN_CHECKS);
    bh_frame_wait.yields = BH_MIN(waiting.first_yields, YIELDS_FOR_FRAME);
    bh_steal_init(automatic && oversubscribed ? ranks_per_core : 0);
}

void bh_progress_renew_timed_yields(void)
{
    bh_yields_to_time = waiting.timed_yields;
}

/* It touches few pages, each of which is a miss after a context switch. But it cannot drop the
 * lock, and nobody times it. */
bool bh_yield_for_frame(const struct bh_ring_reader *reader)
{
    if (bh_locking || bh_yields_to_time > 0)
        return false;
    for (unsigned yields = bh_frame_wait.yields; yields > 0 && !bh_wakeup_pending; yields--) {
        bh_yield();
        if (bh_ring_has_frame(reader))
            return true;
    }
    return false;
}

struct bh_ring_reader *bh_wait_for_any_frame(void)
{
    unsigned spins = bh_transport_poll_network == NULL ? bh_frame_wait.spins : 0;
    struct bh_ring_reader *reader;

    if (bh_round_is_due())
        return NULL;
    while ((reader = bh_ring_find_frame()) == NULL && spins-- > 0)
        if (!bh_transport_prefetch())
            bh_cpu_relax();
    return reader;
}

static void yield(void)
{
    struct bh_lock_hold hold;

    /* After a context switch each page touched is a miss, that of the lock's counters too. */
    if (!bh_threaded) {
        bh_yield();
        return;
    }
    hold = bh_lock_suspend();
    bh_yield();
    bh_lock_resume(hold);
}

static inline void wake_threads(void)
{
    if (bh_unlikely(bh_threaded))
        bh_doorbell_ring_if_sleeping(bh_own_doorbell);
}

/* One round of progress that also wakes this rank's other threads if it got anything done. */
static inline bool advance(void)
{
    if (!bh_progress())
        return false;
    wake_threads();
    return true;
}

static bool has_work(void)
{
    bh_shared_events_poll();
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
    bh_shared_events_count_sleepers(1);
    busy = has_work();
    if (!busy) {
        wait_for_doorbell(seen, BH_FIRST_SLEEP);
        if (waiter->sleeps++ > 0 && own->futex == seen) {
            busy = has_work();
            if (!busy)
                wait_for_doorbell(seen, BH_MIN(length, longest));
        }
    }
    bh_shared_events_count_sleepers(-1);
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
    if (bh_unlikely(bh_steal_until != 0))
        bh_steal_ranks(waiter->idle_rounds);
    bh_shared_events_poll();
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
        /* The thread that watches a dead rank may be queued behind its exit. */
        if (waiter->idle_rounds == YIELDS_BEFORE_LIVENESS + 1)
            bh_transport_check_liveness();
        yield();
    } else {
        idle(waiter);
    }
}

static void renew_idle_tests(void)
{
    bh_idle_tests_left = (int)BH_MIN(waiting.spin_rounds, INT_MAX);
}

/* With a core of its own, a rank that tests in a loop gives way once in SPIN_ROUNDS. */
static __attribute__((noinline)) void give_way(void)
{
    renew_idle_tests();
    bh_shared_events_poll();
    bh_transport_check_liveness();
    yield();
}

bool bh_test_go_on(void)
{
    wake_threads();
    for (int rounds = 1; rounds < BH_TRANSPORT_BACKLOG_POLLS && advance(); rounds++)
        continue;
    renew_idle_tests();
    return true;
}

bool bh_test_idle(void)
{
    if (bh_idle_tests_left >= 0 && !bh_lock_is_wanted())
        return false;
    give_way();
    return true;
}
