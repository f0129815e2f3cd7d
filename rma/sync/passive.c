/* Passive-target synchronization: locks. */
#include "rma/sync/sync.h"
#include "runtime/util/log.h"

static void describe_lock(const struct bh_win_wait *wait, struct bh_wait_description *description)
{
    struct bh_lock_holders holders = bh_rma_query_holders(wait->win, wait->target);
    int locked = bh_win_rank_of(wait->win, wait->target);

    for (int i = 0; i < holders.count; i++)
        bh_win_wait_name(description, wait->win, holders.ranks[i],
                         BH_WIN_HOLDS(locked, holders.as_of));
    if (holders.count == 0)
        bh_win_wait_name(description, wait->win, locked, BH_WIN_SERVES);
}

/* It asks to be woken only once it may go to sleep. */
static BH_COLD int wait_on_node(struct bh_win *win, struct bh_win_target *target,
                                enum bh_lock_mode mode)
{
    struct bh_win_control *control = target->control;
    struct bh_win_wait wait;
    int error;

    bh_win_wait_begin(&wait, win, target, describe_lock);
    for (;; bh_win_wait_step(&wait)) {
        if (wait.blocking.waiter.idle_since != 0)
            bh_rma_lock_watch(control, win->slot);
        if (bh_comm_failed_count(win->comm) > 0)
            bh_rma_lock_recover(win, target);
        target->is_gone |= control->is_closed;
        error = bh_win_fault(win, target);
        if (error != MPI_SUCCESS ||
            bh_rma_lock_try(win, control, win->rank, win->slot, mode, false))
            break;
    }
    bh_win_wait_end(&wait);
    if (error != MPI_SUCCESS)
        bh_rma_lock_withdraw(win, control, win->rank);
    return error;
}

static __attribute__((noinline)) int
wait_for_grant(struct bh_win *win, struct bh_win_target *target, enum bh_lock_mode mode)
{
    struct bh_rma_channel *channel = bh_rma_channel_to(win, target);
    struct bh_win_wait wait;
    int error = MPI_SUCCESS;

    channel->is_granted = false;
    channel->holders.count = 0;
    bh_rma_channel_signal(channel,
                          win->epoch == BH_EPOCH_LOCK_ALL ? BH_SIGNAL_LOCK_LAZILY
                          : mode == BH_LOCK_SHARED        ? BH_SIGNAL_LOCK_SHARED
                                                          : BH_SIGNAL_LOCK_EXCLUSIVE,
                          false);
    bh_win_wait_begin(&wait, win, target, describe_lock);
    while (!channel->is_granted && (error = bh_win_fault(win, target)) == MPI_SUCCESS)
        bh_win_wait_step(&wait);
    bh_win_wait_end(&wait);
    return error;
}

static bool holds_remotely(const struct bh_win_target *target)
{
    return target->control == NULL && target->lock != BH_LOCK_NONE;
}

/* On another node the signal follows the accesses, and takes their confirmation along. */
static void begin_release(struct bh_win *win, struct bh_win_target *target)
{
    if (holds_remotely(target) && bh_win_fault(win, target) == MPI_SUCCESS)
        bh_rma_channel_signal(target->channel, BH_SIGNAL_UNLOCK, true);
}

/* On this node, once the accesses are complete. A revoke may have cut them short, so the lock then
 * stays taken, and those who have not heard of the revoke wait until they do. */
static BH_INLINE int end_release(struct bh_win *win, struct bh_win_target *target)
{
    enum bh_lock_mode mode = target->lock;
    bool is_remote = holds_remotely(target);

    target->lock = BH_LOCK_NONE;
    if (is_remote)
        return bh_win_await_channel(target->channel, BH_COMPLETE_AT_TARGET);
    if (mode != BH_LOCK_NONE && !bh_comm_is_revoked(win->comm))
        bh_rma_lock_release(win, target->control, win->slot, mode);
    return MPI_SUCCESS;
}

/* What the dead rank was changing may be half done, so each rank is told once. */
static BH_COLD int report_dead_holder(struct bh_win *win, struct bh_win_target *target)
{
    uint32_t holder = target->dead_holders.exclusive;
    struct bh_peer *peer;

    if (holder == target->reported_holders.exclusive)
        holder = target->dead_holders.shared;
    if (target->lock == BH_LOCK_EXCLUSIVE)
        target->reported_holders.shared = target->dead_holders.shared;
    target->reported_holders.exclusive = target->dead_holders.exclusive;
    begin_release(win, target);
    end_release(win, target);
    peer = win->targets[holder - 1].peer;
    if (peer != bh_self)
        bh_failure_declare(peer, BH_DETECTED_INDIRECTLY);
    bh_progress_check();
    win->fault_is_known = true;
    return bh_error(MPIX_ERR_PROC_FAILED,
                    "%s died holding the lock of rank %d, whose memory it may have left half "
                    "written; the next attempt can take the lock",
                    bh_peer_name(peer).text, bh_win_rank_of(win, target));
}

static BH_INLINE int acquire(struct bh_win *win, struct bh_win_target *target,
                             enum bh_lock_mode mode)
{
    struct bh_dead_holders dead;
    int error = MPI_SUCCESS;

    target->lock = BH_LOCK_PENDING;
    if (target->control == NULL) {
        error = wait_for_grant(win, target, mode);
    } else {
        if (bh_unlikely(!bh_rma_lock_try(win, target->control, win->rank, win->slot, mode, false)))
            error = wait_on_node(win, target, mode);
        dead = bh_rma_lock_dead_holders(target->control);
        /* Stored as halves each time, it would hold up the comparison below. */
        if (bh_unlikely(dead.exclusive != 0 || dead.shared != 0))
            target->dead_holders = dead;
    }
    target->lock = error == MPI_SUCCESS ? mode : BH_LOCK_NONE;
    if (bh_unlikely(error != MPI_SUCCESS))
        return bh_win_explain(win, target, error);
    if (bh_unlikely(target->dead_holders.exclusive != target->reported_holders.exclusive ||
                    (target->dead_holders.shared != target->reported_holders.shared &&
                     mode == BH_LOCK_EXCLUSIVE)))
        return report_dead_holder(win, target);
    return MPI_SUCCESS;
}

static void end_lock(struct bh_win *win, struct bh_win_target *target)
{
    target->is_open = false;
    if (--win->open_locks == 0)
        bh_win_set_epoch(win, BH_EPOCH_NONE);
}

int bh_win_lock(struct bh_win *win, struct bh_win_target *target, enum bh_lock_mode mode,
                int assertion)
{
    int error;

    bh_progress_check();
    error = bh_win_check_reachable(win, target);
    win->opening_has_failed = error != MPI_SUCCESS;
    if (error == MPI_SUCCESS && win->epoch != BH_EPOCH_NONE)
        error = bh_win_check_can_open(win, BH_EPOCH_LOCK);
    if (error == MPI_SUCCESS && target->is_open)
        error = bh_error(MPI_ERR_RMA_SYNC, "this process has locked rank %d already",
                         bh_win_rank_of(win, target));
    if (error != MPI_SUCCESS)
        return error;
    bh_win_set_epoch(win, BH_EPOCH_LOCK);
    win->open_locks++;
    target->is_open = true;
    if ((assertion & MPI_MODE_NOCHECK) == 0)
        error = acquire(win, target, mode);
    if (bh_unlikely(error != MPI_SUCCESS)) {
        end_lock(win, target);
        win->opening_has_failed = true;
    }
    return error;
}

int bh_win_unlock(struct bh_win *win, struct bh_win_target *target)
{
    int error;

    if (bh_unlikely(win->epoch != BH_EPOCH_LOCK || !target->is_open ||
                    target->lock == BH_LOCK_PENDING))
        return bh_win_reject_no_epoch(win, target, "MPI_Win_lock");
    if (holds_remotely(target)) {
        bh_progress_check();
        error = bh_win_check_reachable(win, target);
        begin_release(win, target);
        target->used_in = 0;
    } else if (target->lock != BH_LOCK_NONE && bh_win_flush_is_trivial(win, target)) {
        error = MPI_SUCCESS;
        target->used_in = 0; /* the release orders the stores */
    } else {
        error = bh_win_flush(win, target, BH_COMPLETE_AT_TARGET);
    }
    error = bh_win_later_error(error, end_release(win, target));
    end_lock(win, target);
    return error;
}

/* The locks of failed ranks guard nothing, so the others stay usable. */
int bh_win_lock_all(struct bh_win *win, int assertion)
{
    bool takes_locks = (assertion & MPI_MODE_NOCHECK) == 0;
    int error = bh_win_check_can_open(win, BH_EPOCH_LOCK_ALL);

    if (error != MPI_SUCCESS)
        return error;
    bh_progress_check();
    error = bh_win_check_reachable(win, bh_win_own(win));
    for (int slot = 0; slot < win->local_count && takes_locks && error == MPI_SUCCESS; slot++) {
        struct bh_win_target *target = &win->targets[win->local_ranks[slot]];

        if (bh_win_fault(win, target) == MPI_SUCCESS)
            error = acquire(win, target, BH_LOCK_SHARED);
        if (error == MPIX_ERR_PROC_FAILED && bh_win_fault(win, target) == error)
            error = MPI_SUCCESS;
    }
    if (error != MPI_SUCCESS) {
        for (int slot = 0; slot < win->local_count; slot++)
            end_release(win, &win->targets[win->local_ranks[slot]]);
        win->opening_has_failed = true;
        return error;
    }
    bh_win_set_epoch(win, BH_EPOCH_LOCK_ALL);
    win->locks_lazily = takes_locks;
    return MPI_SUCCESS;
}

int bh_win_lock_lazily(struct bh_win *win, struct bh_win_target *target)
{
    struct bh_win_wait wait;
    int error;

    if (bh_likely(target->lock == BH_LOCK_SHARED || !win->locks_lazily))
        return MPI_SUCCESS;
    bh_win_wait_begin(&wait, win, target, describe_lock);
    while (target->lock == BH_LOCK_PENDING) /* for another thread */
        bh_win_wait_step(&wait);
    bh_win_wait_end(&wait);
    error = bh_win_check_reachable(win, target);
    return error != MPI_SUCCESS || target->lock == BH_LOCK_SHARED
               ? error
               : acquire(win, target, BH_LOCK_SHARED);
}

int bh_win_unlock_all(struct bh_win *win)
{
    int error;

    if (win->epoch != BH_EPOCH_LOCK_ALL)
        return bh_win_reject_no_epoch(win, NULL, "MPI_Win_lock_all");
    for (int rank = 0; rank < win->size && win->locks_lazily; rank++)
        begin_release(win, &win->targets[rank]);
    error = bh_win_flush_all(win, BH_COMPLETE_AT_TARGET);
    /* The flush has reported all that concerns the accesses. */
    for (int rank = 0; rank < win->size && win->locks_lazily; rank++) {
        if (bh_win_fault(win, &win->targets[rank]) != MPI_SUCCESS &&
            holds_remotely(&win->targets[rank]))
            win->targets[rank].lock = BH_LOCK_NONE;
        end_release(win, &win->targets[rank]);
    }
    win->locks_lazily = false;
    bh_win_set_epoch(win, BH_EPOCH_NONE);
    return error;
}
