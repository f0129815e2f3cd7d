/* The point-to-point protocols: their frames, and what their files need of each other. Private to
 * comm/.
 *
 * A small message is eager: it goes at once, while its sender has credit. Any other uses a
 * rendezvous (rndv.c): the sender sends RTS, the receiver answers CTS once a receive matches, and
 * the data follows in fragments, unless the receiver has read it (rndv_get.c, rndv_rdma.c). Over a
 * network the first fragments need not wait for the CTS (rndv_unsolicited.c). Either
 * side can forget a rendezvous at any moment, because frames for an unknown id are dropped. */
#ifndef BH_COMM_P2P_PROTOCOL_H
#define BH_COMM_P2P_PROTOCOL_H

#include "comm/p2p/index.h"
#include "runtime/proc/job.h"
#include "runtime/transport/rdma.h"

#include <string.h>

/* clang-format off */
enum bh_frame_kind {
    /*                        context          match_bits        payload */
    BH_FRAME_EAGER,        /* communicator's   envelope          the data */
    BH_FRAME_RTS,          /* communicator's   envelope          struct bh_rts */
    BH_FRAME_CTS,          /* sender's id      bytes wanted      struct bh_cts; `detail`: use IPC */
    BH_FRAME_DATA,         /* receiver's id    offset            a fragment */
    BH_FRAME_CREDIT,       /*                  bytes */
    BH_FRAME_CANCEL,       /* communicator's   sender's id       an eager message's number */
    BH_FRAME_CANCEL_ACK,   /* sender's id                        (`detail`: it was matched already) */
    BH_FRAME_COLL_QUERY,   /* communicator's   collective's tag  id of a failed member */
    BH_FRAME_COLL_REPLY,   /* communicator's   collective's tag */
    BH_FRAME_IPC_EXPORT,   /* receiver's id    offset            struct bh_ipc_export; none: FIN */
    BH_FRAME_IPC_RELEASE,  /* buffer's serial  offset            (`detail`: it could not be read) */
    BH_FRAME_SENDER_ERROR, /* receiver's id                      (the sender's device has failed) */
    BH_FRAME_AM,           /* the sender's to define; `detail` is the type */
    BH_FRAME_UNSOLICITED,  /*                  offset            a fragment */
};
/* clang-format on */

struct bh_rdma_offer {
    uint64_t epoch_address;
    struct bh_rdma_key key, epoch_key;
};

struct bh_cts {
    uint64_t id;                /* the receiver's */
    uint64_t moved;             /* bytes that it has already */
    uint64_t takes_unsolicited; /* 1 if the sender is to go on from where that data ended */
};

/* protocol.c */

/* The receive callback of the transports. */
bh_frame_handler bh_p2p_on_frame;

/* Before any other observer of communicators, and after the last communicator. */
void bh_p2p_init(void);
void bh_p2p_fini(void);

/* transfer.c */

void bh_transfers_fini(void);

/* As bh_transfer_reset, whatever the state of its request. */
static inline void bh_transfer_clear(struct bh_transfer *transfer, bool is_receive)
{
    transfer->stage = BH_STAGE_NONE;
    transfer->is_receive = is_receive;
    transfer->queried = transfer->is_recalled = transfer->is_resend = false;
    transfer->slot = 0;
    transfer->peer = NULL;
    transfer->index = NULL;
    transfer->pipeline = NULL;
    transfer->release = NULL;
    transfer->id = transfer->eager_number = 0;
    transfer->size = transfer->moved = 0;
    bh_list_init(&transfer->pending);
}

static inline void bh_transfer_reset(struct bh_transfer *transfer, bool is_receive)
{
    bh_assert(transfer->request.state == BH_REQUEST_ACTIVE);
    bh_transfer_clear(transfer, is_receive);
}

/* Takes it out of every table and queue, and completes it, if need be after it has drained. */
void bh_transfer_finish(struct bh_transfer *transfer, int error);

/* Its peer has failed, or is not in its collective. */
void bh_transfer_lose_peer(struct bh_transfer *transfer);

void bh_transfer_assign_id(struct bh_transfer *transfer);

/* NULL unless `id` is that of a transfer in this stage with that peer. */
struct bh_transfer *bh_transfer_find(uint64_t id, const struct bh_peer *peer, enum bh_stage stage);

/* The match bits under which `member` will see a message of this rank's. */
static inline uint64_t bh_match_bits_to(const struct bh_comm *comm, int member, int tag,
                                        const struct bh_coll_scope *collective)
{
    int source =
        bh_likely(member < comm->remote->size) ? comm->rank : comm->remote->size + comm->rank;

    return collective == NULL ? bh_match_bits(source, false, tag)
                              : bh_match_bits(source, true, collective->tag);
}

/* Whether its sender has nothing else to do than to copy in while the receiver copies out. */
static inline bool bh_sender_is_free(const struct bh_transfer *transfer)
{
    return transfer->is_attended && !transfer->is_busy;
}

/* Of a matched receive that gets all that it asked for. */
static inline int bh_receive_outcome(const struct bh_transfer *transfer)
{
    return bh_likely(transfer->request.status.size == transfer->size) ? MPI_SUCCESS
                                                                      : MPI_ERR_TRUNCATE;
}

/* receive.c: the handler of EAGER and RTS. */
bh_frame_handler bh_receive_on_envelope;

/* rndv.c */

/* The `push` of a send in BH_STAGE_RTS_QUEUED. */
bool bh_rndv_push_rts(struct bh_outgoing *outgoing, struct bh_send_queue *queue);

/* For a receive that has matched `rts`, and is in no table or list. `rest` is what follows the RTS
 * in its frame. Returns its id if it takes unsolicited data, and else 0. */
uint64_t bh_rndv_receive(struct bh_transfer *transfer, const struct bh_rts *rts, const void *rest);

/* For a receive that has all its data, and is in no queue. It ends once its CTS has left, which the
 * send needs to end, and which must not wait for this rank's next call. */
void bh_rndv_finish_answered(struct bh_transfer *transfer);

bh_frame_handler bh_rndv_on_cts, bh_rndv_on_data;
bool bh_rndv_on_sender_error(struct bh_peer *from, const struct bh_frame *frame);
void bh_rndv_on_cancel_ack(struct bh_peer *from, const struct bh_frame *frame);

/* rndv_unsolicited.c */

bh_frame_handler bh_rndv_on_unsolicited;

/* As bh_rndv_receive, for an RTS that came first, and the data that has followed it. */
void bh_rndv_receive_unexpected(struct bh_transfer *transfer, const struct bh_message *message);

/* rndv_get.c: where the receiver of a send may read its message. */
void bh_rndv_get_prepare(struct bh_transfer *transfer, struct bh_endpoint *endpoint);
struct bh_remote_address bh_rndv_get_source(const struct bh_transfer *transfer,
                                            const struct bh_endpoint *endpoint);

/* For a matched receive that has an id. On false nothing has happened. */
bool bh_rndv_get_start(struct bh_transfer *transfer, const struct bh_rts *rts);

/* Queues such a receive in BH_STAGE_GETTING, which may complete and free it. */
void bh_rndv_begin_getting(struct bh_transfer *transfer, const struct bh_rts *rts,
                           struct bh_send_queue *queue, bh_push *read);

/* rndv_rdma.c */

/* For a send that it suits, the second writes an offer to `room` and names it in `rts`, unless the
 * buffer cannot be registered. */
bool bh_rndv_rdma_suits(const struct bh_transfer *transfer);
bool bh_rndv_rdma_offer(struct bh_transfer *transfer, struct bh_rts *rts, void *room);

/* As bh_rndv_get_start. */
bool bh_rndv_rdma_start(struct bh_transfer *transfer, const struct bh_rts *rts, const void *offer);

/* coll_scope.c */

void bh_coll_scopes_init(void);
void bh_coll_scopes_fini(void);
void bh_coll_scope_send_query(struct bh_transfer *transfer);
void bh_coll_scope_on_query(struct bh_peer *from, const struct bh_frame *frame,
                            const void *payload);

/* For a transfer in progress: if its collective has lost a member, asks the peer whether it is
 * still in it. */
static inline void bh_coll_scope_query(struct bh_transfer *transfer)
{
    if (bh_unlikely(bh_failures_processed > 0) && transfer->collective != NULL)
        bh_coll_scope_send_query(transfer);
}

/* Payloads */

/* A call to memcpy costs more than these moves, on the path where it counts most. */
static inline void bh_copy_bytes(void *restrict to, const void *restrict from, size_t size)
{
    if (size >= 8 && size <= 16) {
        memcpy(to, from, 8);
        memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
    } else if (size > 0) {
        memcpy(to, from, size);
    }
}

/* The bytes of a buffer that is contiguous host memory. */
static inline char *bh_buffer_contiguous(const struct bh_buffer *buffer, size_t offset)
{
    return (char *)((uintptr_t)buffer->base + (uintptr_t)buffer->type->true_lb + offset);
}

static inline void bh_payload_pack(const struct bh_buffer *buffer, size_t offset, void *payload,
                                   size_t size)
{
    if (bh_likely(buffer->type->contiguous))
        bh_copy_bytes(payload, bh_buffer_contiguous(buffer, offset), size);
    else
        bh_buffer_pack(buffer, offset, payload, size);
}

/* The same into room that the endpoint has reserved, or into a slot of the outbox. */
static BH_INLINE void bh_payload_pack_for(struct bh_endpoint *endpoint,
                                          const struct bh_buffer *buffer, size_t offset, void *room,
                                          size_t size)
{
    if (bh_streaming_suits(size) && buffer->type->contiguous && bh_endpoint_is_local(endpoint))
        bh_streaming_copy(&endpoint->streaming, room, bh_buffer_contiguous(buffer, offset), size);
    else
        bh_payload_pack(buffer, offset, room, size);
}

/* Whether a payload from this buffer should leave before it is copied, if it ever is. */
static inline bool bh_payload_goes_by_reference(const struct bh_endpoint *endpoint,
                                                const struct bh_buffer *buffer, size_t size)
{
    enum {
        SHORTEST = 4 << 10
    };

    return size >= SHORTEST && bh_endpoint_takes_references(endpoint) && buffer->type->contiguous;
}

static BH_INLINE void bh_payload_unpack(const struct bh_buffer *buffer, size_t offset,
                                        const void *payload, size_t size)
{
    if (bh_likely(buffer->type->contiguous))
        bh_copy_bytes(bh_buffer_contiguous(buffer, offset), payload, size);
    else
        bh_buffer_unpack(buffer, offset, payload, size);
}

/* Puts bytes of a message into a receive's host buffer, or reduces them into it. */
static inline void bh_payload_store(struct bh_transfer *transfer, size_t offset, const void *bytes,
                                    size_t size)
{
    bh_assert(offset + size <= transfer->request.status.size);
    if (transfer->reduce == NULL)
        bh_payload_unpack(&transfer->buffer, offset, bytes, size);
    else if (size > 0)
        transfer->reduce(transfer, offset, bytes, size);
}

#endif
