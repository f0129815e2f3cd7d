/* The packets to and from one peer. They are numbered, and the sender keeps each until it is
 * acknowledged, so that a stream can move to another endpoint with none lost or repeated. Under the
 * library lock.
 *
 * UCX only ever holds these packets, one at a time for each peer. So they keep their order, and
 * nothing of the application's is held by UCX when a send has to fail. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_STREAM_H
#define BH_RUNTIME_TRANSPORT_UCX_STREAM_H

#include "runtime/transport/ucx/loader.h"
#include "runtime/transport/ucx/wire.h"
#include "runtime/util/list.h"

struct bh_packet;

/* Volumes count payloads and an overhead for each packet, and wrap round. */
struct bh_stream {
    struct bh_peer *peer;
    ucp_ep_h ep; /* the caller's to open */

    struct bh_packet *oldest, *newest; /* all that are not acknowledged */
    struct bh_packet *unposted;        /* the first of them that `ep` has not had */
    struct bh_packet *posted;          /* UCX may still read it */
    struct bh_list references;         /* packets whose payload is the caller's */
    bool is_posting;                   /* a send is with UCX, of a packet or of a probe */
    bool is_posting_on_old_ep;
    ucs_status_t error;  /* of a send; the caller's to clear */
    size_t too_long;     /* the smallest payload that is known not to go at once */
    bool may_be_partial; /* the socket may have been full, which leaves a packet's tail in UCX */
    bool wants_poll;     /* the newest packet counts as flushed only after a poll */
    bool wants_probe;
    bool has_probed; /* since the peer's last packet */

    uint32_t sent, confirmed, asked; /* volumes; `asked` at the last request for an ACK */
    uint32_t received;
    uint32_t packets_sent, packets_received;
};

void bh_streams_init(void);
void bh_streams_fini(void);

/* The volume that a TCP socket takes whole. */
uint32_t bh_streams_sure_bytes(void);

void bh_stream_init(struct bh_stream *stream, struct bh_peer *peer);

/* Room for a payload, which holds until the next call of these two. */
void *bh_stream_reserve(size_t size);

/* Leaves the reserved payload at `bytes`, until it is acknowledged or the second has copied it; see
 * runtime/transport/ops.h. */
void bh_stream_refer(const void *bytes);
unsigned bh_stream_copy_references(struct bh_stream *stream, const void *start, size_t size,
                                   unsigned most);

/* Makes a packet of the reserved payload. bh_stream_post sends it. */
void bh_stream_append(struct bh_stream *stream, enum bh_ucx_packet_kind kind,
                      const struct bh_frame *frame);

/* Whether UCX has taken all packets, and is done with them. */
static inline bool bh_stream_is_idle(const struct bh_stream *stream)
{
    return stream->unposted == NULL && !stream->is_posting && !stream->wants_probe;
}

/* Gives `ep` what it takes now; returns whether that was anything. Not from a UCX callback. */
bool bh_stream_post(struct bh_stream *stream);

/* Closes the endpoint. The next one gets all packets that are not acknowledged. */
void bh_stream_rewind(struct bh_stream *stream);

/* Closes the endpoint, and drops the packets. One that UCX holds is left for another call. */
void bh_stream_close(struct bh_stream *stream);

/* 0 for the packet that is due, less for one that has come before, more after a gap. */
static inline int32_t bh_stream_position(const struct bh_stream *stream,
                                         const struct bh_ucx_header *header)
{
    return (int32_t)(header->sequence - stream->packets_received);
}

/* Frees the packets within that volume. */
void bh_stream_confirm(struct bh_stream *stream, uint32_t volume);

/* Counts the packet that was due, and frees those that it acknowledges. */
void bh_stream_accept(struct bh_stream *stream, const struct bh_ucx_header *header);

#endif
