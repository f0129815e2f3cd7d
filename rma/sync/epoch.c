/* Which access epoch may follow which. */
#include "rma/sync/sync.h"
#include "runtime/util/log.h"

int bh_win_check_can_open(const struct bh_win *win, enum bh_epoch epoch)
{
    static const char *const closers[] = {[BH_EPOCH_FENCE] = "MPI_Win_fence",
                                          [BH_EPOCH_LOCK_ALL] = "MPI_Win_unlock_all",
                                          [BH_EPOCH_LOCK] = "MPI_Win_unlock",
                                          [BH_EPOCH_START] = "MPI_Win_complete"};

    /* A fence opens an epoch only if an access follows. */
    if (bh_likely(win->epoch == BH_EPOCH_NONE) || (win->epoch == BH_EPOCH_FENCE && !win->is_used) ||
        (win->epoch == epoch && (epoch == BH_EPOCH_FENCE || epoch == BH_EPOCH_LOCK)))
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_RMA_SYNC, "an access epoch is still open; call %s first",
                    closers[win->epoch]);
}

int bh_win_reject_no_epoch(struct bh_win *win, const struct bh_win_target *target,
                           const char *opener)
{
    if (bh_comm_is_revoked(win->comm))
        return bh_win_explain(win, NULL, MPIX_ERR_REVOKED);
    if (win->opening_has_failed)
        return bh_win_explain(win, target, MPIX_ERR_PROC_FAILED);
    if (target != NULL)
        return bh_error(MPI_ERR_RMA_SYNC, "no epoch is open on rank %d; call %s first",
                        bh_win_rank_of(win, target), opener);
    return bh_error(MPI_ERR_RMA_SYNC, "no epoch is open; call %s first", opener);
}
