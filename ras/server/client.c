#include "ras/server/client.h"

#include "ras/agent/history.h"
#include "ras/agent/timer.h"
#include "ras/format/nccl.h"
#include "ras/server/query.h"
#include "runtime/proc/job.h"
#include "runtime/util/trace.h"

#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 64,
    MAX_MONITORS = MAX_CLIENTS / 2,
    MAX_COMMANDS = 64,     /* of one client */
    MAX_IGNORED = 1 << 20, /* bytes that it may send after its last command */
    MAX_UNREAD = 1 << 20,  /* bytes of events */
    IDLE_SECONDS = 60      /* enough for a person who types */
};

/* While others wait for a slot, a client has this long for each step of its own; a program needs
 * far less. One that waits for its report may have vanished, which TCP does not show. */
#define GRACE (200 * BH_MILLISECOND)
#define GRACE_FOR_REPORT (2 * BH_RAS_DEFAULT_TIMEOUT)

enum stage {
    COMMANDING,
    WAITING,
    MONITORING,
    CLOSING
};

struct client {
    struct bh_list link;
    struct bufferevent *stream;
    enum stage stage;
    bool input_ended;
    int commands;
    size_t ignored;
    int64_t safe_until;
    struct bh_ras_session session;
    struct bh_ras_query query;
};

static struct {
    struct bh_list clients;
    int client_count, monitor_count;
} server;

static struct client *client_of(struct bh_list *link)
{
    return bh_container_of(link, struct client, link);
}

static struct evbuffer *output_of(const struct client *client)
{
    return bufferevent_get_output(client->stream);
}

static void drop(struct client *client)
{
    evutil_socket_t fd = bufferevent_getfd(client->stream);

    if (client->stage == WAITING)
        bh_ras_query_cancel(&client->query);
    server.monitor_count -= client->stage == MONITORING;
    server.client_count--;
    bh_list_remove(&client->link);
    /* Closed here, since libevent would put that off. */
    bufferevent_setfd(client->stream, -1);
    bufferevent_free(client->stream);
    close(fd);
    free(client);
}

static void enter(struct client *client, enum stage stage)
{
    const struct timeval idle = {IDLE_SECONDS, 0};

    client->stage = stage;
    client->safe_until =
        stage == MONITORING ? INT64_MAX : bh_now() + (stage == WAITING ? GRACE_FOR_REPORT : GRACE);
    bufferevent_set_timeouts(client->stream, stage == COMMANDING || stage == CLOSING ? &idle : NULL,
                             &idle);
}

static void reject(struct client *client, const char *why)
{
    evbuffer_add_printf(output_of(client), "ERROR: %s\n", why);
    enter(client, CLOSING);
}

/* Closing a socket with unread input resets it, and the client could lose the end of its report.
 * So the client closes first. */
static void close_if_done(struct client *client)
{
    if (client->stage != CLOSING || evbuffer_get_length(output_of(client)) > 0)
        return;
    if (client->input_ended)
        drop(client);
    else
        shutdown(bufferevent_getfd(client->stream), SHUT_WR);
}

static void on_answered(struct bh_ras_query *query, struct evbuffer *report)
{
    struct client *client = bh_container_of(query, struct client, query);

    if (report == NULL || evbuffer_add_buffer_reference(output_of(client), report) != 0)
        reject(client, "the rank lacks the memory or the thread for a report");
    enter(client, CLOSING);
}

static void send_event(const struct bh_ras_event *event, void *argument)
{
    const struct client *client = argument;
    char *line = NULL;
    const struct bh_peer *subject = bh_peer_find(event->subject);
    size_t size = 0;
    FILE *out = open_memstream(&line, &size);
    json_t *object;

    if (out == NULL)
        return;
    object = bh_ras_event_to_json(event);
    /* Only `bulkhead watch` asks for the history. */
    if (!client->session.wants_history)
        bh_ras_add_nccl_event(object, event, subject != NULL ? subject->address : NULL);
    bh_ras_event_print(out, object, client->session.style.format == BH_RAS_JSON);
    json_decref(object);
    if (fclose(out) == 0)
        evbuffer_add(output_of(client), line, size);
    free(line);
}

void bh_ras_clients_notify(const struct bh_ras_event *event, void *unused BH_UNUSED)
{
    bh_list_for_each_safe (link, &server.clients) {
        struct client *client = client_of(link);

        bh_assert_service_thread();
        if (client->stage == MONITORING && evbuffer_get_length(output_of(client)) > MAX_UNREAD)
            drop(client);
        else if (client->stage == MONITORING)
            send_event(event, client);
    }
}

/* A monitor that has stopped sending may be gone, and only an event would show that. */
static bool make_room_to_monitor(void)
{
    bh_list_for_each_safe (link, &server.clients)
        if (server.monitor_count == MAX_MONITORS && client_of(link)->stage == MONITORING &&
            client_of(link)->input_ended)
            drop(client_of(link));
    return server.monitor_count < MAX_MONITORS;
}

static void send_line(const char *line, void *client)
{
    evbuffer_add_printf(output_of(client), "%s\n", line);
}

static void run_command(struct client *client, const char *line, size_t length)
{
    struct bh_ras_string reply;
    enum bh_ras_action action = bh_ras_interpret(&client->session, line, length, &reply);

    if (action == BH_RAS_MONITOR && !make_room_to_monitor()) {
        reject(client, "too many clients monitor this rank");
        return;
    }
    if (reply.text[0] != '\0')
        send_line(reply.text, client);
    if (action == BH_RAS_MONITOR) {
        enter(client, MONITORING);
        server.monitor_count++;
        if (client->session.wants_history)
            bh_ras_history_replay(send_event, client);
    } else if (action == BH_RAS_SEND_TRACE) {
        bh_trace_read(send_line, client);
        send_line(BH_RAS_TRACE_END, client);
        enter(client, CLOSING);
    } else if (action != BH_RAS_REPLY) {
        enter(client, WAITING);
        client->query =
            (struct bh_ras_query){&client->session, action == BH_RAS_SEND_SNAPSHOT, on_answered};
        bh_ras_query_submit(&client->query);
    } else if (++client->commands == MAX_COMMANDS) {
        reject(client, "too many commands on one connection");
    } else {
        enter(client, COMMANDING);
    }
}

/* Returns whether there was a line. The input's last one needs no end. */
static bool read_command(struct client *client, struct evbuffer *input)
{
    char line[BH_RAS_MAX_LINE + 2];
    size_t size = (size_t)BH_MAX(evbuffer_copyout(input, line, sizeof line), 0);
    const char *end = memchr(line, '\n', size);
    size_t length = end != NULL ? (size_t)(end - line) : size;

    if (end == NULL && size == sizeof line) {
        reject(client, "the line is too long");
        return false;
    }
    if (end == NULL && (!client->input_ended || size == 0))
        return false;
    evbuffer_drain(input, length + 1);
    run_command(client, line, length - (length > 0 && line[length - 1] == '\r'));
    return true;
}

static void on_input(struct bufferevent *stream, void *argument)
{
    struct client *client = argument;
    struct evbuffer *input = bufferevent_get_input(stream);

    while (client->stage == COMMANDING && read_command(client, input))
        continue;
    if (client->stage == COMMANDING && client->input_ended)
        enter(client, CLOSING);
    if (client->stage != COMMANDING) {
        client->ignored += evbuffer_get_length(input);
        evbuffer_drain(input, evbuffer_get_length(input));
    }
    if (client->ignored > MAX_IGNORED)
        drop(client);
    else
        close_if_done(client);
}

static void on_written(struct bufferevent *stream BH_UNUSED, void *client)
{
    close_if_done(client);
}

static void on_stream_event(struct bufferevent *stream, short what, void *argument)
{
    struct client *client = argument;

    if (what == (BEV_EVENT_READING | BEV_EVENT_EOF)) {
        client->input_ended = true;
        on_input(stream, client);
    } else {
        drop(client);
    }
}

bool bh_ras_clients_make_room(void)
{
    int64_t now = bh_now();

    bh_list_for_each_safe (link, &server.clients)
        if (server.client_count == MAX_CLIENTS && client_of(link)->safe_until < now)
            drop(client_of(link));
    return server.client_count < MAX_CLIENTS;
}

static bool is_unix_socket(int fd)
{
    int domain = AF_UNSPEC;
    socklen_t size = sizeof domain;

    return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_UNIX;
}

void bh_ras_client_serve(int fd)
{
    struct bufferevent *stream = bufferevent_socket_new(bh_service_base(), fd, 0);
    struct client *client;

    bh_assert_service_thread();
    if (stream == NULL) {
        close(fd);
        return;
    }
    client = bh_alloc(sizeof *client);
    client->stream = stream;
    client->session = BH_RAS_NEW_SESSION;
    client->session.server = bh_self->id;
    client->session.is_owner = is_unix_socket(fd);
    bh_list_append(&server.clients, &client->link);
    server.client_count++;
    bh_assert(server.client_count <= MAX_CLIENTS);
    enter(client, COMMANDING);
    bufferevent_setcb(stream, on_input, on_written, on_stream_event, client);
    bufferevent_enable(stream, EV_READ | EV_WRITE);
}

void bh_ras_clients_init(void)
{
    bh_list_init(&server.clients);
}

void bh_ras_clients_fini(void)
{
    for (struct bh_list *link; (link = bh_list_pop(&server.clients)) != NULL;) {
        struct client *client = client_of(link);

        if (client->stage == WAITING)
            evbuffer_add_printf(output_of(client), "ERROR: the job has ended\n");
        /* A bufferevent lets only itself take from the front of its output. */
        evbuffer_unfreeze(output_of(client), 1);
        evbuffer_write(output_of(client), bufferevent_getfd(client->stream));
        drop(client);
    }
    bh_assert(server.client_count == 0 && server.monitor_count == 0);
}
