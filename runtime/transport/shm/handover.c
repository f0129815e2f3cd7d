/* A request is a datagram with the first half of the owner's key. The reply has the second half,
 * since anyone can take an abstract name once its owner has died. */
#include "runtime/transport/shm/handover.h"

#include "runtime/control/service.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    HALF = BH_KEY_BYTES / 2,
    FLAGS = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
    LONGEST_POLL_MS = 64
};

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static struct {
    int socket, segment;
    uint8_t key[BH_KEY_BYTES];
    struct event *readable;
} server = {.socket = -1};

static struct sockaddr_un name_of(const struct bh_address *owner)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};

    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "bulkhead-segment-%016" PRIx64,
             owner->nonce);
    return name;
}

static void on_request(evutil_socket_t fd, short what BH_UNUSED, void *unused BH_UNUSED)
{
    union rights rights = {
        {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    struct sockaddr_un client;
    struct msghdr reply = {.msg_name = &client,
                           .msg_namelen = sizeof client,
                           .msg_iov = &(struct iovec){server.key + HALF, HALF},
                           .msg_iovlen = 1,
                           .msg_control = &rights,
                           .msg_controllen = sizeof rights};
    uint64_t proof, expected;

    memcpy(&expected, server.key, HALF);
    if (recvfrom(fd, &proof, HALF, 0, reply.msg_name, &reply.msg_namelen) != HALF ||
        proof != expected)
        return;
    memcpy(CMSG_DATA(&rights.header), &server.segment, sizeof(int));
    sendmsg(fd, &reply, MSG_NOSIGNAL);
}

/* Also in a forked child, which would otherwise hide its parent's end. */
static void close_socket(void)
{
    if (server.socket >= 0)
        close(server.socket);
    server.socket = -1;
}

int bh_handover_init(const struct bh_address *self)
{
    struct sockaddr_un name = name_of(self);

    memcpy(server.key, self->key, sizeof server.key);
    server.segment = self->segment_fd;
    server.socket = socket(AF_UNIX, FLAGS, 0);
    if (server.socket >= 0 && bind(server.socket, (struct sockaddr *)&name, sizeof name) == 0)
        server.readable =
            event_new(bh_service_base(), server.socket, EV_READ | EV_PERSIST, on_request, NULL);
    if (server.readable == NULL || event_add(server.readable, NULL) != 0)
        return bh_error(MPI_ERR_OTHER, "cannot offer shared memory on a Unix socket: %s",
                        bh_explain_errno(errno));
    pthread_atfork(NULL, NULL, close_socket);
    return MPI_SUCCESS;
}

void bh_handover_fini(void)
{
    if (server.readable != NULL)
        event_free(server.readable);
    server.readable = NULL;
    close_socket();
}

/* EAGAIN without a reply. */
static int receive_reply(int connection, const struct bh_address *owner, int *fd)
{
    union rights rights = {0};
    uint8_t proof[HALF];
    struct msghdr reply = {.msg_iov = &(struct iovec){proof, HALF},
                           .msg_iovlen = 1,
                           .msg_control = &rights,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(connection, &reply, MSG_CMSG_CLOEXEC);
    bool has_descriptor = rights.header.cmsg_type == SCM_RIGHTS;

    if (size < 0)
        return EAGAIN;
    memcpy(fd, CMSG_DATA(&rights.header), sizeof *fd);
    if (size == HALF && memcmp(proof, owner->key + HALF, HALF) == 0)
        return has_descriptor ? 0 : EMFILE;
    if (has_descriptor)
        close(*fd);
    return ESRCH;
}

/* Nothing wakes a client when the owner ends, but its next request is refused. */
static int ask(int connection, const struct bh_peer *peer, int64_t deadline, int *fd)
{
    int failure = EAGAIN;

    for (int wait = 1; failure == EAGAIN; wait = BH_MIN(2 * wait, LONGEST_POLL_MS)) {
        if (peer->dead ||
            (send(connection, peer->address->key, HALF, MSG_NOSIGNAL) < 0 && errno == ECONNREFUSED))
            return ESRCH;
        if (bh_now() > deadline)
            return ETIMEDOUT;
        poll(&(struct pollfd){connection, POLLIN}, 1, wait);
        failure = receive_reply(connection, peer->address, fd);
    }
    return failure;
}

int bh_handover_request(const struct bh_peer *peer, int64_t deadline, int *fd)
{
    struct sockaddr_un name = name_of(peer->address);
    int connection = socket(AF_UNIX, FLAGS, 0), failure;

    bh_assert(!bh_service_is_this_thread());
    if (connection < 0)
        return errno;
    /* With only a family, the kernel makes up a name. */
    if (bind(connection, (struct sockaddr *)&name, sizeof name.sun_family) != 0 ||
        connect(connection, (struct sockaddr *)&name, sizeof name) != 0)
        failure = errno == ECONNREFUSED ? ESRCH : errno;
    else
        failure = ask(connection, peer, deadline, fd);
    close(connection);
    return failure;
}
