/* Issuing an access: directly where the target's memory is mapped, else through the target.
 * Under the library lock. */
#ifndef BH_RMA_ISSUE_H
#define BH_RMA_ISSUE_H

#include "comm/request/request.h"
#include "gpu/presence.h"
#include "rma/shm/apply.h"

/* The fast path: where `size` bytes at `displacement` of `rank` lie, if they are mapped, in range
 * and in an open epoch, and no buffer can be a device's. Else NULL, and bh_rma_issue does the job
 * or finds the error. */
static BH_INLINE char *bh_rma_direct(struct bh_win *win, int rank, MPI_Aint displacement,
                                     size_t size)
{
    struct bh_win_target *target;
    size_t offset;

    if (bh_unlikely((unsigned)rank >= (unsigned)win->size))
        return NULL;
    target = &win->targets[rank];
    if (bh_unlikely(__builtin_mul_overflow((size_t)displacement, target->unit, &offset) ||
                    offset >= target->direct_size || size > target->direct_size - offset ||
                    !(win->is_open_to_all || target->is_open) || bh_gpu_is_possible()))
        return NULL;
    target->used_in = win->generation;
    win->is_used = true;
    return target->memory + offset;
}

/* The access is checked, but for where it goes; its target's base is not set. `request` may be
 * NULL; else it gets a request, which reports any fault. Returns an error class, with a message. */
int bh_rma_issue(struct bh_win *win, int rank, MPI_Aint displacement, struct bh_rma_access *access,
                 MPI_Request *request);

/* For an access that is over. */
MPI_Request bh_rma_completed_request(struct bh_win *win);

#endif
