/* Work stealing after a death on an oversubscribed node. The dead rank's exit holds a core for most
 * of a millisecond, and the kernel leaves the ranks that are queued behind it there: they have just
 * run, so it takes them for cache-hot. A waiting rank therefore moves them to its own core, by
 * narrowing their affinity. Only a thread inside bh_yield is moved, and it widens its affinity
 * again before it returns, so the program does not run with the narrow one, unless the thief
 * stalls midway for longer than LONGEST_MOVE. */
#include "runtime/proc/failure.h"
#include "runtime/proc/identity.h"
#include "runtime/proc/job.h"
#include "runtime/progress/wait.h"
#include "runtime/transport/shm/shared_events.h"

#include <sched.h>
#include <unistd.h>

enum {
    /* With more ranks to a core, a round of yields takes as long as an exit. */
    MOST_RANKS_PER_CORE = 8,
    YIELDS_BEFORE_STEALING = 2
};

/* A row's `yielder` is 0, or the id of a thread that may be moved, or one of these in turn. */
enum {
    CLAIMED = -1,
    SAVED = -2, /* the row has the thread's affinity */
    MOVED = -3,
    /* The thief has died or frozen midway. For good, since it may yet go on. */
    ABANDONED = -4
};

/* A rank that has not polled for this long is taken to be queued. */
static const int64_t QUEUED_AFTER = 200 * BH_MICROSECOND;

/* How long a thread waits for its thief to finish. */
static const int64_t LONGEST_MOVE = 50 * BH_MILLISECOND;

int64_t bh_steal_until;

static struct {
    /* For each death, as many as a core holds, so that a large node does not pile up on one. */
    atomic_int most;
    int left;
} steals;

static _Thread_local int thread_id;

static void on_failure(struct bh_peer *peer)
{
    if (steals.most == 0 || bh_shared_events == NULL || !bh_peer_is_on_this_node(peer))
        return;
    steals.left = steals.most;
    bh_steal_until = bh_now() + BH_RECOVERY_TIME;
}

void bh_steal_init(int ranks_per_core)
{
    steals.most = ranks_per_core <= MOST_RANKS_PER_CORE ? ranks_per_core : 0;
    bh_failure_on_processed(on_failure);
}

static bool change(struct bh_shared_events_row *row, int from, int to)
{
    return atomic_compare_exchange_strong(&row->yielder, &from, to);
}

static BH_COLD void end_move(struct bh_shared_events_row *row)
{
    int state;

    for (int64_t end = bh_now() + LONGEST_MOVE; row->yielder != MOVED && bh_now() < end;)
        sched_yield();
    state = atomic_exchange(&row->yielder, ABANDONED);
    if (state != CLAIMED)
        sched_setaffinity(0, sizeof row->affinity, &row->affinity);
    if (state == MOVED)
        row->yielder = 0;
}

void bh_yield(void)
{
    struct bh_shared_events_row *row;

    if (steals.most == 0 || bh_shared_events == NULL) {
        sched_yield();
        return;
    }
    if (bh_unlikely(thread_id == 0))
        thread_id = gettid();
    row = &bh_shared_events->rows[bh_job.rank];

    bool may_be_moved = change(row, 0, thread_id);
    sched_yield();
    if (may_be_moved && !change(row, thread_id, 0))
        end_move(row);
}

static bool move_here(struct bh_shared_events_row *row)
{
    int thread = row->yielder, cpu = sched_getcpu();
    cpu_set_t here;

    if (thread <= 0 || cpu < 0 || sched_getaffinity(thread, sizeof here, &here) != 0 ||
        !CPU_ISSET(cpu, &here) || !change(row, thread, CLAIMED))
        return false;
    /* Again, since only now it cannot change. */
    if (sched_getaffinity(thread, sizeof row->affinity, &row->affinity) != 0 ||
        !change(row, CLAIMED, SAVED))
        return false;
    CPU_ZERO(&here);
    CPU_SET(cpu, &here);
    sched_setaffinity(thread, sizeof here, &here);
    if (!change(row, SAVED, MOVED))
        sched_setaffinity(thread, sizeof row->affinity, &row->affinity);
    return true;
}

void bh_steal_ranks(unsigned idle_rounds)
{
    int64_t now = bh_now();

    if (now >= bh_steal_until) {
        bh_steal_until = 0;
        return;
    }
    bh_shared_events->rows[bh_job.rank].polled_at = now;
    if (idle_rounds < YIELDS_BEFORE_STEALING)
        return;
    for (int rank = 0; rank < bh_job.size && steals.left > 0; rank++) {
        struct bh_shared_events_row *row = &bh_shared_events->rows[rank];

        /* In another pid namespace its thread's id means some other thread. */
        if (now - row->polled_at >= QUEUED_AFTER && row->yielder > 0 && !bh_peer_at(rank)->dead &&
            bh_identity_pid_of(bh_peer_address_at(rank)) != 0)
            steals.left -= move_here(row);
    }
}
