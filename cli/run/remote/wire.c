#include "cli/run/remote/wire.h"

#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/job/notify.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/listener.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    NAME_CHARS = 16,
    MAX_ADDRESSES = 64,
    /* Long enough for a launcher to which thousands of proxies connect at once. */
    CONNECT_MILLISECONDS = 30000
};

struct header {
    uint32_t kind, size;
};

static struct {
    void (*connection_handler)(struct bufferevent *wire);
    char name[NAME_CHARS + 1], secret[BH_NOTIFY_SECRET_CHARS + 1];
} server;

struct bufferevent *bh_proxy_wire_open(int fd)
{
    struct bufferevent *wire = bufferevent_socket_new(bh_loop, fd, BEV_OPT_CLOSE_ON_FREE);

    if (wire == NULL)
        bh_die("cannot keep a connection: %s", bh_explain_errno(ENOMEM));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bufferevent_enable(wire, EV_READ | EV_WRITE);
    return wire;
}

/* The ranks evict a lost host much sooner. This timeout is for when no rank can, and must not end a
 * job over a short outage at the launcher. */
int64_t bh_proxy_wire_timeout(void)
{
    return 30 * BH_MIN(bh_settings.failure_timeout, 3600 * BH_SECOND);
}

/* The kernel answers keepalive probes, so a launcher or proxy that is suspended or busy is not
 * lost. */
void bh_proxy_wire_set_keepalive(struct bufferevent *wire, int64_t nanoseconds)
{
    enum {
        PROBES = 4,
        LONGEST_INTERVAL = 32767 /* the kernel's */
    };
    int fd = bufferevent_getfd(wire);
    int interval = (int)BH_MIN(nanoseconds / (PROBES + 1) / BH_SECOND + 1, LONGEST_INTERVAL);

    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &interval, sizeof interval);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof interval);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES}, sizeof(int));
}

/* TCP_USER_TIMEOUT would also fire when a slow reader of the output holds the connection up. */
bool bh_proxy_wire_is_unacknowledged(struct bufferevent *wire, int64_t nanoseconds)
{
    struct tcp_info info;

    return getsockopt(bufferevent_getfd(wire), IPPROTO_TCP, TCP_INFO, &info,
                      &(socklen_t){sizeof info}) == 0 &&
           info.tcpi_retransmits > 0 && info.tcpi_last_ack_recv * BH_MILLISECOND > nanoseconds;
}

static void on_accept(struct evconnlistener *source BH_UNUSED, evutil_socket_t fd,
                      struct sockaddr *address BH_UNUSED, int size BH_UNUSED,
                      void *context BH_UNUSED)
{
    struct bufferevent *wire = bh_proxy_wire_open(fd);

    bufferevent_write(wire, server.name, NAME_CHARS);
    server.connection_handler(wire);
}

/* A link-local address means nothing without the other host's name for the device. */
static bool is_routable(const struct ifaddrs *device, bool with_ipv6)
{
    const struct sockaddr_in6 *ipv6 = (const void *)device->ifa_addr;

    if (device->ifa_addr == NULL || (device->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return false;
    return device->ifa_addr->sa_family == AF_INET ||
           (with_ipv6 && ipv6->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr));
}

/* "10.0.0.1,fd00::1": this host's, or loopback if it has no other. The caller frees it. */
static char *list_addresses(bool with_ipv6)
{
    struct ifaddrs *devices = NULL;
    char **addresses = NULL, text[INET6_ADDRSTRLEN];

    getifaddrs(&devices);
    for (struct ifaddrs *at = devices; at != NULL; at = at->ifa_next)
        if (is_routable(at, with_ipv6) && bh_argv_count(addresses) < MAX_ADDRESSES &&
            getnameinfo(at->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0,
                        NI_NUMERICHOST) == 0)
            bh_argv_add(&addresses, text);
    freeifaddrs(devices);
    if (addresses == NULL)
        bh_argv_add(&addresses, "127.0.0.1");

    char *list = bh_argv_join(addresses, ",");

    bh_argv_free(addresses);
    return list;
}

/* An IPv6 socket serves IPv4 too. The kernel chooses the port. */
static int open_listener(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return fd;
}

char *bh_proxy_wire_listen(bool loopback_only, void (*on_connection)(struct bufferevent *wire))
{
    struct sockaddr_in6 address = {0}; /* the port lies where IPv4 has it */
    const struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int ipv6 = loopback_only ? -1 : open_listener(AF_INET6);
    int fd = ipv6 >= 0 ? ipv6 : open_listener(AF_INET);

    if (fd < 0 ||
        (loopback_only && bind(fd, (const struct sockaddr *)&loopback, sizeof loopback) != 0) ||
        evconnlistener_new(bh_loop, on_accept, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                           SOMAXCONN, fd) == NULL ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        bh_die("cannot listen for the other hosts: %s", bh_explain_errno(errno));
    server.connection_handler = on_connection;
    bh_secret_make(server.name, NAME_CHARS);
    bh_secret_make(server.secret, BH_NOTIFY_SECRET_CHARS);

    char *addresses = loopback_only ? bh_strdup("127.0.0.1") : list_addresses(ipv6 >= 0);
    char *text =
        bh_format("%s/%d/%s/%s", addresses, ntohs(address.sin6_port), server.name, server.secret);

    free(addresses);
    return text;
}

bool bh_proxy_wire_is_secret(const char secret[BH_NOTIFY_SECRET_CHARS])
{
    return bh_secret_matches(secret, server.secret, BH_NOTIFY_SECRET_CHARS);
}

/* The socket is readable once the name has arrived whole, or never will. */
static int start_connect(const char *ip, const char *port)
{
    struct addrinfo hints = {AI_NUMERICHOST | AI_NUMERICSERV, AF_UNSPEC, SOCK_STREAM}, *address;

    if (getaddrinfo(ip, port, &hints, &address) != 0)
        return -1;

    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 &&
        (setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){NAME_CHARS}, sizeof(int)) != 0 ||
         (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))) {
        close(fd);
        fd = -1;
    }
    freeaddrinfo(address);
    return fd;
}

/* Closes all connections except the one that answers with `name`. */
static int await_answer(struct pollfd *attempts, int count, const char *name)
{
    int answered = -1;

    while (answered < 0 && count > 0 && poll(attempts, (nfds_t)count, CONNECT_MILLISECONDS) > 0) {
        for (int i = count - 1; i >= 0 && answered < 0; i--) {
            char received[NAME_CHARS];

            if (attempts[i].revents == 0)
                continue;
            if (read(attempts[i].fd, received, NAME_CHARS) == NAME_CHARS &&
                memcmp(received, name, NAME_CHARS) == 0)
                answered = attempts[i].fd;
            else
                close(attempts[i].fd);
            attempts[i] = attempts[--count];
        }
    }
    while (count > 0)
        close(attempts[--count].fd);
    if (answered >= 0)
        setsockopt(answered, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
    return answered;
}

int bh_proxy_wire_connect(const char *address, char secret[BH_NOTIFY_SECRET_CHARS])
{
    char *copy = bh_strdup(address), *rest = copy, *ips = strsep(&rest, "/");
    const char *port = strsep(&rest, "/"), *name = strsep(&rest, "/");
    struct pollfd attempts[MAX_ADDRESSES];
    int count = 0, fd = -1;

    if (rest != NULL && strlen(rest) == BH_NOTIFY_SECRET_CHARS && strlen(name) == NAME_CHARS) {
        memcpy(secret, rest, BH_NOTIFY_SECRET_CHARS);
        while (ips != NULL && count < MAX_ADDRESSES) {
            attempts[count] = (struct pollfd){start_connect(strsep(&ips, ","), port), POLLIN};
            count += attempts[count].fd >= 0;
        }
        fd = await_answer(attempts, count, name);
    }
    free(copy);
    return fd;
}

void bh_proxy_wire_send_with_text(struct bufferevent *wire, enum bh_proxy_wire_kind kind,
                                  const void *bytes, size_t size, const char *text)
{
    struct header header = {kind, (uint32_t)(size + strlen(text))};

    bufferevent_write(wire, &header, sizeof header);
    bufferevent_write(wire, bytes, size);
    bufferevent_write(wire, text, strlen(text));
}

void bh_proxy_wire_send(struct bufferevent *wire, enum bh_proxy_wire_kind kind, const void *bytes,
                        size_t size)
{
    bh_proxy_wire_send_with_text(wire, kind, bytes, size, "");
}

void bh_proxy_wire_send_text(struct bufferevent *wire, enum bh_proxy_wire_kind kind,
                             const char *text)
{
    bh_proxy_wire_send(wire, kind, text, strlen(text));
}

void bh_proxy_wire_send_number(struct bufferevent *wire, enum bh_proxy_wire_kind kind,
                               int32_t number)
{
    bh_proxy_wire_send(wire, kind, &number, sizeof number);
}

void bh_proxy_wire_flush(struct bufferevent *wire)
{
    struct evbuffer *output = bufferevent_get_output(wire);

    evbuffer_unfreeze(output, true);
    evbuffer_write(output, bufferevent_getfd(wire));
    evbuffer_freeze(output, true);
}

enum bh_proxy_wire_result bh_proxy_wire_receive(struct bufferevent *wire, size_t limit,
                                                struct bh_proxy_wire_message *message)
{
    struct evbuffer *input = bufferevent_get_input(wire);
    struct header header;

    if (evbuffer_copyout(input, &header, sizeof header) != sizeof header)
        return BH_PROXY_INCOMPLETE;
    if (header.size > limit)
        return BH_PROXY_OVERSIZED;
    if (evbuffer_get_length(input) < sizeof header + header.size)
        return BH_PROXY_INCOMPLETE;
    *message = (struct bh_proxy_wire_message){header.kind, header.size, bh_alloc(header.size + 1)};
    evbuffer_drain(input, sizeof header);
    evbuffer_remove(input, message->bytes, header.size);
    return BH_PROXY_RECEIVED;
}

void bh_proxy_wire_unpack(const struct bh_proxy_wire_message *message, void *structure, size_t size)
{
    memset(structure, 0, size);
    memcpy(structure, message->bytes, BH_MIN(size, message->size));
}

int32_t bh_proxy_wire_number(const struct bh_proxy_wire_message *message)
{
    int32_t number;

    bh_proxy_wire_unpack(message, &number, sizeof number);
    return number;
}
