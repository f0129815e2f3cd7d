/* The start of a send: the choice between eager and rendezvous, and the eager protocol. */
#include "comm/p2p/immediate.h"
#include "comm/p2p/resend.h"
#include "runtime/transport/shm/crossover.h"

/* Within a node, a rendezvous pays for itself only if the two sides then copy at the same time, or
 * make fewer copies. */
static size_t eager_limit_of(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    if (!bh_endpoint_is_local(endpoint) || bh_oversubscribed || transfer->is_multicast ||
        bh_sender_is_free(transfer))
        return endpoint->eager_limit;
    return BH_MAX(endpoint->eager_limit, BH_MIN(endpoint->max_payload, bh_copy_limit()));
}

/* False if the endpoint has no room. */
static bool send_eager(struct bh_endpoint *endpoint, const struct bh_buffer *buffer, size_t size,
                       uint64_t context, uint64_t match_bits)
{
    void *room = bh_endpoint_reserve(endpoint, size);

    if (bh_unlikely(room == NULL))
        return false;
    bh_payload_pack_for(endpoint, buffer, 0, room, size);
    bh_endpoint_commit(endpoint,
                       &(struct bh_frame){context, match_bits, (uint32_t)size, BH_FRAME_EAGER});
    return true;
}

static bool push_eager(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    const struct bh_comm *comm = transfer->request.comm;
    bool is_unsent = transfer->stage == BH_STAGE_EAGER;

    if (is_unsent) {
        struct bh_buffer buffer = bh_transfer_has_pipeline(transfer)
                                      ? bh_gpu_pipeline_eager_copy(transfer)
                                      : transfer->buffer;

        if (!send_eager(
                queue->endpoint, &buffer, transfer->size, comm->context,
                bh_match_bits_to(comm, transfer->member, transfer->tag, transfer->collective)))
            return false;
        transfer->stage = BH_STAGE_FLUSHING;
        transfer->eager_number = ++queue->eager_sent;
        if (queue->endpoint->flush_is_costly && !transfer->is_attended) {
            bh_list_remove(&outgoing->link);
            bh_list_append(&queue->sent, &outgoing->link);
            return true;
        }
    }
    if (!bh_endpoint_is_flushed(queue->endpoint))
        return is_unsent;
    bh_transfer_finish(transfer, MPI_SUCCESS);
    return true;
}

static __attribute__((noinline)) void start_slowly(struct bh_transfer *transfer)
{
    struct bh_comm *comm = transfer->request.comm;
    struct bh_send_queue *queue;
    bool is_eager;
    int error;

    if (bh_unlikely(bh_comm_is_revoked(comm))) {
        bh_request_complete(&transfer->request, MPIX_ERR_REVOKED);
        return;
    }
    if (bh_unlikely(transfer->member == MPI_PROC_NULL)) {
        bh_request_complete(&transfer->request, MPI_SUCCESS);
        return;
    }
    transfer->peer = bh_comm_peer(comm, transfer->member);
    if (transfer->peer->failed) {
        bh_transfer_lose_peer(transfer);
        return;
    }
    queue = bh_send_queue_to(transfer->peer);
    transfer->size = bh_buffer_size(&transfer->buffer);
    transfer->is_resend = bh_resend_detect(transfer, queue->endpoint);
    is_eager = !transfer->synchronous && !transfer->is_resend &&
               bh_may_send_eager(queue, transfer->size, eager_limit_of(transfer, queue->endpoint));
    error = bh_gpu_is_possible() ? bh_gpu_pipeline_open_send(transfer) : MPI_SUCCESS;
    if (error != MPI_SUCCESS) {
        bh_transfer_finish(transfer, error);
        return;
    }
    transfer->stage = BH_STAGE_RTS_QUEUED;
    if (is_eager) {
        transfer->stage = BH_STAGE_EAGER;
        queue->credit -= bh_credit_cost(transfer->size);
    } else {
        bh_rndv_get_prepare(transfer, queue->endpoint);
    }
    transfer->outgoing.push = is_eager ? push_eager : bh_rndv_push_rts;
    bh_list_init(&transfer->outgoing.link);
    bh_transfer_track(transfer);
    /* Before it is queued, which may complete and free it. */
    bh_coll_scope_query(transfer);
    if (!bh_gpu_is_possible() || !bh_gpu_send_hold(transfer))
        bh_send_queue_enqueue(queue, &queue->ordered, &transfer->outgoing);
}

void bh_send_start(struct bh_transfer *transfer)
{
    struct bh_peer *peer = transfer->synchronous
                               ? NULL
                               : bh_send_try(transfer->request.comm, &transfer->buffer,
                                             transfer->member, transfer->tag, transfer->collective);

    bh_assert_locked();
    bh_transfer_reset(transfer, false);
    if (peer == NULL) {
        start_slowly(transfer);
        return;
    }
    transfer->peer = peer;
    transfer->eager_number = peer->send_queue->eager_sent;
    bh_request_complete(&transfer->request, MPI_SUCCESS);
}
