#include "ras/server/listener.h"

#include "ras/agent/timer.h"
#include "ras/server/client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

/* A listener accepts a burst, then pauses: a flood of connections gets a small share of a core. It
 * also pauses when there is no room or no descriptor, where it would otherwise spin. */
#define PAUSE (10 * BH_MILLISECOND)

enum {
    BURST = 32
};

struct bh_ras_listener {
    int fd;
    int accepted;
    int64_t burst_began;
    struct event *readable, *resume;
};

int bh_ras_listen(const struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int on = 1, error;

    if (fd < 0)
        return -1;
    if (address->sa_family != AF_UNIX) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    }
    if (bind(fd, address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

static void on_resume(BH_RAS_FIRED, void *argument)
{
    struct bh_ras_listener *listener = argument;

    event_add(listener->readable, NULL);
}

/* False if the listener should pause. */
static bool accept_client(struct bh_ras_listener *listener)
{
    int client;

    if (bh_now() - listener->burst_began >= PAUSE) {
        listener->burst_began = bh_now();
        listener->accepted = 0;
    }
    if (listener->accepted++ >= BURST || !bh_ras_clients_make_room())
        return false;
    client = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client >= 0)
        bh_ras_client_serve(client);
    return client >= 0 || errno == EAGAIN;
}

static void on_readable(BH_RAS_FIRED, void *argument)
{
    struct bh_ras_listener *listener = argument;

    if (accept_client(listener))
        return;
    event_del(listener->readable);
    bh_ras_timer_set(listener->resume, PAUSE);
}

struct bh_ras_listener *bh_ras_listener_open(int fd)
{
    struct bh_ras_listener *listener = bh_alloc(sizeof *listener);

    bh_assert_service_thread();
    listener->fd = fd;
    listener->resume = bh_ras_timer_new(on_resume, listener);
    listener->readable =
        event_new(bh_service_base(), fd, EV_READ | EV_PERSIST, on_readable, listener);
    if (listener->readable == NULL)
        bh_die("cannot watch a status socket: %s", bh_explain_errno(ENOMEM));
    event_add(listener->readable, NULL);
    return listener;
}

void bh_ras_listener_close(struct bh_ras_listener *listener)
{
    if (listener == NULL)
        return;
    event_free(listener->readable);
    event_free(listener->resume);
    close(listener->fd);
    free(listener);
}
