#include "runtime/control/socket.h"

#include "runtime/proc/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
    RESERVE = 6
};

static struct {
    int fds[RESERVE], count;
} reserve;

void bh_socket_fill_reserve(void)
{
    while (reserve.count < RESERVE &&
           (reserve.fds[reserve.count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        reserve.count++;
}

void bh_socket_empty_reserve(void)
{
    while (reserve.count > 0)
        close(reserve.fds[--reserve.count]);
}

/* After a failed call: whether it is worth making again. */
static bool draw_on_reserve(void)
{
    if (errno != EMFILE || reserve.count == 0)
        return false;
    close(reserve.fds[--reserve.count]);
    return true;
}

bool bh_socket_is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

static struct bh_socket_address local_address(uint64_t nonce)
{
    struct bh_socket_address socket_address = {0};
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1,
                          "bulkhead-control-%016" PRIx64, nonce);

    memcpy(&socket_address.room, &name, sizeof name);
    socket_address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return socket_address;
}

/* Accepted sockets inherit TCP_NODELAY from their listener. */
static int open_socket(const struct bh_socket_address *socket_address)
{
    int fd, on = 1;

    do
        fd = socket(socket_address->any.sa_family, SOCK_STREAM | FLAGS, 0);
    while (fd < 0 && draw_on_reserve());
    if (fd >= 0 && socket_address->any.sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

static int give_up(int fd)
{
    int error = errno;

    close(fd);
    errno = error;
    return -1;
}

static int listen_at(struct bh_socket_address *socket_address)
{
    int fd = open_socket(socket_address), off = 0;

    if (fd >= 0 && socket_address->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (fd >= 0 &&
        (bind(fd, &socket_address->any, socket_address->size) != 0 || listen(fd, INT_MAX) != 0 ||
         getsockname(fd, &socket_address->any, &socket_address->size) != 0))
        return give_up(fd);
    return fd;
}

int bh_socket_listen_local(uint64_t nonce)
{
    struct bh_socket_address socket_address = local_address(nonce);

    return listen_at(&socket_address);
}

/* Several addresses share one port, on all of the node's addresses. */
static const uint8_t *listening_ip(const struct bh_address *self)
{
    static const uint8_t any_v4[16] = {[10] = 0xff, 0xff}, any[16];

    if (self->ip_count == 1)
        return self->ips[0];
    for (int i = 0; i < self->ip_count; i++)
        if (!bh_ip_is_v4(self->ips[i]))
            return any;
    return any_v4;
}

int bh_socket_listen_tcp(const struct bh_address *self, uint16_t *port)
{
    struct bh_socket_address socket_address = bh_ip_socket_address(listening_ip(self), 0);
    int fd = listen_at(&socket_address);

    if (fd >= 0)
        *port = ntohs(socket_address.any.sa_family == AF_INET ? socket_address.v4.sin_port
                                                              : socket_address.v6.sin6_port);
    return fd;
}

/* Anyone can take an abstract name once its owner has died. */
static bool leads_to(int fd, const struct bh_address *address)
{
    struct ucred listener;
    socklen_t size = sizeof listener;
    pid_t pid = bh_identity_pid_of(address);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &size) == 0 &&
           (pid != 0 ? listener.pid == pid : listener.uid == geteuid());
}

int bh_socket_connect(const struct bh_address *to, int ip_index)
{
    bool is_local = ip_index == BH_SOCKET_LOCAL;
    int one = 1;

    if (!is_local && to->port == 0) {
        errno = EHOSTUNREACH;
        return -1;
    }

    struct bh_socket_address socket_address =
        is_local ? local_address(to->nonce) : bh_ip_socket_address(to->ips[ip_index], to->port);
    int fd = open_socket(&socket_address);

    /* The next address gets its turn after three seconds, not two minutes. */
    if (fd >= 0 && !is_local && to->ip_count > 1)
        setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &one, sizeof one);
    if (fd >= 0 && connect(fd, &socket_address.any, socket_address.size) != 0 &&
        errno != EINPROGRESS)
        return give_up(fd);
    if (fd >= 0 && is_local && !leads_to(fd, to)) {
        errno = ECONNREFUSED;
        return give_up(fd);
    }
    return fd;
}

int bh_socket_probe(const uint8_t *ip, uint16_t port)
{
    struct bh_socket_address socket_address = bh_ip_socket_address(ip, port);
    int fd = socket(socket_address.any.sa_family, SOCK_STREAM | FLAGS, 0);

    if (fd >= 0 && connect(fd, &socket_address.any, socket_address.size) != 0 &&
        errno != EINPROGRESS)
        return give_up(fd);
    return fd;
}

/* The other kernel refuses with a reset. Anyone else does with ICMP, which Linux queues since 5.8.
 */
bool bh_socket_was_rejected(int fd)
{
    struct msghdr message = {0};

    return recvmsg(fd, &message, MSG_ERRQUEUE) >= 0;
}

bool bh_socket_was_answered(int fd)
{
    struct pollfd attempt = {.fd = fd, .events = POLLOUT};
    int error = 0;
    socklen_t size = sizeof error;

    if (poll(&attempt, 1, 0) != 1 || bh_socket_was_rejected(fd))
        return false;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
    return error == 0 || error == ECONNREFUSED || error == ECONNRESET || error == EPIPE;
}

int bh_socket_accept(int listener, bool may_use_reserve)
{
    int fd;

    do
        fd = accept4(listener, NULL, NULL, FLAGS);
    while (fd < 0 && may_use_reserve && draw_on_reserve());
    return fd;
}

int bh_socket_remote_ip(int fd, const struct bh_address *address)
{
    struct bh_socket_address remote = {.size = sizeof remote.room};
    uint8_t ip[16];

    if (getpeername(fd, &remote.any, &remote.size) == 0 && bh_ip_read(&remote.any, ip))
        for (int i = 0; i < address->ip_count; i++)
            if (memcmp(address->ips[i], ip, sizeof ip) == 0)
                return i;
    return BH_SOCKET_LOCAL;
}

bool bh_socket_is_alive(const struct bh_address *address)
{
    struct bh_socket_address socket_address = local_address(address->nonce);
    int fd = socket(AF_UNIX, SOCK_STREAM | FLAGS, 0);

    if (fd < 0)
        return false;

    bool is_alive =
        connect(fd, &socket_address.any, socket_address.size) == 0 && leads_to(fd, address);
    close(fd);
    return is_alive;
}
