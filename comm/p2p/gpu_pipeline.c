#include "comm/p2p/gpu_pipeline.h"

#include "comm/p2p/gpu_order.h"
#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"

#include <stdlib.h>

enum {
    MAX_SPARE = 256
};

static struct {
    struct bh_list waiting;
    struct bh_poller poller; /* registered while any wait */
    struct bh_list spare;
    int spare_count;
} pipelines;

static struct bh_gpu_pipeline *pipeline_at(struct bh_list *link)
{
    return bh_container_of(link, struct bh_gpu_pipeline, link);
}

static struct bh_gpu_pipeline *allocate(void)
{
    struct bh_list *spare = bh_list_pop(&pipelines.spare);

    if (spare == NULL)
        return bh_alloc(sizeof(struct bh_gpu_pipeline));
    pipelines.spare_count--;
    return pipeline_at(spare);
}

void bh_gpu_pipeline_open(struct bh_transfer *transfer,
                          void (*release)(struct bh_transfer *transfer))
{
    struct bh_gpu_pipeline *pipeline;
    struct bh_view view;
    int error = bh_view_open(&view, &transfer->buffer);

    bh_assert(transfer->pipeline == NULL);
    if (error == MPI_SUCCESS && view.gpu == NULL)
        return;
    pipeline = transfer->pipeline = allocate();
    *pipeline = (struct bh_gpu_pipeline){.transfer = transfer,
                                         .view = view,
                                         .stream = transfer->is_receive ? BH_GPU_IN : BH_GPU_OUT,
                                         .error = error};
    bh_list_init(&pipeline->fragments);
    bh_list_init(&pipeline->link);
    transfer->release = release;
    if (error != MPI_SUCCESS ||
        (transfer->collective != NULL && transfer->collective->ordered_on == view.gpu))
        return;
    pipeline->error = bh_gpu_record_default_stream(view.gpu, &pipeline->default_stream);
    if (pipeline->default_stream != NULL)
        pipeline->since = bh_now();
    else
        bh_gpu_pipeline_is_ready(pipeline);
}

bool bh_gpu_pipeline_is_ready(struct bh_gpu_pipeline *pipeline)
{
    if (pipeline->error == MPI_SUCCESS)
        pipeline->error = bh_gpu_event_poll(pipeline->view.gpu, &pipeline->default_stream);
    if (pipeline->error != MPI_SUCCESS)
        return true;
    if (pipeline->default_stream != NULL)
        return false;
    if (pipeline->transfer->collective != NULL)
        pipeline->transfer->collective->ordered_on = pipeline->view.gpu;
    return true;
}

bool bh_gpu_pipeline_gives_up(struct bh_transfer *transfer)
{
    int error = transfer->collective != NULL && transfer->pipeline->default_stream != NULL
                    ? bh_device_wait_outcome(transfer->request.comm, transfer->pipeline->since)
                    : MPI_SUCCESS;

    if (error != MPI_SUCCESS)
        bh_transfer_finish(transfer, error);
    return error != MPI_SUCCESS;
}

void bh_gpu_pipeline_wait(struct bh_transfer *transfer,
                          bool (*resume)(struct bh_transfer *transfer))
{
    transfer->pipeline->resume = resume;
    bh_list_append(&pipelines.waiting, &transfer->pipeline->link);
    if (bh_list_is_empty(&pipelines.poller.link))
        bh_poller_add(&pipelines.poller);
}

static bool poll_waiting(struct bh_poller *poller)
{
    struct bh_list unvisited, *link;
    bool any = false;

    bh_list_init(&unvisited);
    bh_list_append_all(&unvisited, &pipelines.waiting);
    while ((link = bh_list_pop(&unvisited)) != NULL) {
        struct bh_transfer *transfer = pipeline_at(link)->transfer;

        if (pipeline_at(link)->resume(transfer) || bh_gpu_pipeline_gives_up(transfer))
            any = true;
        else
            bh_list_append(&pipelines.waiting, link);
    }
    if (bh_list_is_empty(&pipelines.waiting))
        bh_list_remove(&poller->link);
    return any;
}

void bh_gpu_pipeline_note_work(struct bh_gpu_pipeline *pipeline, struct bh_gpu_buffer *fragment,
                               int error)
{
    pipeline->has_issued = true;
    pipeline->error =
        error != MPI_SUCCESS
            ? error
            : bh_gpu_event_record(pipeline->view.gpu, pipeline->stream, &fragment->event);
}

static bool has_run(struct bh_gpu_pipeline *pipeline, bh_gpu_event event)
{
    bool is_complete = false;

    if (pipeline->error == MPI_SUCCESS)
        pipeline->error = bh_gpu_event_test(pipeline->view.gpu, event, &is_complete);
    return is_complete;
}

struct bh_gpu_buffer *bh_gpu_pipeline_first_done(struct bh_gpu_pipeline *pipeline)
{
    struct bh_gpu_buffer *first = bh_gpu_fragment_at(pipeline, pipeline->fragments.next);

    return first != NULL && first->event != NULL && has_run(pipeline, first->event) ? first : NULL;
}

static void destroy(struct bh_gpu_pipeline *pipeline)
{
    while (!bh_list_is_empty(&pipeline->fragments))
        bh_gpu_buffer_put(bh_gpu_fragment_at(pipeline, pipeline->fragments.next));
    bh_gpu_buffers_put(&pipeline->dropped);
    bh_gpu_event_free(pipeline->view.gpu, pipeline->default_stream);
    bh_gpu_event_free(pipeline->view.gpu, pipeline->last);
    bh_view_close(&pipeline->view);
    if (pipelines.spare_count == MAX_SPARE) {
        free(pipeline);
        return;
    }
    pipelines.spare_count++;
    bh_list_append(&pipelines.spare, &pipeline->link);
}

/* After an error no event can be trusted, only an idle stream. */
static bool poll_drain(struct bh_drain *drain)
{
    struct bh_gpu_pipeline *pipeline = bh_container_of(drain, struct bh_gpu_pipeline, drain);

    if (!has_run(pipeline, pipeline->last) &&
        (pipeline->error == MPI_SUCCESS || !bh_gpu_is_idle(pipeline->view.gpu, pipeline->stream)))
        return false;
    destroy(pipeline);
    return true;
}

/* The work in a stream runs in order, so the latest event stands for all. */
static bool has_work(struct bh_gpu_pipeline *pipeline)
{
    const struct bh_gpu_buffer *fragment;

    for (struct bh_list *link = pipeline->fragments.previous;
         (fragment = bh_gpu_fragment_at(pipeline, link)) != NULL; link = link->previous)
        if (fragment->event != NULL)
            return !has_run(pipeline, fragment->event);
    return pipeline->dropped != NULL && !has_run(pipeline, pipeline->dropped->event);
}

void bh_gpu_pipeline_close(struct bh_transfer *transfer, bool has_reads)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    bool is_busy = has_reads || has_work(pipeline);

    transfer->pipeline = NULL;
    transfer->release = NULL;
    bh_list_remove(&pipeline->link);
    if (is_busy && pipeline->error == MPI_SUCCESS)
        pipeline->error =
            bh_gpu_event_record(pipeline->view.gpu, pipeline->stream, &pipeline->last);
    if (pipeline->error != MPI_SUCCESS)
        is_busy = pipeline->has_issued && !bh_gpu_is_idle(pipeline->view.gpu, pipeline->stream);
    if (!is_busy) {
        destroy(pipeline);
        return;
    }
    pipeline->drain = (struct bh_drain){"work on the GPU", poll_drain};
    bh_request_drain(&transfer->request, &pipeline->drain);
}

void bh_gpu_pipelines_init(void)
{
    bh_list_init(&pipelines.waiting);
    bh_list_init(&pipelines.spare);
    bh_list_init(&pipelines.poller.link);
    pipelines.poller.poll = poll_waiting;
}

void bh_gpu_pipelines_fini(void)
{
    bh_list_remove(&pipelines.poller.link);
    for (; pipelines.spare_count > 0; pipelines.spare_count--)
        free(pipeline_at(bh_list_pop(&pipelines.spare)));
}
