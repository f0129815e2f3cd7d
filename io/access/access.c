#include "io/access/access.h"

#include "coll/algorithm/build.h"
#include "coll/algorithm/hierarchy.h"
#include "comm/ops/wait.h"
#include "io/access/plan.h"
#include "io/access/two_phase.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <inttypes.h>
#include <stdlib.h>

struct file_request {
    struct bh_request request;
    struct bh_access access;
    struct bh_file_outcome outcome;
    struct bh_two_phase *collective; /* NULL for an independent access */
};

static struct file_request *own_of(const struct bh_request *request)
{
    return bh_container_of(request, struct file_request, request);
}

static void destroy(struct bh_request *request)
{
    struct file_request *own = own_of(request);

    if (own->collective != NULL)
        bh_two_phase_destroy(own->collective);
    bh_file_view_release(own->access.view);
    bh_file_release(own->access.file);
    free(own);
}

/* The error may have come up in another call, or on another thread. */
static void restore_message(struct bh_request *request)
{
    bh_file_outcome_error(&own_of(request)->outcome, request->comm);
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    bh_two_phase_describe(own_of(request)->collective, description);
}

static int cancel_too_late(struct bh_request *request BH_UNUSED)
{
    return MPI_SUCCESS;
}

static const struct bh_request_ops independent_ops = {
    .destroy = destroy, .cancel = cancel_too_late, .query = restore_message};
static const struct bh_request_ops collective_ops = {
    .destroy = destroy, .query = restore_message, .describe = describe};

/* `error` has its message, unless it is a failure or a revoke. */
static int complete(void *state, int error)
{
    struct file_request *own = state;
    struct bh_comm *comm = own->request.comm;

    if (bh_error_is_fault(error)) {
        own->outcome.worst = 0; /* an allreduce that has failed leaves it undefined */
        bh_comm_explain(comm, error, NULL);
    }
    bh_file_outcome_note(&own->outcome, comm, error);
    error = bh_file_stream_close(&own->access.stream, bh_file_outcome_error(&own->outcome, comm),
                                 own->access.moved, &own->request.status.size);
    bh_file_outcome_note(&own->outcome, comm, error);
    bh_request_complete(&own->request, error);
    return error;
}

/* The offset of each rank's part of an ordered access. The holder of the shared pointer is the last
 * rank, to which the scan gives the total once all have entered. */
static int claim_in_order(struct bh_file *file, enum bh_coll_kind kind, int64_t amount,
                          int64_t *etypes)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    const struct bh_team *team = &bh_coll_hierarchy_of(file->comm)->local;
    int64_t sum = amount, base = 0;
    struct bh_buffer sums = {&sum, 1, bh_datatype_from_handle(MPI_INT64_T)};
    struct bh_buffer bases = {&base, 1, sums.type};
    struct bh_schedule schedule;
    int holder = bh_shared_pointer_holder(file->comm), error;

    bh_schedule_open(&schedule, file->comm, bh_op_from_handle(MPI_SUM), &signature);
    bh_build_scan(&schedule, team, &sums, &sums);
    if (schedule.error == MPI_SUCCESS && team->rank == holder)
        bh_schedule_fail(&schedule, bh_shared_pointer_fetch_add(&file->shared_pointer, sum, &base));
    bh_build_bcast(&schedule, team, &bases, holder);
    error = bh_schedule_close(&schedule);
    *etypes = (int64_t)((uint64_t)base + (uint64_t)sum - (uint64_t)amount);
    return error;
}

static enum bh_coll_kind kind_of(int mode)
{
    if (mode & BH_ACCESS_SHARED)
        return mode & BH_ACCESS_WRITE ? BH_COLL_FILE_WRITE_ORDERED : BH_COLL_FILE_READ_ORDERED;
    return mode & BH_ACCESS_WRITE ? BH_COLL_FILE_WRITE_ALL : BH_COLL_FILE_READ_ALL;
}

/* Finds the position, and moves the pointer that the mode names. */
static int locate(struct bh_access *access, int mode, int64_t etypes)
{
    struct bh_file *file = access->file;
    int64_t amount = (int64_t)access->size / access->view->etype_size;
    int error = MPI_SUCCESS;

    if ((mode & BH_ACCESS_SHARED) && (mode & BH_ACCESS_ALL))
        error = claim_in_order(file, kind_of(mode), amount, &etypes);
    else if (bh_comm_is_revoked(file->comm))
        error = bh_comm_explain(file->comm, MPIX_ERR_REVOKED, NULL);
    else if (mode & BH_ACCESS_SHARED)
        error = bh_shared_pointer_fetch_add(&file->shared_pointer, amount, &etypes);
    else if (!(mode & BH_ACCESS_AT))
        etypes = file->pointer;
    if (error == MPI_SUCCESS)
        error = bh_file_view_locate(access->view, etypes, access->size, &access->position);
    if (error == MPI_SUCCESS && !(mode & (BH_ACCESS_AT | BH_ACCESS_SHARED)))
        file->pointer += amount;
    return error;
}

/* Opens the stream, and sets the size if the view can hold it. */
static int prepare(struct bh_access *access, const struct bh_buffer *buffer, bool is_write)
{
    const struct bh_file_view *view = access->view;
    int error = bh_file_stream_open(&access->stream, buffer, view->datarep, is_write);
    size_t size = access->stream.size;

    if (error != MPI_SUCCESS || size == 0)
        return error;
    if (view->tile->size == 0)
        return is_write ? bh_error(MPI_ERR_TYPE, "the filetype of the view has no data")
                        : MPI_SUCCESS;
    if (size % (size_t)view->etype_size != 0)
        return bh_error(MPI_ERR_TYPE,
                        "the data take %zu bytes, which is no multiple of the %" PRId64 " of etype",
                        size, view->etype_size);
    access->size = size;
    return MPI_SUCCESS;
}

/* Most plans have each rank access the file itself, which then needs no stored schedule. */
static void plan_at_once(struct file_request *own, enum bh_coll_kind kind)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    struct bh_access *access = &own->access;
    struct bh_access_summary *summaries;
    struct bh_schedule schedule;
    int error;

    bh_schedule_open(&schedule, access->file->comm, NULL, &signature);
    summaries = bh_access_gather_summaries(access, &schedule);
    error = bh_schedule_close(&schedule);
    if (error == MPI_SUCCESS && bh_access_plan(access->file, access->stream.is_write, summaries,
                                               &(struct bh_access_plan){0})) {
        own->collective = bh_two_phase_start(access, kind, summaries, &own->outcome, complete, own);
        return;
    }
    free(summaries);
    complete(own, error == MPI_SUCCESS ? bh_access_independently(access) : error);
}

int bh_access_start(struct bh_file *file, int mode, int64_t etypes, const struct bh_buffer *buffer,
                    struct bh_request **request)
{
    struct file_request *own;
    int error = bh_file_check_access(file, mode & BH_ACCESS_WRITE);

    if (error == MPI_SUCCESS && !(mode & BH_ACCESS_SHARED))
        error = bh_file_check_not_sequential(file);
    if (error != MPI_SUCCESS)
        return error;
    bh_progress_check();
    own = bh_alloc(sizeof *own);
    *request = &own->request;
    bh_request_init(*request, mode & BH_ACCESS_ALL ? &collective_ops : &independent_ops,
                    file->comm);
    own->access = (struct bh_access){file, file->view};
    bh_object_retain(&file->object);
    file->view->references++;
    /* A rank with an error still takes part, without data, so that the others do not wait for it.
     */
    bh_file_outcome_note(&own->outcome, file->comm,
                         prepare(&own->access, buffer, mode & BH_ACCESS_WRITE));
    bh_file_outcome_note(&own->outcome, file->comm, locate(&own->access, mode, etypes));
    if (own->outcome.worst != 0)
        own->access.size = 0;
    if (!(mode & BH_ACCESS_ALL))
        complete(own, bh_access_independently(&own->access));
    else if (mode & BH_ACCESS_BLOCKING)
        plan_at_once(own, kind_of(mode));
    else
        own->collective =
            bh_two_phase_start(&own->access, kind_of(mode), NULL, &own->outcome, complete, own);
    return MPI_SUCCESS;
}

int bh_access_finish(struct bh_request *request, MPI_Status *status)
{
    int error = bh_request_wait(request);

    restore_message(request);
    bh_status_export(&request->status, status);
    bh_request_destroy(request);
    return error;
}
