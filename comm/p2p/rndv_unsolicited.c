/* The receiver's side of unsolicited data: fragments that follow their RTS at once, with no other
 * frame in between. So they belong to the newest RTS of their sender. */
#include "comm/p2p/protocol.h"
#include "comm/p2p/unexpected.h"

static void store(struct bh_peer *from, uint64_t id, size_t offset, const void *bytes, size_t size)
{
    struct bh_transfer *transfer = bh_transfer_find(id, from, BH_STAGE_CTS_SENT);

    if (transfer == NULL || offset != transfer->moved)
        return;
    size = BH_MIN(size, transfer->request.status.size - offset);
    bh_payload_store(transfer, offset, bytes, size);
    transfer->moved += size;
    if (transfer->moved == transfer->request.status.size)
        bh_rndv_finish_answered(transfer);
}

bool bh_rndv_on_unsolicited(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    struct bh_message *message = from->newest_rts.message;

    if (message == NULL) {
        store(from, from->newest_rts.receive_id, frame->match_bits, payload, frame->size);
    } else if (frame->match_bits == message->unsolicited_size) {
        message->unsolicited_size += frame->size;
        message->unsolicited = bh_realloc(message->unsolicited, message->unsolicited_size);
        memcpy(message->unsolicited + frame->match_bits, payload, frame->size);
    }
    return false;
}

void bh_rndv_receive_unexpected(struct bh_transfer *transfer, const struct bh_message *message)
{
    struct bh_peer *from = message->peer;
    uint64_t id = bh_rndv_receive(transfer, &message->rts, message->data);

    if (from->newest_rts.message == message)
        from->newest_rts = (struct bh_newest_rts){.receive_id = id};
    if (message->unsolicited != NULL)
        store(from, id, 0, message->unsolicited, message->unsolicited_size);
}
