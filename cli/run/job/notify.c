#include "cli/run/job/notify.h"

#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static struct {
    int listener;
    int connections;   /* an epoll descriptor */
    uint32_t *serials; /* by descriptor: of the request on that connection, or 0 */
    int serial_count;
    uint32_t last_serial;
    struct bh_notify_address address;
    void (*handler)(const struct bh_notification *notification);
} server = {.listener = -1};

void bh_secret_make(char *text, size_t length)
{
    bh_random_bytes(text, length);
    for (size_t i = 0; i < length; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[length] = '\0';
}

bool bh_secret_matches(const char *left, const char *right, size_t length)
{
    int difference = 0;

    for (size_t i = 0; i < length; i++)
        difference |= left[i] ^ right[i];
    return difference == 0;
}

static struct ucred credentials_of(int connection)
{
    struct ucred credentials = {.uid = (uid_t)-1};
    socklen_t size = sizeof credentials;

    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
    return credentials;
}

static bh_peer_id make_token(int connection)
{
    if (connection >= server.serial_count) {
        server.serials = bh_realloc(server.serials, (size_t)(connection + 1) * sizeof(uint32_t));
        while (server.serial_count <= connection)
            server.serials[server.serial_count++] = 0;
    }
    server.serials[connection] = ++server.last_serial;
    return (bh_peer_id)server.last_serial << 32 | (uint32_t)connection;
}

static void hang_up(int connection)
{
    /* A child that has not yet called exec may hold it too. */
    epoll_ctl(server.connections, EPOLL_CTL_DEL, connection, NULL);
    close(connection);
    if (connection < server.serial_count)
        server.serials[connection] = 0;
}

static void receive(int connection)
{
    ssize_t size = recv(connection, NULL, 0, MSG_PEEK | MSG_TRUNC);

    if (size < 0 && errno == EAGAIN)
        return;

    struct bh_notification *notification = bh_alloc(sizeof *notification + (size_t)BH_MAX(size, 0));
    ssize_t extra =
        recv(connection, notification, (size_t)BH_MAX(size, 0), 0) - (ssize_t)sizeof *notification;

    if (extra < 0 || (size_t)extra != bh_notification_payload(notification) ||
        !bh_secret_matches(notification->secret, server.address.secret,
                           sizeof notification->secret)) {
        hang_up(connection);
        free(notification);
        return;
    }
    /* The rank's own idea of its process id is of no use if it runs in a container. */
    if (notification->kind == BH_NOTIFY_STARTED)
        notification->value = credentials_of(connection).pid;
    if (notification->kind == BH_NOTIFY_SPAWN)
        notification->failed = make_token(connection);
    notification->reason[sizeof notification->reason - 1] = '\0';
    server.handler(notification);
    free(notification);
}

void bh_notify_server_answer(bh_peer_id token, const char *text)
{
    uint32_t connection = (uint32_t)token;

    if (connection < (uint32_t)server.serial_count && server.serials[connection] == token >> 32)
        send((int)connection, text, strlen(text), MSG_NOSIGNAL);
}

/* False if there was none. Other users must not use up the descriptors. */
static bool accept_connection(void)
{
    int connection = accept4(server.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct epoll_event event = {EPOLLIN, {.fd = connection}};

    if (connection >= 0 && (credentials_of(connection).uid != geteuid() ||
                            epoll_ctl(server.connections, EPOLL_CTL_ADD, connection, &event) != 0))
        close(connection);
    return connection >= 0;
}

/* A rank that finds its connection full goes on with a new one, so the old ones are read first. */
void bh_notify_server_drain(void)
{
    struct epoll_event event;

    if (server.listener < 0)
        return;
    do
        while (epoll_wait(server.connections, &event, 1, 0) == 1)
            receive(event.data.fd);
    while (accept_connection());
}

static void on_readable(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    bh_notify_server_drain();
}

char *bh_notify_server_init(void (*on_notification)(const struct bh_notification *notification))
{
    static const char prefix[] = "BULKHEAD_LAUNCHER=";
    char name[17], secret[BH_NOTIFY_SECRET_CHARS + 1];

    bh_secret_make(name, sizeof name - 1);
    bh_secret_make(secret, sizeof secret - 1);

    char *assignment = bh_format("%sbulkhead-run-%s:%s", prefix, name, secret);

    bh_notify_parse_address(assignment + sizeof prefix - 1, &server.address);
    server.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    server.connections = epoll_create1(EPOLL_CLOEXEC);
    if (server.listener < 0 || server.connections < 0 ||
        bind(server.listener, (struct sockaddr *)&server.address.socket, server.address.length) !=
            0 ||
        listen(server.listener, INT_MAX) != 0)
        bh_die("cannot open a socket for the ranks' reports: %s", bh_explain_errno(errno));
    server.handler = on_notification;
    bh_loop_watch(server.listener, on_readable, NULL);
    bh_loop_watch(server.connections, on_readable, NULL);
    return assignment;
}
