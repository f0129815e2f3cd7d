/* A lost, repeated or malformed UCX frame breaks its sender's connection, and no other. A second
 * worker in this process sends such frames over loopback, in the names of made-up peers. */
#include "runtime/init.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/ucx/context.h"
#include "runtime/transport/ucx/link.h"
#include "runtime/transport/ucx/wire.h"
#include "runtime/util/settings.h"
#include "test/unit/expect.h"

#include <mpi.h>

enum {
    MAX_PEERS = 16,
    PAYLOAD = 8,
    WHOLE = sizeof(struct bh_ucx_header)
};

static ucp_worker_h worker;
static ucp_ep_h ep;
static uint32_t addressee;
static struct bh_peer *healthy;
static int delivered[MAX_PEERS], errors[MAX_PEERS];

static bool on_frame(struct bh_peer *from, const struct bh_frame *frame,
                     const void *payload BH_UNUSED)
{
    EXPECT(frame->match_bits == (uint64_t)delivered[from->index]++);
    return false;
}

static void on_error(struct bh_peer *peer)
{
    errors[peer->index]++;
}

/* On another node, as far as the choice of a transport goes. */
static struct bh_peer *add_peer(void)
{
    size_t size = bh_address_size(bh_self->address);
    struct bh_address *address = bh_memdup(bh_self->address, size);
    struct bh_peer *peer;

    address->id = bh_peer_id_of((uint32_t)bh_peer_count(), 0);
    address->node++;
    peer = bh_peer_add(address, size);
    free(address);
    EXPECT(peer != NULL && peer->index < MAX_PEERS);
    return peer;
}

static void step(void)
{
    bh_ucx.ucp_worker_progress(worker);
    bh_transport_poll();
}

static void on_sent(void *request, ucs_status_t status, void *done)
{
    EXPECT(status == UCS_OK);
    bh_ucx.ucp_request_free(request);
    *(bool *)done = true;
}

static void send_raw(const struct bh_peer *from, uint64_t sequence, size_t header_size,
                     uint32_t claimed_size, uint32_t flags)
{
    static const char payload[PAYLOAD];
    const struct bh_ucx_header headers[2] = {{{.match_bits = sequence, .size = claimed_size},
                                              from->id,
                                              .sequence = (uint32_t)sequence,
                                              .addressee = addressee}};
    bool done = false;
    const ucp_request_param_t parameters = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                            UCP_OP_ATTR_FIELD_USER_DATA |
                                                            UCP_OP_ATTR_FIELD_FLAGS,
                                            .flags = flags,
                                            .cb.send = on_sent,
                                            .user_data = &done};
    ucs_status_ptr_t request = bh_ucx.ucp_am_send_nbx(ep, BH_UCX_MESSAGE_ID, headers, header_size,
                                                      payload, sizeof payload, &parameters);

    EXPECT(!UCS_PTR_IS_ERR(request));
    while (request != NULL && !done)
        step();
}

static void send_frame(const struct bh_peer *from, uint64_t sequence)
{
    send_raw(from, sequence, WHOLE, PAYLOAD, UCP_AM_SEND_FLAG_EAGER);
}

/* The peer's second frame is as given, and those before and after it are in order. */
static void expect_broken_by(uint64_t sequence, size_t header_size, uint32_t claimed_size,
                             uint32_t flags)
{
    struct bh_peer *peer = add_peer();
    struct bh_endpoint *endpoint = bh_endpoint_to(peer);
    int before = delivered[healthy->index];

    EXPECT(bh_endpoint_reserve(endpoint, 0) != NULL);
    send_frame(peer, 0);
    send_raw(peer, sequence, header_size, claimed_size, flags);
    send_frame(peer, 2);
    send_frame(peer, 1);
    send_frame(healthy, (uint64_t)before);
    while (delivered[healthy->index] == before)
        step();
    EXPECT(delivered[peer->index] == 1 && errors[peer->index] == 1);
    EXPECT(bh_endpoint_reserve(endpoint, 0) == NULL && !bh_endpoint_is_flushed(endpoint));
    EXPECT(errors[healthy->index] == 0);
}

static void a_one_way_stream_polls_once_before_it_asks(void)
{
    const struct bh_frame frame = {.size = 32 << 10};
    struct bh_stream stream;
    int polls = 0;

    bh_stream_init(&stream, healthy);
    while (stream.asked == 0) {
        polls += stream.wants_poll;
        bh_stream_reserve(frame.size);
        bh_stream_append(&stream, BH_UCX_FRAME, &frame);
    }
    EXPECT(polls == 1 && !stream.wants_poll);
    bh_stream_close(&stream);
}

static void a_dead_peer_gets_no_endpoint(void)
{
    struct bh_peer *peer = add_peer();
    struct bh_endpoint *endpoint = bh_endpoint_to(peer);

    peer->dead = true;
    EXPECT(bh_endpoint_reserve(endpoint, 0) != NULL);
    bh_endpoint_commit(endpoint, &(struct bh_frame){0});
    for (int i = 0; i < 1000; i++)
        step();
    EXPECT(bh_link_find(peer)->stream.ep == NULL && !bh_links_poll());
    peer->failed = true;
    bh_transport_close(peer);
}

int main(void)
{
    ucp_ep_params_t target = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS};
    struct bh_ucx_context context;

    setenv("BULKHEAD_TRANSPORT", "ucx", 1);
    setenv("BULKHEAD_NET_DEVICE", "lo", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    EXPECT(bh_runtime_init(&(struct bh_runtime_callbacks){on_frame, on_error}) == MPI_SUCCESS);
    target.address = (const ucp_address_t *)bh_self->address->ucx;
    EXPECT(bh_ucx_context_open(&context, &(struct bh_data_device){"lo"}, 1) == MPI_SUCCESS);
    EXPECT(bh_ucx.ucp_worker_create(context.handle, &(ucp_worker_params_t){0}, &worker) == UCS_OK);
    EXPECT(bh_ucx.ucp_ep_create(worker, &target, &ep) == UCS_OK);
    healthy = add_peer();
    a_one_way_stream_polls_once_before_it_asks();
    a_dead_peer_gets_no_endpoint();

    /* A frame that a bad route has brought to the wrong rank counts for nothing. */
    addressee = (uint32_t)bh_self->address->nonce + 1;
    send_frame(healthy, 0);
    send_frame(healthy, 7);
    addressee--;

    expect_broken_by(3, WHOLE, PAYLOAD, UCP_AM_SEND_FLAG_EAGER);     /* a gap */
    expect_broken_by(0, WHOLE, PAYLOAD, UCP_AM_SEND_FLAG_EAGER);     /* a repeat */
    expect_broken_by(1, WHOLE, PAYLOAD + 1, UCP_AM_SEND_FLAG_EAGER); /* cut short */
    expect_broken_by(1, WHOLE - 8, PAYLOAD, UCP_AM_SEND_FLAG_EAGER); /* no sequence number */
    expect_broken_by(1, WHOLE + 8, PAYLOAD, UCP_AM_SEND_FLAG_EAGER);
    expect_broken_by(1, 8, PAYLOAD, UCP_AM_SEND_FLAG_EAGER); /* no sender */
    expect_broken_by(1, WHOLE, PAYLOAD, UCP_AM_SEND_FLAG_RNDV);

    bh_ucx.ucp_worker_destroy(worker);
    bh_ucx_context_close(&context);
    bh_runtime_leave();
    bh_runtime_fini();
    return 0;
}
