#include "runtime/transport/ucx/ucx.h"

#include "runtime/transport/endpoint.h"
#include "runtime/transport/ucx/link.h"
#include "runtime/transport/ucx/path_message.h"
#include "runtime/transport/ucx/rma.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <string.h>

enum {
    /* Events that draining may handle while other peers keep UCX busy. Each takes a segment from
     * one socket, in turn, and this many outlast a socket's buffer. */
    DRAIN_EVENTS = 4096,
    /* The kernel passes TCP data on in pieces of a little under 64 KiB. With its headers this fills
     * two, where 128 KiB would begin a third. */
    FRAGMENT_SIZE = 120 << 10
};

bool bh_ucx_running;

static bh_frame_handler *receive;

const char *bh_ucx_version(void)
{
    if (bh_ucx.ucp_get_version_string == NULL) {
        bh_ucx_set_environment();
        if (bh_ucx_load() != MPI_SUCCESS)
            return NULL;
    }
    return bh_ucx.ucp_get_version_string();
}

/* UCX does not promise the order of active messages; it follows from using one eager rail, which
 * the user can override. After a gap the link counts as lost, so that one end is evicted. Only a
 * repair repeats packets. */
static bool is_due(struct bh_link *link, const struct bh_ucx_header *header, bool is_well_formed)
{
    int32_t position = bh_stream_position(&link->stream, header);

    if (link->has_gap || (is_well_formed && position < 0 && link->path.generation > 0))
        return false;
    if (bh_likely(is_well_formed && position == 0))
        return true;
    bh_trace(BH_LOG_UCX, "packet %d from %x rejected; expected %d", header->sequence,
             header->sender, link->stream.packets_received);
    link->has_gap = true;
    bh_link_lose(link, is_well_formed ? "a frame is out of sequence" : "a frame is malformed");
    return false;
}

static ucs_status_t on_message(void *argument BH_UNUSED, const void *bytes, size_t header_size,
                               void *payload, size_t size, const ucp_am_recv_param_t *details)
{
    struct bh_ucx_header header = {0};
    struct bh_peer *sender;
    struct bh_link *link;

    /* A probe; or a packet that names no sender, whose next one will then show the gap. */
    if (header_size < offsetof(struct bh_ucx_header, received))
        return UCS_OK;
    if (bh_likely(header_size >= sizeof header))
        memcpy(&header, bytes, sizeof header);
    else
        memcpy(&header, bytes, offsetof(struct bh_ucx_header, received));
    if (header_size == sizeof header && header.addressee != (uint32_t)bh_self->address->nonce)
        return UCS_OK;
    sender = bh_peer_intern(header.sender);
    if (sender->failed)
        return UCS_OK;
    link = bh_link_to(sender);
    if (!is_due(link, &header,
                header_size == sizeof header && header.frame.size == size &&
                    size <= BH_UCX_MAX_PAYLOAD &&
                    (details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0))
        return UCS_OK;
    bh_link_accept(link, &header);
    if (header.kind == BH_UCX_FRAME)
        receive(sender, &header.frame, payload);
    return UCS_OK;
}

static bool uses_primary_rail(const struct bh_peer *peer)
{
    const struct bh_link *link = bh_link_find(peer);

    return link != NULL && link->rail == bh_rail_primary() && bh_path_carries(&link->path) &&
           !peer->dead && peer->address != NULL;
}

int bh_ucx_open(const struct bh_network *network, const struct bh_transport_callbacks *callbacks,
                const void **address, size_t *size)
{
    const struct bh_rail *rail = bh_rail_primary();
    int error = bh_rails_init(network, on_message);

    if (error != MPI_SUCCESS)
        return error;
    receive = callbacks->receive;
    bh_links_init(callbacks);
    bh_ucx_rma_init(&rail->context, uses_primary_rail);
    bh_ucx_running = true;
    *address = rail->address;
    *size = rail->address_size;
    return MPI_SUCCESS;
}

static bool ucx_reaches(const struct bh_peer *peer)
{
    return peer != bh_self && peer->address->ucx_length > 0;
}

/* UCX's endpoint is created with the first frame. */
static bool ucx_connect(struct bh_endpoint *endpoint)
{
    struct bh_link *link = endpoint->connection = bh_link_to(endpoint->peer);

    if (link->rail->context.device.rdma_ports == 0)
        endpoint->unsolicited_limit = bh_streams_sure_bytes() / 2;
    endpoint->eager_limit = endpoint->max_payload = BH_UCX_MAX_PAYLOAD;
    endpoint->fragment_size = FRAGMENT_SIZE;
    return true;
}

static bool has_room(const struct bh_link *link)
{
    return bh_path_carries(&link->path) && bh_stream_is_idle(&link->stream) &&
           link->stream.error == UCS_OK;
}

static void *ucx_reserve(struct bh_endpoint *endpoint, size_t size)
{
    return has_room(endpoint->connection) ? bh_stream_reserve(size) : NULL;
}

static void ucx_commit(struct bh_endpoint *endpoint, const struct bh_frame *frame)
{
    struct bh_link *link = endpoint->connection;

    bh_link_append(link, frame);
    endpoint->flush_is_costly = link->stream.may_be_partial || link->stream.wants_poll;
    bh_link_push(link);
}

static void ucx_commit_reference(struct bh_endpoint *endpoint, const struct bh_frame *frame,
                                 const void *bytes)
{
    bh_stream_refer(bytes);
    ucx_commit(endpoint, frame);
}

static unsigned ucx_copy_references(struct bh_endpoint *endpoint, const void *start, size_t size,
                                    unsigned most)
{
    struct bh_link *link = endpoint->connection;

    return bh_stream_copy_references(&link->stream, start, size, most);
}

/* UCX reports a packet as sent even if the socket took only a part, and writes the rest during
 * later progress, which a rank that has left MPI does not make. It takes no other message until
 * then, so an empty one shows that the packet has wholly left. */
static bool ucx_flush(const struct bh_endpoint *endpoint)
{
    struct bh_link *link = endpoint->connection;

    if (link->stream.wants_poll)
        return false;
    if (link->stream.may_be_partial && has_room(link)) {
        /* A rank that only sends would else never poll, and so miss its acknowledgements. */
        if (bh_path_message_is_waiting())
            return false;
        link->stream.may_be_partial = false;
        link->stream.wants_probe = link->stream.has_probed = true;
        bh_link_push(link);
    }
    return has_room(link);
}

static void ucx_drain(struct bh_peer *peer BH_UNUSED)
{
    /* Progress can handle an event, such as another peer's hang-up, and report nothing. */
    for (int i = 0; i < DRAIN_EVENTS && (bh_links_poll() || bh_rails_have_events()); i++)
        continue;
}

/* The service thread rings the doorbell. */
static bool ucx_arm(void)
{
    return bh_rails_arm(bh_links_idle_time()) && bh_ucx_rma_arm();
}

static void ucx_close(struct bh_peer *peer)
{
    struct bh_link *link = bh_link_find(peer);

    bh_rdma_abort(peer);
    if (link != NULL)
        bh_link_close(link);
}

static void ucx_fini(void)
{
    bh_ucx_running = false;
    bh_ucx_rma_fini();
    bh_links_close();
    bh_rails_fini();
    bh_links_fini();
}

const struct bh_transport_ops bh_ucx_ops = {
    .name = "UCX",
    .reaches = ucx_reaches,
    .connect = ucx_connect,
    .reserve = ucx_reserve,
    .commit = ucx_commit,
    .commit_reference = ucx_commit_reference,
    .copy_references = ucx_copy_references,
    .flush = ucx_flush,
    .poll = bh_links_poll,
    .arm = ucx_arm,
    .drain = ucx_drain,
    .close = ucx_close,
    .fini = ucx_fini,
};
