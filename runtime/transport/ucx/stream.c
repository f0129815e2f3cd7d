#include "runtime/transport/ucx/stream.h"

#include "runtime/transport/ucx/send_buffer.h"
#include "runtime/transport/ucx/worker.h"
#include "runtime/util/assert.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* What the kernel may count for a packet besides its payload. */
    OVERHEAD = 512,
    /* Traffic in the other direction acknowledges for nothing. Without it, a stream asks after this
     * volume, so that the answer comes before a usual socket is full; or after the smaller one, if
     * all streams together keep much. */
    ASK_AFTER = 1536 << 10,
    ASK_SOONER_AFTER = 64 << 10,
    MUCH = 8 << 20,
    /* A rank that only sends polls at this volume: the credits that wait for it spare it asking. */
    POLL_AFTER = 1280 << 10,
    LONGEST_SHORT = 1 << 10,
    /* Packets hold a power of two and are reused. An acknowledgement frees many at once, and
     * malloc would give their pages back. */
    LEAST_CAPACITY = 256,
    MAX_UNUSED_BYTES = 4 << 20
};

struct bh_packet {
    struct bh_packet *next;
    const void *bytes;             /* `payload`, or memory of the caller's */
    struct bh_list reference_link; /* while it is the latter */
    uint32_t capacity;
    uint32_t end; /* the stream's volume with this packet */
    struct bh_ucx_header header;
    unsigned char payload[];
};

static struct {
    struct bh_packet *reserved;
    struct bh_packet *unused[32]; /* by the logarithm of their capacity, warmest first */
    size_t unused_bytes;
    size_t kept; /* the volume of all streams' packets */
    uint32_t surely_fits;

    /* A send that UCX has to queue starts a handshake, and if the sender dies during that, an
     * assertion in older versions aborts the receiver. So with them a packet waits here until it
     * can go at once, which over TCP a packet of any size can. */
    bool avoid_queueing;
} streams;

void bh_streams_init(void)
{
    streams.avoid_queueing = strverscmp(bh_ucx.ucp_get_version_string(), "1.14") < 0;
    streams.surely_fits = bh_send_buffer_sure_bytes();
}

uint32_t bh_streams_sure_bytes(void)
{
    return streams.surely_fits;
}

void bh_stream_init(struct bh_stream *stream, struct bh_peer *peer)
{
    *stream = (struct bh_stream){.peer = peer};
    bh_list_init(&stream->references);
}

static struct bh_packet **unused_of(size_t capacity)
{
    return &streams.unused[__builtin_ctzl(capacity)];
}

static struct bh_packet *pop_unused(struct bh_packet **list)
{
    struct bh_packet *packet = *list;

    *list = packet->next;
    streams.unused_bytes -= packet->capacity;
    return packet;
}

void bh_streams_fini(void)
{
    for (size_t i = 0; i < BH_COUNT_OF(streams.unused); i++)
        while (streams.unused[i] != NULL)
            free(pop_unused(&streams.unused[i]));
    free(streams.reserved);
    streams.reserved = NULL;
}

static void free_packet(struct bh_packet *packet)
{
    /* Sizes that were in use earlier make way. */
    for (size_t i = 0; streams.unused_bytes >= MAX_UNUSED_BYTES;
         i = (i + 1) % BH_COUNT_OF(streams.unused))
        if (streams.unused[i] != NULL)
            free(pop_unused(&streams.unused[i]));
    packet->next = *unused_of(packet->capacity);
    *unused_of(packet->capacity) = packet;
    streams.unused_bytes += packet->capacity;
}

void *bh_stream_reserve(size_t size)
{
    size_t capacity = (size_t)1 << (64 - __builtin_clzl(BH_MAX(size, LEAST_CAPACITY) - 1));

    bh_check(size <= BH_UCX_MAX_PAYLOAD);
    if (streams.reserved != NULL)
        free_packet(streams.reserved);
    streams.reserved = *unused_of(capacity) != NULL
                           ? pop_unused(unused_of(capacity))
                           : bh_realloc(NULL, sizeof(struct bh_packet) + capacity);
    streams.reserved->capacity = (uint32_t)capacity;
    streams.reserved->bytes = streams.reserved->payload;
    return streams.reserved->payload;
}

void bh_stream_refer(const void *bytes)
{
    streams.reserved->bytes = bytes;
}

static bool is_reference(const struct bh_packet *packet)
{
    return packet->bytes != packet->payload;
}

static void copy_reference(struct bh_packet *packet)
{
    packet->bytes = memcpy(packet->payload, packet->bytes, packet->header.frame.size);
    bh_list_remove(&packet->reference_link);
}

/* The newest first, since an acknowledgement may yet come for the others. */
unsigned bh_stream_copy_references(struct bh_stream *stream, const void *start, size_t size,
                                   unsigned most)
{
    unsigned found = 0;

    for (struct bh_list *link = stream->references.previous; link != &stream->references;) {
        struct bh_packet *packet = bh_container_of(link, struct bh_packet, reference_link);

        link = link->previous;
        if ((uintptr_t)packet->bytes - (uintptr_t)start < size && found++ < most)
            copy_reference(packet);
    }
    return found - BH_MIN(found, most);
}

static bool should_ask(const struct bh_stream *stream, size_t size)
{
    uint32_t volume = BH_MIN(stream->sent - stream->confirmed, stream->sent - stream->asked);

    /* One acknowledgement spares many short packets their probes. */
    if (stream->has_probed && size <= LONGEST_SHORT)
        return volume >= BH_MIN(streams.surely_fits / 2, ASK_AFTER);
    return volume >= (streams.kept > MUCH ? ASK_SOONER_AFTER : ASK_AFTER);
}

void bh_stream_append(struct bh_stream *stream, enum bh_ucx_packet_kind kind,
                      const struct bh_frame *frame)
{
    struct bh_packet *packet = streams.reserved;
    uint32_t unconfirmed = stream->sent - stream->confirmed;
    bool wants_ack;

    bh_assert(packet != NULL && frame->size <= packet->capacity);
    streams.reserved = NULL;
    streams.kept += frame->size + OVERHEAD;
    stream->sent += frame->size + OVERHEAD;
    stream->wants_poll = unconfirmed < POLL_AFTER && stream->sent - stream->confirmed >= POLL_AFTER;
    wants_ack = kind == BH_UCX_PING || (kind == BH_UCX_FRAME && should_ask(stream, frame->size));
    if (wants_ack)
        stream->asked = stream->sent;
    if (is_reference(packet))
        bh_list_append(&stream->references, &packet->reference_link);
    packet->next = NULL;
    packet->end = stream->sent;
    packet->header = (struct bh_ucx_header){.frame = *frame,
                                            .sender = bh_self->id,
                                            .sequence = stream->packets_sent++,
                                            .addressee = (uint32_t)stream->peer->address->nonce,
                                            .kind = (uint16_t)kind,
                                            .wants_ack = wants_ack};
    *(stream->oldest == NULL ? &stream->oldest : &stream->newest->next) = packet;
    stream->newest = packet;
    if (stream->unposted == NULL)
        stream->unposted = packet;
    stream->may_be_partial = stream->sent - stream->confirmed > streams.surely_fits;
}

static void drop_oldest(struct bh_stream *stream)
{
    struct bh_packet *packet = stream->oldest;

    stream->oldest = packet->next;
    if (stream->unposted == packet)
        stream->unposted = packet->next;
    if (is_reference(packet))
        bh_list_remove(&packet->reference_link);
    streams.kept -= packet->header.frame.size + OVERHEAD;
    free_packet(packet);
}

static void drop_acknowledged(struct bh_stream *stream)
{
    while (stream->oldest != NULL && stream->oldest != stream->posted &&
           (int32_t)(stream->oldest->end - stream->confirmed) <= 0)
        drop_oldest(stream);
}

void bh_stream_confirm(struct bh_stream *stream, uint32_t volume)
{
    if (volume - stream->confirmed <= stream->sent - stream->confirmed)
        stream->confirmed = volume;
    drop_acknowledged(stream);
}

void bh_stream_accept(struct bh_stream *stream, const struct bh_ucx_header *header)
{
    stream->packets_received++;
    stream->has_probed = false;
    stream->received += header->frame.size + OVERHEAD;
    bh_stream_confirm(stream, header->received);
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    struct bh_stream *stream = argument;

    bh_ucx.ucp_request_free(request);
    if (status != UCS_OK && !stream->is_posting_on_old_ep)
        stream->error = status;
    stream->posted = NULL;
    stream->is_posting = stream->is_posting_on_old_ep = false;
    drop_acknowledged(stream);
}

/* Without a packet, a probe. */
static BH_INLINE ucs_status_ptr_t send_message(struct bh_stream *stream,
                                               const struct bh_packet *packet, bool at_once)
{
    const ucp_request_param_t parameters = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE |
                        (at_once ? UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL : 0),
        .flags = UCP_AM_SEND_FLAG_EAGER,
        .memory_type = UCS_MEMORY_TYPE_HOST, /* or UCX may ask the CUDA driver */
        .cb.send = on_sent,
        .user_data = stream};

    if (packet == NULL)
        return bh_ucx.ucp_am_send_nbx(stream->ep, BH_UCX_MESSAGE_ID, stream, 0, stream, 0,
                                      &parameters);
    return bh_ucx.ucp_am_send_nbx(stream->ep, BH_UCX_MESSAGE_ID, &packet->header,
                                  sizeof packet->header, packet->bytes, packet->header.frame.size,
                                  &parameters);
}

/* Returns false if the endpoint is busy. */
static bool post(struct bh_stream *stream, struct bh_packet *packet)
{
    size_t size = packet != NULL ? packet->header.frame.size : 0;
    bool at_once = streams.avoid_queueing && (stream->too_long == 0 || size < stream->too_long);
    ucs_status_ptr_t result;

    if (packet != NULL)
        packet->header.received = stream->received;
    /* UCX may read the caller's memory only during the call. */
    if (packet != NULL && is_reference(packet)) {
        result = send_message(stream, packet, true);
        if (result == NULL)
            return true;
        /* If the fault is a bad address, this ends its owner, and no repair blames the peer. */
        copy_reference(packet);
        if (UCS_PTR_STATUS(result) != UCS_ERR_NO_RESOURCE) {
            stream->error = UCS_PTR_STATUS(result);
            return true;
        }
    }
    result = send_message(stream, packet, at_once);
    if (at_once && UCS_PTR_STATUS(result) == UCS_ERR_NO_RESOURCE) {
        /* That is also the answer to a packet too long to go at once, as on InfiniBand. */
        result = send_message(stream, NULL, true);
        if (UCS_PTR_STATUS(result) == UCS_ERR_NO_RESOURCE)
            return false;
        if (result == NULL && packet != NULL) {
            stream->too_long = BH_MAX(size, 1);
            result = send_message(stream, packet, false);
        }
    }
    stream->is_posting = UCS_PTR_IS_PTR(result);
    if (stream->is_posting)
        stream->posted = packet;
    else
        stream->error = UCS_PTR_STATUS(result);
    return true;
}

bool bh_stream_post(struct bh_stream *stream)
{
    bool any = false;

    while (!stream->is_posting && stream->error == UCS_OK && !bh_stream_is_idle(stream) &&
           post(stream, stream->unposted)) {
        if (stream->unposted != NULL)
            stream->unposted = stream->unposted->next;
        else
            stream->wants_probe = false;
        any = true;
    }
    return any;
}

void bh_stream_rewind(struct bh_stream *stream)
{
    stream->is_posting_on_old_ep = stream->is_posting;
    bh_ucx_disconnect(&stream->ep);
    stream->unposted = stream->oldest;
    stream->error = UCS_OK;
    stream->too_long = 0;
    stream->may_be_partial = true;
}

void bh_stream_close(struct bh_stream *stream)
{
    bh_stream_rewind(stream);
    stream->confirmed = stream->sent;
    stream->wants_probe = stream->wants_poll = false;
    drop_acknowledged(stream);
    stream->unposted = NULL;
}
