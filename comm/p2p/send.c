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
static BH_INLINE bool send_eager(struct bh_transfer *transfer, struct bh_send_queue *queue)
{
    const struct bh_comm *comm = transfer->request.comm;
    struct bh_buffer buffer = bh_transfer_has_pipeline(transfer)
                                  ? bh_gpu_pipeline_eager_copy(transfer)
                                  : transfer->buffer;
    const struct bh_frame frame = {
        comm->context,
        bh_match_bits_to(comm, transfer->member, transfer->tag, transfer->collective),
        (uint32_t)transfer->size, BH_FRAME_EAGER};
    void *room = bh_endpoint_reserve(queue->endpoint, frame.size);

    if (bh_unlikely(room == NULL))
        return false;
    if (bh_payload_goes_by_reference(queue->endpoint, &buffer, frame.size)) {
        bh_endpoint_commit_reference(queue->endpoint, &frame, bh_buffer_contiguous(&buffer, 0));
        bh_endpoint_copy_references(queue->endpoint, bh_buffer_contiguous(&buffer, 0), frame.size,
                                    UINT_MAX);
    } else {
        bh_payload_pack_for(queue->endpoint, &buffer, 0, room, frame.size);
        bh_endpoint_commit(queue->endpoint, &frame);
    }
    transfer->stage = BH_STAGE_FLUSHING;
    transfer->eager_number = ++queue->eager_sent;
    return true;
}

static bool await_flush(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    if (!bh_endpoint_is_flushed(queue->endpoint))
        return false;
    bh_transfer_finish(bh_container_of(outgoing, struct bh_transfer, outgoing), MPI_SUCCESS);
    return true;
}

static bool push_eager(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);

    if (transfer->stage == BH_STAGE_EAGER && !send_eager(transfer, queue))
        return false;
    if (queue->endpoint->flush_is_costly && !transfer->is_attended)
        bh_outgoing_move(outgoing, &queue->sent, await_flush);
    else
        outgoing->push = await_flush;
    return true;
}

/* Sends an eager message if nothing is ahead of it, and returns whether it is flushed too. If not,
 * its stage tells push_eager what is left. Each call that a system call returns through is a
 * mispredicted branch, so this way is shorter. */
static BH_INLINE bool send_unqueued(struct bh_transfer *transfer, struct bh_send_queue *queue)
{
    return bh_list_is_empty(&queue->ordered) && !bh_gpu_is_possible() &&
           send_eager(transfer, queue) && !queue->endpoint->flush_is_costly &&
           bh_endpoint_is_flushed(queue->endpoint);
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
        if (send_unqueued(transfer, queue)) {
            transfer->stage = BH_STAGE_NONE;
            bh_request_complete(&transfer->request, MPI_SUCCESS);
            return;
        }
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
