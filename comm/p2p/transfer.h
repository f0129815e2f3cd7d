/* One send or receive. Under the library lock.
 *
 * The caller owns the memory of a transfer, and keeps its communicator and datatype alive until it
 * is complete; from then on nothing touches its buffer. Failures are reported by completion, which
 * may happen before the start returns. */
#ifndef BH_COMM_P2P_TRANSFER_H
#define BH_COMM_P2P_TRANSFER_H

#include "comm/datatype/datatype.h"
#include "comm/p2p/coll_scope.h"
#include "comm/p2p/match.h"
#include "comm/p2p/send_queue.h"
#include "comm/request/request.h"
#include "gpu/gpu.h"

struct bh_transfer;

/* Reduces bytes [offset, offset + size) of a message straight from the transport's memory, in place
 * of a copy into the buffer. Fragments come in order, start at multiples of 64 bytes of the
 * message, and may be unaligned in memory. */
typedef void bh_reduce_on_receive(struct bh_transfer *transfer, size_t offset, const void *bytes,
                                  size_t size);

/* What takes the place of that callback when the buffer, which is contiguous, is in device memory:
 * it becomes the reduction of the message and `own`, which lies on the same device. */
struct bh_device_reduce_on_receive {
    struct bh_gpu_reducer reducer;
    const void *own;
    bool message_is_left;
    uintptr_t copy; /* 0, or pinned memory that also gets the result */
};

/* Where a receiver may read a message; see bh_endpoint_get. */
struct bh_remote_address {
    uint64_t address; /* 0 if nowhere */
    uint64_t epoch : 61;
    uint64_t is_slot : 1;      /* then those two are a slot of its outbox, and its generation */
    uint64_t is_preferred : 1; /* by the sender, which may have left MPI and then sends nothing */
    uint64_t has_offer : 1;    /* it is for RDMA, and a struct bh_rdma_offer follows the RTS */
};

struct bh_rts {
    uint64_t size, id;
    struct bh_remote_address source;
};

/* "Queued" is in the peer's send queue, or held back for a device (gpu_pipeline.h). */
enum bh_stage {
    BH_STAGE_NONE,
    BH_STAGE_POSTED,       /* receive: in the posted queue */
    BH_STAGE_GETTING,      /* receive: queued, and reading the sender's memory */
    BH_STAGE_CTS_SENT,     /* receive: waiting for data */
    BH_STAGE_ANSWERING,    /* receive: queued; all has arrived, but its CTS may not have left */
    BH_STAGE_STORING,      /* receive: all has arrived, and is on its way into device memory */
    BH_STAGE_EAGER,        /* send: queued, with credit taken */
    BH_STAGE_RTS_QUEUED,   /* send: queued */
    BH_STAGE_RTS_SENT,     /* send: waiting for CTS */
    BH_STAGE_SENDING_DATA, /* send: queued */
    BH_STAGE_FLUSHING,     /* send: its last frame is with the transport */
    BH_STAGE_EXPORTED, /* send: its last fragments are in device memory, for the receiver to read */
};

struct bh_transfer {
    struct bh_request request;
    struct bh_buffer buffer;
    int tag;
    int member; /* see struct bh_comm; or MPI_ANY_SOURCE or MPI_PROC_NULL */

    /* Optional; set them between bh_transfer_init and the start. */
    bool synchronous;
    bool is_attended; /* the caller stays inside MPI until it is complete */
    bool is_busy;     /* and has other data to copy meanwhile, as in an exchange */
    /* The same data goes to several members, so those on this node can share one copy. `twin` is
     * NULL, or such a send of the same buffer that is in progress; only the start reads it. */
    bool is_multicast;
    const struct bh_transfer *twin;
    bh_reduce_on_receive *reduce;
    /* Takes the place of `tag`; transfers of one collective between two members match in order. A
     * send whose peer is lost succeeds, since the collective needs nothing from it. */
    struct bh_coll_scope *collective;

    /* Private to comm/. */
    uint8_t stage;
    bool is_receive;
    bool is_recalled;     /* an eager send that has left, and awaits the answer to its cancel */
    bool is_resend;       /* see resend.h */
    bool queried;         /* it has sent a collective status query */
    uint32_t slot;        /* of the outbox, if a copy of the message is there */
    struct bh_peer *peer; /* NULL while a wildcard is unmatched */
    struct bh_match_entry posted;
    struct bh_outgoing outgoing;
    struct bh_list pending;      /* among all transfers in progress */
    struct bh_match_keys *index; /* NULL unless it is in the index of those */
    uint64_t id, peer_id;        /* by which the two sides of a rendezvous name it */
    uint64_t eager_number;       /* of an eager send that has left: its place among those; else 0 */
    size_t size, moved;          /* of the message, in bytes */
    const void *packed_ahead;    /* NULL, or room in the ring that holds the first fragment */
    uint32_t rts_number; /* among the ring's frames; any later one may have used that room */
    /* If set, frees what its protocol holds when the transfer ends, and has the request drain for
     * what it cannot stop at once. It sends nothing and completes nothing. */
    void (*release)(struct bh_transfer *transfer);
    struct bh_gpu_pipeline *pipeline; /* NULL unless device memory is under way */
    struct bh_remote_address source;
    union { /* rndv_rdma.c */
        struct bh_region *region;
        struct bh_rdma_read *read;
    };
    struct bh_device_reduce_on_receive device_reduce; /* with `reduce`, for device memory */
};

/* The rest of bh_transfer_init, for a request that exists. */
static inline void bh_transfer_attach(struct bh_transfer *transfer, const struct bh_buffer *buffer,
                                      int member, int tag)
{
    transfer->request.transfer = transfer;
    transfer->buffer = bh_buffer_value(buffer);
    transfer->member = member;
    transfer->tag = tag;
    transfer->synchronous = transfer->is_attended = false;
    transfer->is_busy = transfer->is_multicast = false;
    transfer->reduce = NULL;
    transfer->collective = NULL;
}

static inline void bh_transfer_init(struct bh_transfer *transfer, struct bh_comm *comm,
                                    const struct bh_buffer *buffer, int member, int tag)
{
    bh_request_init(&transfer->request, NULL, comm);
    bh_transfer_attach(transfer, buffer, member, tag);
}

/* Of one in progress: whether it has ceased to depend on a call of the peer's program. */
static inline bool bh_transfer_is_matched(const struct bh_transfer *transfer)
{
    return transfer->stage != BH_STAGE_POSTED && transfer->stage != BH_STAGE_RTS_SENT;
}

void bh_send_start(struct bh_transfer *transfer);
void bh_receive_start(struct bh_transfer *transfer);

/* Ends a started transfer of a failed collective with `error`. Its completion may have to wait
 * until it has drained. Harmless on one that has ended. Not from `on_complete`. */
void bh_transfer_abandon(struct bh_transfer *transfer, int error);

/* MPI_Cancel: completes it as cancelled if it has not been matched. */
void bh_transfer_cancel(struct bh_transfer *transfer);

#endif
