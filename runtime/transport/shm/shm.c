#include "runtime/transport/shm/shm.h"

#include "runtime/proc/identity.h"
#include "runtime/proc/job.h"
#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/transport/shm/liveness.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    /* Liveness futexes tested in one go, so that an idle round stays short on a large node. */
    LIVENESS_CHECKS_AT_ONCE = 8,
    MAX_PAYLOAD = 64 << 10
};

static struct {
    struct bh_list watched; /* the endpoints whose peers lived when last checked, in turn */
} shm;

void bh_shm_open(const struct bh_transport_callbacks *callbacks)
{
    bh_list_init(&shm.watched);
    bh_ring_init(callbacks->receive);
}

static bool shm_reaches(const struct bh_peer *peer)
{
    return peer == bh_self || (bh_peer_is_on_this_node(peer) && peer->address->segment_fd >= 0);
}

static ssize_t read_memory(const struct bh_peer *peer, void *to, uint64_t address, size_t size)
{
    return process_vm_readv(peer->address->segment_thread, &(struct iovec){to, size}, 1,
                            &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);
}

/* The kernel checks the permission before the address. */
static bool is_readable(const struct bh_peer *peer)
{
    char byte;

    return bh_settings.single_copy != BH_SINGLE_COPY_OFF &&
           bh_identity_pid_of(peer->address) != 0 && read_memory(peer, &byte, 0, 1) < 0 &&
           errno == EFAULT;
}

void bh_shm_set_limits(struct bh_endpoint *endpoint)
{
    size_t eager =
        bh_crossovers[bh_oversubscribed ? BH_OVERSUBSCRIBED_EAGER_LIMIT : BH_EAGER_LIMIT];
    size_t fragment = bh_oversubscribed ? SIZE_MAX : bh_crossovers[BH_FRAGMENT_SIZE];
    uint32_t span = endpoint->writer.capacity;

    while (bh_crossovers[BH_RING_LIMIT] != 0 &&
           span > BH_MAX(bh_crossovers[BH_RING_LIMIT], 4 * MAX_PAYLOAD))
        span /= 2;
    endpoint->writer.span = span;
    endpoint->max_payload = BH_MIN(span / 4, MAX_PAYLOAD);
    endpoint->eager_limit = (uint32_t)BH_MIN(endpoint->max_payload, eager);
    endpoint->fragment_size = (uint32_t)BH_MIN(endpoint->max_payload, fragment) & -BH_CACHE_LINE;
    endpoint->long_fragment_size =
        (uint32_t)BH_MIN(endpoint->max_payload, bh_crossovers[BH_LONG_FRAGMENT_SIZE]) &
        -BH_CACHE_LINE;
}

static bool shm_connect(struct bh_endpoint *endpoint)
{
    if (!bh_ring_open(&endpoint->writer, endpoint->peer))
        return false;
    bh_shm_set_limits(endpoint);
    endpoint->can_get = is_readable(endpoint->peer);
    bh_list_append(&shm.watched, &endpoint->watch_link);
    return true;
}

static void *shm_reserve(struct bh_endpoint *endpoint, size_t size)
{
    return bh_ring_reserve(&endpoint->writer, size);
}

static void shm_commit(struct bh_endpoint *endpoint, const struct bh_frame *frame)
{
    bh_ring_commit(&endpoint->writer, frame);
}

/* A committed frame is in the reader's memory. */
static bool shm_flush(const struct bh_endpoint *endpoint BH_UNUSED)
{
    return true;
}

/* Writers ring the doorbell whenever it has sleepers. */
static bool shm_arm(void)
{
    return !bh_ring_wake_all();
}

static void disconnect(struct bh_endpoint *endpoint)
{
    if (endpoint == NULL || !bh_endpoint_is_local(endpoint))
        return;
    bh_list_remove(&endpoint->watch_link);
    bh_ring_close(&endpoint->writer);
}

static void shm_close(struct bh_peer *peer)
{
    bh_ring_forget(peer);
    disconnect(peer->endpoint);
}

static void shm_fini(void)
{
    for (int i = 0; i < bh_peer_used_count(); i++)
        disconnect(bh_peer_used_at(i)->endpoint);
    bh_ring_fini();
}

static bool shm_peer_is_alive(struct bh_endpoint *endpoint)
{
    return bh_liveness_check(endpoint->peer, endpoint->writer.segment);
}

static bool is_still_valid(struct bh_endpoint *endpoint, uint64_t epoch)
{
    return endpoint->writer.segment->epoch == epoch && shm_peer_is_alive(endpoint);
}

static bool shm_get(struct bh_endpoint *endpoint, void *to, uint64_t address, size_t size,
                    uint64_t epoch)
{
    if (!is_still_valid(endpoint, epoch) ||
        read_memory(endpoint->peer, to, address, size) != (ssize_t)size)
        return false;
    /* Pairs with bh_transport_invalidate. A peer that lives now also owned its id all along. */
    atomic_thread_fence(memory_order_acquire);
    return is_still_valid(endpoint, epoch);
}

static bool shm_put(struct bh_endpoint *endpoint, uint64_t address, const void *from, size_t size)
{
    return shm_peer_is_alive(endpoint) &&
           process_vm_writev(
               endpoint->peer->address->segment_thread, &(struct iovec){(void *)from, size}, 1,
               &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0) == (ssize_t)size;
}

/* For the peers that this rank writes to, that is quicker than the detector's flood. */
static void shm_check_liveness(void)
{
    const struct bh_list *first = shm.watched.next;

    if (bh_oversubscribed)
        bh_liveness_check_watched();
    for (int i = 0; i < LIVENESS_CHECKS_AT_ONCE && !bh_list_is_empty(&shm.watched); i++) {
        struct bh_endpoint *endpoint =
            bh_container_of(bh_list_pop(&shm.watched), struct bh_endpoint, watch_link);

        if (shm_peer_is_alive(endpoint))
            bh_list_append(&shm.watched, &endpoint->watch_link);
        if (shm.watched.next == first)
            break;
    }
}

const struct bh_transport_ops bh_shm_ops = {
    .name = "shared memory",
    .reaches = shm_reaches,
    .connect = shm_connect,
    .reserve = shm_reserve,
    .commit = shm_commit,
    .flush = shm_flush,
    .poll = bh_ring_poll,
    .arm = shm_arm,
    .drain = bh_ring_drain,
    .close = shm_close,
    .fini = shm_fini,
    .get = shm_get,
    .put = shm_put,
    .peer_is_alive = shm_peer_is_alive,
    .check_liveness = shm_check_liveness,
};
