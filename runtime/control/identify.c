#include "runtime/control/identify.h"

#include "runtime/control/connection.h"
#include "runtime/control/hosts.h"
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/proc/job.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Rounds are counted, not seconds, since this process may be stopped in between. */
enum {
    ROUND_MILLISECONDS = 50,
    /* Five seconds: TCP sends a lost SYN twice more, and the launcher reports a death. */
    MAX_ROUNDS = 100,
    /* For an address that the partner prefers to the one that has answered. */
    PREFERENCE_ROUNDS = 5
};

enum outcome {
    SILENT,   /* not even a kernel has answered */
    ACCEPTED, /* a kernel has, for a process that is slow or stopped */
    REFUSED,
    STRANGER,
    FAILED, /* with `error` */
    PROVED
};

struct attempt {
    int fd; /* -1 unless it is under way */
    enum outcome outcome;
    int error;
};

struct partner {
    struct bh_peer *peer;
    const struct bh_address *address;
    struct attempt attempts[BH_ADDRESS_IPS];
    int rounds_since_proof;
};

static struct {
    struct event *readable;
    uint64_t nonce;
} identify;

int bh_partners(struct bh_peer *partners[BH_MAX_PARTNERS])
{
    int size = bh_job.size, half = (size - 1) / 2, count = 0;
    const int strides[BH_MAX_PARTNERS] = {1, size - 1, half, size - half};

    for (int i = 0; i < BH_MAX_PARTNERS; i++) {
        struct bh_peer *peer = bh_peer_at((bh_job.rank + strides[i]) % size);
        bool is_new = peer != bh_self;

        for (int j = 0; j < count; j++)
            is_new &= partners[j] != peer;
        if (is_new)
            partners[count++] = peer;
    }
    return count;
}

/* The answering side */

static void on_caller(evutil_socket_t listener, short what BH_UNUSED, void *unused BH_UNUSED)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd >= 0) {
        send(fd, &identify.nonce, sizeof identify.nonce, MSG_NOSIGNAL);
        close(fd);
    } else if (bh_socket_is_shortage(errno)) {
        /* The caller stays in the backlog, and takes this process for a slow one. */
        event_del(identify.readable);
    }
}

int bh_identify_init(struct bh_address *self)
{
    int fd = bh_socket_listen_tcp(self, &self->identity_port);

    if (fd < 0)
        return bh_error(MPI_ERR_OTHER, "cannot listen on a TCP socket: %s",
                        bh_explain_errno(errno));
    identify.nonce = self->nonce;
    identify.readable = event_new(bh_service_base(), fd, EV_READ | EV_PERSIST, on_caller, NULL);
    bh_connection_require(identify.readable != NULL && event_add(identify.readable, NULL) == 0);
    return MPI_SUCCESS;
}

void bh_identify_fini(void)
{
    if (identify.readable == NULL)
        return;

    int fd = event_get_fd(identify.readable);
    event_free(identify.readable);
    identify.readable = NULL;
    close(fd);
}

/* The asking side */

static void end_attempt(struct attempt *attempt, enum outcome outcome, int error)
{
    if (attempt->fd >= 0)
        close(attempt->fd);
    *attempt = (struct attempt){-1, outcome, error};
}

static void fail_attempt(struct attempt *attempt, int error)
{
    if (attempt->fd >= 0 && error == ECONNREFUSED && bh_socket_was_rejected(attempt->fd))
        error = EHOSTUNREACH;
    end_attempt(attempt, error == ECONNREFUSED || error == ECONNRESET ? REFUSED : FAILED, error);
}

static void begin_attempts(struct partner *partner)
{
    for (int i = 0; i < partner->address->ip_count; i++) {
        struct attempt *attempt = &partner->attempts[i];

        if (attempt->fd >= 0 || attempt->outcome == PROVED)
            continue;
        attempt->fd = bh_socket_probe(partner->address->ips[i], partner->address->identity_port);
        if (attempt->fd < 0)
            fail_attempt(attempt, errno);
    }
}

static void read_answer(struct partner *partner, int index)
{
    struct attempt *attempt = &partner->attempts[index];
    struct pollfd connected = {attempt->fd, POLLOUT};
    uint64_t nonce;
    ssize_t got;

    if (poll(&connected, 1, 0) != 1)
        return;
    got = recv(attempt->fd, &nonce, sizeof nonce, 0);
    if (got == sizeof nonce && nonce == partner->address->nonce) {
        bh_host_prove(partner->address, index);
        end_attempt(attempt, PROVED, 0);
    } else if (got >= 0) {
        /* A partner that dies between accept and send says nothing. */
        end_attempt(attempt, got > 0 ? STRANGER : REFUSED, ECONNRESET);
    } else if (errno == EAGAIN || errno == EINTR) {
        attempt->outcome = ACCEPTED;
    } else {
        fail_attempt(attempt, errno);
    }
}

static bool any_attempt(const struct partner *partner, enum outcome outcome)
{
    for (int i = 0; i < partner->address->ip_count; i++)
        if (partner->attempts[i].outcome == outcome)
            return true;
    return false;
}

static bool is_settled(const struct partner *partner)
{
    bool awaits_better = false;

    if (partner->peer->dead || partner->rounds_since_proof > PREFERENCE_ROUNDS)
        return true;
    for (int i = 0; i < partner->address->ip_count; i++) {
        const struct attempt *attempt = &partner->attempts[i];

        if (attempt->outcome == PROVED)
            return !awaits_better;
        /* It has died, which is for the detector to find. */
        if (attempt->outcome == REFUSED && bh_host_is_proved(partner->address, i))
            return true;
        awaits_better |= attempt->outcome <= ACCEPTED;
    }
    return false;
}

/* Waits for one event, or until `until`. Returns false if no partner needs more. */
static bool await_answers(struct partner *partners, int count, int64_t until)
{
    struct pollfd waits[BH_MAX_PARTNERS * BH_ADDRESS_IPS];
    bool needs_more = false;
    nfds_t wait_count = 0;

    for (struct partner *partner = partners; partner < partners + count; partner++)
        for (int i = 0; i < partner->address->ip_count; i++) {
            if (partner->attempts[i].fd >= 0)
                read_answer(partner, i);
            if (partner->attempts[i].fd >= 0)
                waits[wait_count++] = (struct pollfd){partner->attempts[i].fd, POLLIN};
        }
    for (int i = 0; i < count; i++)
        needs_more |= !is_settled(&partners[i]);
    if (needs_more)
        poll(waits, wait_count, (int)(BH_MAX(until - bh_now(), 0) / BH_MILLISECOND) + 1);
    return needs_more;
}

static bool run_round(struct partner *partners, int count)
{
    int64_t until = bh_now() + ROUND_MILLISECONDS * BH_MILLISECOND;

    for (int i = 0; i < count; i++) {
        partners[i].rounds_since_proof += any_attempt(&partners[i], PROVED);
        if (!is_settled(&partners[i]))
            begin_attempts(&partners[i]);
    }
    while (await_answers(partners, count, until))
        if (bh_now() >= until)
            return true;
    return false;
}

static const char *explain(const struct attempt *attempt)
{
    if (attempt->outcome == SILENT)
        return "no answer";
    return attempt->outcome == STRANGER ? "another process answers"
                                        : bh_explain_errno(attempt->error);
}

static int report(const struct partner *partner)
{
    char tried[360];
    size_t used = 0;

    for (int i = 0; i < partner->address->ip_count && used < sizeof tried; i++) {
        struct bh_data_device device = {"no interface"};

        bh_network_device_toward(partner->address->ips[i], &device);
        used += (size_t)snprintf(tried + used, sizeof tried - used, "%s%s through %s (%s)",
                                 i > 0 ? ", " : "", bh_ip_name(partner->address->ips[i]).text,
                                 device.name, explain(&partner->attempts[i]));
    }
    return bh_error(MPI_ERR_OTHER,
                    "rank %d on %s cannot reach %s at %s; set BULKHEAD_NET_DEVICE to an interface "
                    "that joins the nodes, and let TCP pass between them",
                    bh_self->rank, bh_self->address->host, bh_peer_name(partner->peer).text, tried);
}

/* A partner that refuses may have died unreported, which is likelier if the network works for
 * another one. */
static int judge(const struct partner *partners, int count)
{
    bool has_proof = false;

    for (int i = 0; i < count; i++)
        has_proof |= any_attempt(&partners[i], PROVED);
    for (const struct partner *partner = partners; partner < partners + count; partner++)
        if (!is_settled(partner) && !any_attempt(partner, PROVED) &&
            !any_attempt(partner, ACCEPTED) && !(has_proof && any_attempt(partner, REFUSED)))
            return report(partner);
    return MPI_SUCCESS;
}

int bh_identify_partners(void)
{
    struct bh_peer *peers[BH_MAX_PARTNERS];
    struct partner partners[BH_MAX_PARTNERS];
    int peer_count = bh_partners(peers), count = 0, rounds = 0, error;

    for (int i = 0; i < peer_count; i++) {
        const struct bh_address *address = peers[i]->address;

        if (address == NULL || address->identity_port == 0 || bh_peer_is_on_this_node(peers[i]))
            continue;
        partners[count] = (struct partner){peers[i], address};
        for (int j = 0; j < BH_ADDRESS_IPS; j++)
            partners[count].attempts[j].fd = -1;
        count++;
    }
    while (rounds < MAX_ROUNDS && run_round(partners, count))
        rounds++;
    error = judge(partners, count);
    bh_trace(BH_LOG_CONTROL, "%d partners tried in %d rounds, error class %d", count, rounds,
             error);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < BH_ADDRESS_IPS; j++)
            end_attempt(&partners[i].attempts[j], SILENT, 0);
    return error;
}
