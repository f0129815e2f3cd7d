/* Work stealing after a death on an oversubscribed node. The dead rank's exit holds a core for most
 * of a millisecond, and the kernel leaves the ranks that are queued behind it there: they have just
 * run, so it takes them for cache-hot. A waiting rank therefore moves them to its own core. */
#include "runtime/proc/failure.h"
#include "runtime/proc/identity.h"
#include "runtime/proc/job.h"
#include "runtime/progress/wait.h"
#include "runtime/transport/shm/shared_events.h"

#include <sched.h>

enum {
    /* With more ranks to a core, a round of yields takes as long as an exit. */
    MOST_RANKS_PER_CORE = 8,
    YIELDS_BEFORE_STEALING = 2
};

/* A rank that has not polled for this long is taken to be queued. */
static const int64_t QUEUED_AFTER = 200 * BH_MICROSECOND;

/* In place of the time of its poll: a rank that computes instead is moved only once. */
static const int64_t MOVED = INT64_MAX;

int64_t bh_steal_until;

static struct {
    /* For each death, as many as a core holds, so that a large node does not pile up on one. */
    int most, left;
} steals;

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

/* Narrowing the affinity moves the main thread at once, and widening it again does not. */
static void move_here(pid_t pid)
{
    int cpu = sched_getcpu();
    cpu_set_t allowed, here;

    if (pid == 0 || cpu < 0 || sched_getaffinity(pid, sizeof allowed, &allowed) != 0 ||
        !CPU_ISSET(cpu, &allowed))
        return;
    CPU_ZERO(&here);
    CPU_SET(cpu, &here);
    sched_setaffinity(pid, sizeof here, &here);
    sched_setaffinity(pid, sizeof allowed, &allowed);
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

        /* The exchange keeps a second rank from taking the narrow affinity for the usual one. */
        if (now - row->polled_at < QUEUED_AFTER || row->polls != 1 || bh_peer_at(rank)->dead ||
            atomic_exchange(&row->is_being_moved, true))
            continue;
        row->polled_at = MOVED;
        move_here(bh_identity_pid_of(bh_peer_address_at(rank)));
        row->is_being_moved = false;
        steals.left--;
    }
}
