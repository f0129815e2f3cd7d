#include "runtime/transport/endpoint.h"

#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <stdlib.h>

enum {
    MAX_TRANSPORTS = 2,
    /* Of an endpoint that never connected. No frame is sent, so any size would do. */
    UNCONNECTED_LIMIT = 8 << 10
};

bool (*bh_transport_poll_network)(void);

static struct {
    int count;
    const struct bh_transport_ops *at[MAX_TRANSPORTS];
} transports;

void bh_transport_add(const struct bh_transport_ops *ops)
{
    bh_check(transports.count < MAX_TRANSPORTS);
    transports.at[transports.count++] = ops;
    if (ops->poll != bh_ring_poll) {
        bh_check(bh_transport_poll_network == NULL);
        bh_transport_poll_network = ops->poll;
    }
}

const struct bh_transport_ops *bh_transport_to(const struct bh_peer *peer)
{
    for (int i = 0; i < transports.count; i++)
        if (transports.at[i]->reaches(peer))
            return transports.at[i];
    return NULL;
}

int bh_transport_check_route(const struct bh_peer *peer)
{
    if (bh_transport_to(peer) != NULL)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_OTHER,
                    "%s shares no memory with rank %d, and UCX is not running in both; set "
                    "BULKHEAD_TRANSPORT=ucx for them",
                    bh_peer_name(peer).text, bh_self->rank);
}

static void connect_endpoint(struct bh_endpoint *endpoint, const struct bh_transport_ops *ops)
{
    if (!ops->connect(endpoint))
        return;
    endpoint->ops = ops;
    bh_assert(BH_MAX(endpoint->eager_limit, endpoint->fragment_size) <= endpoint->max_payload);
    bh_assert(!endpoint->can_get || ops->get != NULL);
    bh_debug(BH_LOG_TRANSPORT, "rank %d reaches rank %d through %s", bh_self->rank,
             endpoint->peer->rank, ops->name);
}

struct bh_endpoint *bh_endpoint_open(struct bh_peer *peer)
{
    struct bh_endpoint *endpoint = bh_alloc(sizeof *endpoint);

    bh_assert(peer->endpoint == NULL);
    peer->endpoint = endpoint;
    endpoint->peer = peer;
    endpoint->eager_limit = endpoint->fragment_size = endpoint->max_payload = UNCONNECTED_LIMIT;
    bh_list_init(&endpoint->watch_link);
    if (peer->dead || peer->finalized || peer->address == NULL)
        return endpoint;
    if (bh_transport_check_route(peer) != MPI_SUCCESS)
        bh_die("%s", bh_error_explanation(MPI_ERR_OTHER));
    connect_endpoint(endpoint, bh_transport_to(peer));
    return endpoint;
}

bool bh_endpoint_peer_is_alive(struct bh_endpoint *endpoint)
{
    const struct bh_transport_ops *ops = endpoint->ops;

    return endpoint->peer == bh_self ||
           (ops != NULL && ops->peer_is_alive != NULL && ops->peer_is_alive(endpoint));
}

bool bh_transport_arm(void)
{
    for (int i = 0; i < transports.count; i++)
        if (!transports.at[i]->arm())
            return false;
    return true;
}

void bh_transport_check_liveness(void)
{
    for (int i = 0; i < transports.count; i++)
        if (transports.at[i]->check_liveness != NULL)
            transports.at[i]->check_liveness();
}

void bh_transport_drain(struct bh_peer *peer)
{
    for (int i = 0; i < transports.count; i++)
        transports.at[i]->drain(peer);
}

void bh_transport_close(struct bh_peer *peer)
{
    bh_assert(peer->failed || peer->finalized);
    bh_trace(BH_LOG_TRANSPORT, "closing the connections of %x", peer->id);
    for (int i = 0; i < transports.count; i++)
        transports.at[i]->close(peer);
    if (peer->endpoint != NULL) {
        peer->endpoint->ops = NULL;
        peer->endpoint->can_get = false;
    }
}

void bh_transport_fini(void)
{
    while (transports.count > 0)
        transports.at[--transports.count]->fini();
    bh_transport_poll_network = NULL;
    for (int i = 0; i < bh_peer_used_count(); i++) {
        struct bh_peer *peer = bh_peer_used_at(i);

        free(peer->endpoint);
        peer->endpoint = NULL;
    }
}
