/* The checks that the calls on windows share. Under the library lock. */
#ifndef BH_MPI_RMA_CHECK_H
#define BH_MPI_RMA_CHECK_H

#include "mpi/api/check.h"
#include "rma/window/window.h"

static inline int bh_check_win(MPI_Win handle, struct bh_win **win)
{
    *win = bh_win_from_handle(handle);
    if (bh_unlikely(*win == NULL))
        return bh_handle_reject(MPI_ERR_WIN, "win", handle == MPI_WIN_NULL, "window");
    return MPI_SUCCESS;
}

static inline struct bh_comm *bh_win_comm(const struct bh_win *win)
{
    return win == NULL ? NULL : win->comm;
}

/* MPI_PROC_NULL passes. */
static inline int bh_check_target(const struct bh_win *win, int rank, const char *name)
{
    if (bh_unlikely((unsigned)rank >= (unsigned)win->size && rank != MPI_PROC_NULL))
        return bh_error(MPI_ERR_RANK, "%s is %d, but the window's ranks are 0 to %d", name, rank,
                        win->size - 1);
    return MPI_SUCCESS;
}

#endif
