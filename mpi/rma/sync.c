/* The synchronization calls of windows. */
#include "rma/sync/sync.h"

#include "mpi/rma/check.h"

enum {
    OF_POST = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT,
    OF_FENCE = MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED
};

/* One that is meant for another call is ignored, as other libraries do. */
static inline int check_assertion(int assertion)
{
    if (bh_likely((assertion & ~(OF_POST | OF_FENCE)) == 0))
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_ASSERT, "assert is %d, which is neither 0 nor MPI_MODE_NO* flags",
                    assertion);
}

static inline int win_lock(int lock_type, int rank, int assertion, struct bh_win *win)
{
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return bh_error(MPI_ERR_LOCKTYPE,
                        "lock_type is %d, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE", lock_type);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return bh_win_lock(win, &win->targets[rank],
                       lock_type == MPI_LOCK_SHARED ? BH_LOCK_SHARED : BH_LOCK_EXCLUSIVE,
                       assertion);
}

static inline int win_unlock(int rank, struct bh_win *win)
{
    return rank == MPI_PROC_NULL ? MPI_SUCCESS : bh_win_unlock(win, &win->targets[rank]);
}

static BH_INLINE bool is_locked(const struct bh_win *win, const struct bh_win_target *target)
{
    return win->epoch == BH_EPOCH_LOCK_ALL || (win->epoch == BH_EPOCH_LOCK && target->is_open);
}

static BH_INLINE bool try_flush(MPI_Win handle, int rank, enum bh_completion completion)
{
    struct bh_win *win = bh_win_from_handle(handle);

    if (win == NULL || (unsigned)rank >= (unsigned)win->size ||
        !is_locked(win, &win->targets[rank]) || !bh_win_flush_is_trivial(win, &win->targets[rank]))
        return false;
    if (completion == BH_COMPLETE_AT_TARGET)
        bh_win_complete_stores(&win->targets[rank]);
    return true;
}

static BH_INLINE int flush(struct bh_win *win, int rank, enum bh_completion completion)
{
    struct bh_win_target *target;

    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    target = &win->targets[rank];
    if (bh_unlikely(!is_locked(win, target)))
        return bh_win_reject_no_epoch(win, target, "MPI_Win_lock or MPI_Win_lock_all");
    return bh_win_flush(win, target, completion);
}

static int flush_all(struct bh_win *win, enum bh_completion completion)
{
    if (bh_unlikely(win->epoch != BH_EPOCH_LOCK_ALL && win->epoch != BH_EPOCH_LOCK))
        return bh_win_reject_no_epoch(win, NULL, "MPI_Win_lock or MPI_Win_lock_all");
    return bh_win_flush_all(win, completion);
}

/* Programs poll with it for another rank's store, so a revoke must reach them here. */
static int win_sync(struct bh_win *win)
{
    bh_win_progress(win);
    atomic_thread_fence(memory_order_seq_cst);
    return bh_win_check_reachable(win, bh_win_own(win));
}

#include "mpi/rma/sync.inc"
