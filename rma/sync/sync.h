/* Synchronization: the epochs of a window, and the completion of accesses. Under the library lock.
 * Ranks and assertions are checked. Each function returns an error class, with a message.
 *
 * A call that closes an epoch closes it also when it fails, and has then ended all its accesses. */
#ifndef BH_RMA_SYNC_SYNC_H
#define BH_RMA_SYNC_SYNC_H

#include "coll/kind.h"
#include "rma/am/channel.h"
#include "rma/window/wait.h"

/* Of two errors in turn, the later one, whose message is the current one. */
static inline int bh_win_later_error(int earlier, int later)
{
    return later != MPI_SUCCESS ? later : earlier;
}

/* epoch.c */

/* Whether an access epoch of this kind may begin. It then does, with bh_win_set_epoch. */
int bh_win_check_can_open(const struct bh_win *win, enum bh_epoch epoch);

static inline void bh_win_set_epoch(struct bh_win *win, enum bh_epoch epoch)
{
    win->epoch = epoch;
    win->is_open_to_all = epoch == BH_EPOCH_FENCE || epoch == BH_EPOCH_LOCK_ALL;
    win->is_used = win->opening_has_failed = false;
}

/* For a call that finds no epoch open: MPI_ERR_RMA_SYNC, or the fault for which `opener` may have
 * failed. `target` may be NULL. */
int bh_win_reject_no_epoch(struct bh_win *win, const struct bh_win_target *target,
                           const char *opener) BH_COLD;

/* flush.c */

enum bh_completion {
    BH_COMPLETE_LOCALLY, /* the origin's buffers are free */
    BH_COMPLETE_AT_TARGET
};

/* Waits until the channel's accesses so far are that complete, and until its signals have left this
 * process. Returns a fault if they never will, or the error of an access. */
int bh_win_await_channel(struct bh_rma_channel *channel, enum bh_completion completion);

int bh_win_flush_channel(struct bh_rma_channel *channel, enum bh_completion completion);

/* Orders direct stores before whatever this process loads next. */
static BH_INLINE void bh_win_complete_stores(struct bh_win_target *target)
{
    target->used_in = 0;
    atomic_thread_fence(memory_order_seq_cst);
}

/* Whether a flush has nothing to do but that: the target is mapped and reachable, and no progress
 * is due. If so, this counts as one. */
static BH_INLINE bool bh_win_flush_is_trivial(struct bh_win *win,
                                              const struct bh_win_target *target)
{
    /* Relaxed: as in bh_progress_check. */
    if (target->direct_size == 0 || target->is_gone || win->is_served ||
        (win->quiet_calls + 1) % BH_WIN_CALLS_BETWEEN_ROUNDS == 0 ||
        atomic_load_explicit(&bh_wakeup_pending, memory_order_relaxed))
        return false;
    win->quiet_calls++;
    return true;
}

/* Fails if the target has, whether or not anything was outstanding. */
static inline int bh_win_flush(struct bh_win *win, struct bh_win_target *target,
                               enum bh_completion completion)
{
    struct bh_rma_channel *channel = target->channel;
    int error = MPI_SUCCESS;

    if (completion == BH_COMPLETE_AT_TARGET)
        bh_win_complete_stores(target);
    if (channel != NULL && !bh_list_is_empty(&channel->unconfirmed_link))
        error = bh_win_flush_channel(channel, completion);
    else
        bh_win_progress(win);
    return error != MPI_SUCCESS ? error : bh_win_check_reachable(win, target);
}

/* Fails only for the targets that were accessed since their last flush. */
int bh_win_flush_all(struct bh_win *win, enum bh_completion completion);

/* active.c */

int bh_win_barrier(struct bh_win *win, enum bh_coll_kind kind);
int bh_win_fence(struct bh_win *win, int assertion);
int bh_win_post(struct bh_win *win, struct bh_group *group, int assertion);
int bh_win_start(struct bh_win *win, struct bh_group *group, int assertion);
int bh_win_complete(struct bh_win *win);

/* With `flag` it does not block. */
int bh_win_wait(struct bh_win *win, int *flag);

/* passive.c */

int bh_win_lock(struct bh_win *win, struct bh_win_target *target, enum bh_lock_mode mode,
                int assertion);
int bh_win_unlock(struct bh_win *win, struct bh_win_target *target);
int bh_win_lock_all(struct bh_win *win, int assertion);
int bh_win_unlock_all(struct bh_win *win);

/* Before an access by active messages: takes the lock that MPI_Win_lock_all has put off. */
int bh_win_lock_lazily(struct bh_win *win, struct bh_win_target *target);

#endif
