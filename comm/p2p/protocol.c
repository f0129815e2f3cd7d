/* Dispatches each frame to its protocol, and starts and stops comm/p2p/. */
#include "comm/p2p/protocol.h"

#include "comm/p2p/am.h"
#include "comm/p2p/failure.h"
#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/unexpected.h"

bool bh_p2p_on_frame(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    if (bh_likely(frame->kind <= BH_FRAME_RTS))
        return bh_receive_on_envelope(from, frame, payload);
    switch (frame->kind) {
    case BH_FRAME_CTS:
        return bh_rndv_on_cts(from, frame, payload);
    case BH_FRAME_DATA:
        return bh_rndv_on_data(from, frame, payload);
    case BH_FRAME_UNSOLICITED:
        return bh_rndv_on_unsolicited(from, frame, payload);
    case BH_FRAME_CREDIT:
        bh_send_queue_to(from)->credit += (int64_t)frame->match_bits;
        break;
    case BH_FRAME_CANCEL:
        bh_unexpected_on_cancel(from, frame, payload);
        break;
    case BH_FRAME_CANCEL_ACK:
        bh_rndv_on_cancel_ack(from, frame);
        break;
    case BH_FRAME_COLL_QUERY:
        bh_coll_scope_on_query(from, frame, payload);
        break;
    case BH_FRAME_COLL_REPLY:
        bh_p2p_on_coll_reply(from, frame);
        break;
    case BH_FRAME_IPC_EXPORT:
        return BH_CUDA && bh_gpu_pipeline_on_export(from, frame, payload);
    case BH_FRAME_IPC_RELEASE:
        return BH_CUDA && bh_gpu_pipeline_on_release(from, frame);
    case BH_FRAME_SENDER_ERROR:
        return bh_rndv_on_sender_error(from, frame);
    case BH_FRAME_AM:
        bh_am_on_frame(from, frame, payload);
        break;
    default:
        break;
    }
    return false;
}

void bh_p2p_init(void)
{
    static const struct bh_comm_observer observer = {.created = bh_unexpected_adopt_early,
                                                     .revoked = bh_p2p_on_revoke,
                                                     .destroyed = bh_unexpected_drop,
                                                     .contexts_changed = bh_unexpected_drop_stale};

    bh_send_queue_init();
    bh_transfer_index_init();
    bh_coll_scopes_init();
    bh_match_table_init(&bh_posted.table);
    bh_unexpected_init();
    if (BH_CUDA) {
        bh_gpu_pipelines_init();
        bh_gpu_sends_init();
        bh_ipc_reads_init();
    }
    bh_comm_observe(&observer);
    bh_failure_on_processed(bh_p2p_on_failure);
}

void bh_p2p_fini(void)
{
    if (BH_CUDA) {
        bh_ipc_reads_reclaim(NULL);
        bh_ipc_exports_reclaim(NULL);
        bh_gpu_pipelines_fini();
    }
    bh_unexpected_fini();
    bh_match_table_destroy(&bh_posted.table);
    bh_transfers_fini();
    bh_coll_scopes_fini();
    bh_transfer_index_fini();
    bh_send_queue_fini();
}
