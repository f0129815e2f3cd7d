#include "test/unit/comm/fixture.h"

#include "comm/init.h"

void fixture_init(struct mock_options options)
{
    static const struct bh_transport_callbacks callbacks = {bh_p2p_on_frame};

    if (bh_self == NULL)
        mock_job_init(0, RANKS);
    options.eager_limit = EAGER_LIMIT;
    mock_transport_open(&options, &callbacks);
    bh_comm_layer_init();
    bh_comm_world_init();
}

void fixture_fini(void)
{
    bh_comm_world_fini();
    bh_transport_fini();
    bh_comm_layer_fini();
}

void start_send(struct bh_transfer *transfer, const void *bytes, size_t size, int rank, int tag)
{
    struct bh_buffer buffer = bh_buffer_of_bytes(bytes, size);

    bh_transfer_init(transfer, bh_world, &buffer, rank, tag);
    bh_send_start(transfer);
}

void start_receive(struct bh_transfer *transfer, void *bytes, size_t size, int rank, int tag)
{
    struct bh_buffer buffer = bh_buffer_of_bytes(bytes, size);

    bh_transfer_init(transfer, bh_world, &buffer, rank, tag);
    bh_receive_start(transfer);
}

void inject_eager(int rank, uint64_t context, int tag, const void *bytes, size_t size)
{
    mock_inject(bh_peer_at(rank),
                &(struct bh_frame){context, bh_match_bits(rank, false, tag), (uint32_t)size,
                                   BH_FRAME_EAGER},
                bytes);
}

void inject_rts(int rank, int tag, uint64_t id, size_t size)
{
    mock_inject(bh_peer_at(rank),
                &(struct bh_frame){bh_world->context, bh_match_bits(rank, false, tag),
                                   sizeof(struct bh_rts), BH_FRAME_RTS},
                &(struct bh_rts){size, id});
}

void inject_data(int rank, uint64_t id, size_t offset, const void *bytes, size_t size)
{
    mock_inject(bh_peer_at(rank), &(struct bh_frame){id, offset, (uint32_t)size, BH_FRAME_DATA},
                bytes);
}

bool has_ended_with(const struct bh_transfer *transfer, int error)
{
    mock_settle();
    return transfer->request.state == BH_REQUEST_COMPLETE &&
           transfer->request.status.error == error;
}
