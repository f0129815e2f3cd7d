/* The start of a receive, and the matching of messages as they arrive. */
#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/protocol.h"
#include "comm/p2p/unexpected.h"
#include "runtime/progress/progress.h"

static inline void match(struct bh_transfer *transfer, struct bh_peer *from, uint64_t match_bits,
                         size_t size)
{
    transfer->peer = from;
    transfer->size = size;
    transfer->request.status.source = bh_match_bits_member(match_bits);
    transfer->request.status.tag = bh_match_bits_tag(match_bits);
    transfer->request.status.size = BH_MIN(size, bh_buffer_size(&transfer->buffer));
}

/* The transfer is matched, and in no table or list. */
static BH_INLINE void take_eager(struct bh_transfer *transfer, const void *data)
{
    if (bh_transfer_has_pipeline(transfer)) {
        bh_gpu_pipeline_take_eager(transfer, data);
        return;
    }
    bh_payload_store(transfer, 0, data, transfer->request.status.size);
    bh_request_complete(&transfer->request, bh_receive_outcome(transfer));
}

static void take_message(struct bh_transfer *transfer, struct bh_message *message)
{
    match(transfer, message->peer, message->entry.match_bits, message->rts.size);
    if (message->is_rts)
        bh_rndv_receive_unexpected(transfer, message);
    else
        take_eager(transfer, message->data);
    bh_message_free(message);
}

void bh_receive_start_claimed(struct bh_transfer *transfer, struct bh_message *message)
{
    bh_transfer_reset(transfer, true);
    if (!bh_comm_is_revoked(transfer->request.comm)) {
        if (bh_gpu_is_possible())
            bh_gpu_pipeline_open_receive(transfer);
        take_message(transfer, message);
        return;
    }
    bh_message_free(message);
    bh_request_complete(&transfer->request, MPIX_ERR_REVOKED);
}

void bh_receive_start(struct bh_transfer *transfer)
{
    struct bh_comm *comm = transfer->request.comm;
    bool is_collective = transfer->collective != NULL;
    int tag = is_collective ? transfer->collective->tag : transfer->tag;
    struct bh_message *message;

    bh_assert_locked();
    bh_transfer_reset(transfer, true);
    if (bh_unlikely(bh_comm_is_revoked(comm))) {
        bh_request_complete(&transfer->request, MPIX_ERR_REVOKED);
        return;
    }
    if (bh_unlikely(transfer->member == MPI_PROC_NULL)) {
        transfer->request.status.source = MPI_PROC_NULL;
        bh_request_complete(&transfer->request, MPI_SUCCESS);
        return;
    }
    if (bh_gpu_is_possible())
        bh_gpu_pipeline_open_receive(transfer);
    message = bh_unexpected_find(comm, transfer->member, tag, is_collective);
    if (message != NULL) {
        bh_message_claim(message);
        take_message(transfer, message);
        return;
    }
    if (transfer->member != MPI_ANY_SOURCE) {
        transfer->peer = bh_comm_peer(comm, transfer->member);
        if (bh_unlikely(transfer->peer->failed)) {
            bh_transfer_lose_peer(transfer);
            return;
        }
    }
    transfer->stage = BH_STAGE_POSTED;
    transfer->posted.context = comm->context;
    transfer->posted.match_bits = bh_match_bits(transfer->member, is_collective, tag);
    bh_posted_add(&transfer->posted);
    bh_transfer_track(transfer);
    bh_coll_scope_query(transfer);
}

bool bh_receive_on_envelope(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    struct bh_match_entry *entry = bh_posted_find(frame->context, frame->match_bits);
    struct bh_transfer *transfer;
    struct bh_rts rts;

    from->eager_received += frame->kind == BH_FRAME_EAGER;
    if (entry == NULL) {
        bh_unexpected_add(from, frame, payload);
        return false;
    }
    transfer = bh_container_of(entry, struct bh_transfer, posted);
    bh_posted_remove(entry);
    transfer->stage = BH_STAGE_NONE;
    bh_transfer_untrack(transfer);
    if (bh_likely(frame->kind == BH_FRAME_EAGER)) {
        match(transfer, from, frame->match_bits, frame->size);
        take_eager(transfer, payload);
        bh_credit_consumed(from, frame->size);
        return bh_posted.table.count < 2; /* else the caller is likely to wait for more */
    }
    memcpy(&rts, payload, sizeof rts);
    match(transfer, from, frame->match_bits, rts.size);
    from->newest_rts = (struct bh_newest_rts){
        .receive_id = bh_rndv_receive(transfer, &rts, (const char *)payload + sizeof rts)};
    return false;
}
