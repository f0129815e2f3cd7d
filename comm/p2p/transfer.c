/* Transfers in progress: their ids, and how one ends. */
#include "comm/p2p/protocol.h"
#include "comm/request/drain.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/shm/outbox.h"

#include <stdlib.h>

/* An id is the index of a slot below a serial number, so that a late frame finds nothing. */
struct slot {
    struct bh_transfer *transfer;
    uint32_t next_free;
};

static struct {
    struct slot *slots;
    uint32_t count, first_free, serial;
} ids;

void bh_transfers_fini(void)
{
    bh_assert(bh_transfers.rndv_sends == 0);
    free(ids.slots);
    ids.slots = NULL;
    ids.count = ids.first_free = 0;
}

void bh_transfer_assign_id(struct bh_transfer *transfer)
{
    uint32_t index = ids.first_free;

    bh_assert(transfer->id == 0);
    if (index == ids.count) {
        ids.count = BH_MAX(64, 2 * ids.count);
        ids.slots = bh_realloc(ids.slots, ids.count * sizeof *ids.slots);
        for (uint32_t i = index; i < ids.count; i++)
            ids.slots[i] = (struct slot){.next_free = i + 1};
    }
    ids.first_free = ids.slots[index].next_free;
    ids.slots[index].transfer = transfer;
    ids.serial = ids.serial == UINT32_MAX ? 1 : ids.serial + 1;
    transfer->id = (uint64_t)ids.serial << 32 | index;
    bh_transfers.rndv_sends += !transfer->is_receive;
}

static void free_id(struct bh_transfer *transfer)
{
    uint32_t index = (uint32_t)transfer->id;

    bh_check(ids.slots[index].transfer == transfer);
    ids.slots[index] = (struct slot){.next_free = ids.first_free};
    ids.first_free = index;
    transfer->id = 0;
    bh_transfers.rndv_sends -= !transfer->is_receive;
}

struct bh_transfer *bh_transfer_find(uint64_t id, const struct bh_peer *peer, enum bh_stage stage)
{
    struct bh_transfer *transfer =
        (uint32_t)id < ids.count ? ids.slots[(uint32_t)id].transfer : NULL;

    return transfer != NULL && transfer->id == id && transfer->peer == peer &&
                   transfer->stage == stage
               ? transfer
               : NULL;
}

void bh_transfer_finish(struct bh_transfer *transfer, int error)
{
    bh_assert_locked();
    bh_assert(transfer->request.state == BH_REQUEST_ACTIVE);
    if (bh_unlikely(transfer->release != NULL))
        transfer->release(transfer);
    if (transfer->stage == BH_STAGE_POSTED)
        bh_posted_remove(&transfer->posted);
    if (transfer->stage == BH_STAGE_EAGER)
        transfer->peer->send_queue->credit += bh_credit_cost(transfer->size);
    if (transfer->slot != 0)
        bh_outbox_release(transfer->slot);
    else if (transfer->stage == BH_STAGE_RTS_SENT && !transfer->is_recalled)
        bh_transport_invalidate();
    if (transfer->is_receive
            ? transfer->stage == BH_STAGE_GETTING || transfer->stage == BH_STAGE_ANSWERING
            : transfer->stage != BH_STAGE_NONE)
        bh_list_remove(&transfer->outgoing.link);
    if (transfer->id != 0)
        free_id(transfer);
    bh_transfer_untrack(transfer);
    transfer->stage = BH_STAGE_NONE;
    bh_request_end(&transfer->request, transfer->is_recalled ? MPI_SUCCESS : error);
}

void bh_transfer_abandon(struct bh_transfer *transfer, int error)
{
    if (transfer->request.state == BH_REQUEST_ACTIVE)
        bh_transfer_finish(transfer, error);
}

void bh_transfer_lose_peer(struct bh_transfer *transfer)
{
    bool matters = transfer->is_receive || transfer->collective == NULL;

    /* Its sender may have had the CTS, and reported success. */
    if (transfer->stage == BH_STAGE_ANSWERING) {
        bh_transfer_finish(transfer, bh_receive_outcome(transfer));
        return;
    }
    transfer->request.status.size = 0;
    if (transfer->is_receive && transfer->member != MPI_ANY_SOURCE)
        transfer->request.status.source = transfer->member;
    bh_transfer_finish(transfer, matters ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
}

/* An eager send that has left becomes active again, until its receiver says whether it was matched.
 */
static void recall_eager(struct bh_transfer *transfer)
{
    struct bh_request *request = &transfer->request;
    struct bh_frame frame = {request->comm->context, 0, sizeof(uint64_t), BH_FRAME_CANCEL};
    uint64_t number = transfer->eager_number;

    transfer->eager_number = 0;
    if (request->state == BH_REQUEST_ACTIVE)
        bh_transfer_finish(transfer, MPI_SUCCESS);
    if (request->state != BH_REQUEST_COMPLETE || request->status.error != MPI_SUCCESS ||
        transfer->peer->failed || transfer->peer->finalized || bh_comm_is_revoked(request->comm))
        return;
    bh_request_activate(request);
    bh_request_recalls++;
    transfer->is_recalled = true;
    transfer->release = NULL;
    transfer->stage = BH_STAGE_RTS_SENT;
    bh_list_init(&transfer->outgoing.link);
    bh_transfer_track(transfer);
    bh_transfer_assign_id(transfer);
    frame.match_bits = transfer->id;
    bh_send_queue_send(transfer->peer, &frame, &number);
}

void bh_transfer_cancel(struct bh_transfer *transfer)
{
    /* A part of a larger operation completes only once. */
    if (transfer->request.state != BH_REQUEST_INACTIVE && transfer->eager_number != 0 &&
        transfer->request.on_complete == NULL) {
        recall_eager(transfer);
        return;
    }
    if (transfer->request.state != BH_REQUEST_ACTIVE)
        return;
    if (transfer->stage == BH_STAGE_POSTED || transfer->stage == BH_STAGE_EAGER ||
        transfer->stage == BH_STAGE_RTS_QUEUED) {
        transfer->request.status.cancelled = true;
        bh_transfer_finish(transfer, MPI_SUCCESS);
    } else if (transfer->stage == BH_STAGE_RTS_SENT) {
        const struct bh_frame frame = {transfer->request.comm->context, transfer->id,
                                       .kind = BH_FRAME_CANCEL};

        bh_send_queue_send(transfer->peer, &frame, NULL);
    }
}
