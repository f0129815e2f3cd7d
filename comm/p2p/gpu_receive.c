/* Receives into device memory. Declared in comm/p2p/gpu_pipeline.h.
 *
 * After an error of its own a receive takes the rest of its message and drops it, so that the
 * sender is not held up. */
#include "comm/p2p/gpu_direct.h"
#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

/* The reading of an exported staging buffer. */
struct read {
    struct bh_list link;
    struct bh_peer *exporter;
    uint64_t serial;
    struct bh_gpu *gpu;
    bh_gpu_event event;           /* recorded after its work; NULL once that has run */
    bool has_failed;              /* then only an idle stream shows that */
    struct bh_transfer *transfer; /* NULL once that has ended */
};

static struct {
    struct bh_list list;
    struct bh_poller poller; /* registered while there are any */
} reads;

static struct read *read_at(struct bh_list *link)
{
    return bh_container_of(link, struct read, link);
}

static bool has_run(struct read *read)
{
    int error = bh_gpu_event_poll(read->gpu, &read->event);

    if (error != MPI_SUCCESS && read->transfer != NULL &&
        read->transfer->pipeline->error == MPI_SUCCESS)
        read->transfer->pipeline->error = error;
    read->has_failed |= error != MPI_SUCCESS;
    return read->has_failed ? bh_gpu_is_idle(read->gpu, BH_GPU_IN) : read->event == NULL;
}

/* The reads outlive the transfer, since their exporter waits for the release. */
static void release(struct bh_transfer *transfer)
{
    bool has_reads = false;

    bh_list_for_each (link, &reads.list) {
        struct read *read = read_at(link);

        if (read->transfer == transfer) {
            has_reads |= !has_run(read);
            read->transfer = NULL;
        }
    }
    bh_gpu_direct_detach(transfer);
    bh_gpu_pipeline_close(transfer, has_reads);
}

void bh_gpu_pipeline_open_receive(struct bh_transfer *transfer)
{
    bh_gpu_pipeline_open(transfer, release);
}

/* Begins to store, or to reduce, the bytes of the message at `offset`, which lie at `source`. */
static int consume(const struct bh_transfer *transfer, size_t offset, uintptr_t source, size_t size)
{
    const struct bh_device_reduce_on_receive *reduce = &transfer->device_reduce;
    struct bh_view *view = &transfer->pipeline->view;
    uintptr_t own;

    if (transfer->reduce == NULL)
        return bh_view_unpack(view, offset, source, size);
    own = (uintptr_t)reduce->own + offset;
    return bh_gpu_reduce(view->gpu, &reduce->reducer, bh_view_contiguous(view) + offset,
                         reduce->copy != 0 ? reduce->copy + offset : 0,
                         reduce->message_is_left ? source : own,
                         reduce->message_is_left ? own : source, size);
}

/* Begins the work on the fragments that have none yet, which are the last ones. */
static void begin_fragments(struct bh_transfer *transfer, struct bh_gpu_pipeline *pipeline)
{
    struct bh_gpu_buffer *fragment;
    struct bh_list *link = &pipeline->fragments;

    while ((fragment = bh_gpu_fragment_at(pipeline, link->previous)) != NULL &&
           fragment->event == NULL)
        link = link->previous;
    for (; pipeline->error == MPI_SUCCESS && link != &pipeline->fragments; link = link->next) {
        fragment = bh_gpu_fragment_at(pipeline, link);
        bh_gpu_pipeline_note_work(
            pipeline, fragment,
            consume(transfer, fragment->offset, fragment->address, fragment->filled));
    }
}

static void put_done_fragments(struct bh_gpu_pipeline *pipeline)
{
    struct bh_gpu_buffer *fragment;

    while ((fragment = bh_gpu_pipeline_first_done(pipeline)) != NULL)
        bh_gpu_buffer_put(fragment);
}

/* A frame cannot be deferred, so a device that falls behind costs more pinned memory. */
static struct bh_gpu_buffer *fragment_with_room(struct bh_transfer *transfer, size_t capacity)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    struct bh_gpu_buffer *last = bh_gpu_fragment_at(pipeline, pipeline->fragments.previous);

    if (last != NULL && last->event == NULL && last->filled < capacity)
        return last;
    put_done_fragments(pipeline);
    if (pipeline->error == MPI_SUCCESS)
        pipeline->error = bh_gpu_buffer_get_pinned(pipeline->view.gpu, capacity, &last);
    if (pipeline->error != MPI_SUCCESS)
        return NULL;
    last->offset = transfer->moved;
    last->filled = 0;
    bh_list_append(&pipeline->fragments, &last->link);
    return last;
}

static void stage(struct bh_transfer *transfer, const char *data, size_t size)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    size_t capacity = BH_MIN(bh_gpu_fragment_size(BH_GPU_PINNED), transfer->request.status.size);
    size_t end = transfer->moved + size;
    struct bh_gpu_buffer *fragment;

    while (pipeline->error == MPI_SUCCESS && transfer->moved < end &&
           (fragment = fragment_with_room(transfer, capacity)) != NULL) {
        size_t part = BH_MIN(end - transfer->moved, capacity - fragment->filled);

        memcpy((void *)(fragment->address + fragment->filled), data, part);
        data += part;
        fragment->filled += part;
        transfer->moved += part;
        if (fragment->filled == capacity && pipeline->default_stream == NULL)
            begin_fragments(transfer, pipeline);
    }
    transfer->moved = end;
}

static bool finish_if_stored(struct bh_transfer *transfer)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;

    if (!bh_list_is_empty(&pipeline->fragments) && bh_gpu_pipeline_is_ready(pipeline)) {
        begin_fragments(transfer, pipeline);
        put_done_fragments(pipeline);
    }
    if (pipeline->error == MPI_SUCCESS && !bh_list_is_empty(&pipeline->fragments))
        return false;
    bh_transfer_finish(transfer, pipeline->error != MPI_SUCCESS ? pipeline->error
                                                                : bh_receive_outcome(transfer));
    return true;
}

/* A message that has fully arrived must not be lost if its sender fails next, so from then on the
 * transfer depends on this process alone. */
static bool finish_if_complete(struct bh_transfer *transfer)
{
    if (transfer->moved < transfer->request.status.size || transfer->pipeline->needs_fin)
        return false;
    if (finish_if_stored(transfer))
        return true;
    bh_transfer_untrack(transfer);
    transfer->peer = bh_self;
    transfer->stage = BH_STAGE_STORING;
    bh_transfer_track(transfer);
    bh_gpu_pipeline_wait(transfer, finish_if_stored);
    return false;
}

void bh_gpu_pipeline_take_eager(struct bh_transfer *transfer, const void *data)
{
    bh_gpu_pipeline_on_data(transfer, data, transfer->request.status.size);
}

bool bh_gpu_pipeline_on_data(struct bh_transfer *transfer, const void *data, size_t size)
{
    stage(transfer, data, size);
    return finish_if_complete(transfer);
}

static enum bh_export_kind wanted_exports(const struct bh_transfer *transfer)
{
    if (bh_settings.gpu != BH_GPU_AUTO)
        return BH_EXPORT_NONE;
    if (bh_endpoint_is_local(bh_endpoint_to(transfer->peer)))
        return bh_gpu_may_import(transfer->pipeline->view.gpu, transfer->peer) ? BH_EXPORT_IPC
                                                                               : BH_EXPORT_NONE;
    return bh_gpu_direct_suits(transfer, transfer->request.status.size) ? BH_EXPORT_RDMA
                                                                        : BH_EXPORT_NONE;
}

static bool send_cts_when_ready(struct bh_transfer *transfer)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    struct bh_frame frame = {transfer->peer_id, transfer->request.status.size,
                             sizeof(struct bh_cts), BH_FRAME_CTS};

    if (frame.match_bits > 0 && !bh_gpu_pipeline_is_ready(pipeline))
        return false;
    if (pipeline->error != MPI_SUCCESS)
        frame.match_bits = 0; /* wanting no bytes lets the sender go */
    frame.detail = frame.match_bits > 0 ? wanted_exports(transfer) : BH_EXPORT_NONE;
    bh_send_queue_send(transfer->peer, &frame, &(struct bh_cts){transfer->id});
    bh_trace(BH_LOG_P2P, "CTS %x to rank %d: %d bytes", frame.context, transfer->peer->rank,
             frame.match_bits);
    if (frame.match_bits == 0)
        finish_if_stored(transfer);
    return true;
}

void bh_gpu_pipeline_on_rts(struct bh_transfer *transfer, const struct bh_rts *rts)
{
    transfer->peer_id = rts->id;
    transfer->stage = BH_STAGE_CTS_SENT;
    bh_transfer_track(transfer);
    bh_coll_scope_query(transfer);
    if (!send_cts_when_ready(transfer))
        bh_gpu_pipeline_wait(transfer, send_cts_when_ready);
}

static void begin_read(struct bh_transfer *transfer, const struct bh_ipc_export *export,
                       uintptr_t source)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    struct read *read = bh_alloc(sizeof *read);

    *read = (struct read){.exporter = transfer->peer,
                          .serial = export->ipc_handle.serial,
                          .gpu = pipeline->view.gpu,
                          .transfer = transfer};
    begin_fragments(transfer, pipeline);
    pipeline->has_issued = true;
    if (pipeline->error == MPI_SUCCESS)
        pipeline->error = consume(transfer, transfer->moved, source, export->size);
    if (pipeline->error == MPI_SUCCESS)
        pipeline->error = bh_gpu_event_record(pipeline->view.gpu, BH_GPU_IN, &read->event);
    read->has_failed = pipeline->error != MPI_SUCCESS;
    transfer->moved += export->size;
    pipeline->needs_fin = true;
    bh_list_append(&reads.list, &read->link);
    if (bh_list_is_empty(&reads.poller.link))
        bh_poller_add(&reads.poller);
}

static void take_fragment(struct bh_transfer *transfer, struct bh_gpu_buffer *fragment)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;

    fragment->offset = transfer->moved;
    transfer->moved += fragment->filled;
    pipeline->needs_fin = true;
    if (pipeline->error != MPI_SUCCESS) {
        bh_gpu_buffer_put(fragment);
        return;
    }
    bh_list_append(&pipeline->fragments, &fragment->link);
    begin_fragments(transfer, pipeline);
}

static bool on_fin(struct bh_transfer *transfer)
{
    if (transfer == NULL || transfer->pipeline == NULL)
        return false;
    transfer->pipeline->needs_fin = false;
    return finish_if_complete(transfer);
}

bool bh_gpu_pipeline_on_export(struct bh_peer *from, const struct bh_frame *frame,
                               const void *payload)
{
    struct bh_transfer *transfer = bh_transfer_find(frame->context, from, BH_STAGE_CTS_SENT);
    struct bh_frame reply = {.match_bits = frame->match_bits, .kind = BH_FRAME_IPC_RELEASE};
    struct bh_ipc_export export;

    if (frame->size == 0)
        return on_fin(transfer);
    if (frame->detail == BH_EXPORT_RDMA) {
        if (transfer != NULL)
            put_done_fragments(transfer->pipeline);
        bh_gpu_direct_read(from, frame, payload, transfer, take_fragment);
        return false;
    }
    memcpy(&export, payload, sizeof export);
    reply.context = export.ipc_handle.serial;
    /* What a failed exporter has sent is delivered too, but its staging buffers must not be
     * read. */
    if (!bh_endpoint_peer_is_alive(bh_endpoint_to(from)))
        return false;
    if (transfer != NULL && transfer->pipeline != NULL && frame->match_bits == transfer->moved &&
        export.size <= transfer->request.status.size - transfer->moved) {
        uintptr_t source = bh_gpu_import(transfer->pipeline->view.gpu, from, &export.ipc_handle);

        if (source != 0) {
            begin_read(transfer, &export, source);
            return false;
        }
        reply.detail = 1;
    }
    bh_send_queue_send(from, &reply, NULL);
    return false;
}

static void free_read(struct read *read)
{
    bh_gpu_event_free(read->gpu, read->event);
    bh_list_remove(&read->link);
    free(read);
}

/* From a failed exporter no FIN comes, and the transfer waits for the failure to be processed. */
static bool send_release(struct read *read)
{
    struct bh_endpoint *endpoint = bh_endpoint_to(read->exporter);

    if (bh_endpoint_peer_is_alive(endpoint)) {
        if (bh_endpoint_reserve(endpoint, 0) == NULL)
            return false;
        bh_endpoint_commit(endpoint,
                           &(struct bh_frame){read->serial, .kind = BH_FRAME_IPC_RELEASE});
    }
    free_read(read);
    return true;
}

static bool poll_reads(struct bh_poller *poller)
{
    bool any = false;

    bh_list_for_each_safe (link, &reads.list)
        any |= has_run(read_at(link)) && send_release(read_at(link));
    if (bh_list_is_empty(&reads.list))
        bh_list_remove(&poller->link);
    return any;
}

void bh_ipc_reads_init(void)
{
    bh_list_init(&reads.list);
    bh_list_init(&reads.poller.link);
    reads.poller.poll = poll_reads;
    bh_gpu_direct_init();
}

void bh_ipc_reads_reclaim(const struct bh_peer *peer)
{
    bh_gpu_direct_reclaim(peer);
    bh_list_for_each_safe (link, &reads.list)
        if (peer == NULL || read_at(link)->exporter == peer)
            free_read(read_at(link));
    if (peer == NULL)
        bh_list_remove(&reads.poller.link);
}
