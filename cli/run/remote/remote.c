#include "cli/run/remote/remote.h"

#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/config/restart.h"
#include "cli/run/iof/input.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/detach.h"
#include "cli/run/job/rank_output.h"
#include "cli/run/job/supervisor.h"
#include "cli/run/process/reaper.h"
#include "cli/run/remote/command.h"
#include "cli/run/remote/engine.h"
#include "cli/run/remote/relay.h"
#include "cli/run/remote/spawn_hosts.h"
#include "cli/run/remote/wire.h"
#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each proxy has its own connection, so an exit can overtake the abort or eviction that caused
 * it. */
#define EXIT_DELAY (50 * BH_MILLISECOND)
/* A proxy confirms a kill within milliseconds; after this long its host counts as lost. */
#define KILL_DEADLINE BH_SECOND
/* Enough for prterun to shut down its daemons on the hosts that it can still reach. */
#define TERMINATE_INTERVAL (100 * BH_MILLISECOND)
/* prterun's daemons remove their files only if it ends by itself, or by a signal that it handles.
 */
#define ENGINE_GRACE (3 * BH_SECOND)

enum {
    HELLO_SECONDS = 30, /* for a client to authenticate */
    MAX_MESSAGE_BYTES = 1 << 20
};

struct bh_proxy {
    struct bh_rank *rank;
    struct bufferevent *wire; /* NULL until the proxy connects, and after it is lost */
    struct event *exit_timer;
    struct bh_input_reader input;
    bool pinged; /* and has not answered yet */
    bool connected, started, frozen, exited, start_failed;
    int wait_status;
};

/* The start of one job, through an engine of its own. So a spawn does not depend on an earlier
 * engine, which a crashed node may have ended. */
struct bh_launch {
    struct bh_launch_job *job;
    pid_t engine_pid; /* 0 once it has ended */
    struct bh_stream *engine_streams[2];
    int connected_count, running_count, ended_count;
    bool has_started, is_abandoned, is_terminating, reported_start_error;
    /* Of a spawned job. */
    struct bh_spawn_request request; /* until it has started */
    struct bh_proxy *parent;
    bh_peer_id token; /* for the answers to the parent */
};

static struct {
    bool any_stalled;
    uint64_t queries; /* that the relay has passed on */
    const struct bh_engine *engine;
    char *engine_path, *address;
} remote;

static void signal_engine(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    const struct bh_launch *launch = context;

    if (launch->engine_pid == 0)
        return;
    kill(launch->engine_pid, SIGTERM);
    bh_loop_once(TERMINATE_INTERVAL, signal_engine, context);
}

/* The engine would wait for a lost host, or for proxies that will never be told to start. At the
 * third signal prterun stops waiting, and still removes its files. */
static void terminate_engine_if_stuck(struct bh_launch *launch)
{
    if (launch->is_terminating && launch->ended_count == launch->job->size)
        signal_engine(-1, 0, launch);
}

static void answer_parent(const struct bh_launch *launch, const char *text)
{
    if (launch->parent != NULL && launch->parent->wire != NULL)
        bh_proxy_wire_send_with_text(launch->parent->wire, BH_PROXY_ANSWER, &launch->token,
                                     sizeof launch->token, text);
}

static void disconnect(struct bh_proxy *proxy)
{
    if (proxy->wire != NULL) {
        bh_relay_forget(proxy->wire);
        bufferevent_free(proxy->wire);
    }
    proxy->wire = NULL;
    bh_input_acknowledge(&proxy->input, false);
}

static void deliver_exit(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_proxy *proxy = context;

    if (!proxy->exited && proxy->wire != NULL && bh_output_is_congested()) {
        bh_loop_arm(proxy->exit_timer, KILL_DEADLINE); /* the reply is queued behind output */
        return;
    }
    if (!proxy->exited) {
        proxy->rank->job->launch->is_terminating = true;
        proxy->rank->is_lost |= proxy->started;
        if (proxy->started)
            bh_restart_avoid(bh_placement.hosts.hosts[proxy->rank->host_index].name);
        proxy->wait_status = SIGKILL;
        disconnect(proxy);
        bh_supervisor_evict(proxy->rank, "was lost: its host no longer answers");
    }
    bh_supervisor_on_exit(proxy->rank, proxy->wait_status);
}

static void signal_rank(struct bh_rank *rank, int number)
{
    struct bh_proxy *proxy = rank->proxy;

    if (proxy->exited)
        return;
    if (!proxy->started && (bh_proc_table.ending || number == SIGKILL)) {
        bh_loop_arm(proxy->exit_timer, 0);
    } else if (proxy->wire != NULL) {
        bh_proxy_wire_send_number(proxy->wire, BH_PROXY_SIGNAL, number);
        bh_proxy_wire_flush(proxy->wire); /* the launcher may be about to stop itself */
        if (number == SIGKILL && !event_pending(proxy->exit_timer, EV_TIMEOUT, NULL))
            bh_loop_arm(proxy->exit_timer, KILL_DEADLINE);
    }
}

static void release_rank(struct bh_rank *rank)
{
    struct bh_launch *launch = rank->job->launch;

    if (++launch->ended_count == launch->job->size && launch->has_started)
        answer_parent(launch, "ended");
    terminate_engine_if_stuck(launch);
}

/* Once its job has finished, no rank is left to notice that a whole host is frozen. Its kernel
 * still acknowledges what it gets, unlike that of a host which is only out of reach. */
static bool is_frozen(const struct bh_rank *rank)
{
    struct bh_proxy *proxy = rank->proxy;

    if (!rank->job->has_finished || proxy->wire == NULL || proxy->exited || remote.any_stalled)
        return proxy->frozen;
    if (proxy->pinged)
        return proxy->frozen || !bh_proxy_wire_is_unacknowledged(proxy->wire, 0);
    proxy->pinged = true;
    bh_proxy_wire_send_text(proxy->wire, BH_PROXY_PING, "");
    return proxy->frozen;
}

static void mute_engine(const struct bh_launch *launch)
{
    for (int i = 0; i < 2 && !bh_settings.verbose && launch->engine_streams[i] != NULL; i++)
        bh_stream_mute(launch->engine_streams[i]);
}

/* No rank of the job has started. That ends the launcher if it is the first job, and else the
 * spawn.
 */
static void abandon(struct bh_launch *launch, const char *reason)
{
    char *answer = bh_format("!%s", reason);

    launch->is_abandoned = true;
    if (launch->parent == NULL) {
        bh_stream_drain(launch->engine_streams[0]);
        bh_stream_drain(launch->engine_streams[1]);
        bh_output_log("%s", reason);
        bh_supervisor_end(1, SIGKILL);
    } else {
        mute_engine(launch);
        bh_output_log("%s could not spawn: %s", bh_rank_name(launch->parent->rank).text, reason);
        answer_parent(launch, answer);
        bh_spawn_request_free(&launch->request);
        for (int number = 0; number < launch->job->size; number++) {
            launch->job->ranks[number].killed_with_job = true;
            signal_rank(&launch->job->ranks[number], SIGKILL);
        }
    }
    free(answer);
}

static void fail_to_start(struct bh_launch *launch, const char *cause)
{
    struct bh_rank *missing = launch->job->ranks;

    if (launch->has_started || launch->is_abandoned || bh_proc_table.ending)
        return;
    while (missing->proxy->connected)
        missing++;

    char *reason =
        bh_format("rank %d did not start on %s: %s; %s", missing->number,
                  bh_placement.hosts.hosts[missing->host_index].name, cause, remote.engine->advice);

    /* So that the next spawn goes elsewhere. An engine does not say which host has failed; one on
     * which a rank runs has not. */
    missing->is_lost = true;
    bh_proc_table_for_each (rank, &bh_proc_table)
        missing->is_lost &=
            rank->host_index != missing->host_index || rank->ended || rank->pid == 0;
    abandon(launch, reason);
    free(reason);
}

static void on_reaped(pid_t pid, int wait_status BH_UNUSED)
{
    char cause[32];

    snprintf(cause, sizeof cause, "%s has ended", remote.engine->name);
    for (const struct bh_launch_job *job = bh_proc_table.jobs; job != NULL; job = job->next) {
        if (job->launch->engine_pid == pid) {
            job->launch->engine_pid = 0;
            fail_to_start(job->launch, cause);
        }
    }
}

static void on_startup_timeout(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *launch)
{
    fail_to_start(launch, "BULKHEAD_STARTUP_TIMEOUT has passed");
}

/* The job gets its real name from the engine, through the first proxy to connect. */
static struct bh_launch *add_job(int size)
{
    char *name = bh_proc_table_make_name(&bh_proc_table, "starting");
    struct bh_launch_job *job = bh_proc_table_add_job(&bh_proc_table, name, size);

    free(name);
    job->launch = bh_alloc(sizeof *job->launch);
    job->launch->job = job;
    for (struct bh_rank *rank = job->ranks; rank < job->ranks + size; rank++) {
        rank->proxy = bh_alloc(sizeof *rank->proxy);
        rank->proxy->rank = rank;
        rank->proxy->exit_timer = bh_loop_timer(deliver_exit, rank->proxy);
    }
    return job->launch;
}

static int start_engine(struct bh_launch *launch)
{
    struct bh_process process;
    int error =
        bh_engine_start(remote.engine, remote.engine_path, remote.address, launch->job, &process);

    if (error != 0)
        return error;
    launch->engine_pid = process.pid;
    for (int i = 0; i < 2; i++) {
        launch->engine_streams[i] = bh_stream_open(process.output[i], STDERR_FILENO, "");
        if (!bh_settings.verbose)
            bh_stream_hold(launch->engine_streams[i]); /* it matters only if the start fails */
    }
    if (bh_settings.startup_timeout != 0)
        bh_loop_once(bh_settings.startup_timeout, on_startup_timeout, launch);
    return 0;
}

static void spawn(struct bh_proxy *parent, bh_peer_id token, char *records, size_t size)
{
    struct bh_spawn_request request;
    int error = bh_spawn_request_read(&bh_proc_table, parent->rank, records, size, &request);

    if (error != 0 || bh_proc_table.ending || parent->rank->evicted) {
        char *answer =
            bh_format("!%s", error != 0 ? bh_error_explanation(error) : "the job is ending");

        answer_parent(&(struct bh_launch){.parent = parent, .token = token}, answer);
        bh_spawn_request_free(&request);
        free(answer);
        return;
    }

    struct bh_launch *launch = add_job(request.size);

    launch->request = request;
    launch->parent = parent;
    launch->token = token;
    for (int number = 0; number < request.size; number++)
        launch->job->ranks[number].host_index = request.host_of_rank[number];
    if ((error = start_engine(launch)) != 0)
        abandon(launch, bh_error_explanation(error));
}

static void handle_notification(struct bh_proxy *proxy, const struct bh_proxy_wire_message *message)
{
    struct bh_notification notification;

    bh_proxy_wire_unpack(message, &notification, sizeof notification);
    notification.reason[sizeof notification.reason - 1] = '\0';

    if (notification.kind == BH_NOTIFY_SPAWN && message->size > sizeof notification) {
        spawn(proxy, notification.failed, message->bytes + sizeof notification,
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
    proxy->pinged = false;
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
        remote.any_stalled = true;
    }
}

static void resume_reading(void)
{
    if (!remote.any_stalled)
        return;
    remote.any_stalled = false;
    bh_proc_table_for_each (rank, &bh_proc_table)
        if (rank->proxy->wire != NULL)
            bufferevent_enable(rank->proxy->wire, EV_READ);
}

static void on_disconnect(struct bufferevent *wire BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_proxy *proxy = context;

    disconnect(proxy);
    proxy->rank->is_lost |=
        proxy->started && !proxy->exited; /* at once, since a spawn may follow */
    if (!proxy->exited)
        bh_loop_arm(proxy->exit_timer, EXIT_DELAY);
}

static void send_input(struct bh_input_reader *reader, const void *bytes, size_t size)
{
    bh_proxy_wire_send(bh_container_of(reader, struct bh_proxy, input)->wire, BH_PROXY_INPUT, bytes,
                       size);
}

static void start_rank(struct bh_rank *rank, const struct bh_app *apps, int app)
{
    struct bh_proxy *proxy = rank->proxy;
    bool has_input = rank->job->ordinal == 1 && (bh_options.input_rank == BH_INPUT_ALL ||
                                                 bh_options.input_rank == rank->number);

    if (proxy->wire == NULL)
        return;
    if (!bh_options.detach)
        bh_rank_output_open(rank, -1, -1);
    bh_proxy_send_command(proxy->wire, rank, &apps[app], app, has_input);
    proxy->started = true;
    proxy->input.deliver = send_input;
    if (has_input)
        bh_input_subscribe(&proxy->input);
}

/* All proxies have connected. */
static void start_job(struct bh_launch *launch)
{
    const struct bh_app *apps = launch->parent != NULL ? launch->request.apps : bh_options.apps;
    struct bh_launch_job *job = launch->job;
    char number[16];
    int error = bh_options.detach ? bh_detach_add_job(job) : 0;

    if (error != 0) {
        abandon(launch, bh_error_explanation(error));
        return;
    }
    launch->has_started = true;
    if (!bh_options.detach)
        bh_reaper_add_job(job->number);
    mute_engine(launch); /* it would only print that it ends the job, which it no longer can */
    for (int app = 0, rank = 0; rank < job->size; app++)
        for (int i = 0; i < apps[app].count; i++)
            start_rank(&job->ranks[rank++], apps, app);
    bh_spawn_request_free(&launch->request);
    snprintf(number, sizeof number, "%x", job->number);
    answer_parent(launch, number);
    if (launch->parent == NULL)
        bh_supervisor_begin();
}

/* Whether the job may have that name, whose hash is its number. */
static bool take_name(struct bh_launch *launch, const char *name)
{
    const struct bh_launch_job *other = bh_proc_table_find_job(&bh_proc_table, bh_job_number(name));

    if (other != NULL && other != launch->job) {
        char *reason =
            bh_format("%s is not started: another job has the same id; spawn again", name);

        abandon(launch, reason);
        free(reason);
        return false;
    }
    bh_launch_job_set_name(launch->job, name);
    return true;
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

    return rank->proxy->connected || rank->ended || !take_name(job->launch, hello->job)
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
        start_job(proxy->rank->job->launch);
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

static void on_connection(struct bufferevent *wire)
{
    bufferevent_setcb(wire, on_hello, NULL, drop_client, NULL);
    bufferevent_set_timeouts(wire, &(struct timeval){HELLO_SECONDS}, NULL);
}

static bool can_answer(const struct bh_rank *rank)
{
    return rank->proxy->wire != NULL && !rank->proxy->exited && !rank->evicted &&
           !rank->finalized && rank->mpi_pid != 0;
}

/* The next is far from the last, so that a host that is frozen gets few of a client's attempts. */
static struct bufferevent *choose_rank_to_ask(bh_peer_id *id)
{
    enum {
        STRIDE = 1000003 /* a prime, so that each rank has its turn */
    };
    uint64_t count = 0, turn;

    bh_proc_table_for_each (rank, &bh_proc_table)
        count += can_answer(rank);
    turn = remote.queries++ * STRIDE % BH_MAX(count, 1);
    bh_proc_table_for_each (rank, &bh_proc_table) {
        if (can_answer(rank) && turn-- == 0) {
            *id = bh_peer_id_of(rank->job->number, rank->number);
            return rank->proxy->wire;
        }
    }
    return NULL;
}

static void open_relay(int job_dir)
{
    bh_reaper_add_relay(bh_proc_table.jobs->number);
    bh_relay_listen(job_dir, choose_rank_to_ask);
}

int bh_remote_run(void)
{
    static const struct bh_launch_backend backend = {
        signal_rank, release_rank, is_frozen, on_reaped, resume_reading, ENGINE_GRACE, open_relay};
    int error = bh_engine_choose(&remote.engine, &remote.engine_path);

    if (error == 0)
        error = bh_process_check_descriptors(bh_placement.size,
                                             BH_REMOTE_DESCRIPTORS + bh_rank_output_descriptors());
    if (error != 0) {
        bh_log("%s", bh_error_explanation(error));
        return bh_process_failure_status(error);
    }
    /* The job may lie on one host, and spawn on another. */
    if (bh_placement.hosts.count > 1 && getenv("BULKHEAD_NETWORK_SCOPE") == NULL)
        setenv("BULKHEAD_REACH", "network", 0);
    if (bh_options.initial_errhandler != NULL)
        setenv("BULKHEAD_INITIAL_ERRHANDLER", bh_options.initial_errhandler, 1);
    bh_output_init(bh_placement.size == 1);
    bh_supervisor_init(&backend);
    remote.address = bh_proxy_wire_listen(remote.engine == &bh_local_engine, on_connection);

    struct bh_launch *first = add_job(bh_placement.size);

    for (int number = 0; number < bh_placement.size; number++)
        first->job->ranks[number].host_index = bh_placement.ranks[number].host;
    if ((error = start_engine(first)) != 0)
        bh_supervisor_fail_to_start(error);
    return bh_supervisor_run();
}
