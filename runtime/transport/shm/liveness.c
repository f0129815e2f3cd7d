/* This is a bare robust futex rather than a pthread mutex, because watchers must be able to
 * test it with one load, and to stop waiting, without ever owning it. */
#include "runtime/transport/shm/liveness.h"

#include "runtime/proc/failure.h"
#include "runtime/proc/wakeup.h"
#include "runtime/transport/shm/segment.h"
#include "runtime/util/futex.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

/* The futex holds its thread's id while the rank lives. The kernel replaces that with
 * FUTEX_OWNER_DIED; a finalizing rank with this. */
enum {
    FINALIZED = 0
};

/* A wake-up can come just before the watcher sleeps. It then watches the wrong rank for at most
 * this long, while the control connections still detect a failure. */
static const int64_t RECHECK = 500 * BH_MILLISECOND;

static struct {
    pthread_t thread; /* holds this rank's futex, and watches its successor's */
    int thread_id;
    sem_t held, may_watch;
    atomic_bool stopping, stopped;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;

    pthread_mutex_t mutex;          /* for `watched` */
    struct bh_segment *watched;     /* mapped while it is set */
    _Atomic(struct bh_peer *) peer; /* its owner, or an earlier one */
    atomic_uint idle_futex;         /* what the thread sleeps on when there is no successor */
} watcher = {.mutex = PTHREAD_MUTEX_INITIALIZER};

bool bh_liveness_check(struct bh_peer *owner, struct bh_segment *segment)
{
    /* Pairs with the kernel's, or the finalizing owner's, store after its last message. */
    unsigned liveness = atomic_load_explicit(&segment->liveness, memory_order_acquire);

    if (bh_likely((liveness & FUTEX_TID_MASK) != 0))
        return true;
    if ((liveness & FUTEX_OWNER_DIED) != 0) {
        if (!owner->dead)
            bh_failure_declare(owner, BH_DETECTED_BY_LIVENESS);
    } else if (!atomic_exchange(&owner->finalized, true)) {
        bh_wakeup();
    }
    return false;
}

static bool can_watch(const struct bh_peer *peer)
{
    return !peer->segment_is_gone && bh_peer_is_on_this_node(peer) &&
           peer->address->segment_fd >= 0;
}

/* The living process on this node with the next higher id, wrapping around. */
static struct bh_peer *successor(void)
{
    struct bh_peer *best = NULL;

    for (int i = bh_peer_used_count() - 1; i >= 0; i--) {
        struct bh_peer *peer = bh_peer_used_at(i);

        if (peer == bh_self || peer->dead || peer->finalized || !can_watch(peer))
            continue;
        if (best == NULL || peer->id - bh_self->id < best->id - bh_self->id)
            best = peer;
    }
    return best;
}

static void set_watched(struct bh_segment *segment)
{
    pthread_mutex_lock(&watcher.mutex);
    watcher.watched = segment;
    pthread_mutex_unlock(&watcher.mutex);
}

void bh_liveness_check_watched(void)
{
    struct bh_peer *failed = NULL;

    pthread_mutex_lock(&watcher.mutex);
    if (watcher.watched != NULL && (watcher.watched->liveness & FUTEX_OWNER_DIED) != 0)
        failed = watcher.peer;
    pthread_mutex_unlock(&watcher.mutex);
    if (failed != NULL && !failed->dead)
        bh_failure_declare(failed, BH_DETECTED_BY_LIVENESS);
}

static void wake_watcher(void)
{
    pthread_mutex_lock(&watcher.mutex);
    bh_futex_wake_all(watcher.watched != NULL ? &watcher.watched->liveness : &watcher.idle_futex);
    pthread_mutex_unlock(&watcher.mutex);
}

/* Only its own failure changes a successor, and a needless wake-up would delay the recovery. */
static void on_failure(void)
{
    const struct bh_peer *peer = watcher.peer;

    if (peer == NULL || peer->dead)
        wake_watcher();
}

/* Finding the next successor would take a core from the recovery. Meanwhile its death shows in its
 * control connections, and to the ranks that wait for it. */
static void stand_aside(void)
{
    for (int64_t end = bh_now() + BH_RECOVERY_TIME, left;
         !watcher.stopping && (left = end - bh_now()) > 0;)
        bh_futex_wait(&watcher.idle_futex, 0, left);
}

/* Returns when `peer` has ended or is no longer the one to watch. */
static void watch(struct bh_peer *peer, struct bh_segment *segment)
{
    watcher.peer = peer;
    set_watched(segment);
    while (!watcher.stopping && successor() == peer) {
        unsigned liveness = segment->liveness;

        if (!bh_liveness_check(peer, segment))
            break;
        bh_futex_wait(&segment->liveness, liveness, RECHECK);
    }
    set_watched(NULL);
    if (peer->dead)
        stand_aside();
    bh_segment_unmap(segment);
}

static void hold(void)
{
    /* This replaces the C library's list, for a thread that locks no robust pthread mutex. */
    watcher.robust_head.list.next = &watcher.robust_entry;
    watcher.robust_entry.next = &watcher.robust_head.list;
    watcher.robust_head.futex_offset =
        (long)((uintptr_t)&bh_own_segment->liveness - (uintptr_t)&watcher.robust_entry);
    watcher.thread_id = (int)syscall(SYS_gettid);
    bh_own_segment->liveness = (unsigned)watcher.thread_id | FUTEX_WAITERS;
    if (syscall(SYS_set_robust_list, &watcher.robust_head, sizeof watcher.robust_head) != 0)
        bh_debug(BH_LOG_SHM, "no robust futexes (%s): deaths are noticed later",
                 bh_explain_errno(errno));
}

static void *run(void *unused BH_UNUSED)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    hold();
    sem_post(&watcher.held);
    while (sem_wait(&watcher.may_watch) != 0)
        continue;
    while (!watcher.stopping) {
        struct bh_peer *peer = successor();
        struct bh_segment *segment;

        /* MPI_Finalize waits for this thread. */
        if (peer != NULL && bh_segment_map_soon(peer, &segment) == 0) {
            watch(peer, segment);
        } else if (peer == NULL || !peer->segment_is_gone) {
            /* Also for want of a descriptor: the control connections still detect a failure. */
            bh_futex_wait(&watcher.idle_futex, 0, RECHECK);
        }
    }
    bh_own_segment->liveness = FINALIZED;
    bh_futex_wake_all(&bh_own_segment->liveness);
    watcher.stopped = true;
    return NULL;
}

int bh_liveness_hold(struct bh_address *self)
{
    int failure;

    sem_init(&watcher.held, 0, 0);
    sem_init(&watcher.may_watch, 0, 0);
    failure = pthread_create(&watcher.thread, NULL, run, NULL);
    if (failure != 0)
        return bh_error(MPI_ERR_OTHER, "cannot start a thread: %s; see `ulimit -u` and `ulimit -v`",
                        bh_explain_errno(failure));
    pthread_setname_np(watcher.thread, "bh-liveness");
    while (sem_wait(&watcher.held) != 0)
        continue;
    self->segment_thread = watcher.thread_id;
    bh_failure_listen(on_failure);
    return MPI_SUCCESS;
}

void bh_liveness_watch(void)
{
    sem_post(&watcher.may_watch);
    wake_watcher();
}

void bh_liveness_release(void)
{
    watcher.stopping = true;
    sem_post(&watcher.may_watch);
    while (!watcher.stopped) {
        wake_watcher();
        sched_yield();
    }
    pthread_join(watcher.thread, NULL);
}
