#include "cli/run/remote/pmix_forward.h"

#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "runtime/util/list.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

/* The server sets one variable for each version of PMIx, all to NAMESPACE.RANK;tcp4://ADDRESS. */
#define URI_VARIABLES "PMIX_SERVER_URI"
#define SCHEME ";tcp4://"

/* An end is NULL once it has closed. */
struct connection {
    struct bh_list link;
    struct bufferevent *rank, *server;
};

static struct {
    struct evconnlistener *listener;
    struct sockaddr_in server;
    struct bh_list connections;
    void (*on_closed)(void);
} forward = {.connections = BH_LIST_EMPTY(forward.connections)};

static void on_input(struct bufferevent *source, void *context)
{
    const struct connection *connection = context;
    struct bufferevent *sink = source == connection->server ? connection->rank : connection->server;

    if (sink != NULL)
        bufferevent_write_buffer(sink, bufferevent_get_input(source));
    else
        evbuffer_drain(bufferevent_get_input(source), SIZE_MAX);
}

/* Passes the close of the other end on, after its data. */
static void shut_down_if_done(struct bufferevent *end, void *context)
{
    const struct connection *connection = context;

    if ((connection->rank == NULL || connection->server == NULL) &&
        evbuffer_get_length(bufferevent_get_output(end)) == 0)
        shutdown(bufferevent_getfd(end), SHUT_WR);
}

static void close_end(struct connection *connection, struct bufferevent *end)
{
    struct bufferevent *other = end == connection->rank ? connection->server : connection->rank;

    *(end == connection->rank ? &connection->rank : &connection->server) = NULL;
    bufferevent_free(end);
    if (other != NULL) {
        shut_down_if_done(other, connection);
        return;
    }
    bh_list_remove(&connection->link);
    free(connection);
}

static void on_event(struct bufferevent *end, short what, void *connection)
{
    if (what == BEV_EVENT_CONNECTED) {
        shut_down_if_done(end, connection);
        return;
    }
    close_end(connection, end);
    forward.on_closed();
}

static struct bufferevent *open_end(int fd, struct connection *connection)
{
    struct bufferevent *end = bufferevent_socket_new(bh_loop, fd, BEV_OPT_CLOSE_ON_FREE);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bufferevent_setcb(end, on_input, shut_down_if_done, on_event, connection);
    bufferevent_enable(end, EV_READ);
    return end;
}

static void on_accept(struct evconnlistener *listener BH_UNUSED, evutil_socket_t fd,
                      struct sockaddr *address BH_UNUSED, int size BH_UNUSED,
                      void *context BH_UNUSED)
{
    struct connection *connection = bh_alloc(sizeof *connection);

    bh_list_append(&forward.connections, &connection->link);
    connection->rank = open_end(fd, connection);
    connection->server =
        open_end(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), connection);
    if (bufferevent_socket_connect(connection->server, (struct sockaddr *)&forward.server,
                                   sizeof forward.server) != 0)
        close_end(connection, connection->server);
}

/* Returns the port. */
static int listen_on_loopback(void)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof own;

    if (forward.listener == NULL)
        forward.listener = evconnlistener_new_bind(bh_loop, on_accept, NULL,
                                                   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                                                   -1, (struct sockaddr *)&own, sizeof own);
    if (forward.listener == NULL ||
        getsockname(evconnlistener_get_fd(forward.listener), (struct sockaddr *)&own, &size) != 0)
        bh_die("cannot listen for a rank's PMIx client: %s", bh_explain_errno(errno));
    return ntohs(own.sin_port);
}

void bh_pmix_forward_start(char **environment, void (*on_closed)(void))
{
    forward.on_closed = on_closed;
    for (char **variable = environment; *variable != NULL; variable++) {
        char *old = *variable;
        const char *scheme = bh_starts_with(old, URI_VARIABLES) ? strstr(old, SCHEME) : NULL;

        if (scheme == NULL ||
            evutil_parse_sockaddr_port(scheme + strlen(SCHEME), (struct sockaddr *)&forward.server,
                                       &(int){sizeof forward.server}) != 0)
            continue;
        *variable =
            bh_format("%.*s" SCHEME "127.0.0.1:%d", (int)(scheme - old), old, listen_on_loopback());
        free(old);
    }
}

void bh_pmix_forward_stop(void)
{
    if (forward.listener != NULL)
        evconnlistener_free(forward.listener);
    forward.listener = NULL;
    bh_list_for_each_safe (link, &forward.connections) {
        struct connection *each = bh_container_of(link, struct connection, link);

        if (each->rank != NULL)
            close_end(each, each->rank);
    }
}

bool bh_pmix_forward_is_open(void)
{
    return !bh_list_is_empty(&forward.connections);
}
