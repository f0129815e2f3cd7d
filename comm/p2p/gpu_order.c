#include "comm/p2p/gpu_order.h"

#include "comm/object/errhandler.h"
#include "runtime/progress/progress.h"

int bh_device_wait_outcome(struct bh_comm *comm, int64_t since)
{
    if (bh_comm_is_revoked(comm))
        return MPIX_ERR_REVOKED;
    return bh_comm_failed_count(comm) > comm->acknowledged && bh_settings.failure_timeout != 0 &&
                   bh_now() - since >= bh_settings.failure_timeout
               ? MPIX_ERR_PROC_FAILED
               : MPI_SUCCESS;
}

/* Being registered, it keeps the sleeps of a wait short. */
static bool poll_nothing(struct bh_poller *poller BH_UNUSED)
{
    return false;
}

int bh_device_await_with_progress(const struct bh_buffer *buffer, struct bh_comm *comm)
{
    struct bh_poller poller = {.poll = poll_nothing};
    struct bh_waiter waiter = {0};
    bh_gpu_event event = NULL;
    struct bh_gpu *gpu;
    int64_t since;
    int error = bh_device_locate(buffer, &gpu);

    if (error == MPI_SUCCESS && gpu != NULL)
        error = bh_gpu_record_default_stream(gpu, &event);
    if (event == NULL)
        return error;
    since = bh_now();
    bh_poller_add(&poller);
    while (event != NULL && error == MPI_SUCCESS) {
        bh_wait_step(&waiter);
        error = bh_gpu_event_poll(gpu, &event);
        if (event != NULL && comm != NULL)
            error = bh_device_wait_outcome(comm, since);
    }
    bh_list_remove(&poller.link);
    bh_gpu_event_free(gpu, event);
    return bh_error_is_fault(error) ? bh_comm_explain(comm, error, NULL) : error;
}
