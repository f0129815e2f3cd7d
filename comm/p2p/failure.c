#include "comm/p2p/failure.h"

#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/protocol.h"
#include "comm/p2p/unexpected.h"
#include "runtime/proc/job.h"
#include "runtime/util/trace.h"

void bh_p2p_on_failure(struct bh_peer *peer)
{
    bh_trace(BH_LOG_P2P, "transfers with the failed rank %d end", peer->rank);
    bh_error_epoch++;
    bh_transfers_visit(bh_key_of_peer(peer), bh_transfer_lose_peer);
    for (struct bh_comm *comm = bh_comm_first(), *next; comm != NULL; comm = next) {
        bh_comm_retain(comm);
        if (bh_comm_includes(comm, peer))
            bh_transfers_visit(bh_key_of_unqueried(comm), bh_coll_scope_send_query);
        next = bh_comm_next(comm);
        bh_comm_release(comm);
    }
    bh_send_queue_discard(peer);
    if (BH_CUDA) {
        bh_ipc_exports_reclaim(peer);
        bh_ipc_reads_reclaim(peer);
        bh_gpu_forget(peer);
    }
}

static void revoke_transfer(struct bh_transfer *transfer)
{
    transfer->request.status.size = 0;
    bh_transfer_finish(transfer, MPIX_ERR_REVOKED);
}

void bh_p2p_on_revoke(struct bh_comm *comm)
{
    bh_transfers_visit(bh_key_of_comm(comm), revoke_transfer);
    bh_unexpected_drop(comm);
}

void bh_p2p_on_coll_reply(struct bh_peer *from, const struct bh_frame *frame)
{
    int tag = bh_match_bits_tag(frame->match_bits);

    bh_trace(BH_LOG_COLL, "rank %d is not in collective %d of communicator %x", from->rank, tag,
             frame->context);
    bh_transfers_visit(bh_key_of_query(frame->context, tag, from), bh_transfer_lose_peer);
}

static bool is_in_a_communicator(const struct bh_peer *peer)
{
    for (struct bh_comm *comm = bh_comm_first(); comm != NULL; comm = bh_comm_next(comm))
        if (bh_comm_includes(comm, peer))
            return true;
    return false;
}

/* No message can pass any more, and a program that spawns again and again would pile up rings. */
static void release_rings(struct bh_peer *peer)
{
    if (!bh_peer_is_on_this_node(peer) ||
        (peer->endpoint != NULL && !bh_endpoint_is_local(peer->endpoint)) ||
        is_in_a_communicator(peer))
        return;
    bh_transport_drain(peer);
    if (peer->endpoint == NULL)
        bh_endpoint_open(peer);
    bh_transport_close(peer);
    bh_send_queue_discard(peer);
}

void bh_p2p_forget_finalized(void)
{
    for (int i = bh_job.size; i < bh_peer_count(); i++) {
        struct bh_peer *peer = bh_peer_at(i);

        if (!peer->finalized)
            continue;
        if (BH_CUDA && peer->send_queue != NULL)
            bh_gpu_forget(peer);
        release_rings(peer);
    }
}

void bh_p2p_cancel_all(void)
{
    while (!bh_list_is_empty(&bh_transfers.in_progress)) {
        struct bh_transfer *transfer =
            bh_container_of(bh_transfers.in_progress.next, struct bh_transfer, pending);

        transfer->request.status.cancelled = true;
        bh_transfer_finish(transfer, MPI_SUCCESS);
    }
}
