/* How a window's errors read. Declared in rma/window/window.h. */
#include "comm/object/errhandler.h"
#include "rma/window/window.h"
#include "runtime/util/log.h"

int bh_win_explain(struct bh_win *win, const struct bh_win_target *target, int error)
{
    if (bh_error_is_fault(error)) {
        win->fault_is_known = true;
        return bh_comm_explain(win->comm, error, target == NULL ? NULL : target->peer);
    }
    if (error == MPI_ERR_RMA_RANGE)
        return bh_error(error, "an access to rank %d reached memory that it has not attached",
                        bh_win_rank_of(win, target));
    return bh_error(error, "an access to rank %d could not copy to or from device memory",
                    bh_win_rank_of(win, target));
}

bool bh_win_fault_is_known(struct bh_win *win)
{
    if (win->fault_is_known)
        return true;
    for (int i = 0; i < bh_failures_processed; i++)
        if (!bh_failure_at(i)->handled && bh_comm_includes(win->comm, bh_failure_at(i)->peer))
            return false;
    return bh_comm_failed_count(win->comm) > 0;
}
