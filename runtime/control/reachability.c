#include "runtime/control/reachability.h"

#include "runtime/control/connection.h"
#include "runtime/control/hosts.h"
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <event2/event.h>
#include <unistd.h>

enum {
    PROBES_PER_TIMEOUT = 4,
    /* Twice the timeout, so that a peer that nobody can reach has been evicted before. Probes are
     * counted, not seconds, since this process may have been stopped in between. */
    MAX_MISSES = 2 * PROBES_PER_TIMEOUT
};

static struct {
    void (*report)(struct bh_peer *peer);
    struct event *timer;
    struct event *probe; /* NULL unless one awaits its answer */
    struct bh_peer *target;
    int misses;
} prober;

static bool is_remote(const struct bh_peer *peer)
{
    return !peer->dead && !peer->finalized && peer->address != NULL && peer->address->port != 0 &&
           !bh_peer_is_on_this_node(peer);
}

/* The next peer on a node other than the target's, or else on that one. Each process begins at a
 * place of its own, so that the ranks of a node share the work. */
static struct bh_peer *next_target(void)
{
    uint64_t count = (uint64_t)bh_peer_count();
    uint64_t start =
        prober.target != NULL ? (uint64_t)prober.target->index : bh_self->address->nonce % count;
    struct bh_peer *fallback = NULL;

    for (uint64_t step = 1; step <= count; step++) {
        int index = (int)((start + step) % count);
        const struct bh_address *address = bh_peer_address_at(index);
        bool is_elsewhere = address != NULL && (prober.target == NULL ||
                                                address->node != prober.target->address->node);

        if (address == NULL || (!is_elsewhere && fallback != NULL) || !is_remote(bh_peer_at(index)))
            continue;
        if (is_elsewhere)
            return bh_peer_at(index);
        fallback = bh_peer_at(index);
    }
    return fallback;
}

static void end_probe(void)
{
    int fd = event_get_fd(prober.probe);

    prober.misses = bh_socket_was_answered(fd) ? 0 : prober.misses + 1;
    event_free(prober.probe);
    prober.probe = NULL;
    close(fd);
}

static void on_answer(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    end_probe();
}

static void begin_probe(void)
{
    const struct bh_address *address = prober.target->address;
    int fd = bh_socket_probe(address->ips[bh_host_choose(address, prober.misses)], address->port);

    if (fd < 0) {
        /* A lack of descriptors or ports here says nothing about the way there. */
        prober.misses = errno == ENETUNREACH || errno == EHOSTUNREACH ? prober.misses + 1 : 0;
        return;
    }
    prober.probe = event_new(bh_service_base(), fd, EV_WRITE, on_answer, NULL);
    bh_connection_require(prober.probe != NULL && event_add(prober.probe, NULL) == 0);
}

static void on_timer(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    bh_assert_service_thread();
    if (prober.probe != NULL)
        end_probe();
    if (prober.misses == MAX_MISSES)
        prober.report(prober.target);
    if (prober.misses == 0 || prober.misses == MAX_MISSES || !is_remote(prober.target)) {
        prober.misses = 0;
        prober.target = next_target();
    }
    if (prober.target != NULL)
        begin_probe();
}

void bh_reachability_init(void (*unreachable)(struct bh_peer *peer))
{
    struct timeval pause = bh_timeval(bh_settings.failure_timeout / PROBES_PER_TIMEOUT);

    if (bh_settings.failure_timeout == 0)
        return;
    prober.report = unreachable;
    prober.timer = event_new(bh_service_base(), -1, EV_PERSIST, on_timer, NULL);
    bh_connection_require(prober.timer != NULL && event_add(prober.timer, &pause) == 0);
}

void bh_reachability_fini(void)
{
    if (prober.probe != NULL)
        end_probe();
    if (prober.timer != NULL)
        event_free(prober.timer);
    prober.timer = NULL;
    prober.target = NULL;
    prober.misses = 0;
}
