/* Requests: the common head of every operation that can be waited for. Under the library lock.
 *
 *     INACTIVE -> ACTIVE -> COMPLETE -> INACTIVE (persistent) or destroyed
 *                   `-> DRAINING -'
 */
#ifndef BH_COMM_REQUEST_REQUEST_H
#define BH_COMM_REQUEST_REQUEST_H

#include "comm/communicator/comm.h"
#include "comm/object/errhandler.h"

#include <string.h>

/* How an operation ended. It fills the private part of an MPI_Status. */
struct bh_status {
    int source, tag, error;
    bool cancelled;
    size_t size; /* bytes received */
};

struct bh_request;
struct bh_transfer;
struct bh_wait_description;

struct bh_request_ops {
    /* Frees the object, and drops the references that it holds, `comm` among them. */
    void (*destroy)(struct bh_request *request);
    /* Persistent requests only: begins another round, after bh_request_activate. */
    void (*start)(struct bh_request *request);
    /* Optional. */
    int (*cancel)(struct bh_request *request);
    /* Optional: runs in the wait or test call that reports the completion, and may change the
     * status or call the application. */
    void (*finalize)(struct bh_request *request);
    /* Optional: runs whenever the status of the complete request is read, before `finalize`. */
    void (*query)(struct bh_request *request);
    /* Optional: adds what an active request waits for; see comm/ops/wait_state.h. */
    void (*describe)(const struct bh_request *request, struct bh_wait_description *description);
};

enum bh_request_state {
    BH_REQUEST_INACTIVE,
    BH_REQUEST_ACTIVE,
    BH_REQUEST_DRAINING, /* its error is fixed, but its buffer may still be in use; see drain.h */
    BH_REQUEST_COMPLETE
};

struct bh_request {
    struct bh_object object;
    enum bh_request_state state;
    bool persistent;
    bool is_awaited;                  /* a wait for many requests has looked at it */
    const struct bh_request_ops *ops; /* NULL for one that the application never sees */
    struct bh_comm *comm;             /* whose error handler its errors go to */
    struct bh_transfer *transfer;     /* the one that it stands for, if any */
    struct bh_status status;
    /* Optional; runs on completion, which may be inside the call that starts the operation or
     * inside a frame handler. It may free the request and defer tasks, and no more. */
    void (*on_complete)(struct bh_request *request);
    int in_flight; /* while DRAINING: device and network operations that have not ended */
    int position;  /* in the latest array of a wait or a test, to find it there twice */
};

static inline void bh_request_activate(struct bh_request *request)
{
    bh_assert(request->state == BH_REQUEST_INACTIVE || request->state == BH_REQUEST_COMPLETE);
    request->state = BH_REQUEST_ACTIVE;
    request->status = (struct bh_status){.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG};
}

/* Makes an active request. It does not retain `comm`. */
static inline void bh_request_init(struct bh_request *request, const struct bh_request_ops *ops,
                                   struct bh_comm *comm)
{
    bh_object_init(&request->object, BH_OBJECT_REQUEST);
    request->state = BH_REQUEST_INACTIVE;
    request->persistent = request->is_awaited = false;
    request->ops = ops;
    request->comm = comm;
    request->transfer = NULL;
    request->on_complete = NULL;
    request->position = 0;
    bh_request_activate(request);
}

/* Whether a wait for it must go on. */
static inline bool bh_request_is_pending(const struct bh_request *request)
{
    return request->state == BH_REQUEST_ACTIVE || request->state == BH_REQUEST_DRAINING;
}

/* These tell a wait for many requests when to look at them all again. The first is 0 until a
 * request meets a failure or a revoke, and then counts failures, and awaited requests that meet
 * one. */
extern uint64_t bh_error_epoch BH_HIDDEN, bh_awaited_completions BH_HIDDEN;

/* Counts the complete requests that a cancel has made active again. */
extern uint64_t bh_request_recalls BH_HIDDEN;

/* Nothing uses its buffer any more. */
static inline void bh_request_complete(struct bh_request *request, int error)
{
    bh_assert(request->state == BH_REQUEST_ACTIVE ||
              (request->state == BH_REQUEST_DRAINING && request->in_flight == 0));
    if (bh_unlikely(error != MPI_SUCCESS) && bh_error_is_fault(error))
        bh_error_epoch += request->is_awaited || bh_error_epoch == 0;
    bh_awaited_completions += request->is_awaited;
    request->status.error = error;
    request->state = BH_REQUEST_COMPLETE;
    if (request->on_complete != NULL)
        request->on_complete(request);
}

/* Hands the request to the application, once. */
static BH_INLINE MPI_Request bh_request_to_handle(struct bh_request *request)
{
    bh_assert(request->object.handle == NULL && request->ops != NULL);
    bh_handle_assign(&bh_locked_handles, &request->object, 1);
    return request->object.handle;
}

/* NULL unless `handle` is a live request. */
static inline struct bh_request *bh_request_from_handle(MPI_Request handle)
{
    return bh_handle_object(BH_OBJECT_REQUEST, handle);
}

/* For a handle that this call has checked: NULL if it is null, inactive or destroyed since. */
static inline struct bh_request *bh_request_in_use(MPI_Request handle)
{
    struct bh_request *request =
        handle == MPI_REQUEST_NULL ? NULL : (void *)bh_handle_live_slot(handle)->object;

    return request == NULL || request->state == BH_REQUEST_INACTIVE ? NULL : request;
}

static inline void bh_request_destroy(struct bh_request *request)
{
    bh_assert(!bh_request_is_pending(request));
    if (request->object.handle != NULL)
        bh_handle_unassign(&bh_locked_handles, &request->object);
    request->ops->destroy(request);
}

/* Between a status and the application's form of it. Neither touches MPI_ERROR; export ignores
 * MPI_STATUS_IGNORE. MPI_internal holds the size in its first two ints, and the cancelled flag in
 * the third. */
static inline void bh_status_export(const struct bh_status *status, MPI_Status *out)
{
    uint64_t size = status->size;

    if (out == MPI_STATUS_IGNORE)
        return;
    out->MPI_SOURCE = status->source;
    out->MPI_TAG = status->tag;
    memcpy(out->MPI_internal, &size, sizeof size);
    out->MPI_internal[2] = status->cancelled;
}

struct bh_status bh_status_import(const MPI_Status *status);

#endif
