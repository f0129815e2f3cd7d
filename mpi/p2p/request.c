/* Starting, canceling and freeing requests, and generalized requests. An error goes to the
 * request's communicator, so most of these leave by themselves. */
#include "comm/object/errhandler.h"
#include "mpi/p2p/handle.h"
#include "runtime/proc/status.h"

#include <stdlib.h>

static const struct bh_request_ops generalized_ops;

static int startall(int count, MPI_Request handles[])
{
    struct bh_request *request = NULL;
    int error = bh_check_requests(handles, count, false);

    if (error == MPI_SUCCESS)
        bh_progress_check();
    for (int i = 0; i < count && error == MPI_SUCCESS; i++) {
        request = NULL;
        error = bh_check_request(&handles[i], &request);
        if (error == MPI_SUCCESS && (!request->persistent || request->state != BH_REQUEST_INACTIVE))
            error = bh_error(MPI_ERR_REQUEST, "request %d is %s", i,
                             request->persistent ? "still active" : "not persistent");
        if (error == MPI_SUCCESS) {
            bh_request_activate(request);
            request->ops->start(request);
        }
    }
    return bh_leave(request == NULL ? NULL : request->comm, error);
}

static int cancel(MPI_Request *handle)
{
    struct bh_request *request = NULL;
    struct bh_comm *comm;
    int error = bh_check_request(handle, &request);

    if (error == MPI_SUCCESS && request->ops->cancel == NULL)
        error = bh_error(MPI_ERR_REQUEST, "request is of a kind that cannot be cancelled");
    /* A generalized request's callback may complete it, and a waiting thread then frees it. */
    comm = request == NULL ? NULL : request->comm;
    if (error == MPI_SUCCESS)
        error = request->ops->cancel(request);
    return bh_leave(comm, error);
}

/* No call is left to return an error from, so `bulkhead status` shows it. */
static void destroy_freed(struct bh_request *request)
{
    int error = request->state == BH_REQUEST_COMPLETE ? request->status.error : MPI_SUCCESS;

    if (error != MPI_SUCCESS && !bh_error_is_fault(error))
        bh_process_status_record_error(error, "a request that the program had freed ended with %s",
                                       bh_error_text(error));
    bh_request_destroy(request);
}

static int request_free(MPI_Request *handle)
{
    struct bh_request *request = NULL;
    int error = bh_check_request(handle, &request);

    /* What cannot be canceled is collective, and must be completed. */
    if (error == MPI_SUCCESS && bh_request_is_pending(request) && request->ops->cancel == NULL)
        error = bh_error(MPI_ERR_REQUEST, "request is of a kind that cannot be freed while active");
    if (error != MPI_SUCCESS)
        return bh_leave(request == NULL ? NULL : request->comm, error);
    *handle = MPI_REQUEST_NULL;
    /* The application still completes a generalized request, through a copy of its handle. */
    if (request->ops != &generalized_ops)
        bh_handle_retire(&request->object);
    if (bh_request_is_pending(request))
        request->on_complete = destroy_freed;
    else
        destroy_freed(request);
    return bh_leave(NULL, MPI_SUCCESS);
}

struct generalized {
    struct bh_request request;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free; /* NULL once it has run */
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static struct generalized *generalized_of(struct bh_request *request)
{
    return bh_container_of(request, struct generalized, request);
}

static void query_generalized(struct bh_request *request)
{
    const struct generalized *own = generalized_of(request);
    MPI_Status status = {0};
    struct bh_lock_hold hold;
    int error;

    bh_status_export(&request->status, &status);
    hold = bh_lock_drop();
    error = own->query == NULL ? MPI_SUCCESS : own->query(own->state, &status);
    bh_lock_resume(hold);
    request->status = bh_status_import(&status);
    request->status.error = error;
}

static void finalize_generalized(struct bh_request *request)
{
    struct generalized *own = generalized_of(request);
    struct bh_lock_hold hold;
    int error;

    if (own->free == NULL)
        return;
    hold = bh_lock_drop();
    error = own->free(own->state);
    bh_lock_resume(hold);
    own->free = NULL;
    if (error != MPI_SUCCESS)
        request->status.error = error;
}

static void destroy_generalized(struct bh_request *request)
{
    finalize_generalized(request);
    free(generalized_of(request));
}

static int cancel_generalized(struct bh_request *request)
{
    const struct generalized own = *generalized_of(request); /* it may be gone once unlocked */
    struct bh_lock_hold hold = bh_lock_drop();
    int error = own.cancel == NULL
                    ? MPI_SUCCESS
                    : own.cancel(own.state, own.request.state == BH_REQUEST_COMPLETE);

    bh_lock_resume(hold);
    return error;
}

static const struct bh_request_ops generalized_ops = {.destroy = destroy_generalized,
                                                      .cancel = cancel_generalized,
                                                      .finalize = finalize_generalized,
                                                      .query = query_generalized};

static int grequest_start(MPI_Grequest_query_function *query_fn,
                          MPI_Grequest_free_function *free_fn,
                          MPI_Grequest_cancel_function *cancel_fn, void *extra_state,
                          MPI_Request *request)
{
    struct generalized *own = bh_alloc(sizeof *own);

    *own = (struct generalized){.query = query_fn, free_fn, cancel_fn, extra_state};
    bh_request_init(&own->request, &generalized_ops, bh_comm_self);
    *request = bh_request_to_handle(&own->request);
    return MPI_SUCCESS;
}

static int grequest_complete(MPI_Request handle)
{
    struct bh_request *request = NULL;
    int error = bh_check_request(&handle, &request);

    if (error == MPI_SUCCESS &&
        (request->ops != &generalized_ops || request->state != BH_REQUEST_ACTIVE))
        error = bh_error(MPI_ERR_REQUEST, "request is not an active generalized request");
    if (error == MPI_SUCCESS)
        bh_request_complete(request, MPI_SUCCESS);
    return error;
}

#include "mpi/p2p/request.inc"
