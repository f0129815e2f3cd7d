/* Sends from device memory. Declared in comm/p2p/gpu_pipeline.h. */
#include "comm/p2p/gpu_direct.h"
#include "comm/p2p/protocol.h"
#include "gpu/direct.h"
#include "runtime/progress/progress.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

struct export
{
    struct bh_list link;
    struct bh_gpu_buffer *staging;
    const struct bh_peer *importer;
    struct bh_transfer *transfer; /* NULL once that has ended */
};

static struct {
    struct bh_list list; /* no longer than the number of exportable staging buffers */
} exports;

static struct {
    struct bh_list sends;    /* by their outgoing links, in the order of their starts */
    struct bh_poller poller; /* registered while there are any */
} held;

static struct export *export_at(struct bh_list *link)
{
    return bh_container_of(link, struct export, link);
}

/* The exports outlive the transfer, until their importer releases them. */
static void release(struct bh_transfer *transfer)
{
    bh_list_for_each (link, &exports.list)
        if (export_at(link)->transfer == transfer)
            export_at(link)->transfer = NULL;
    bh_gpu_pipeline_close(transfer, false);
}

int bh_gpu_pipeline_open_send(struct bh_transfer *transfer)
{
    bh_gpu_pipeline_open(transfer, release);
    return transfer->pipeline != NULL ? transfer->pipeline->error : MPI_SUCCESS;
}

/* Packs the next `size` bytes, into pinned memory unless there is a `staging` buffer. */
static void pack(struct bh_gpu_pipeline *pipeline, struct bh_gpu_buffer *staging, size_t size)
{
    if (staging == NULL)
        pipeline->error = bh_gpu_buffer_get_pinned(pipeline->view.gpu, size, &staging);
    if (pipeline->error != MPI_SUCCESS)
        return;
    staging->offset = pipeline->packed;
    staging->filled = size;
    bh_list_append(&pipeline->fragments, &staging->link);
    pipeline->packing++;
    pipeline->packed += size;
    bh_gpu_pipeline_note_work(
        pipeline, staging,
        bh_view_pack(&pipeline->view, BH_GPU_OUT, staging->offset, staging->address, size));
}

/* Eager sends */

static struct bh_transfer *held_at(struct bh_list *link)
{
    return bh_container_of(link, struct bh_transfer, outgoing.link);
}

static bool follows_held(const struct bh_comm *comm, int member,
                         const struct bh_coll_scope *collective)
{
    bh_list_for_each (link, &held.sends)
        if (held_at(link)->request.comm == comm && held_at(link)->member == member &&
            held_at(link)->collective == collective)
            return true;
    return false;
}

bool bh_gpu_send_may_go(const struct bh_comm *comm, const struct bh_buffer *buffer, int member,
                        const struct bh_coll_scope *collective)
{
    return !follows_held(comm, member, collective) && bh_buffer_is_on_host(buffer);
}

static bool awaits_packing(struct bh_transfer *transfer)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;

    if (pipeline == NULL || transfer->stage != BH_STAGE_EAGER)
        return false;
    if (pipeline->packed == 0 && bh_gpu_pipeline_is_ready(pipeline) &&
        pipeline->error == MPI_SUCCESS)
        pack(pipeline, NULL, transfer->size);
    return bh_gpu_pipeline_first_done(pipeline) == NULL;
}

bool bh_gpu_send_hold(struct bh_transfer *transfer)
{
    if (!awaits_packing(transfer) &&
        !follows_held(transfer->request.comm, transfer->member, transfer->collective))
        return false;
    bh_list_append(&held.sends, &transfer->outgoing.link);
    if (bh_list_is_empty(&held.poller.link))
        bh_poller_add(&held.poller);
    return true;
}

static bool poll_held(struct bh_poller *poller)
{
    struct bh_list unvisited, *link;
    bool any = false;

    bh_list_init(&unvisited);
    bh_list_append_all(&unvisited, &held.sends);
    while ((link = bh_list_pop(&unvisited)) != NULL) {
        struct bh_transfer *transfer = held_at(link);
        struct bh_send_queue *queue = transfer->peer->send_queue;

        if (!bh_gpu_send_hold(transfer))
            bh_send_queue_enqueue(queue, &queue->ordered, &transfer->outgoing);
        else if (transfer->pipeline != NULL && transfer->pipeline->error != MPI_SUCCESS)
            bh_transfer_finish(transfer, transfer->pipeline->error);
        else if (transfer->pipeline == NULL || !bh_gpu_pipeline_gives_up(transfer))
            continue;
        any = true;
    }
    if (bh_list_is_empty(&held.sends))
        bh_list_remove(&poller->link);
    return any;
}

struct bh_buffer bh_gpu_pipeline_eager_copy(const struct bh_transfer *transfer)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;

    return bh_buffer_of_bytes(
        (void *)bh_gpu_fragment_at(pipeline, pipeline->fragments.next)->address, transfer->size);
}

void bh_gpu_sends_init(void)
{
    bh_list_init(&exports.list);
    bh_list_init(&held.sends);
    bh_list_init(&held.poller.link);
    held.poller.poll = poll_held;
}

/* Rendezvous */

void bh_gpu_pipeline_on_cts(struct bh_transfer *transfer, enum bh_export_kind wanted)
{
    bool can = wanted == BH_EXPORT_RDMA
                   ? bh_gpu_direct_suits(transfer, transfer->size)
                   : bh_endpoint_is_local(transfer->peer->send_queue->endpoint);

    transfer->pipeline->export_kind = can ? wanted : BH_EXPORT_NONE;
}

static size_t count_exports(const struct bh_peer *importer)
{
    size_t count = 0;

    bh_list_for_each (link, &exports.list)
        count += export_at(link)->importer == importer;
    return count;
}

/* When other peers hold all exportable staging buffers, a fragment goes through the host rather
 * than wait. */
static void begin_fragment(struct bh_transfer *transfer, struct bh_gpu_pipeline *pipeline)
{
    struct bh_gpu_buffer *staging = pipeline->export_kind != BH_EXPORT_NONE
                                        ? bh_gpu_buffer_get_exportable(pipeline->view.gpu)
                                        : NULL;
    size_t size;

    if (staging != NULL && pipeline->export_kind == BH_EXPORT_RDMA &&
        bh_gpu_direct_region(staging) == NULL) {
        bh_gpu_buffer_put(staging);
        staging = NULL;
    }
    size = bh_gpu_fragment_size(staging != NULL ? BH_GPU_EXPORTABLE : BH_GPU_PINNED);
    pack(pipeline, staging, BH_MIN(size, transfer->size - pipeline->packed));
}

static bool pack_ahead(struct bh_transfer *transfer, struct bh_gpu_pipeline *pipeline)
{
    size_t packed = pipeline->packed,
           exported = pipeline->export_kind != BH_EXPORT_NONE ? count_exports(transfer->peer) : 0;

    while (pipeline->error == MPI_SUCCESS && pipeline->packed < transfer->size &&
           (size_t)pipeline->packing + exported < BH_GPU_PIPELINE_DEPTH)
        begin_fragment(transfer, pipeline);
    return pipeline->packed > packed;
}

static bool export_fragment(struct bh_transfer *transfer, struct bh_gpu_buffer *fragment,
                            struct bh_endpoint *endpoint)
{
    enum bh_export_kind kind = transfer->pipeline->export_kind;
    const struct bh_frame frame = {transfer->peer_id, transfer->moved,
                                   kind == BH_EXPORT_RDMA ? sizeof(struct bh_rdma_export)
                                                          : sizeof(struct bh_ipc_export),
                                   BH_FRAME_IPC_EXPORT, .detail = kind};
    void *room = bh_endpoint_reserve(endpoint, frame.size);
    struct export *export;

    if (room == NULL)
        return false;
    if (kind == BH_EXPORT_RDMA)
        memcpy(room,
               &(struct bh_rdma_export){fragment->ipc_handle.serial, fragment->address,
                                        fragment->filled, bh_gpu_direct_region(fragment)->key},
               frame.size);
    else
        memcpy(room, &(struct bh_ipc_export){fragment->ipc_handle, fragment->filled}, frame.size);
    bh_endpoint_commit(endpoint, &frame);
    export = bh_alloc(sizeof *export);
    *export =
        (struct export){.staging = fragment, .importer = transfer->peer, .transfer = transfer};
    bh_list_append(&exports.list, &export->link);
    bh_list_remove(&fragment->link);
    transfer->moved += fragment->filled;
    transfer->pipeline->exports++;
    transfer->pipeline->needs_fin = true;
    transfer->pipeline->packing--;
    return true;
}

static bool send_part(struct bh_transfer *transfer, struct bh_gpu_buffer *fragment,
                      struct bh_endpoint *endpoint)
{
    size_t sent = transfer->moved - fragment->offset;
    size_t size = BH_MIN(fragment->filled - sent, endpoint->fragment_size);
    const struct bh_frame frame = {transfer->peer_id, transfer->moved, (uint32_t)size,
                                   BH_FRAME_DATA};
    void *room = bh_endpoint_reserve(endpoint, size);

    if (room == NULL)
        return false;
    memcpy(room, (const void *)(fragment->address + sent), size);
    bh_endpoint_commit(endpoint, &frame);
    transfer->moved += size;
    if (sent + size == fragment->filled) {
        bh_gpu_buffer_put(fragment);
        transfer->pipeline->packing--;
    }
    return true;
}

static bool send_oldest(struct bh_transfer *transfer, struct bh_gpu_pipeline *pipeline,
                        struct bh_endpoint *endpoint)
{
    struct bh_gpu_buffer *fragment = bh_gpu_pipeline_first_done(pipeline);

    if (fragment == NULL)
        return false;
    /* A read by RDMA may yet fail, and what has overtaken it would then arrive twice. */
    if (fragment->kind == BH_GPU_PINNED && pipeline->export_kind == BH_EXPORT_RDMA &&
        pipeline->exports > 0)
        return false;
    return fragment->kind == BH_GPU_EXPORTABLE ? export_fragment(transfer, fragment, endpoint)
                                               : send_part(transfer, fragment, endpoint);
}

/* The receiver would otherwise wait forever on a live sender. */
static bool send_error(struct bh_transfer *transfer, struct bh_endpoint *endpoint)
{
    if (bh_endpoint_reserve(endpoint, 0) == NULL)
        return false;
    bh_endpoint_commit(endpoint,
                       &(struct bh_frame){transfer->peer_id, .kind = BH_FRAME_SENDER_ERROR});
    bh_trace(BH_LOG_GPU, "sender error %x to rank %d", transfer->id, transfer->peer->rank);
    transfer->stage = BH_STAGE_FLUSHING;
    return true;
}

static bool send_fin(struct bh_transfer *transfer, struct bh_gpu_pipeline *pipeline,
                     struct bh_endpoint *endpoint)
{
    pipeline->error = bh_gpu_check_context(pipeline->view.gpu);
    if (pipeline->error != MPI_SUCCESS || bh_endpoint_reserve(endpoint, 0) == NULL)
        return false;
    bh_endpoint_commit(endpoint,
                       &(struct bh_frame){transfer->peer_id, .kind = BH_FRAME_IPC_EXPORT});
    bh_trace(BH_LOG_GPU, "FIN %x to rank %d", transfer->id, transfer->peer->rank);
    pipeline->needs_fin = false;
    return true;
}

static bool requeue_when_ready(struct bh_transfer *transfer)
{
    struct bh_send_queue *queue = transfer->peer->send_queue;

    if (!bh_gpu_pipeline_is_ready(transfer->pipeline))
        return false;
    bh_send_queue_enqueue(queue, &queue->data, &transfer->outgoing);
    return true;
}

bool bh_gpu_pipeline_push(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    bool moved = false;

    if (!bh_gpu_pipeline_is_ready(pipeline)) {
        bh_list_remove(&outgoing->link);
        bh_gpu_pipeline_wait(transfer, requeue_when_ready);
        return true;
    }
    if (transfer->stage == BH_STAGE_SENDING_DATA) {
        moved = pack_ahead(transfer, pipeline);
        if (pipeline->error == MPI_SUCCESS)
            moved |= send_oldest(transfer, pipeline, queue->endpoint);
        if (pipeline->error == MPI_SUCCESS && transfer->moved == transfer->size &&
            pipeline->exports == 0 && pipeline->needs_fin)
            moved |= send_fin(transfer, pipeline, queue->endpoint);
        if (pipeline->error != MPI_SUCCESS)
            moved |= send_error(transfer, queue->endpoint);
        else if (transfer->moved == transfer->size && pipeline->exports > 0)
            transfer->stage = BH_STAGE_EXPORTED;
        else if (transfer->moved == transfer->size && !pipeline->needs_fin)
            transfer->stage = BH_STAGE_FLUSHING;
    }
    if (transfer->stage == BH_STAGE_EXPORTED)
        bh_list_remove(&outgoing->link);
    if (transfer->stage != BH_STAGE_FLUSHING || !bh_endpoint_is_flushed(queue->endpoint))
        return moved;
    bh_transfer_finish(transfer, pipeline->error);
    return true;
}

static void free_export(struct export *export)
{
    if (export->transfer != NULL)
        export->transfer->pipeline->exports--;
    bh_gpu_buffer_put(export->staging);
    bh_list_remove(&export->link);
    free(export);
}

static void resume(struct bh_transfer *transfer)
{
    struct bh_send_queue *queue = transfer->peer->send_queue;

    if (transfer->stage == BH_STAGE_EXPORTED) {
        transfer->stage = BH_STAGE_SENDING_DATA;
        bh_send_queue_enqueue(queue, &queue->data, &transfer->outgoing);
    }
}

/* The receiver could not read the fragment at `offset`, and drops all that follow until it comes.
 */
static void restart_through_host(struct bh_transfer *transfer, size_t offset)
{
    struct bh_gpu_pipeline *pipeline = transfer->pipeline;
    struct bh_list *link;

    bh_trace(BH_LOG_GPU, "send %x to rank %d goes on through the host at byte %d", transfer->id,
             transfer->peer->rank, offset);
    while ((link = bh_list_pop(&pipeline->fragments)) != NULL)
        bh_gpu_buffers_add(&pipeline->dropped, bh_gpu_fragment_at(pipeline, link));
    pipeline->export_kind = BH_EXPORT_NONE;
    pipeline->packing = 0;
    pipeline->packed = transfer->moved = offset;
    resume(transfer);
}

bool bh_gpu_pipeline_on_release(struct bh_peer *from, const struct bh_frame *frame)
{
    bh_list_for_each (link, &exports.list) {
        struct export *export = export_at(link);
        struct bh_transfer *transfer = export->transfer;

        if (export->importer != from || export->staging->ipc_handle.serial != frame->context)
            continue;
        free_export(export);
        if (transfer == NULL)
            return false;
        if (frame->detail != 0)
            restart_through_host(transfer, frame->match_bits);
        else if (transfer->pipeline->exports == 0)
            resume(transfer);
        return true;
    }
    return false;
}

void bh_ipc_exports_reclaim(const struct bh_peer *peer)
{
    bh_list_for_each_safe (link, &exports.list)
        if (peer == NULL || export_at(link)->importer == peer)
            free_export(export_at(link));
    if (peer == NULL)
        bh_list_remove(&held.poller.link);
}
