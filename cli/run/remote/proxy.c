/* `bulkhead proxy`: what the engine starts in place of each rank of a job on several hosts.
 *
 * prterun kills all that it started when it loses one host, and its exit status says nothing about
 * failures. So the process that it starts is only a placeholder. That forks the proxy, in a session
 * of its own, which starts the rank, relays its output, notifications and exit to the launcher, and
 * forwards signals.
 *
 * The launcher sends the command. The proxy of a detached job goes on without the launcher. */
#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/config/options.h"
#include "cli/run/config/preflight.h"
#include "cli/run/iof/input.h"
#include "cli/run/job/notify.h"
#include "cli/run/job/record.h"
#include "cli/run/process/binding.h"
#include "cli/run/process/oom.h"
#include "cli/run/process/process.h"
#include "cli/run/process/reaper.h"
#include "cli/run/remote/engine.h"
#include "cli/run/remote/pmix_forward.h"
#include "cli/run/remote/relay.h"
#include "cli/run/remote/wire.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BACKLOG_BYTES = 256 << 10,
    CHECKS_PER_TIMEOUT = 4,
    MAX_MESSAGE_BYTES = 1 << 20 /* beyond the kernel's limit for one argument */
};

static struct {
    struct bufferevent *wire; /* NULL once the launcher is lost */
    struct event *outputs[2];
    struct bh_input_pipe input;
    struct bh_app app;
    char *cpu_list;
    char **files;      /* of a detached job; see BH_PROXY_FILE */
    int record;        /* -1 unless such a rank has started */
    bh_peer_id spawn;  /* the token of the latest request */
    int frozen_checks; /* in a row, without a launcher */
    int placeholder; /* pipe; a byte makes the placeholder exit with 0, end of file with SIGKILL */
    pid_t pid, mpi_pid;
    bool finalized, ended, grace_expired;
    bool has_shut_down; /* its direction of the wire */
    int32_t was_frozen; /* as last sent to the launcher */
} proxy = {.record = -1};

static size_t backlog(void)
{
    return proxy.wire != NULL ? evbuffer_get_length(bufferevent_get_output(proxy.wire)) : 0;
}

static void send_to_launcher(enum bh_proxy_wire_kind kind, const void *bytes, size_t size)
{
    if (proxy.wire != NULL && !proxy.has_shut_down)
        bh_proxy_wire_send(proxy.wire, kind, bytes, size);
}

static size_t relay_output(int which)
{
    char bytes[BH_READ_BYTES];

    if (proxy.outputs[which] == NULL)
        return 0;

    ssize_t size = read(event_get_fd(proxy.outputs[which]), bytes, sizeof bytes);

    if (size > 0) {
        send_to_launcher(which == 0 ? BH_PROXY_OUTPUT : BH_PROXY_ERROR, bytes, (size_t)size);
        return (size_t)size;
    }
    if (size == 0 || errno != EAGAIN) {
        event_free(proxy.outputs[which]);
        proxy.outputs[which] = NULL;
    }
    return 0;
}

static void drain_output(void)
{
    for (int which = 0; which < 2; which++)
        for (size_t total = 0, size = 1; size > 0 && total < BH_PIPE_BYTES; total += size)
            size = relay_output(which);
}

static void on_output(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct event **output = context;

    if (backlog() > BACKLOG_BYTES)
        event_del(*output);
    else
        relay_output((int)(output - proxy.outputs));
}

static void release_placeholder(void)
{
    if (proxy.placeholder < 0)
        return;
    if (proxy.finalized && write(proxy.placeholder, "", 1) < 0)
        bh_debug(BH_LOG_LAUNCHER, "the engine has ended before this rank");
    close(proxy.placeholder);
    proxy.placeholder = -1;
}

static void check_finished(void)
{
    if (proxy.grace_expired)
        bh_reaper_kill_all();
    /* The engine, too, drops the rank's connection when the placeholder ends. */
    if (!proxy.ended || (bh_pmix_forward_is_open() && !proxy.grace_expired))
        return;
    release_placeholder();
    if (bh_reaper_has_children())
        return;
    drain_output();
    if (proxy.wire == NULL) {
        event_base_loopbreak(bh_loop);
    } else if (backlog() == 0 && !proxy.has_shut_down) {
        /* The launcher closes first. Any message to a closed socket would reset the connection, and
         * drop the output and the exit that are still under way. */
        proxy.has_shut_down = true;
        bh_relay_forget(proxy.wire);
        shutdown(bufferevent_getfd(proxy.wire), SHUT_WR);
    }
}

static void kill_all(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    proxy.grace_expired = true;
    proxy.ended |= proxy.pid == 0;
    check_finished();
}

static void refuse_spawn(void)
{
    bh_notify_server_answer(proxy.spawn, "!the launcher has gone");
}

static void on_launcher_lost(struct bufferevent *source, short what BH_UNUSED,
                             void *context BH_UNUSED)
{
    bh_relay_forget(source);
    bufferevent_free(source);
    proxy.wire = NULL;
    if (proxy.record < 0) {
        kill_all(-1, 0, NULL);
        return;
    }
    refuse_spawn();
    check_finished();
}

static void finish(int wait_status)
{
    proxy.ended = true;
    bh_notify_server_drain();
    drain_output();
    send_to_launcher(BH_PROXY_EXIT, &wait_status, sizeof wait_status);
    if (proxy.record >= 0)
        bh_record_add(proxy.record, BH_RECORD_EXIT, 0, wait_status);
    if (!proxy.finalized && proxy.pid != 0)
        bh_process_kill_wrapped(proxy.pid, proxy.mpi_pid, WIFSIGNALED(wait_status));
    bh_pmix_forward_stop();
    bh_loop_once(BH_EXIT_GRACE, kill_all, NULL);
}

static void on_notification(const struct bh_notification *notification)
{
    if (notification->kind == BH_NOTIFY_STARTED)
        proxy.mpi_pid = notification->value;
    if (notification->kind == BH_NOTIFY_STARTED || notification->kind == BH_NOTIFY_FINALIZED)
        proxy.finalized = notification->kind == BH_NOTIFY_FINALIZED;
    if (notification->kind == BH_NOTIFY_SPAWN) {
        proxy.spawn = notification->failed;
        if (proxy.wire == NULL)
            refuse_spawn();
    } else if (proxy.record >= 0 && notification->kind < BH_NOTIFY_SPAWN) {
        bh_record_add(proxy.record, notification->kind, notification->failed, notification->value);
    }
    drain_output(); /* so that earlier output arrives first */
    send_to_launcher(BH_PROXY_NOTIFY, notification,
                     sizeof *notification + bh_notification_payload(notification));
}

static void check_rank(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    int32_t frozen =
        !proxy.ended && bh_process_is_frozen(proxy.mpi_pid != 0 ? proxy.mpi_pid : proxy.pid);

    if (proxy.wire != NULL && bh_proxy_wire_is_unacknowledged(proxy.wire, bh_proxy_wire_timeout()))
        on_launcher_lost(proxy.wire, 0, NULL);
    if (frozen != proxy.was_frozen)
        send_to_launcher(BH_PROXY_FROZEN, &frozen, sizeof frozen);
    proxy.was_frozen = frozen;
    /* Two failure timeouts, by when the others have evicted it. */
    proxy.frozen_checks = frozen && proxy.wire == NULL ? proxy.frozen_checks + 1 : 0;
    if (proxy.frozen_checks > 2 * CHECKS_PER_TIMEOUT)
        bh_process_signal(proxy.pid, SIGKILL);
    bh_loop_once(bh_settings.failure_timeout / CHECKS_PER_TIMEOUT, check_rank, NULL);
}

/* Returns the rank's BULKHEAD_LAUNCHER, which also tells it to spawn through here. */
static char *start_notify_server(void)
{
    char *own = bh_notify_server_init(on_notification), *assignment = bh_format("%s proxy", own);

    free(own);
    return assignment;
}

static void set_variable(char *assignment)
{
    const char *name = strsep(&assignment, "=");

    if (assignment != NULL)
        setenv(name, assignment, 1);
}

static void relay_answer(const struct bh_proxy_wire_message *message)
{
    bh_peer_id token;

    bh_proxy_wire_unpack(message, &token, sizeof token);
    bh_notify_server_answer(token, message->bytes + BH_MIN(message->size, sizeof token));
}

static void on_input_taken(struct bh_input_pipe *pipe BH_UNUSED, bool wants_more)
{
    send_to_launcher(BH_PROXY_INPUT_TAKEN, &(int32_t){wants_more}, sizeof(int32_t));
}

static int start_process(const struct bh_proxy_wire_start *start, const struct bh_binding *binding,
                         struct bh_process *process)
{
    char *path = NULL, *address = start_notify_server();
    struct bh_process_spec spec = {.argv = proxy.app.argv,
                                   .directory = proxy.app.directory,
                                   .cpus = binding->is_bound ? &binding->cpus : NULL,
                                   .input =
                                       start->has_input ? bh_input_pipe_open(&proxy.input) : -1,
                                   .wants_terminal = start->wants_terminal,
                                   .await_exec = true};
    int error = bh_process_find(proxy.app.argv[0], proxy.app.directory, &path);

    proxy.input.on_taken = on_input_taken;
    bh_argv_add_all(&spec.environment, environ);
    bh_argv_assign(&spec.environment, address);
    bh_binding_add_variables(binding, &spec.environment);
    bh_pmix_forward_start(spec.environment, check_finished);
    spec.path = path;
    if (error == 0 && bh_argv_count(proxy.files) == 3) {
        memcpy(spec.output_paths, proxy.files, sizeof spec.output_paths);
        error = (proxy.record = bh_record_open(proxy.files[2])) < 0 ? errno : 0;
    }
    if (error == 0)
        error = bh_process_start(&spec, process);
    if (spec.input >= 0)
        close(spec.input);
    bh_argv_free(spec.environment);
    free(address);
    free(path);
    return error;
}

static void send_started(const struct bh_binding *binding)
{
    char *text = bh_binding_describe(binding);

    bh_proxy_wire_send_with_text(proxy.wire, BH_PROXY_STARTED, &(int32_t){proxy.pid},
                                 sizeof(int32_t), text);
    free(text);
}

static void start_rank(const struct bh_proxy_wire_message *message)
{
    struct bh_proxy_wire_start start;
    struct bh_process process;
    struct bh_binding binding;

    bh_proxy_wire_unpack(message, &start, sizeof start);
    bh_settings_load(); /* the launcher has checked them */

    int error = bh_preflight(), status = BH_EXIT_USAGE;

    if (error == 0)
        error = bh_binding_choose(&start.binding, proxy.cpu_list, start.local_rank,
                                  start.local_size, &binding);
    if (error == 0) {
        error = start_process(&start, &binding, &process);
        status = bh_process_failure_status(error);
    }
    if (error != 0) {
        bh_proxy_wire_send_text(proxy.wire, BH_PROXY_FAILED, bh_error_explanation(error));
        finish(W_EXITCODE(status, 0));
        return;
    }
    proxy.pid = process.pid;
    send_started(&binding);
    for (int which = 0; which < 2 && proxy.record < 0; which++) {
        evutil_make_socket_nonblocking(process.output[which]);
        proxy.outputs[which] =
            bh_loop_watch(process.output[which], on_output, &proxy.outputs[which]);
    }
    if (bh_settings.failure_timeout != 0) {
        bh_proxy_wire_set_keepalive(proxy.wire, bh_proxy_wire_timeout());
        check_rank(-1, 0, NULL);
    }
}

static void signal_rank(int number)
{
    if (proxy.pid != 0 && !proxy.ended)
        bh_process_signal(proxy.pid, number);
}

static void handle_message(const struct bh_proxy_wire_message *message)
{
    if (message->kind == BH_PROXY_ARGUMENT)
        bh_argv_add(&proxy.app.argv, message->bytes);
    else if (message->kind == BH_PROXY_VARIABLE)
        set_variable(message->bytes);
    else if (message->kind == BH_PROXY_DIRECTORY)
        proxy.app.directory = bh_strdup(message->bytes);
    else if (message->kind == BH_PROXY_CPU_LIST)
        proxy.cpu_list = bh_strdup(message->bytes);
    else if (message->kind == BH_PROXY_FILE)
        bh_argv_add(&proxy.files, message->bytes);
    else if (message->kind == BH_PROXY_INPUT)
        bh_input_pipe_write(&proxy.input, message->bytes, message->size);
    else if (message->kind == BH_PROXY_ANSWER)
        relay_answer(message);
    else if (message->kind == BH_PROXY_PING)
        send_to_launcher(BH_PROXY_FROZEN, &proxy.was_frozen, sizeof proxy.was_frozen);
    else if (message->kind == BH_PROXY_START)
        start_rank(message);
    else if (message->kind >= BH_PROXY_RELAY_OPEN)
        bh_relay_on_message(proxy.wire, message);
    else if (message->kind == BH_PROXY_SIGNAL)
        signal_rank(bh_proxy_wire_number(message));
}

static void on_messages(struct bufferevent *source, void *context BH_UNUSED)
{
    struct bh_proxy_wire_message message;

    while (bh_proxy_wire_receive(source, MAX_MESSAGE_BYTES, &message) == BH_PROXY_RECEIVED) {
        if (!proxy.has_shut_down)
            handle_message(&message);
        free(message.bytes);
    }
}

static void on_sent(struct bufferevent *source BH_UNUSED, void *context BH_UNUSED)
{
    for (int which = 0; which < 2; which++)
        if (proxy.outputs[which] != NULL)
            event_add(proxy.outputs[which], NULL);
    check_finished();
}

static void on_signal(int number)
{
    int wait_status;

    if (number != SIGCHLD) {
        signal_rank(number);
        return;
    }
    for (pid_t child; (child = waitpid(-1, &wait_status, WNOHANG)) > 0;)
        if (child == proxy.pid && !proxy.ended)
            finish(bh_oom_mark(wait_status));
    bh_reaper_prune();
    check_finished();
}

static void run_proxy(int fd, const struct bh_proxy_wire_hello *hello)
{
    int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);

    /* prterun waits for these to close. */
    dup2(nothing, STDOUT_FILENO);
    dup2(nothing, STDERR_FILENO);
    close(nothing);
    setsid();
    bh_process_raise_limits();
    bh_reaper_init(true);
    bh_loop_init(on_signal);
    bh_oom_init();
    proxy.wire = bh_proxy_wire_open(fd);
    bufferevent_setcb(proxy.wire, on_messages, on_sent, on_launcher_lost, NULL);
    bh_proxy_wire_send(proxy.wire, BH_PROXY_HELLO, hello, sizeof *hello);
    event_base_dispatch(bh_loop);
    bh_reaper_fini();
}

/* A stopped proxy would hold up its rank's output and exit. Ranks are stopped through it. */
static void continue_proxy(int number BH_UNUSED, siginfo_t *info, void *context BH_UNUSED)
{
    if (info->si_code == CLD_STOPPED)
        kill(info->si_pid, SIGCONT);
}

/* Ranks in MPI_Init depend on prterun's failure event, which it raises only for a process that a
 * signal killed. Slurm raises none, and kills the proxy when the last placeholder of its host ends.
 */
static int run_placeholder(int fd, pid_t child, bool is_under_slurm)
{
    char finalize;

    sigaction(
        SIGCHLD,
        &(struct sigaction){.sa_sigaction = continue_proxy, .sa_flags = SA_SIGINFO | SA_RESTART},
        NULL);
    if (is_under_slurm)
        waitpid(child, NULL, 0);
    else if (read(fd, &finalize, 1) != 1)
        raise(SIGKILL);
    return 0;
}

/* `bulkhead proxy --count LEVEL WIDTH`, as a rank: what the launcher needs for ppr and SPAN. */
static int print_objects(char **argv)
{
    struct bh_binding_policy policy = {0};
    const char *rank = getenv("BULKHEAD_RANK");

    if (rank == NULL || !bh_parse_int(argv[0], BH_LEVEL_HWTHREAD, BH_LEVEL_GPU, &policy.map) ||
        !bh_parse_int(argv[1], 0, BH_MAX_RANKS, &policy.map_width))
        bh_usage_error("`bulkhead proxy` is started by `bulkhead run --host`; use that");
    printf("%s %d\n", rank, bh_binding_objects(&policy));
    return 0;
}

int bh_command_proxy(int argc, char **argv)
{
    const char *address = getenv("BULKHEAD_LAUNCHER"), *nspace = getenv("PMIX_NAMESPACE"),
               *rank = getenv("PMIX_RANK");
    struct bh_proxy_wire_hello hello = {.version = BH_VERSION, .ordinal = 1};
    int ends[2], size;

    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        puts("Usage: bulkhead proxy [JOB]\n\n"
             "Starts one rank of a job on several hosts, and connects it to the launcher. It is\n"
             "started by `bulkhead run --host`, not by hand. Also `bulkhead keeper`.");
        return 0;
    }
    if (argc == 4 && strcmp(argv[1], "--count") == 0)
        return print_objects(argv + 2);
    if (argc > 3 && strcmp(argv[1], "--engine") == 0 && bh_parse_int(argv[2], 1, UINT16_MAX, &size))
        return bh_local_engine_run(size, argv + 3);
    if (address == NULL || nspace == NULL || rank == NULL ||
        !bh_parse_int(rank, 0, BH_MAX_RANKS, &hello.rank) ||
        (argc > 1 && (argc > 2 || !bh_parse_int(argv[1], 1, INT32_MAX, &hello.ordinal))))
        bh_usage_error("`bulkhead %s` is started by `bulkhead run --host`; use that", argv[0]);
    snprintf(hello.job, sizeof hello.job, "%s", nspace);
    gethostname(hello.host, sizeof hello.host - 1);

    int fd = bh_proxy_wire_connect(address, hello.secret);

    if (fd < 0)
        bh_die("%s cannot reach the launcher at %.*s; let TCP through from there", hello.host,
               (int)strcspn(address, "/"), address);

    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (child < 0)
        bh_die("%s cannot start a rank: %s", hello.host, bh_explain_errno(errno));
    if (child > 0) {
        close(fd);
        close(ends[1]);
        return run_placeholder(ends[0], child, bh_starts_with(nspace, "slurm."));
    }
    close(ends[0]);
    proxy.placeholder = ends[1];
    run_proxy(fd, &hello);
    return 0;
}
