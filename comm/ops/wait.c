#include "comm/ops/wait.h"

#include "comm/ops/wait_state.h"
#include "comm/p2p/protocol.h"
#include "runtime/util/log.h"

bool bh_request_is_interrupted(const struct bh_request *request, bool blocking)
{
    const struct bh_transfer *transfer = request->transfer;

    return bh_unlikely(bh_failures_processed > 0) && request->state == BH_REQUEST_ACTIVE &&
           transfer != NULL && transfer->stage == BH_STAGE_POSTED &&
           transfer->member == MPI_ANY_SOURCE && bh_comm_wildcards_fail(request->comm, blocking);
}

/* A message that has already arrived goes before the interruption. */
static bool stays_interrupted(const struct bh_request *request)
{
    if (bh_likely(!bh_request_is_interrupted(request, true)))
        return false;
    bh_progress_test();
    return bh_request_is_interrupted(request, true);
}

int bh_request_explain(const struct bh_request *request, int error)
{
    const struct bh_transfer *transfer = request->transfer;

    if (bh_error_is_fault(error))
        return bh_comm_explain(request->comm, error, transfer == NULL ? NULL : transfer->peer);
    if (error == MPI_ERR_TRUNCATE && transfer != NULL)
        return bh_error(error,
                        "the message from rank %d with tag %d has %zu bytes, but count and "
                        "datatype leave room for %zu",
                        request->status.source, request->status.tag, transfer->size,
                        request->status.size);
    if (error == MPI_ERR_TRUNCATE)
        return bh_error(error, "a rank sent more than this one's count and datatype have room for");
    return error;
}

int bh_request_wait(struct bh_request *request)
{
    struct bh_blocking_wait wait = {0};

    bh_assert_locked();
    while (bh_request_is_pending(request)) {
        if (stays_interrupted(request))
            bh_transfer_finish(request->transfer, MPIX_ERR_PROC_FAILED);
        else if (bh_request_is_pending(request))
            bh_blocking_wait_step(&wait, request);
    }
    bh_blocking_wait_end(&wait);
    if (bh_unlikely(request->status.error != MPI_SUCCESS))
        return bh_request_explain(request, request->status.error);
    return MPI_SUCCESS;
}

static bool any_is_over(const MPI_Request *handles, int count, bool only_by_fault)
{
    for (int i = 0; i < count; i++) {
        struct bh_request *request = bh_request_in_use(handles[i]);

        if (request == NULL)
            continue;
        request->is_awaited = true;
        if (stays_interrupted(request) ||
            (request->state == BH_REQUEST_COMPLETE &&
             (!only_by_fault || bh_error_is_fault(request->status.error))))
            return true;
    }
    return false;
}

/* Looks at each request once, and at all again only in a new error epoch, or after another thread's
 * cancel. */
static bool wait_all(struct bh_blocking_wait *wait, const MPI_Request *handles, int count)
{
    uint64_t epoch_seen = 0, recalls_seen = bh_request_recalls;

    for (int first = 0; first < count; first++) {
        const struct bh_request *request = bh_request_in_use(handles[first]);

        while (request != NULL && bh_request_is_pending(request)) {
            if (bh_likely(epoch_seen == bh_error_epoch)) {
                bh_blocking_wait_step_many(wait, handles + first, count - first, true);
                continue;
            }
            epoch_seen = bh_error_epoch;
            if (any_is_over(handles, count, true))
                return false;
        }
        if (bh_unlikely(recalls_seen != bh_request_recalls)) {
            recalls_seen = bh_request_recalls;
            first = -1;
        }
    }
    return true;
}

/* Looks at all again only when one of them may be over. */
static void wait_any(struct bh_blocking_wait *wait, const MPI_Request *handles, int count)
{
    for (;;) {
        uint64_t seen = bh_error_epoch + bh_awaited_completions;

        if (any_is_over(handles, count, false))
            return;
        while (seen == bh_error_epoch + bh_awaited_completions)
            bh_blocking_wait_step_many(wait, handles, count, false);
    }
}

bool bh_request_wait_many(const MPI_Request *handles, int count, bool all)
{
    struct bh_blocking_wait wait = {0};
    bool are_complete = all && wait_all(&wait, handles, count);

    if (!all)
        wait_any(&wait, handles, count);
    bh_blocking_wait_end(&wait);
    return are_complete;
}
