/* While the application keeps calling MPI, the thread only naps and looks in now and then. It must
 * not sleep on the doorbell then, or each message would cost its sender a system call. */
#include "runtime/progress/thread.h"

#include "runtime/progress/wait.h"
#include "runtime/transport/endpoint.h"
#include "runtime/util/futex.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* A nap doubles from the first to the second, which bounds how late the thread begins to work after
 * a call that did not ask for it, and costs a busy core a few parts in a thousand. */
static const int64_t SHORTEST_NAP = 100 * BH_MICROSECOND;
static const int64_t LONGEST_NAP = BH_MILLISECOND;

/* After progress it polls for about as long as a wake-up takes. It never yields: on a core that it
 * shares with a computing thread, that would give away a whole time slice. */
static const int64_t SPIN = 50 * BH_MICROSECOND;

/* The kernel adds its timer slack, by default 50 microseconds. */
static const int64_t HURRIED_SLEEP = 10 * BH_MICROSECOND;

struct worker {
    pthread_t thread;
    atomic_bool stopping;
    unsigned calls_seen;
    int64_t nap;
};

static struct {
    int users;
    bool is_hurried;
    struct worker *worker; /* NULL without users */
} state;

static void poll_while_busy(void)
{
    int64_t spin = bh_oversubscribed ? 0 : SPIN, until = bh_now() + spin;

    do {
        if (bh_progress())
            until = bh_now() + spin + BH_MICROSECOND;
    } while (!bh_lock_is_wanted() && bh_now() < until);
}

/* Returns, without the lock, when there may be work. */
static void sleep_on_doorbell(const struct worker *worker)
{
    struct bh_doorbell *own = bh_own_doorbell;
    unsigned seen = bh_doorbell_reset(own);
    int64_t length = BH_FIRST_SLEEP;
    bool is_locked = true;

    own->sleepers++;
    while (is_locked && !worker->stopping && !bh_wakeup_pending && !bh_progress() &&
           bh_transport_arm()) {
        int64_t next = bh_progress_longest_sleep();

        if (state.is_hurried)
            length = HURRIED_SLEEP;
        bh_lock_give_back();
        bh_futex_wait(&own->futex, seen, length);
        is_locked = own->futex == seen && bh_lock_borrow();
        length = next;
    }
    own->sleepers--;
    if (is_locked)
        bh_lock_give_back();
}

/* Returns false if the application is using MPI itself. */
static bool work(struct worker *worker, bool is_asked)
{
    if (!bh_lock_borrow())
        return false;
    if (is_asked || bh_lock_call_count() == worker->calls_seen) {
        poll_while_busy();
        if (!bh_lock_is_wanted()) {
            worker->calls_seen = bh_lock_call_count();
            sleep_on_doorbell(worker);
            return true;
        }
    } else {
        bh_progress();
    }
    bh_lock_give_back();
    return false;
}

static void nap(struct worker *worker, unsigned seen)
{
    unsigned calls = bh_lock_call_count();
    int64_t length = worker->nap;

    /* A call that blocks is asked to ring at its end; one more nap shows that it has not missed
     * that. */
    if (calls == worker->calls_seen && length == LONGEST_NAP &&
        atomic_exchange(&bh_progress_is_expected, true))
        length = BH_LONGEST_SLEEP;
    worker->calls_seen = calls;
    worker->nap = BH_MIN(2 * worker->nap, LONGEST_NAP);
    bh_futex_wait(&bh_progress_thread_doorbell.futex, seen, length);
}

static void *run(void *argument)
{
    struct worker *worker = argument;

    bh_is_progress_thread = true;
    for (;;) {
        bool is_asked = (bh_progress_thread_doorbell.futex & 1) != 0;
        unsigned seen = bh_doorbell_reset(&bh_progress_thread_doorbell);

        if (worker->stopping)
            return NULL;
        if (work(worker, is_asked))
            worker->nap = SHORTEST_NAP;
        else
            nap(worker, seen);
    }
}

static int start(void)
{
    struct worker *worker = bh_alloc(sizeof *worker);
    sigset_t all, before;
    int failure;

    worker->nap = SHORTEST_NAP;
    bh_lock_set_shared(true);
    /* It inherits the mask, and so never takes a signal that is meant for the application. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    failure = pthread_create(&worker->thread, NULL, run, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure != 0) {
        bh_lock_set_shared(false);
        free(worker);
        return bh_error(MPI_ERR_OTHER,
                        "cannot start the progress thread: %s; see `ulimit -u` and `ulimit -v`",
                        bh_explain_errno(failure));
    }
    pthread_setname_np(worker->thread, "bh-progress");
    bh_trace(BH_LOG_P2P, "the progress thread starts");
    state.worker = worker;
    return MPI_SUCCESS;
}

static void stop(void)
{
    struct worker *worker = state.worker;
    struct bh_lock_hold hold;

    state.worker = NULL;
    worker->stopping = true;
    bh_doorbell_ring(&bh_progress_thread_doorbell);
    bh_doorbell_ring(bh_own_doorbell);
    hold = bh_lock_drop();
    pthread_join(worker->thread, NULL);
    bh_lock_resume(hold);
    free(worker);
    /* Another thread of the application may have started the next one. */
    bh_lock_set_shared(state.worker != NULL);
    bh_trace(BH_LOG_P2P, "the progress thread has ended");
}

int bh_progress_thread_retain(void)
{
    int error = state.users == 0 ? start() : MPI_SUCCESS;

    bh_assert_locked();
    state.users += error == MPI_SUCCESS;
    return error;
}

void bh_progress_thread_release(void)
{
    bh_assert_locked();
    /* There are none after bh_progress_thread_fini. */
    if (state.users > 0 && --state.users == 0)
        stop();
}

bool bh_progress_thread_is_running(void)
{
    return state.worker != NULL;
}

void bh_progress_thread_hurry(bool on)
{
    state.is_hurried = on;
}

int bh_progress_thread_init(void)
{
    return bh_settings.progress == BH_PROGRESS_THREAD ? bh_progress_thread_retain() : MPI_SUCCESS;
}

void bh_progress_thread_fini(void)
{
    state.users = BH_MIN(state.users, 1);
    bh_progress_thread_release();
}
