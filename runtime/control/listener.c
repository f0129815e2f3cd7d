/* The sockets on which a process accepts control connections. */
#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/state.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <mpi.h>
#include <unistd.h>

/* Connections that have not proved the key. A real client that is pushed out connects again. */
#define MAX_UNAUTHENTICATED 32

struct listener {
    int fd;
    struct event *readable, *resume;
};

static struct {
    struct listener at[2];
    int count;
} listeners;

static void drop_oldest_unauthenticated(void)
{
    bh_route_connection_close(
        bh_container_of(bh_control.unauthenticated.next, struct bh_route_connection, link));
}

static void on_accept(evutil_socket_t fd, short what BH_UNUSED, void *argument)
{
    struct listener *listener = argument;
    struct bh_route_connection *connection = NULL;

    bh_assert_service_thread();
    pthread_mutex_lock(&bh_control.mutex);
    /* Unauthenticated connections get one descriptor of the reserve at most. */
    int accepted = bh_socket_accept(fd, bh_control.unauthenticated_count == 0), error = errno;
    if (accepted >= 0) {
        if (bh_control.unauthenticated_count == MAX_UNAUTHENTICATED)
            drop_oldest_unauthenticated();
        connection = bh_route_connection_open(accepted, NULL);
    } else if (bh_socket_is_shortage(error) && bh_control.unauthenticated_count > 0) {
        drop_oldest_unauthenticated();
    } else if (bh_socket_is_shortage(error)) {
        const struct timeval pause = bh_timeval(BH_CONTROL_RETRY_PAUSE);

        bh_control_warn_of_shortage(error);
        event_del(listener->readable);
        evtimer_add(listener->resume, &pause);
    }
    pthread_mutex_unlock(&bh_control.mutex);
    if (connection != NULL)
        bh_control_on_readable(accepted, EV_READ, connection);
}

static void on_resume(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument)
{
    struct listener *listener = argument;

    event_add(listener->readable, NULL);
}

static int add_listener(int fd, const char *kind)
{
    if (fd < 0)
        return bh_error(MPI_ERR_OTHER, "cannot listen for control connections on a %s socket: %s",
                        kind, bh_explain_errno(errno));
    listeners.at[listeners.count++] = (struct listener){.fd = fd};
    return MPI_SUCCESS;
}

int bh_listeners_open(struct bh_address *self)
{
    int error = add_listener(bh_socket_listen_local(self->nonce), "Unix");

    if (error == MPI_SUCCESS && self->ip_count > 0)
        error = add_listener(bh_socket_listen_tcp(self, &self->port), "TCP");
    return error;
}

void bh_listeners_start(void)
{
    struct event_base *base = bh_service_base();

    for (struct listener *listener = listeners.at; listener < listeners.at + listeners.count;
         listener++) {
        listener->readable =
            event_new(base, listener->fd, EV_READ | EV_PERSIST, on_accept, listener);
        listener->resume = evtimer_new(base, on_resume, listener);
        bh_connection_require(listener->readable && listener->resume &&
                              event_add(listener->readable, NULL) == 0);
    }
}

void bh_listeners_close_in_child(void)
{
    while (listeners.count > 0)
        close(listeners.at[--listeners.count].fd);
}

void bh_listeners_close(void)
{
    while (listeners.count > 0) {
        struct listener *listener = &listeners.at[--listeners.count];

        if (listener->readable != NULL) {
            event_free(listener->readable);
            event_free(listener->resume);
        }
        close(listener->fd);
    }
}
