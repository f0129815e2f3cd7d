#include "coll/stream/queue.h"

#include "comm/ops/wait.h"
#include "comm/ops/wait_state.h"
#include "comm/p2p/gpu_order.h"
#include "comm/p2p/transfer.h"
#include "ft/revoke/revoke.h"
#include "runtime/progress/thread.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <sched.h>
#include <stdlib.h>

enum {
    MAX_WAITS = 1024,         /* of one stream */
    STEPS_BETWEEN_CHECKS = 64 /* of a wait, for an error of the device */
};

/* How long MPI_Finalize lets the streams finish their last copies. */
static const int64_t LAST_PATIENCE = BH_SECOND;

static bool poll_pending(struct bh_poller *poller);

static struct {
    struct bh_list pending; /* in the order of their calls */
    struct bh_list ended;   /* until the stream has passed them */
    struct bh_poller poller;
    uint64_t polls;
} queue = {BH_LIST_EMPTY(queue.pending),
           BH_LIST_EMPTY(queue.ended),
           {BH_LIST_EMPTY(queue.poller.link), poll_pending}};

static struct bh_enqueued *operation_at(struct bh_list *link)
{
    return bh_container_of(link, struct bh_enqueued, link);
}

static struct bh_gpu_signals *signals_of(const struct bh_enqueued *operation)
{
    return bh_gpu_signals_in(operation->signals);
}

static void store_status(const struct bh_enqueued *operation)
{
    MPI_Status status = {.MPI_ERROR = operation->request.status.error};

    if (operation->statuses == MPI_STATUSES_IGNORE)
        return;
    bh_status_export(&operation->request.status, &status);
    if (operation->stream->store_status != NULL)
        operation->stream->store_status(operation->statuses, operation->status_index, &status);
    else
        operation->statuses[operation->status_index] = status;
}

static void count_wait(const struct bh_enqueued *operation, int change)
{
    operation->stream->waits += change;
    operation->stream->waiting_bytes += (size_t)change * operation->size;
    bh_stream_comm_of(operation->request.comm)->waits += change;
}

/* From a task or an entry point, while its inner request is not pending. */
static void end(struct bh_enqueued *operation, int error)
{
    struct bh_comm *comm = operation->request.comm;
    struct bh_stream_comm *layer = bh_stream_comm_of(comm);

    bh_trace(BH_LOG_GPU, "an enqueued operation on %x ends with error %d", comm->context, error);
    if (operation->inner != NULL)
        bh_request_destroy(operation->inner);
    operation->inner = NULL;
    operation->state = BH_ENQUEUED_ENDED;
    bh_list_remove(&operation->task.link);
    bh_list_remove(&operation->link);
    bh_list_append(&queue.ended, &operation->link);
    if (layer->error == MPI_SUCCESS)
        layer->error = error;
    bh_request_complete(&operation->request, error);
    if (operation->is_awaited) {
        store_status(operation);
        count_wait(operation, -1);
    }
    if (operation->signals != NULL)
        bh_gpu_signals_release(operation->signals);
    bh_comm_release(comm);
}

/* For a local error, of which the peers would otherwise never hear. */
static void fail_unstarted(struct bh_enqueued *operation, int error)
{
    if (!bh_comm_is_revoked(operation->request.comm))
        bh_revoke(operation->request.comm);
    end(operation, error);
}

static void on_inner_complete(struct bh_request *inner)
{
    bh_list_for_each (link, &queue.pending) {
        if (operation_at(link)->inner == inner) {
            bh_task_defer(&operation_at(link)->task);
            return;
        }
    }
}

/* A collective sets its own order around each step. */
static void start(struct bh_enqueued *operation)
{
    struct bh_request *inner = operation->inner;

    operation->state = BH_ENQUEUED_RUNNING;
    inner->on_complete = on_inner_complete;
    bh_request_activate(inner);
    if (inner->transfer != NULL)
        bh_gpu_order = operation->order;
    inner->ops->start(inner);
    bh_gpu_order = BH_GPU_AFTER_DEFAULT_STREAM;
}

/* Why an operation that the stream has not reached should wait no longer, if so: the stream may be
 * stuck in a kernel that waits for a failed rank. A collective would fail as it begins. */
static int outcome_unreached(const struct bh_enqueued *operation)
{
    struct bh_comm *comm = operation->request.comm;

    if (operation->inner->transfer == NULL && bh_comm_failed_count(comm) > 0)
        return MPIX_ERR_PROC_FAILED;
    return bh_device_wait_outcome(comm, operation->since);
}

static void advance(struct bh_task *task)
{
    struct bh_enqueued *operation = bh_container_of(task, struct bh_enqueued, task);
    struct bh_status status = operation->inner->status;

    if (operation->state == BH_ENQUEUED_STARTING) {
        for (int i = 0; i < BH_ENQUEUED_BUFFERS; i++)
            bh_staging_begin(&operation->stagings[i]);
        start(operation);
    } else if (operation->state == BH_ENQUEUED_RUNNING) {
        for (int i = 0; i < BH_ENQUEUED_BUFFERS; i++)
            if (status.error == MPI_SUCCESS || status.error == MPI_ERR_TRUNCATE)
                bh_staging_end(&operation->stagings[i]);
        operation->request.status = status;
        end(operation, status.error);
    } else if (operation->inner->transfer == NULL) {
        start(operation); /* it fails at once, and takes its turn in a uniform outcome */
    } else {
        end(operation, operation->request.status.error);
    }
}

/* Operations start in the stream's order, also if it moves on during the poll. */
static bool is_due(struct bh_enqueued *operation)
{
    struct bh_mpi_stream *stream = operation->stream;

    if (stream->behind_in != queue.polls && signals_of(operation)->reached != 0) {
        operation->state = BH_ENQUEUED_STARTING;
        return true;
    }
    stream->behind_in = queue.polls;
    operation->request.status.error = outcome_unreached(operation);
    return operation->request.status.error != MPI_SUCCESS;
}

static bool poll_pending(struct bh_poller *poller)
{
    bool any = false;

    queue.polls++;
    bh_list_for_each (link, &queue.pending) {
        struct bh_enqueued *operation = operation_at(link);

        if (!bh_list_is_empty(&operation->task.link))
            continue;
        if (operation->state == BH_ENQUEUED_QUEUED && is_due(operation))
            bh_task_defer(&operation->task);
        else if (bh_request_is_interrupted(operation->inner, true))
            bh_transfer_abandon(operation->inner->transfer, MPIX_ERR_PROC_FAILED);
        else
            continue;
        any = true;
    }
    if (bh_list_is_empty(&queue.pending)) {
        bh_list_remove(&poller->link);
        bh_progress_thread_hurry(false);
    }
    return any;
}

/* Pinned memory has gone with a context that was destroyed, and must not be read. */
static bool is_passed(const struct bh_enqueued *operation, struct bh_gpu **checked)
{
    struct bh_gpu *gpu = operation->stream->cuda.gpu;

    if (operation->signals == NULL || (gpu != *checked && !bh_gpu_exists(gpu)))
        return true;
    *checked = gpu;
    return (operation->is_awaited ? signals_of(operation)->passed
                                  : signals_of(operation)->reached) != 0;
}

/* On a thread of the application, since it calls the driver. */
static void free_passed(void)
{
    struct bh_gpu *checked = NULL;

    bh_list_for_each_safe (link, &queue.ended) {
        struct bh_enqueued *operation = operation_at(link);

        if (operation->is_held || !is_passed(operation, &checked))
            continue;
        bh_list_remove(link);
        for (int i = 0; i < BH_ENQUEUED_BUFFERS; i++)
            bh_staging_close(&operation->stagings[i]);
        bh_gpu_buffer_put(operation->signals);
        bh_mpi_stream_release(operation->stream);
        free(operation);
    }
}

struct bh_enqueued *bh_enqueued_create(struct bh_comm *comm, const struct bh_request_ops *ops)
{
    struct bh_enqueued *operation = bh_alloc(sizeof *operation);

    free_passed();
    bh_request_init(&operation->request, ops, comm);
    bh_comm_retain(comm);
    operation->stream = bh_stream_comm_of(comm)->stream;
    bh_object_retain(&operation->stream->object);
    operation->is_held = true;
    operation->since = bh_now();
    operation->task.run = advance;
    bh_list_init(&operation->task.link);
    bh_list_init(&operation->link);
    return operation;
}

int bh_enqueued_submit(struct bh_enqueued *operation, int error)
{
    struct bh_gpu_batch batch = {0};

    if (error == MPI_SUCCESS)
        error = bh_gpu_signals_get(operation->stream->cuda.gpu, &operation->signals);
    if (error == MPI_SUCCESS) {
        for (int i = 0; i < BH_ENQUEUED_BUFFERS; i++)
            bh_staging_add_read(&operation->stagings[i], &batch);
        bh_gpu_batch_add(&batch, (struct bh_gpu_command){
                                     BH_GPU_SIGNAL, (uintptr_t)&signals_of(operation)->reached});
        error = bh_gpu_app_stream_issue(&operation->stream->cuda, &batch);
    }
    if (error != MPI_SUCCESS) {
        fail_unstarted(operation, error);
        return error;
    }
    bh_list_append(&queue.pending, &operation->link);
    if (bh_list_is_empty(&queue.poller.link))
        bh_poller_add(&queue.poller);
    bh_progress_thread_hurry(true);
    bh_progress_expect();
    return MPI_SUCCESS;
}

int bh_enqueued_await(struct bh_enqueued *operation, MPI_Status *statuses, int index)
{
    struct bh_gpu_signals *signals = signals_of(operation);
    struct bh_gpu_batch batch = {0};

    operation->is_awaited = true;
    operation->statuses = statuses;
    operation->status_index = index;
    if (operation->state == BH_ENQUEUED_ENDED)
        store_status(operation);
    else
        count_wait(operation, 1);
    bh_gpu_batch_add(&batch, (struct bh_gpu_command){BH_GPU_AWAIT, (uintptr_t)&signals->released});
    for (int i = 0; i < BH_ENQUEUED_BUFFERS; i++)
        bh_staging_add_write(&operation->stagings[i], &batch);
    bh_gpu_batch_add(&batch, (struct bh_gpu_command){BH_GPU_SIGNAL, (uintptr_t)&signals->passed});
    bh_progress_expect();
    return bh_gpu_app_stream_issue(&operation->stream->cuda, &batch);
}

static struct bh_enqueued *first_pending(const struct bh_mpi_stream *stream, bool only_queued)
{
    bh_list_for_each (link, &queue.pending)
        if (operation_at(link)->stream == stream &&
            (!only_queued || operation_at(link)->state == BH_ENQUEUED_QUEUED))
            return operation_at(link);
    return NULL;
}

/* A wait of the host for a stream's operations. Its request stands for the first of them. */
struct stream_wait {
    struct bh_blocking_wait wait;
    struct bh_request request;
    struct bh_mpi_stream *stream;
    unsigned steps;
};

static void describe_first(const struct bh_request *request,
                           struct bh_wait_description *description)
{
    const struct bh_enqueued *first =
        first_pending(bh_container_of(request, struct stream_wait, request)->stream, false);

    if (first != NULL)
        first->request.ops->describe(&first->request, description);
}

/* A stream whose device has failed reaches nothing more, and only the driver can tell. */
static void wait_step(struct stream_wait *wait, struct bh_mpi_stream *stream)
{
    static const struct bh_request_ops ops = {.describe = describe_first};
    struct bh_enqueued *operation;
    int error;

    bh_request_init(&wait->request, &ops, bh_comm_self);
    wait->stream = stream;
    bh_blocking_wait_step(&wait->wait, &wait->request);
    if (++wait->steps % STEPS_BETWEEN_CHECKS != 0)
        return;
    error = bh_gpu_app_stream_fault(&stream->cuda);
    while (error != MPI_SUCCESS && (operation = first_pending(stream, true)) != NULL)
        fail_unstarted(operation, error);
}

void bh_mpi_stream_make_room(struct bh_mpi_stream *stream, size_t size)
{
    struct stream_wait wait = {0};

    while (stream->waits >= MAX_WAITS ||
           (stream->waits > 1 && stream->waiting_bytes + size > (size_t)bh_settings.gpu_cache))
        wait_step(&wait, stream);
    bh_blocking_wait_end(&wait.wait);
}

void bh_stream_comm_wait(struct bh_comm *comm)
{
    const struct bh_stream_comm *layer = bh_stream_comm_of(comm);
    struct stream_wait wait = {0};

    while (layer->waits > 0)
        wait_step(&wait, layer->stream);
    bh_blocking_wait_end(&wait.wait);
    free_passed();
}

/* Only a send or a receive can lack its wait. */
void bh_stream_queue_fini(void)
{
    struct stream_wait wait = {0};
    int64_t deadline;

    while (!bh_list_is_empty(&queue.pending)) {
        struct bh_enqueued *operation = operation_at(queue.pending.next);
        struct bh_mpi_stream *stream = operation->stream;

        bh_object_retain(&stream->object);
        if (!operation->is_awaited && operation->state == BH_ENQUEUED_RUNNING)
            bh_transfer_abandon(operation->inner->transfer, MPI_ERR_PENDING);
        if (!operation->is_awaited && operation->state == BH_ENQUEUED_QUEUED)
            end(operation, MPI_ERR_PENDING);
        else
            wait_step(&wait, stream);
        bh_mpi_stream_release(stream);
    }
    bh_blocking_wait_end(&wait.wait);
    bh_list_remove(&queue.poller.link);
    deadline = bh_now() + LAST_PATIENCE;
    for (free_passed(); !bh_list_is_empty(&queue.ended) && bh_now() < deadline; free_passed())
        sched_yield();
}
