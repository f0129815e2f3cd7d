#include "ras/server/tcp.h"

#include "ras/agent/node_leader.h"
#include "ras/agent/timer.h"
#include "ras/agent/tree.h"
#include "ras/server/listener.h"
#include "ras/server/protocol.h"
#include "runtime/proc/identity.h"
#include "runtime/util/settings.h"

#include <mpi.h>
#include <netdb.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The port is free again once its holder, a failed node leader or another job, is wholly gone. */
#define RETRY (250 * BH_MILLISECOND)

enum {
    STANDBYS = 2
};

static struct {
    struct sockaddr_storage address;
    socklen_t address_length; /* 0 if this node does not listen */
    int socket;               /* or -1 */
    struct bh_ras_listener *listener;
    struct event *retry;
} tcp;

static int try_listening(void)
{
    return bh_ras_listen((const struct sockaddr *)&tcp.address, tcp.address_length);
}

/* 0 if this node has the address, else why not. */
static int check_local(const struct addrinfo *candidate)
{
    struct sockaddr_storage any_port = {0};
    int fd = socket(candidate->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), error = 0;

    if (fd < 0)
        return errno;
    memcpy(&any_port, candidate->ai_addr, candidate->ai_addrlen);
    if (candidate->ai_family == AF_INET)
        ((struct sockaddr_in *)&any_port)->sin_port = 0;
    else
        ((struct sockaddr_in6 *)&any_port)->sin6_port = 0;
    if (bind(fd, (const struct sockaddr *)&any_port, candidate->ai_addrlen) != 0)
        error = errno;
    close(fd);
    return error;
}

static int choose_address(const struct bh_ras_endpoint *endpoint)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *candidates;
    int error = getaddrinfo(endpoint->host, endpoint->port, &hints, &candidates);

    if (error != 0)
        return bh_error(MPI_ERR_ARG, "BULKHEAD_RAS_ADDR=%s names no known host: %s",
                        bh_settings.ras_addr, gai_strerror(error));
    for (const struct addrinfo *at = candidates; at != NULL && tcp.address_length == 0;
         at = at->ai_next) {
        error = check_local(at);
        if (error == 0) {
            memcpy(&tcp.address, at->ai_addr, at->ai_addrlen);
            tcp.address_length = at->ai_addrlen;
        }
    }
    freeaddrinfo(candidates);
    if (tcp.address_length == 0 && !bh_job.spans_nodes)
        return bh_error(MPI_ERR_ARG,
                        "BULKHEAD_RAS_ADDR=%s is not an address of this node (%s); try "
                        "localhost:" BH_RAS_DEFAULT_PORT,
                        bh_settings.ras_addr, bh_explain_errno(error));
    return MPI_SUCCESS;
}

static void on_retry(BH_RAS_FIRED, void *unused BH_UNUSED)
{
    bh_ras_tcp_update();
}

static void on_offer(const struct bh_ras_message *message)
{
    int leader, listens = 0;
    socklen_t size = sizeof listens;

    if (tcp.socket >= 0 || !bh_peer_is_on_this_node(message->from))
        return;
    leader = (int)syscall(SYS_pidfd_open, bh_identity_pid_of(message->from->address), 0);
    if (leader < 0)
        return;
    tcp.socket = (int)syscall(SYS_pidfd_getfd, leader, (int)message->envelope->number, 0);
    close(leader);
    /* A node leader that has finalized since may have put the number to another use. */
    if (tcp.socket >= 0 &&
        (getsockopt(tcp.socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || !listens)) {
        close(tcp.socket);
        tcp.socket = -1;
    }
    bh_ras_tcp_update();
}

int bh_ras_tcp_init(void)
{
    struct bh_ras_endpoint endpoint;
    int error;

    tcp.socket = -1;
    if (bh_settings.ras_addr == NULL)
        return MPI_SUCCESS;
    if (!bh_ras_parse_endpoint(bh_settings.ras_addr, &endpoint))
        return bh_error(MPI_ERR_ARG,
                        "BULKHEAD_RAS_ADDR=%s is not host:port; try localhost:" BH_RAS_DEFAULT_PORT
                        " or [::1]:" BH_RAS_DEFAULT_PORT,
                        bh_settings.ras_addr);
    error = choose_address(&endpoint);
    if (tcp.address_length == 0)
        return error;
    tcp.retry = bh_ras_timer_new(on_retry, NULL);
    bh_ras_tree_handle(BH_RAS_MESSAGE_LISTENER, on_offer);
    /* A busy port is no reason to lose a job that may have queued for hours. A spawned job expects
     * it: its parents answer for it, and it takes over only once they are gone. */
    if (bh_settings.parent == NULL && bh_ras_is_node_leader(NULL) &&
        (tcp.socket = try_listening()) < 0) {
        struct bh_ras_string why =
            bh_ras_format("cannot listen at BULKHEAD_RAS_ADDR=%s: %s; choose another port",
                          bh_settings.ras_addr, bh_explain_errno(errno));

        bh_log("warning: %s", why.text);
        bh_process_status_record_error(MPI_ERR_OTHER, "%s", why.text);
    }
    return MPI_SUCCESS;
}

static void offer_to_standbys(void)
{
    const struct bh_ras_envelope offer = {BH_RAS_MESSAGE_LISTENER, .number = (uint64_t)tcp.socket};

    for (int rank = bh_job.rank + 1, offered = 0; rank < bh_job.size && offered < STANDBYS;
         rank++) {
        struct bh_peer *peer = bh_peer_if_used(rank);

        if (peer != NULL && !peer->dead && bh_peer_is_on_this_node(peer)) {
            bh_ras_tree_send(peer, offer, NULL, 0);
            offered++;
        }
    }
}

void bh_ras_tcp_update(void)
{
    bool is_leader;

    bh_assert_service_thread();
    if (tcp.retry == NULL)
        return;
    is_leader = bh_ras_is_node_leader(NULL);
    if (tcp.socket < 0 && is_leader && (tcp.socket = try_listening()) < 0)
        bh_ras_timer_set(tcp.retry, RETRY);
    if (tcp.socket >= 0 && tcp.listener == NULL)
        tcp.listener = bh_ras_listener_open(tcp.socket);
    if (tcp.socket >= 0 && is_leader)
        offer_to_standbys();
}

void bh_ras_tcp_fini(void)
{
    if (tcp.retry != NULL)
        event_free(tcp.retry);
    bh_ras_listener_close(tcp.listener);
    tcp.address_length = 0;
    tcp.retry = NULL;
    tcp.listener = NULL;
    tcp.socket = -1;
}
