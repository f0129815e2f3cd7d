#include "rma/shm/single_copy.h"

#include "comm/p2p/resend.h"
#include "ft/detector/fence.h"
#include "rma/shm/control.h"
#include "rma/window/wait.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <signal.h>

enum {
    SHORTEST_PUT = 4096, /* shorter ones gather in a batch */
    PIECE = 1 << 20      /* the most that anyone has to wait for */
};

void bh_win_single_copy_open(struct bh_win *win)
{
    static bool can_kill;
    struct bh_win_control *own = bh_win_own(win)->control;
    pthread_mutexattr_t attributes;

    /* Else an origin that has frozen in a put could finish it at any time. */
    if (bh_win_own(win)->is_on_host && win->local_count > 1)
        own->takes_puts = can_kill = can_kill || bh_fence_signal(bh_self, 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&own->put_mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* A target that polls on a core of its own, or is about to synchronize, copies while this rank
 * does, which is faster for data that stays in the caches and is new. A get expects what the one
 * before it found. */
static bool is_faster(const struct bh_win *win, const struct bh_endpoint *endpoint,
                      const char *local, size_t size)
{
    bool is_passive = win->epoch == BH_EPOCH_LOCK || win->epoch == BH_EPOCH_LOCK_ALL;

    return bh_settings.single_copy == BH_SINGLE_COPY_ALWAYS || size > bh_copy_limit() ||
           bh_oversubscribed || (is_passive && !bh_endpoint_peer_is_polling(endpoint)) ||
           (size > bh_crossovers[BH_RESEND_COPY_LIMIT] &&
            bh_resend_is_unchanged(local, size, endpoint->peer));
}

/* Sequentially consistent: it stores `put_target` and loads `is_closed`, and the target does the
 * reverse. */
static bool put(struct bh_win *win, const struct bh_win_target *target, uint64_t address,
                const char *from, size_t size)
{
    struct bh_win_control *own = bh_win_own(win)->control;
    bool is_done = true;

    if (target->control == NULL || !target->control->takes_puts ||
        pthread_mutex_lock(&own->put_mutex) != 0)
        return false;
    own->put_target = (unsigned)bh_win_rank_of(win, target) + 1;
    for (size_t done = 0; is_done && done < size; done += PIECE)
        is_done = !target->control->is_closed &&
                  bh_endpoint_put(bh_endpoint_to(target->peer), address + done, from + done,
                                  BH_MIN(size - done, PIECE));
    own->put_target = 0;
    pthread_mutex_unlock(&own->put_mutex);
    return is_done;
}

bool bh_win_single_copy(struct bh_win *win, struct bh_win_target *target,
                        const struct bh_rma_access *access)
{
    uint64_t address = target->address + (uintptr_t)bh_rma_bytes(&access->target);
    struct bh_endpoint *endpoint = bh_endpoint_to(target->peer);
    bool is_put = access->action == BH_RMA_PUT;
    char *local;

    if (!target->is_on_host || !endpoint->can_get || (is_put && access->size < SHORTEST_PUT))
        return false;
    local = bh_rma_plain_bytes(access);
    if (local == NULL || !is_faster(win, endpoint, local, access->size))
        return false;
    return is_put
               ? put(win, target, address, local, access->size)
               : bh_endpoint_get(endpoint, local, address, access->size, target->transport_epoch);
}

/* The rank counts as failed while its writing thread may still be in the kernel, which releases
 * the mutex when that thread ends. One that does not end, as in a frozen cgroup, has the signal
 * pending, and so writes no more. */
void bh_win_single_copy_drain(const struct bh_win_target *origin)
{
    struct bh_win_control *control = origin->control;
    int64_t deadline;
    int result;

    if (control == NULL || control->put_target == 0)
        return;
    bh_fence_signal(origin->peer, SIGKILL);
    deadline = bh_now() + bh_failed_holder_timeout();
    result = pthread_mutex_clocklock(&control->put_mutex, CLOCK_MONOTONIC, &BH_TIMESPEC(deadline));
    control->put_target = 0;
    if (result == EOWNERDEAD)
        result = pthread_mutex_consistent(&control->put_mutex);
    if (result == 0)
        pthread_mutex_unlock(&control->put_mutex);
}

void bh_win_single_copy_close(struct bh_win *win)
{
    for (int slot = 0; slot < win->local_count; slot++) {
        struct bh_win_target *origin = &win->targets[win->local_ranks[slot]];
        struct bh_win_wait wait;

        bh_win_wait_begin(&wait, win, origin, NULL);
        while (origin->control->put_target == (unsigned)win->rank + 1 && !origin->peer->failed)
            bh_win_wait_step(&wait);
        bh_win_wait_end(&wait);
    }
}
