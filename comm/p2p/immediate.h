/* Small messages within a node that are sent or received at once, with no transfer to wait for.
 * Where that is not possible nothing happens, and a transfer does the job or finds the error.
 * `collective` may be NULL. Under the library lock. */
#ifndef BH_COMM_P2P_IMMEDIATE_H
#define BH_COMM_P2P_IMMEDIATE_H

#include "comm/p2p/gpu_pipeline.h"
#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"

static inline bool bh_may_send_eager(const struct bh_send_queue *queue, size_t size, size_t limit)
{
    return size <= limit && queue->credit >= bh_credit_cost(size);
}

/* Returns the receiver, or NULL. */
static BH_INLINE struct bh_peer *bh_send_try(struct bh_comm *comm, const struct bh_buffer *buffer,
                                             int member, int tag,
                                             const struct bh_coll_scope *collective)
{
    size_t size = bh_buffer_size(buffer);
    struct bh_send_queue *queue;
    struct bh_ring_writer *writer;
    struct bh_peer *peer;
    void *room;

    if (bh_unlikely(member < 0 || bh_comm_is_revoked(comm)))
        return NULL;
    peer = bh_comm_peer(comm, member);
    /* A failed peer's endpoint is closed, and so not local. */
    queue = peer->send_queue;
    if (bh_unlikely(
            queue == NULL || !bh_endpoint_is_local(queue->endpoint) ||
            !bh_list_is_empty(&queue->ordered) ||
            !bh_may_send_eager(queue, size, queue->endpoint->eager_limit) ||
            (bh_gpu_is_possible() && !bh_gpu_send_may_go(comm, buffer, member, collective))))
        return NULL;
    writer = &queue->endpoint->writer;
    room = bh_ring_reserve(writer, size);
    if (bh_unlikely(room == NULL))
        return NULL;
    bh_payload_pack_for(queue->endpoint, buffer, 0, room, size);
    bh_ring_commit(writer, &(struct bh_frame){comm->context,
                                              bh_match_bits_to(comm, member, tag, collective),
                                              (uint32_t)size, BH_FRAME_EAGER});
    queue->credit -= bh_credit_cost(size);
    queue->eager_sent++;
    return peer;
}

/* For a blocking receive of up to `capacity` bytes: the sender's ring, if its next frame is the
 * message. Read that, and then call bh_receive_pop. While this process has nothing else under way
 * it waits a moment for the frame. */
static BH_INLINE struct bh_ring_reader *bh_receive_peek(struct bh_comm *comm, size_t capacity,
                                                        int member, int tag,
                                                        const struct bh_coll_scope *collective)
{
    struct bh_ring_reader *reader;
    const struct bh_frame *frame;

    if (member == MPI_PROC_NULL || !bh_list_is_empty(&bh_transfers.in_progress) ||
        !bh_list_is_empty(&comm->unexpected) || bh_comm_is_revoked(comm) || bh_gpu_is_possible())
        return NULL;
    if (bh_unlikely(member == MPI_ANY_SOURCE)) {
        reader = bh_wait_for_any_frame();
        if (reader == NULL)
            return NULL;
        member = bh_match_bits_member(reader->next->frame.match_bits);
    } else {
        reader = bh_comm_peer(comm, member)->ring_reader;
        if (reader == NULL || !bh_wait_for_frame(reader))
            return NULL;
    }
    frame = &reader->next->frame;
    if (reader->peer->endpoint != NULL)
        bh_ring_claim_reply(&reader->peer->endpoint->writer, frame->size);
    if (collective != NULL)
        tag = collective->tag;
    else if (tag == MPI_ANY_TAG)
        tag = bh_match_bits_tag(frame->match_bits);
    return frame->kind == BH_FRAME_EAGER && frame->context == comm->context &&
                   frame->match_bits == bh_match_bits(member, collective != NULL, tag) &&
                   frame->size <= capacity
               ? reader
               : NULL;
}

static BH_INLINE void bh_receive_pop(struct bh_ring_reader *reader)
{
    size_t size = reader->next->frame.size;

    bh_ring_pop(reader);
    reader->peer->eager_received++;
    bh_credit_consumed(reader->peer, size);
}

/* Receives a point-to-point message, and sets the application's status. */
static BH_INLINE bool bh_receive_try(struct bh_comm *comm, const struct bh_buffer *buffer,
                                     int member, int tag, MPI_Status *status)
{
    struct bh_ring_reader *reader =
        bh_receive_peek(comm, bh_buffer_size(buffer), member, tag, NULL);
    const struct bh_frame *frame;

    if (reader == NULL)
        return false;
    frame = &reader->next->frame;
    bh_payload_unpack(buffer, 0, bh_ring_next_payload(reader), frame->size);
    if (status != MPI_STATUS_IGNORE)
        bh_status_export(&(struct bh_status){.source = bh_match_bits_member(frame->match_bits),
                                             .tag = bh_match_bits_tag(frame->match_bits),
                                             .size = frame->size},
                         status);
    bh_receive_pop(reader);
    return true;
}

#endif
