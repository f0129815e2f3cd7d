/* The zero-copy rendezvous between nodes. The sender registers its buffer and puts the key behind
 * its RTS. The receiver reads the message by RDMA, in pieces, and ends with a CTS for what it has
 * not read, which the sender then sends in fragments. So any failure of RDMA costs only time.
 *
 * A read that succeeds does not show that the send still stood: a registration may be cached, and
 * an adapter reuses keys. So the sender ends its epoch before it abandons a send, and a piece
 * counts only if the receiver, after it, reads the same epoch there. That needs nothing of the
 * sender's processor, so the message arrives while the sender computes. */
#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/protocol.h"
#include "comm/request/drain.h"
#include "runtime/transport/rdma.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

enum {
    /* Below this, two registrations cost more than the copies. */
    SHORTEST = 256 << 10,
    LONGEST_PIECE = 1 << 20,
    PIECE_ALIGNMENT = 4096,
    WINDOW = 4 /* pieces in flight */
};

struct piece {
    struct bh_rdma_op op;
    size_t size;
    bool is_checking; /* `op` is the read of the epoch by now */
    uint64_t epoch;
};

/* It outlives a transfer that drains. */
struct bh_rdma_read {
    struct bh_drain drain;
    struct bh_peer *peer;
    struct bh_rdma_offer offer;
    struct bh_region *region;
    char *staging; /* for a message that is reduced or unpacked: a place for each piece */
    size_t piece_size, asked;
    size_t begun, ended; /* counts of pieces */
    bool has_failed;
    struct piece pieces[WINDOW];
};

static _Atomic uint64_t own_epoch;

/* The sender */

static void withdraw(struct bh_transfer *transfer)
{
    bool is_abandoned = transfer->stage == BH_STAGE_RTS_SENT;

    if (is_abandoned) {
        own_epoch++;
        /* Keeps later stores to the buffer behind it, for the adapter that serves check_piece. */
        atomic_thread_fence(memory_order_seq_cst);
    }
    bh_region_release(transfer->region, is_abandoned);
}

bool bh_rndv_rdma_suits(const struct bh_transfer *transfer)
{
    return transfer->size >= SHORTEST && bh_rdma_reaches(transfer->peer) &&
           transfer->buffer.type->contiguous && !bh_transfer_has_pipeline(transfer);
}

bool bh_rndv_rdma_offer(struct bh_transfer *transfer, struct bh_rts *rts, void *room)
{
    char *data = bh_buffer_contiguous(&transfer->buffer, 0);
    struct bh_rdma_offer offer = {(uintptr_t)&own_epoch};
    struct bh_region *epoch;

    bh_region_keep((void *)&own_epoch, sizeof own_epoch);
    epoch = bh_region_acquire((void *)&own_epoch, sizeof own_epoch);
    if (epoch == NULL)
        return false;
    offer.epoch_key = epoch->key;
    bh_region_release(epoch, false);
    transfer->region = bh_region_acquire(data, transfer->size);
    if (transfer->region == NULL)
        return false;
    offer.key = transfer->region->key;
    memcpy(room, &offer, sizeof offer);
    transfer->release = withdraw;
    rts->source = (struct bh_remote_address){(uintptr_t)data, own_epoch, .has_offer = true};
    return true;
}

/* The receiver */

static bool is_in_flight(const struct bh_rdma_read *read)
{
    for (size_t i = read->ended; i < read->begun; i++)
        if (read->pieces[i % WINDOW].op.state == BH_RDMA_PENDING)
            return true;
    return false;
}

static void free_read(struct bh_rdma_read *read)
{
    if (read->region != NULL)
        bh_region_release(read->region, false);
    free(read->staging);
    free(read);
}

static bool poll_drain(struct bh_drain *drain)
{
    struct bh_rdma_read *read = bh_container_of(drain, struct bh_rdma_read, drain);

    bh_rdma_poll();
    if (is_in_flight(read))
        return false;
    free_read(read);
    return true;
}

static void force_drain(struct bh_drain *drain)
{
    bh_rdma_abort(bh_container_of(drain, struct bh_rdma_read, drain)->peer);
}

static void release_read(struct bh_transfer *transfer)
{
    struct bh_rdma_read *read = transfer->read;

    if (!is_in_flight(read)) {
        free_read(read);
        return;
    }
    read->drain = (struct bh_drain){"a read by RDMA", poll_drain, force_drain};
    bh_request_drain(&transfer->request, &read->drain);
}

/* Only when its turn has come, so that waiting receives pin no memory. */
static bool register_target(const struct bh_transfer *transfer, struct bh_rdma_read *read)
{
    size_t size = transfer->request.status.size;

    if (transfer->reduce == NULL && transfer->buffer.type->contiguous) {
        read->region = bh_region_acquire(bh_buffer_contiguous(&transfer->buffer, 0), size);
    } else {
        size = BH_MIN(size, WINDOW * read->piece_size);
        read->staging = malloc(size);
        read->region = read->staging != NULL ? bh_region_acquire(read->staging, size) : NULL;
    }
    return read->region != NULL;
}

static char *staging_of(const struct bh_rdma_read *read, size_t number)
{
    return read->staging + number % WINDOW * read->piece_size;
}

static void begin_piece(const struct bh_transfer *transfer, struct bh_rdma_read *read)
{
    struct piece *piece = &read->pieces[read->begun % WINDOW];

    piece->size = BH_MIN(read->piece_size, transfer->request.status.size - read->asked);
    piece->is_checking = false;
    piece->op = (struct bh_rdma_op){
        .peer = read->peer,
        .local = read->staging != NULL ? staging_of(read, read->begun)
                                       : bh_buffer_contiguous(&transfer->buffer, read->asked),
        .region = read->region,
        .remote = transfer->source.address + read->asked,
        .key = &read->offer.key,
        .size = piece->size};
    read->asked += piece->size;
    read->begun++;
    bh_rdma_start(&piece->op);
}

static void check_piece(struct bh_rdma_read *read, struct piece *piece)
{
    piece->is_checking = true;
    piece->op = (struct bh_rdma_op){.peer = read->peer,
                                    .local = &piece->epoch,
                                    .remote = read->offer.epoch_address,
                                    .key = &read->offer.epoch_key,
                                    .size = sizeof piece->epoch};
    bh_rdma_start(&piece->op);
}

/* Pieces count in order, and none after one that has failed. */
static void end_piece(struct bh_transfer *transfer, struct bh_rdma_read *read)
{
    const struct piece *piece = &read->pieces[read->ended % WINDOW];

    read->has_failed |= piece->op.state == BH_RDMA_FAILED || piece->epoch != transfer->source.epoch;
    if (!read->has_failed && read->staging != NULL)
        bh_payload_store(transfer, transfer->moved, staging_of(read, read->ended), piece->size);
    if (!read->has_failed)
        transfer->moved += piece->size;
    read->ended++;
}

static bool advance(struct bh_transfer *transfer, struct bh_rdma_read *read)
{
    bool any = false;

    for (size_t i = read->ended; i < read->begun; i++) {
        struct piece *piece = &read->pieces[i % WINDOW];

        if (piece->op.state == BH_RDMA_DONE && !piece->is_checking && !read->has_failed) {
            check_piece(read, piece);
            any = true;
        }
        if (i == read->ended && piece->op.state != BH_RDMA_PENDING) {
            end_piece(transfer, read);
            any = true;
        }
    }
    for (; !read->has_failed && read->asked < transfer->request.status.size &&
           read->begun - read->ended < WINDOW;
         any = true)
        begin_piece(transfer, read);
    return any;
}

static bool answer(struct bh_transfer *transfer, struct bh_endpoint *endpoint)
{
    const struct bh_frame frame = {transfer->peer_id, transfer->request.status.size,
                                   sizeof(struct bh_cts), BH_FRAME_CTS};
    void *room = bh_endpoint_reserve(endpoint, frame.size);

    if (room == NULL)
        return false;
    memcpy(room, &(struct bh_cts){transfer->id, transfer->moved}, frame.size);
    bh_endpoint_commit(endpoint, &frame);
    bh_trace(BH_LOG_P2P, "RDMA read %x has got %d of %d bytes", transfer->peer_id, transfer->moved,
             frame.match_bits);
    return true;
}

static bool push(struct bh_outgoing *outgoing, struct bh_send_queue *queue)
{
    struct bh_transfer *transfer = bh_container_of(outgoing, struct bh_transfer, outgoing);
    struct bh_rdma_read *read = transfer->read;
    bool any;

    if (read->region == NULL && !read->has_failed)
        read->has_failed = !register_target(transfer, read);
    any = advance(transfer, read);
    if (read->ended < read->begun || !answer(transfer, queue->endpoint))
        return any;
    bh_list_remove(&outgoing->link);
    if (read->has_failed)
        transfer->stage = BH_STAGE_CTS_SENT;
    else
        bh_rndv_finish_answered(transfer);
    return true;
}

bool bh_rndv_rdma_start(struct bh_transfer *transfer, const struct bh_rts *rts, const void *offer)
{
    struct bh_send_queue *queue = bh_send_queue_to(transfer->peer);
    size_t size = transfer->request.status.size;
    size_t pieces = (size + LONGEST_PIECE - 1) / LONGEST_PIECE;
    struct bh_rdma_read *read;

    if (size < SHORTEST || !bh_rdma_reaches(transfer->peer) || bh_transfer_has_pipeline(transfer))
        return false;
    read = transfer->read = bh_alloc(sizeof *read);
    read->peer = transfer->peer;
    memcpy(&read->offer, offer, sizeof read->offer);
    /* Of about one size, since UCX would copy a short last one. */
    read->piece_size = (size / pieces + PIECE_ALIGNMENT) / PIECE_ALIGNMENT * PIECE_ALIGNMENT;
    transfer->release = release_read;
    bh_rndv_begin_getting(transfer, rts, queue, push);
    return true;
}
