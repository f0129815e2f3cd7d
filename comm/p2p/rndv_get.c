/* The get rendezvous: the receiver reads the message, which needs nothing of the sender until it is
 * over. It reads a copy in the sender's outbox, or else the sender's own memory by cross memory
 * attach (CMA), which is one copy instead of two, though a slower one. */
#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"
#include "runtime/progress/thread.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/transport/shm/outbox.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

enum {
    /* Bytes between two looks at other work; and at a time, if they must be reduced or unpacked. */
    FRAGMENT = 1 << 20,
    BOUNCE_FRAGMENT = 256 << 10
};

static alignas(BH_CACHE_LINE) char bounce_buffer[BOUNCE_FRAGMENT];

/* The sender */

static bool should_copy(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    if (transfer->is_resend ||
        (bh_settings.single_copy == BH_SINGLE_COPY_ALWAYS && endpoint->can_get))
        return false;
    if (transfer->is_multicast)
        return true;
    /* Two running ranks do better through the ring, piece by piece. */
    if (transfer->is_attended && !bh_oversubscribed)
        return false;
    /* The copy is cheap while it stays in the cache, along with those that are still unread. */
    return transfer->size + bh_outbox_used() <= bh_copy_limit() || !endpoint->can_get ||
           !transfer->buffer.type->contiguous;
}

void bh_rndv_get_prepare(struct bh_transfer *transfer, struct bh_endpoint *endpoint)
{
    if (!bh_endpoint_is_local(endpoint) || bh_transfer_has_pipeline(transfer) ||
        !should_copy(transfer, endpoint))
        return;
    if (transfer->is_multicast && transfer->twin != NULL && transfer->twin->slot != 0) {
        transfer->slot = transfer->twin->slot;
        bh_outbox_retain(transfer->slot);
        return;
    }
    transfer->slot = bh_outbox_take(transfer->size);
    if (transfer->slot != 0)
        bh_payload_pack_for(endpoint, &transfer->buffer, 0,
                            bh_outbox_bytes(bh_own_segment, transfer->slot), transfer->size);
}

/* To fragments, for which the sender would be absent, or would keep the receiver waiting. */
static bool prefers_single_copy(const struct bh_transfer *transfer)
{
    return !transfer->is_attended || transfer->is_resend ||
           (transfer->is_busy && transfer->size > bh_copy_limit());
}

struct bh_remote_address bh_rndv_get_source(const struct bh_transfer *transfer,
                                            const struct bh_endpoint *endpoint)
{
    if (transfer->slot != 0)
        return (struct bh_remote_address){transfer->slot, bh_outbox_generation(transfer->slot),
                                          .is_slot = true};
    if (!endpoint->can_get || !transfer->buffer.type->contiguous ||
        bh_transfer_has_pipeline(transfer))
        return (struct bh_remote_address){0};
    return (struct bh_remote_address){(uintptr_t)bh_buffer_contiguous(&transfer->buffer, 0),
                                      bh_transport_epoch(),
                                      .is_preferred = prefers_single_copy(transfer)};
}

/* The receiver */

static bool should_get(const struct bh_transfer *transfer, const struct bh_rts *rts,
                       const struct bh_endpoint *endpoint)
{
    if (rts->source.address == 0 || bh_transfer_has_pipeline(transfer))
        return false;
    if (rts->source.is_slot)
        return bh_endpoint_is_local(endpoint);
    if (!endpoint->can_get || rts->source.is_preferred)
        return endpoint->can_get;
    /* With an idle core at each end, the two copies through the ring overlap, and are faster. */
    return transfer->buffer.type->contiguous &&
           (bh_oversubscribed || (bh_transfers.rndv_sends > 0 && rts->size > bh_copy_limit()) ||
            bh_settings.single_copy == BH_SINGLE_COPY_ALWAYS);
}

/* A slot's generation ends only with its send. So if this fails, with anything stored, no data will
 * follow and the receive cannot succeed. */
static bool get_from_slot(struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    const struct bh_remote_address *source = &transfer->source;
    struct bh_segment *segment = endpoint->writer.segment;
    size_t size = transfer->request.status.size;

    if (!bh_endpoint_is_local(endpoint) ||
        !bh_outbox_holds(segment, source->address, size, source->epoch))
        return false;
    bh_payload_store(transfer, 0, bh_outbox_bytes(segment, source->address), size);
    if (!bh_outbox_holds(segment, source->address, size, source->epoch))
        return false;
    transfer->moved = size;
    return true;
}

static bool get_fragment(struct bh_transfer *transfer, struct bh_endpoint *endpoint)
{
    bool bounces = transfer->reduce != NULL || !transfer->buffer.type->contiguous;
    size_t size = BH_MIN(transfer->request.status.size - transfer->moved,
                         bounces ? BOUNCE_FRAGMENT : FRAGMENT);

    if (transfer->source.is_slot)
        return get_from_slot(transfer, endpoint);
    if (!bh_endpoint_get(endpoint,
                         bounces ? bounce_buffer
                                 : bh_buffer_contiguous(&transfer->buffer, transfer->moved),
                         transfer->source.address + transfer->moved, size, transfer->source.epoch))
        return false;
    if (bounces)
        bh_payload_store(transfer, transfer->moved, bounce_buffer, size);
    transfer->moved += size;
    return true;
}

/* Ends with a CTS for what it has not read. If that is anything, the sender sends it in fragments,
 * or has ended its send, of which this rank will hear as it would have anyway. */
static bool push(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    size_t size = transfer->request.status.size;
    const struct bh_frame frame = {transfer->peer_id, size, sizeof(struct bh_cts), BH_FRAME_CTS};
    void *room;

    if (transfer->source.address != 0) {
        if (!get_fragment(transfer, queue->endpoint) || transfer->moved == size)
            transfer->source.address = 0;
        return true;
    }
    room = bh_endpoint_reserve(queue->endpoint, frame.size);
    if (room == NULL)
        return false;
    memcpy(room, &(struct bh_cts){transfer->id, transfer->moved}, frame.size);
    bh_endpoint_commit(queue->endpoint, &frame);
    bh_list_remove(&outgoing->link);
    transfer->stage = BH_STAGE_CTS_SENT;
    if (transfer->moved == size)
        bh_transfer_finish(transfer, bh_receive_outcome(transfer));
    return true;
}

void bh_rndv_begin_getting(struct bh_transfer *transfer, const struct bh_rts *rts,
                           struct bh_send_queue *queue, bh_push *read)
{
    transfer->source = rts->source;
    transfer->peer_id = rts->id;
    transfer->stage = BH_STAGE_GETTING;
    transfer->outgoing.push = read;
    bh_trace(BH_LOG_P2P, "get %x from rank %d: %d bytes", rts->id, transfer->peer->rank,
             transfer->request.status.size);
    bh_transfer_track(transfer);
    /* Before it is queued, which may complete and free it. */
    bh_coll_scope_query(transfer);
    if (bh_progress_thread_is_running()) /* or MPI_Irecv would do the reading */
        bh_send_queue_defer(queue, &queue->data, &transfer->outgoing);
    else
        bh_send_queue_enqueue(queue, &queue->data, &transfer->outgoing);
}

bool bh_rndv_get_start(struct bh_transfer *transfer, const struct bh_rts *rts)
{
    struct bh_send_queue *queue = bh_send_queue_to(transfer->peer);

    if (!should_get(transfer, rts, queue->endpoint))
        return false;
    bh_rndv_begin_getting(transfer, rts, queue, push);
    return true;
}
