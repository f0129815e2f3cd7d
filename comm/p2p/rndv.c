/* The rendezvous protocol: RTS, CTS, then the data in fragments, which the sender copies into the
 * transport while the receiver copies them out. Only its own process writes to a buffer, so either
 * side can end a rendezvous alone. rndv_get.c and rndv_rdma.c are variants in which the receiver
 * reads the data, and gpu_pipeline.h that for device memory. */
#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/protocol.h"
#include "comm/p2p/resend.h"
#include "runtime/proc/job.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

/* What a receiver may have to keep of the unsolicited data of a whole job. */
static const size_t UNSOLICITED_BUDGET = 64 << 20;

/* The sender */

static size_t next_fragment_size(const struct bh_transfer *transfer,
                                 const struct bh_endpoint *endpoint)
{
    size_t size = endpoint->fragment_size;

    if (transfer->size / BH_LONG_FRAGMENTS >= endpoint->long_fragment_size)
        size = BH_MAX(size, endpoint->long_fragment_size);
    return BH_MIN(transfer->size - transfer->moved, size);
}

/* A blocked sender with a core of its own fills in its first fragment while the CTS is under way.
 */
static void *pack_ahead(const struct bh_transfer *transfer, struct bh_endpoint *endpoint)
{
    size_t size = next_fragment_size(transfer, endpoint);
    void *room;

    if (!bh_sender_is_free(transfer) || transfer->slot != 0 || transfer->is_resend ||
        bh_oversubscribed || !bh_endpoint_is_local(endpoint) || bh_transfer_has_pipeline(transfer))
        return NULL;
    room = bh_endpoint_reserve(endpoint, size);
    if (room != NULL)
        bh_payload_pack_for(endpoint, &transfer->buffer, 0, room, size);
    return room;
}

static unsigned copy_references(const struct bh_transfer *transfer, unsigned most)
{
    return bh_endpoint_copy_references(transfer->peer->endpoint,
                                       bh_buffer_contiguous(&transfer->buffer, 0),
                                       bh_buffer_size(&transfer->buffer), most);
}

static void release_references(struct bh_transfer *transfer)
{
    copy_references(transfer, UINT_MAX);
}

/* Until the CTS. */
static void release_unsolicited(struct bh_transfer *transfer)
{
    transfer->peer->send_queue->unsolicited -= transfer->moved;
    release_references(transfer);
}

static bool goes_by_reference(const struct bh_transfer *transfer)
{
    return (transfer->release == release_references || transfer->release == release_unsolicited) &&
           bh_payload_goes_by_reference(transfer->peer->endpoint, &transfer->buffer,
                                        transfer->size);
}

/* The transport needs the fragments until they are acknowledged, which may take as long as the
 * receiver likes. So one is copied after each round that could send no other, and any frame from
 * the receiver spares it the rest. */
static bool await_references(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    unsigned most = queue->is_streaming ? 0 : 1;

    if (copy_references(transfer, most) > 0)
        return most > 0;
    bh_transfer_finish(transfer, MPI_SUCCESS);
    return true;
}

static bool send_fragment(struct bh_transfer *transfer, struct bh_endpoint *endpoint,
                          enum bh_frame_kind kind)
{
    size_t size = next_fragment_size(transfer, endpoint);
    const struct bh_frame frame = {transfer->peer_id, transfer->moved, (uint32_t)size, kind};
    void *room = bh_endpoint_reserve(endpoint, size);

    if (room == NULL)
        return false;
    if (goes_by_reference(transfer)) {
        bh_endpoint_commit_reference(endpoint, &frame,
                                     bh_buffer_contiguous(&transfer->buffer, transfer->moved));
    } else {
        if (transfer->moved > 0 || room != transfer->packed_ahead ||
            endpoint->writer.frames != transfer->rts_number)
            bh_payload_pack_for(endpoint, &transfer->buffer, transfer->moved, room, size);
        bh_endpoint_commit(endpoint, &frame);
    }
    transfer->moved += size;
    return true;
}

/* That fills the wait for the CTS, and the receiver gets it even if this rank leaves MPI. */
static void send_unsolicited(struct bh_transfer *transfer, struct bh_send_queue *queue)
{
    struct bh_endpoint *endpoint = queue->endpoint;
    size_t limit = BH_MIN(endpoint->unsolicited_limit, (size_t)bh_settings.credit_limit);

    limit = BH_MIN(limit, UNSOLICITED_BUDGET / (size_t)bh_job.size);
    transfer->release = release_unsolicited;
    transfer->peer_id = 0;
    while (transfer->moved < transfer->size &&
           queue->unsolicited + transfer->moved + next_fragment_size(transfer, endpoint) <= limit &&
           send_fragment(transfer, endpoint, BH_FRAME_UNSOLICITED))
        continue;
    queue->unsolicited += transfer->moved;
}

bool bh_rndv_push_rts(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    const struct bh_comm *comm = transfer->request.comm;
    struct bh_frame frame = {
        comm->context,
        bh_match_bits_to(comm, transfer->member, transfer->tag, transfer->collective),
        sizeof(struct bh_rts), BH_FRAME_RTS};
    size_t offer_size =
        bh_rdma != NULL && bh_rndv_rdma_suits(transfer) ? sizeof(struct bh_rdma_offer) : 0;
    char *room = bh_endpoint_reserve(queue->endpoint, frame.size + offer_size);
    struct bh_rts rts = {transfer->size};

    bh_assert(transfer->stage == BH_STAGE_RTS_QUEUED);
    if (room == NULL)
        return false;
    bh_transfer_assign_id(transfer);
    rts.id = transfer->id;
    rts.source = bh_rndv_get_source(transfer, queue->endpoint);
    if (offer_size > 0 && bh_rndv_rdma_offer(transfer, &rts, room + sizeof rts))
        frame.size += (uint32_t)offer_size;
    memcpy(room, &rts, sizeof rts);
    bh_endpoint_commit(queue->endpoint, &frame);
    bh_list_remove(&outgoing->link);
    transfer->stage = BH_STAGE_RTS_SENT;
    transfer->packed_ahead = pack_ahead(transfer, queue->endpoint);
    transfer->rts_number = queue->endpoint->writer.frames;
    /* Not if it only lacks credit, or if its data goes another way. */
    if (queue->endpoint->unsolicited_limit > 0 && transfer->size > queue->endpoint->eager_limit &&
        transfer->release == NULL && !bh_transfer_has_pipeline(transfer))
        send_unsolicited(transfer, queue);
    bh_trace(BH_LOG_P2P, "RTS %x to rank %d: %d bytes on communicator %x", rts.id,
             transfer->peer->rank, rts.size, comm->context);
    return true;
}

static bool push_data(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    bool moved =
        transfer->moved < transfer->size && send_fragment(transfer, queue->endpoint, BH_FRAME_DATA);

    if (transfer->moved < transfer->size)
        return moved;
    transfer->stage = BH_STAGE_FLUSHING;
    if (!bh_endpoint_is_flushed(queue->endpoint))
        return moved;
    if (goes_by_reference(transfer))
        bh_outgoing_move(outgoing, &queue->referenced, await_references);
    else
        bh_transfer_finish(transfer, MPI_SUCCESS);
    return true;
}

bool bh_rndv_on_cts(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    struct bh_transfer *transfer = bh_transfer_find(frame->context, from, BH_STAGE_RTS_SENT);
    struct bh_cts cts;

    if (transfer == NULL)
        return false;
    memcpy(&cts, payload, sizeof cts);
    transfer->stage = BH_STAGE_SENDING_DATA;
    transfer->peer_id = cts.id;
    transfer->size = BH_MIN(transfer->size, frame->match_bits);
    if (transfer->release == release_unsolicited) {
        from->send_queue->unsolicited -= transfer->moved;
        transfer->release = release_references;
        cts.moved = cts.takes_unsolicited ? transfer->moved : 0;
    } else if (cts.moved >= transfer->size) {
        bh_transfer_finish(transfer, MPI_SUCCESS);
        return true;
    }
    transfer->moved = cts.moved;
    transfer->outgoing.push = push_data;
    if (bh_transfer_has_pipeline(transfer)) {
        bh_gpu_pipeline_on_cts(transfer, frame->detail);
        transfer->outgoing.push = bh_gpu_pipeline_push;
    } else if (transfer->release == NULL &&
               bh_payload_goes_by_reference(from->endpoint, &transfer->buffer, transfer->size)) {
        transfer->release = release_references;
    }
    bh_send_queue_enqueue(from->send_queue, &from->send_queue->data, &transfer->outgoing);
    return false;
}

void bh_rndv_on_cancel_ack(struct bh_peer *from, const struct bh_frame *frame)
{
    struct bh_transfer *transfer = bh_transfer_find(frame->context, from, BH_STAGE_RTS_SENT);

    if (transfer == NULL)
        return;
    transfer->request.status.cancelled = frame->detail == 0;
    bh_transfer_finish(transfer, MPI_SUCCESS);
}

/* The receiver */

uint64_t bh_rndv_receive(struct bh_transfer *transfer, const struct bh_rts *rts, const void *rest)
{
    const struct bh_frame frame = {rts->id, transfer->request.status.size, sizeof(struct bh_cts),
                                   BH_FRAME_CTS};

    if (transfer->peer->failed) {
        bh_transfer_lose_peer(transfer);
        return 0;
    }
    bh_transfer_assign_id(transfer);
    if (bh_transfer_has_pipeline(transfer)) {
        bh_gpu_pipeline_on_rts(transfer, rts);
        return 0;
    }
    bh_resend_note_receive(transfer);
    if (frame.match_bits > 0 && (rts->source.has_offer ? bh_rndv_rdma_start(transfer, rts, rest)
                                                       : bh_rndv_get_start(transfer, rts)))
        return 0;
    bh_send_queue_send(transfer->peer, &frame,
                       &(struct bh_cts){transfer->id, .takes_unsolicited = true});
    bh_trace(BH_LOG_P2P, "CTS %x to rank %d: %d bytes", frame.context, transfer->peer->rank,
             frame.match_bits);
    if (frame.match_bits == 0) {
        bh_transfer_finish(transfer, bh_receive_outcome(transfer));
        return 0;
    }
    transfer->stage = BH_STAGE_CTS_SENT;
    bh_transfer_track(transfer);
    bh_coll_scope_query(transfer);
    return transfer->id;
}

bool bh_rndv_on_data(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    struct bh_transfer *transfer = bh_transfer_find(frame->context, from, BH_STAGE_CTS_SENT);

    if (transfer == NULL || frame->match_bits != transfer->moved ||
        frame->size > transfer->request.status.size - transfer->moved)
        return false;
    if (bh_transfer_has_pipeline(transfer))
        return bh_gpu_pipeline_on_data(transfer, payload, frame->size);
    bh_payload_store(transfer, transfer->moved, payload, frame->size);
    transfer->moved += frame->size;
    if (transfer->moved < transfer->request.status.size)
        return false;
    bh_transfer_finish(transfer, bh_receive_outcome(transfer));
    return true;
}

bool bh_rndv_on_sender_error(struct bh_peer *from, const struct bh_frame *frame)
{
    struct bh_transfer *transfer = bh_transfer_find(frame->context, from, BH_STAGE_CTS_SENT);

    if (transfer == NULL)
        return false;
    transfer->request.status.size = 0;
    bh_transfer_finish(transfer, bh_error(MPI_ERR_OTHER, "%s could not read its device buffer",
                                          bh_peer_name(from).text));
    return true;
}
