/* The end of a receive whose data has come before its CTS has left. */
#include "comm/p2p/protocol.h"

static bool finish_if_answered(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);

    if (!bh_list_is_empty(&queue->ordered) || !bh_endpoint_is_flushed(queue->endpoint))
        return false;
    bh_transfer_finish(transfer, bh_receive_outcome(transfer));
    return true;
}

void bh_rndv_finish_answered(struct bh_transfer *transfer)
{
    struct bh_send_queue *queue = transfer->peer->send_queue;

    transfer->stage = BH_STAGE_ANSWERING;
    transfer->outgoing.push = finish_if_answered;
    bh_list_init(&transfer->outgoing.link);
    if (!finish_if_answered(&transfer->outgoing, queue))
        bh_send_queue_defer(queue, &queue->sent, &transfer->outgoing);
}
