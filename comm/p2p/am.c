#include "comm/p2p/am.h"

#include "comm/p2p/protocol.h"

static bh_am_handler *handlers[BH_AM_TYPES];

void bh_am_register(enum bh_am_type type, bh_am_handler *handler)
{
    handlers[type] = handler;
}

void bh_am_send(struct bh_peer *to, enum bh_am_type type, uint64_t context, uint64_t number,
                const void *bytes, size_t size)
{
    const struct bh_frame frame = {context, number, (uint32_t)size, BH_FRAME_AM, (uint16_t)type};

    bh_send_queue_send(to, &frame, bytes);
}

bool bh_am_is_flushed(const struct bh_peer *to)
{
    const struct bh_send_queue *queue = to->send_queue;

    return queue == NULL || to->failed || to->finalized ||
           (bh_list_is_empty(&queue->ordered) && bh_endpoint_is_flushed(queue->endpoint));
}

void bh_am_on_frame(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    if (frame->detail < BH_AM_TYPES && handlers[frame->detail] != NULL)
        handlers[frame->detail](from, frame->context, frame->match_bits, payload, frame->size);
}
