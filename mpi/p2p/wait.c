/* Completing requests: wait, test and get_status, for one, any, some and all. */
#include "comm/ops/wait.h"
#include "comm/ops/polling.h"
#include "comm/ops/wait_state.h"
#include "mpi/p2p/handle.h"

enum manner {
    WAIT,
    TEST,
    PEEK
};

struct call {
    enum manner manner;
    MPI_Request *handles; /* not written by PEEK */
    int count;
    /* The first error found, and a reference to the communicator whose handler gets it. */
    int error;
    struct bh_comm *blamed;
};

static void set_empty(MPI_Status *status)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    bh_status_export(&(struct bh_status){.source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG}, status);
    status->MPI_ERROR = MPI_SUCCESS;
}

static MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

static inline bool is_over(const struct call *call, const struct bh_request *request)
{
    return request->state == BH_REQUEST_COMPLETE ||
           bh_request_is_interrupted(request, call->manner == WAIT);
}

static BH_COLD void blame(struct call *call, const struct bh_request *request, int error)
{
    if (call->error != MPI_SUCCESS)
        return;
    call->error = bh_request_explain(request, error);
    call->blamed = request->comm != NULL ? request->comm : bh_comm_self;
    bh_comm_retain(call->blamed);
}

/* Reports a request that is over, and returns its error. An interrupted one stays as it is. */
static BH_INLINE int report(struct call *call, int index, struct bh_request *request,
                            MPI_Status *status)
{
    const struct bh_request_ops *ops = request->ops;
    int error;

    if (bh_unlikely(request->state != BH_REQUEST_COMPLETE)) {
        set_empty(status);
        blame(call, request, MPIX_ERR_PROC_FAILED_PENDING);
        return MPIX_ERR_PROC_FAILED_PENDING;
    }
    if (bh_unlikely(ops->query != NULL))
        ops->query(request);
    if (ops->finalize != NULL && call->manner != PEEK)
        ops->finalize(request);
    error = request->status.error;
    if (status != MPI_STATUS_IGNORE)
        bh_status_export(&request->status, status);
    if (bh_unlikely(error != MPI_SUCCESS))
        blame(call, request, error);
    if (call->manner != PEEK && request->persistent) {
        request->state = BH_REQUEST_INACTIVE;
    } else if (call->manner != PEEK) {
        bh_request_destroy(request);
        call->handles[index] = MPI_REQUEST_NULL;
    }
    return error;
}

static inline int leave(const struct call *call, bool has_many_statuses)
{
    if (bh_likely(call->error == MPI_SUCCESS))
        return bh_leave(NULL, MPI_SUCCESS);
    return bh_raise_and_release(call->blamed, call->error,
                                has_many_statuses ? MPI_ERR_IN_STATUS : call->error);
}

/* Lets the requests advance as the manner asks: a wait is for any. Returns whether any is in use.
 */
static inline bool advance(const struct call *call)
{
    int first = 0;

    while (first < call->count && bh_request_in_use(call->handles[first]) == NULL)
        first++;
    if (first == call->count)
        return false;
    if (call->manner == WAIT)
        bh_request_wait_many(call->handles + first, call->count - first, false);
    else if (call->count > 1 || bh_request_is_pending(bh_request_in_use(call->handles[0])))
        bh_progress_test();
    return true;
}

/* After a call that did not block. */
static void note_poll(const struct call *call, bool has_found, bool needs_all)
{
    if (has_found)
        bh_record_completion();
    else if (bh_poll_miss())
        bh_poll_describe(NULL, call->handles, call->count, needs_all);
}

static BH_INLINE int enter(const char *name, const struct call *call, bool reports_many)
{
    int error = bh_enter(name);

    if (bh_unlikely(error != MPI_SUCCESS))
        return error;
    return bh_check_requests(call->handles, call->count, reports_many && call->manner != PEEK);
}

/* The first complete request, or MPI_UNDEFINED if there is none before a bad handle. Applications
 * wait once for each request of a long array, so such a wait leaves those behind it unchecked. */
static int first_complete(const struct call *call)
{
    for (int i = 0; call->handles != NULL && i < call->count; i++) {
        const struct bh_request *request;

        if (call->handles[i] == MPI_REQUEST_NULL)
            continue;
        request = bh_request_from_handle(call->handles[i]);
        if (request == NULL || request->state == BH_REQUEST_COMPLETE)
            return request == NULL ? MPI_UNDEFINED : i;
    }
    return MPI_UNDEFINED;
}

static int complete_any(const char *name, struct call *call, int *index, int *flag,
                        MPI_Status *status)
{
    int error = bh_enter(name), chosen = MPI_UNDEFINED;

    if (error == MPI_SUCCESS && call->manner == WAIT)
        chosen = first_complete(call);
    if (error == MPI_SUCCESS && chosen == MPI_UNDEFINED)
        error = bh_check_requests(call->handles, call->count, false);
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(index, "index");
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(flag, "flag");
    if (error != MPI_SUCCESS)
        return bh_leave(NULL, error);
    bh_assert(call->count == 0 || call->handles != NULL);
    *flag = chosen != MPI_UNDEFINED || !advance(call);
    if (*flag && chosen == MPI_UNDEFINED)
        set_empty(status);
    /* A complete request goes before an interrupted one, which would else hide it for ever. */
    for (int i = 0; i < call->count && !*flag; i++) {
        const struct bh_request *request = bh_request_in_use(call->handles[i]);

        *flag = request != NULL && request->state == BH_REQUEST_COMPLETE;
        if (*flag || (request != NULL && chosen == MPI_UNDEFINED && is_over(call, request)))
            chosen = i;
    }
    *index = chosen;
    if (call->manner != WAIT && (chosen != MPI_UNDEFINED || !*flag))
        note_poll(call, *flag, call->count == 1);
    if (chosen != MPI_UNDEFINED)
        report(call, chosen, bh_request_in_use(call->handles[chosen]), status);
    return leave(call, false);
}

/* MPI_Test, with a short cut for the request that stays pending: applications call it in their
 * inner loops. */
static BH_INLINE int test_one(const char *name, MPI_Request *handle, int *flag, MPI_Status *status)
{
    const struct bh_request *request;

    if (bh_likely(!bh_locking && handle != NULL && flag != NULL && bh_instance_exists()) &&
        (request = bh_request_from_handle(*handle)) != NULL && bh_request_is_pending(request)) {
        bh_current_call = name;
        bh_progress_test();
        *flag = false;
        if (bh_request_is_pending(request) && bh_error_epoch == 0 && !bh_poll_miss())
            return MPI_SUCCESS;
    }
    return complete_any(name, &(struct call){TEST, handle, 1}, &(int){0}, flag, status);
}

/* The error fields are written only if the call fails, so those before the first error are
 * filled in when it turns up. */
static void note_error(const struct call *call, MPI_Status *statuses, int position, int error,
                       int *filled)
{
    if (bh_likely(call->error == MPI_SUCCESS) || statuses == MPI_STATUSES_IGNORE)
        return;
    for (; *filled < position; ++*filled)
        statuses[*filled].MPI_ERROR = MPI_SUCCESS;
    statuses[(*filled)++].MPI_ERROR = error;
}

static int complete_some(const char *name, struct call *call, int *outcount, int *indices,
                         MPI_Status *statuses)
{
    int error = enter(name, call, true), filled = 0;

    if (error == MPI_SUCCESS)
        error = bh_check_pointer(outcount, "outcount");
    if (error == MPI_SUCCESS && call->count > 0)
        error = bh_check_pointer(indices, "array_of_indices");
    if (error != MPI_SUCCESS)
        return bh_leave(NULL, error);
    *outcount = advance(call) ? 0 : MPI_UNDEFINED;
    for (int i = 0; i < call->count; i++) {
        struct bh_request *request = bh_request_in_use(call->handles[i]);

        if (request == NULL || !is_over(call, request))
            continue;
        error = report(call, i, request, status_at(statuses, *outcount));
        note_error(call, statuses, *outcount, error, &filled);
        indices[(*outcount)++] = i;
    }
    if (call->manner != WAIT && *outcount != MPI_UNDEFINED)
        note_poll(call, *outcount > 0, false);
    return leave(call, true);
}

/* Whether all are complete. If not, blames the first that a failure or a revoke has hit: waiting
 * for the rest could keep the application from ever beginning its recovery. */
static bool survey(struct call *call)
{
    bool all = true;

    for (int i = 0; i < call->count && all; i++) {
        const struct bh_request *request = bh_request_in_use(call->handles[i]);

        all = request == NULL || request->state == BH_REQUEST_COMPLETE;
    }
    for (int i = 0; i < call->count && !all && bh_error_epoch > 0; i++) {
        const struct bh_request *request = bh_request_in_use(call->handles[i]);

        if (request == NULL || !is_over(call, request))
            continue;
        if (request->state != BH_REQUEST_COMPLETE)
            blame(call, request, MPIX_ERR_PROC_FAILED_PENDING);
        else if (bh_error_is_fault(request->status.error))
            blame(call, request, request->status.error);
    }
    return all;
}

/* Reports the requests at the front that need nothing but to be freed, and counts them. With `wait`
 * it waits for each, until a request meets a failure or a revoke. */
static BH_INLINE int report_plain(MPI_Request *handles, int first, int count, MPI_Status *statuses,
                                  struct bh_blocking_wait *wait)
{
    for (int i = first; i < count; i++) {
        struct bh_request *request = bh_request_in_use(handles[i]);

        if (request == NULL || request->persistent || request->ops->query != NULL ||
            request->ops->finalize != NULL)
            return i;
        while (wait != NULL && request->state != BH_REQUEST_COMPLETE && bh_error_epoch == 0)
            bh_blocking_wait_step_many(wait, handles + i, count - i, true);
        if (request->state != BH_REQUEST_COMPLETE || request->status.error != MPI_SUCCESS)
            return i;
        if (statuses != MPI_STATUSES_IGNORE)
            bh_status_export(&request->status, &statuses[i]);
        bh_request_destroy(request);
        handles[i] = MPI_REQUEST_NULL;
    }
    return count;
}

static int complete_all(const char *name, struct call *call, int *flag, MPI_Status *statuses)
{
    int error = enter(name, call, true), filled = 0, done = 0;
    bool polls;

    if (error == MPI_SUCCESS)
        error = bh_check_pointer(flag, "flag");
    if (error != MPI_SUCCESS)
        return bh_leave(NULL, error);
    /* Another thread may cancel any of them until the last is complete. */
    if (call->manner == WAIT && !bh_threaded) {
        struct bh_blocking_wait wait = {0};

        done = report_plain(call->handles, 0, call->count, statuses, &wait);
        bh_blocking_wait_end(&wait);
    }
    polls = call->manner != WAIT && advance(call);
    *flag = (call->manner == WAIT &&
             (done == call->count || bh_request_wait_many(call->handles, call->count, true))) ||
            survey(call);
    if (polls)
        note_poll(call, *flag, true);
    if (*flag && call->manner != PEEK)
        done = report_plain(call->handles, done, call->count, statuses, NULL);
    for (int i = done; i < call->count && (*flag || call->error != MPI_SUCCESS); i++) {
        struct bh_request *request = bh_request_in_use(call->handles[i]);

        error = request == NULL ? MPI_SUCCESS : MPI_ERR_PENDING;
        if (request != NULL && is_over(call, request))
            error = report(call, i, request, status_at(statuses, i));
        else
            set_empty(status_at(statuses, i));
        note_error(call, statuses, i, error, &filled);
    }
    return leave(call, true);
}

#define CALL(manner, handles, count) (&(struct call){manner, (MPI_Request *)(handles), count})
#define UNWANTED (&(int){0})

#include "mpi/p2p/wait.inc"
