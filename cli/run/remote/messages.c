/* The launcher's end of a proxy's connection: its hello, and its messages. */
#include "cli/common/loop.h"
#include "cli/run/config/placement.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/detach.h"
#include "cli/run/remote/relay.h"
#include "cli/run/remote/state.h"
#include "runtime/util/settings.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* Each proxy has its own connection, so an exit can overtake the abort or eviction that caused
 * it. */
#define EXIT_DELAY (50 * BH_MILLISECOND)

enum {
    HELLO_SECONDS = 30, /* for a client to authenticate */
    MAX_MESSAGE_BYTES = 1 << 20
};

static bool any_stalled;

/* Once its job has finished, no rank is left to notice that a whole host is frozen. Its kernel
 * still acknowledges what it gets, unlike that of a host which is only out of reach. After an
 * outage a healthy host does that too, while TCP's backoff holds up its answer for as long again.
 */
bool bh_remote_is_frozen(const struct bh_rank *rank)
{
    struct bh_proxy *proxy = rank->proxy;

    if (!rank->job->has_finished || proxy->wire == NULL || proxy->exited || any_stalled)
        return proxy->frozen;
    if (proxy->pinged_at == 0)
        bh_proxy_wire_send_text(proxy->wire, BH_PROXY_PING, "");
    if (proxy->pinged_at == 0 || bh_proxy_wire_is_unacknowledged(proxy->wire, 0))
        proxy->pinged_at = bh_now();
    return proxy->frozen || bh_now() - proxy->pinged_at > bh_proxy_wire_timeout();
}

static void handle_notification(struct bh_proxy *proxy, const struct bh_proxy_wire_message *message)
{
    struct bh_notification notification;

    bh_proxy_wire_unpack(message, &notification, sizeof notification);
    notification.reason[sizeof notification.reason - 1] = '\0';

    if (notification.kind == BH_NOTIFY_SPAWN && message->size > sizeof notification) {
        bh_launch_spawn(proxy, notification.failed, message->bytes + sizeof notification,
                        message->size - sizeof notification);
        return;
    }

    if (notification.kind > BH_NOTIFY_SPAWN) {
        if (message->size == sizeof notification + bh_notification_payload(&notification))
            bh_supervisor_on_notification((const void *)message->bytes);
        return;
    }

    const struct bh_rank *evicted_rank = bh_proc_table_find(&bh_proc_table, notification.failed);

    /* With BULKHEAD_PARTITION=continue the sides of a partition evict each other, and both must go
     * on. Only a side that the launcher cannot reach either is evicted here. */
    if (notification.kind == BH_NOTIFY_EVICTED && bh_settings.partition == BH_PARTITION_CONTINUE &&
        evicted_rank != NULL && strcmp(evicted_rank->host, proxy->rank->host) != 0) {
        if (evicted_rank->proxy->wire != NULL)
            bh_proxy_wire_set_keepalive(evicted_rank->proxy->wire, bh_settings.failure_timeout);
        return;
    }
    bh_supervisor_on_notification(&notification);
}

static void handle_exit(struct bh_proxy *proxy, int wait_status)
{
    const struct bh_rank *rank = proxy->rank;
    bool expected = rank->finalized || rank->evicted || rank->killed_with_job;

    if (proxy->start_failed && rank->job->ordinal == 1)
        bh_supervisor_end(WEXITSTATUS(wait_status), SIGKILL);
    bh_input_acknowledge(&proxy->input, false);
    proxy->exited = true;
    proxy->wait_status = wait_status;
    bh_loop_arm(proxy->exit_timer, expected ? 0 : EXIT_DELAY);
}

static void handle_message(struct bh_proxy *proxy, const struct bh_proxy_wire_message *message)
{
    proxy->pinged_at = 0;
    switch (message->kind) {
    case BH_PROXY_STARTED:
        proxy->rank->pid = bh_proxy_wire_number(message);
        bh_supervisor_report_binding(proxy->rank,
                                     message->bytes + BH_MIN(message->size, sizeof(int32_t)));
        if (++proxy->rank->job->launch->running_count == proxy->rank->job->size)
            bh_detach_release_command();
        break;
    case BH_PROXY_INPUT_TAKEN:
        bh_input_acknowledge(&proxy->input, bh_proxy_wire_number(message) != 0);
        break;
    case BH_PROXY_FAILED:
        if (!proxy->rank->job->launch->reported_start_error)
            bh_output_log("on %s: %s", proxy->rank->host, message->bytes);
        proxy->start_failed = proxy->rank->job->launch->reported_start_error = true;
        break;
    case BH_PROXY_OUTPUT:
    case BH_PROXY_ERROR:
        if (proxy->started)
            bh_stream_feed(proxy->rank->streams[message->kind == BH_PROXY_ERROR], message->bytes,
                           message->size);
        break;
    case BH_PROXY_NOTIFY:
        handle_notification(proxy, message);
        break;
    case BH_PROXY_FROZEN:
        proxy->frozen = bh_proxy_wire_number(message) != 0;
        break;
    case BH_PROXY_EXIT:
        handle_exit(proxy, bh_proxy_wire_number(message));
        break;
    case BH_PROXY_RELAY_DATA:
    case BH_PROXY_RELAY_CLOSE:
        if (proxy->wire != NULL)
            bh_relay_on_message(proxy->wire, message);
        break;
    default:
        break;
    }
}

static void on_messages(struct bufferevent *wire, void *proxy)
{
    struct bh_proxy_wire_message message;

    while (bh_proxy_wire_receive(wire, MAX_MESSAGE_BYTES, &message) == BH_PROXY_RECEIVED) {
        handle_message(proxy, &message);
        free(message.bytes);
    }
    if (bh_output_is_congested()) {
        bufferevent_disable(wire, EV_READ);
        any_stalled = true;
    }
}

void bh_remote_resume_reading(void)
{
    if (!any_stalled)
        return;
    any_stalled = false;
    bh_proc_table_for_each (rank, &bh_proc_table)
        if (rank->proxy->wire != NULL)
            bufferevent_enable(rank->proxy->wire, EV_READ);
}

static void on_disconnect(struct bufferevent *wire BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_proxy *proxy = context;

    bh_remote_rank_disconnect(proxy);
    proxy->rank->is_lost |=
        proxy->started && !proxy->exited; /* at once, since a spawn may follow */
    if (!proxy->exited)
        bh_loop_arm(proxy->exit_timer, EXIT_DELAY);
}

/* Authenticates a client and returns its proxy, or NULL. */
static struct bh_proxy *identify(struct bh_proxy_wire_hello *hello)
{
    struct bh_launch_job *job = bh_proc_table.jobs;

    hello->job[sizeof hello->job - 1] = hello->host[sizeof hello->host - 1] = '\0';
    if (!bh_proxy_wire_is_secret(hello->secret) || bh_proc_table.ending)
        return NULL;
    if (strncmp(hello->version, BH_VERSION, sizeof hello->version) != 0) {
        bh_output_log("%s has another release of Bulkhead; install %s there", hello->host,
                      BH_VERSION);
        bh_supervisor_end(1, SIGKILL);
        return NULL;
    }
    while (job != NULL && job->ordinal != hello->ordinal)
        job = job->next;
    if (job == NULL || hello->rank < 0 || hello->rank >= job->size || job->launch->is_abandoned)
        return NULL;

    struct bh_rank *rank = &job->ranks[hello->rank];

    return rank->proxy->connected || rank->ended || !bh_launch_take_name(job->launch, hello->job)
               ? NULL
               : rank->proxy;
}

static bool admit(struct bufferevent *wire, const struct bh_proxy_wire_message *message)
{
    struct bh_proxy_wire_hello hello;

    bh_proxy_wire_unpack(message, &hello, sizeof hello);

    struct bh_proxy *proxy = message->kind == BH_PROXY_HELLO ? identify(&hello) : NULL;

    if (proxy == NULL)
        return false;
    proxy->connected = true;
    proxy->wire = wire;
    event_del(proxy->exit_timer);
    proxy->rank->local_rank = proxy->rank->job->ordinal == 1
                                  ? bh_placement.ranks[hello.rank].local_rank
                                  : bh_proc_table_free_local_rank(&bh_proc_table, hello.host);
    memcpy(proxy->rank->host, hello.host, sizeof hello.host);
    bufferevent_set_timeouts(wire, NULL, NULL);
    bufferevent_setcb(wire, on_messages, NULL, on_disconnect, proxy);
    if (bh_settings.failure_timeout != 0)
        bh_proxy_wire_set_keepalive(wire, bh_proxy_wire_timeout());
    if (++proxy->rank->job->launch->connected_count == proxy->rank->job->size)
        bh_launch_start_ranks(proxy->rank->job->launch);
    return true;
}

static void on_hello(struct bufferevent *wire, void *context BH_UNUSED)
{
    struct bh_proxy_wire_message message = {0};
    enum bh_proxy_wire_result result =
        bh_proxy_wire_receive(wire, sizeof(struct bh_proxy_wire_hello), &message);

    if (result == BH_PROXY_OVERSIZED || (result == BH_PROXY_RECEIVED && !admit(wire, &message)))
        bufferevent_free(wire);
    free(message.bytes);
}

static void drop_client(struct bufferevent *wire, short what BH_UNUSED, void *context BH_UNUSED)
{
    bufferevent_free(wire);
}

void bh_remote_accept(struct bufferevent *wire)
{
    bufferevent_setcb(wire, on_hello, NULL, drop_client, NULL);
    bufferevent_set_timeouts(wire, &(struct timeval){HELLO_SECONDS}, NULL);
}
