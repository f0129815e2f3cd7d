#include "rma/issue.h"

#include "rma/rdma.h"
#include "rma/shm/single_copy.h"
#include "rma/sync/sync.h"
#include "runtime/util/log.h"

#include <stdlib.h>

struct access_request {
    struct bh_request request;
    struct bh_peer *peer;
};

static void destroy(struct bh_request *request)
{
    bh_comm_release(request->comm);
    free(bh_container_of(request, struct access_request, request));
}

/* An access always runs to its end. */
static int cancel(struct bh_request *request BH_UNUSED)
{
    return MPI_SUCCESS;
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    bh_wait_describe(description,
                     (struct bh_dependency){
                         .context = request->comm->context,
                         .peer = bh_container_of(request, struct access_request, request)->peer,
                         .tag = MPI_UNDEFINED,
                         .round_kind = BH_ROUND_WINDOW,
                         .is_matched = true});
}

static struct bh_request *create_request(struct bh_win *win, struct bh_peer *peer)
{
    static const struct bh_request_ops ops = {
        .destroy = destroy, .cancel = cancel, .describe = describe};
    struct access_request *own = bh_realloc(NULL, sizeof *own);

    bh_comm_retain(win->comm);
    bh_request_init(&own->request, &ops, win->comm);
    own->peer = peer;
    return &own->request;
}

MPI_Request bh_rma_completed_request(struct bh_win *win)
{
    struct bh_request *request = create_request(win, NULL);

    bh_request_complete(request, MPI_SUCCESS);
    return bh_request_to_handle(request);
}

/* Sets the base of `buffer`. In a dynamic window only the target knows the range. */
static int place(const struct bh_win *win, const struct bh_win_target *target,
                 MPI_Aint displacement, struct bh_buffer *buffer)
{
    const struct bh_datatype *type = buffer->type;
    __int128_t offset = (__int128_t)displacement * (MPI_Aint)target->unit;
    __int128_t span = (__int128_t)(buffer->count - 1) * type->extent;
    __int128_t low = offset + type->true_lb + BH_MIN(span, 0);
    __int128_t high = offset + type->true_lb + type->true_extent + BH_MAX(span, 0);

    buffer->base = (void *)(uintptr_t)offset;
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_SUCCESS;
    if (displacement < 0)
        return bh_error(MPI_ERR_DISP, "target_disp is %lld; it must not be negative",
                        (long long)displacement);
    if (low < 0 || high > (__int128_t)target->size)
        return bh_error(MPI_ERR_RMA_RANGE,
                        "the access reaches bytes %.0Lf to %.0Lf of rank %d, whose window has %zu",
                        (long double)low, (long double)(high - 1), bh_win_rank_of(win, target),
                        target->size);
    return MPI_SUCCESS;
}

/* Sets `is_pending` if the access goes on, and will complete `request` unless that is NULL. */
static int start(struct bh_win *win, struct bh_win_target *target,
                 const struct bh_rma_access *access, struct bh_request *request, bool *is_pending)
{
    int error = bh_win_check_reachable(win, target);

    win->is_used = true;
    target->used_in = win->generation;
    if (error != MPI_SUCCESS || access->size == 0)
        return error;
    if (target->is_direct)
        return bh_rma_apply(win, target, target->memory, access);
    error = bh_win_lock_lazily(win, target);
    if (error != MPI_SUCCESS || bh_win_single_copy(win, target, access) ||
        bh_win_rdma_access(win, target, access))
        return error;
    error = bh_win_check_reachable(win, target);
    if (error == MPI_SUCCESS)
        error = bh_rma_channel_access(bh_rma_channel_to(win, target), access, request);
    *is_pending = error == MPI_SUCCESS;
    return error;
}

static int start_with_request(struct bh_win *win, struct bh_win_target *target,
                              const struct bh_rma_access *access, MPI_Request *handle)
{
    struct bh_request *request = create_request(win, target->peer);
    bool is_pending = false;
    int error = start(win, target, access, request, &is_pending);

    if (!is_pending)
        bh_request_complete(request, error);
    if (error != MPI_SUCCESS && !bh_error_is_fault(error)) {
        bh_request_destroy(request);
        return error;
    }
    *handle = bh_request_to_handle(request);
    return MPI_SUCCESS;
}

int bh_rma_issue(struct bh_win *win, int rank, MPI_Aint displacement, struct bh_rma_access *access,
                 MPI_Request *request)
{
    struct bh_win_target *target;
    int error = MPI_SUCCESS;

    if (rank == MPI_PROC_NULL) {
        if (request != NULL)
            *request = bh_rma_completed_request(win);
        return MPI_SUCCESS;
    }
    target = &win->targets[rank];
    if (!win->is_open_to_all && !target->is_open)
        return bh_win_reject_no_epoch(win, target, "MPI_Win_fence, MPI_Win_lock or MPI_Win_start");
    if (access->size > 0)
        error = place(win, target, displacement, &access->target);
    if (error != MPI_SUCCESS)
        return error;
    return request != NULL ? start_with_request(win, target, access, request)
                           : start(win, target, access, NULL, &(bool){false});
}
