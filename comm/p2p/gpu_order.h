/* Waiting for the application's work on a device. Under the library lock. */
#ifndef BH_COMM_P2P_GPU_ORDER_H
#define BH_COMM_P2P_GPU_ORDER_H

#include "comm/communicator/comm.h"
#include "comm/device/view.h"

/* MPI_SUCCESS while an operation on `comm` may go on with a wait for the application's kernels that
 * began at `since`. A kernel may itself wait for a failed member, and then never ends; so a revoke
 * ends the wait at once, and a failure that is not acknowledged after the failure timeout. */
int bh_device_wait_outcome(struct bh_comm *comm, int64_t since);

int bh_device_await_with_progress(const struct bh_buffer *buffer, struct bh_comm *comm);

/* For a call that is about to copy the buffer: runs progress until the work that is in its device's
 * default stream has run. `comm` is NULL for a local call. An error has a message. */
static inline int bh_device_await(const struct bh_buffer *buffer, struct bh_comm *comm)
{
    return bh_gpu_is_possible() ? bh_device_await_with_progress(buffer, comm) : MPI_SUCCESS;
}

#endif
