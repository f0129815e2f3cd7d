#include "cli/run/job/supervisor.h"

#include "cli/common/argv.h"
#include "cli/common/launch_status.h"
#include "cli/common/loop.h"
#include "cli/run/config/options.h"
#include "cli/run/iof/output.h"
#include "cli/run/iof/writer.h"
#include "cli/run/job/detach.h"
#include "cli/run/job/diagnosis.h"
#include "cli/run/job/events.h"
#include "cli/run/job/injection.h"
#include "cli/run/job/launch_progress.h"
#include "cli/run/job/notify.h"
#include "cli/run/process/oom.h"
#include "cli/run/process/process.h"
#include "cli/run/process/reaper.h"
#include "cli/run/process/task.h"
#include "runtime/util/assert.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ranks broadcast an abort within milliseconds; those left after this long are killed. */
#define ABORT_GRACE (250 * BH_MILLISECOND)

/* For the report on a job that is being ended. */
#define LEAST_REPORT_LIMIT (4 * BH_SECOND)
#define REPORT_LIMIT (30 * BH_SECOND)

/* Whoever sends SIGTERM may follow it with SIGKILL, and the ranks need that time to save work. */
#define SIGTERM_DELAY BH_MIN(bh_options.grace / 4, REPORT_LIMIT)

struct bh_proc_table bh_proc_table;

static struct {
    const struct bh_launch_backend *backend;
    struct event *kill_timer, *reap_timer, *stop_timer;
    struct event *term_timer;     /* pending while the ranks' SIGTERM waits for a report */
    bool has_begun, is_overruled; /* the launcher has ended the job, for no failure of a rank */
    bool grace_expired, reaping, lingering, output_failed;
    bool has_exited;  /* the job; only tasks are left */
    int interruption; /* the signal that is ending the launcher */
    char *cause;      /* why the launcher ends the job, if it does */
} supervisor;

static void signal_all(int number)
{
    bh_proc_table_for_each (rank, &bh_proc_table)
        if (!rank->ended)
            supervisor.backend->signal(rank, number);
}

static int output_error(void)
{
    int error = bh_writer_error(STDOUT_FILENO);

    return error != 0 && error != EPIPE ? error : bh_writer_error(BH_WRITER_FILES);
}

/* Returns whether there was a new error to report. */
static bool report_output_error(void)
{
    int error = output_error();

    if (error == 0 || supervisor.output_failed)
        return false;
    supervisor.output_failed = true;
    bh_output_log("cannot write the job's output, and drop it: %s", bh_explain_errno(error));
    return true;
}

static void check_finished(void)
{
    if (supervisor.reaping)
        bh_reaper_kill_all();
    if (!bh_proc_table_has_ended(&bh_proc_table))
        return;
    bh_injection_end();
    if (bh_reaper_has_children()) {
        if (!supervisor.lingering && !bh_proc_table.ending)
            bh_loop_arm(supervisor.kill_timer, BH_EXIT_GRACE);
        supervisor.lingering = true;
        return;
    }
    bh_output_drain();
    /* A reader that has stopped reading must not keep an interrupted launcher alive. */
    if ((bh_writer_backlog() == 0 && !report_output_error()) ||
        (supervisor.interruption != 0 && supervisor.grace_expired))
        event_base_loopbreak(bh_loop);
}

static void start_reaping(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED,
                          void *context BH_UNUSED)
{
    supervisor.reaping = true;
    check_finished();
}

static void kill_all(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    bh_loop_arm(supervisor.reap_timer,
                supervisor.grace_expired ? 0 : supervisor.backend->exit_grace);
    supervisor.grace_expired = true;
    signal_all(SIGSTOP);
    signal_all(SIGKILL);
    check_finished();
}

static void mark_ending(int status, int signal)
{
    bh_trace(BH_LOG_LAUNCHER, "end the job: status %d, signal %d", status, signal);
    supervisor.is_overruled = signal != 0 && bh_proc_table.fatal_failure == NULL;
    bh_proc_table_end(&bh_proc_table, status);
    bh_task_cancel(BH_TASKS_WATCHDOG);
}

static void signal_end(int signal)
{
    if (signal != 0) {
        /* Stopped first, so that no rank detects the others' exits and starts to recover. */
        signal_all(SIGSTOP);
        signal_all(signal);
        signal_all(SIGCONT);
    }
    bh_loop_arm(supervisor.kill_timer,
                signal != 0 && signal != SIGKILL ? bh_options.grace : ABORT_GRACE);
}

void bh_supervisor_end(int status, int signal)
{
    if (bh_proc_table.ending)
        return;
    mark_ending(status, signal);
    signal_end(signal);
}

static void terminate(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    signal_end(SIGTERM);
}

static void stop_waiting_for_report(void)
{
    if (evtimer_pending(supervisor.term_timer, NULL))
        bh_loop_arm(supervisor.term_timer, 0);
}

/* The ranks get SIGTERM once the report is made, or after `delay`. What they have answered by then
 * is still written up. */
static void report_and_end(int status, int64_t delay)
{
    int64_t limit = BH_MAX(delay, LEAST_REPORT_LIMIT);

    mark_ending(status, SIGTERM);
    if (delay == 0 || !bh_proc_table.uses_mpi || bh_proc_table_has_ended(&bh_proc_table)) {
        signal_end(SIGTERM);
        return;
    }
    bh_loop_arm(supervisor.term_timer, delay);
    /* Each of the report's two commands may wait twice for a frozen rank. */
    bh_diagnosis_report(bh_proc_table.jobs->number, supervisor.cause, BH_MIN(delay / 2, limit / 6),
                        limit, stop_waiting_for_report);
}

void bh_supervisor_abort(struct bh_rank *rank, int status)
{
    if (bh_proc_table.ending || rank->evicted)
        return;
    bh_stream_drain(rank->streams[0]);
    bh_stream_drain(rank->streams[1]);
    if (bh_proc_table.fatal_failure == NULL)
        bh_output_log("%s aborted the job with code %d", bh_rank_name(rank).text, status);
    bh_supervisor_end(bh_abort_status(status), 0);
}

static void journal_exit_cause(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_rank *rank = context;

    if (rank->exit_cause != NULL)
        bh_events_add_exit_cause(rank, rank->exit_cause);
    free(rank->exit_cause);
    rank->exit_cause = NULL;
}

/* A running rank has failed, so the ranks that are stopped now are not part of a suspended job. */
static void mark_stopped_ranks(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED,
                               void *context BH_UNUSED)
{
    bh_proc_table_for_each (rank, &bh_proc_table)
        if (!rank->ended && supervisor.backend->is_frozen(rank))
            rank->stopped = rank->stopped_alone = true;
}

/* --abort-on-failure. A survivor may exit over the failure before the failed rank is reaped. */
static void end_for_failure(struct bh_rank *failed)
{
    bh_proc_table_for_each (rank, &bh_proc_table)
        if (rank->reported_failed && !failed->reported_failed)
            failed = rank;
    if (bh_proc_table.fatal_failure == NULL)
        bh_proc_table.fatal_failure = failed;
    supervisor.cause = bh_format("%s failed, under --abort-on-failure", bh_rank_name(failed).text);
    bh_supervisor_end(1, SIGTERM);
}

static void announce(struct bh_rank *rank, const char *how)
{
    int alive = bh_proc_table_count_alive(&bh_proc_table);

    bh_assert(rank->ended || rank->evicted);
    if (rank->announced)
        return;
    rank->announced = true;
    rank->exit_cause = bh_strdup(how);
    if (!rank->stopped)
        bh_loop_arm(supervisor.stop_timer, BH_RECOVERY_PAUSE);
    bh_loop_once(BH_RECOVERY_PAUSE, journal_exit_cause, rank);
    if (bh_options.abort_on_failure && !bh_proc_table.ending && alive > 0 &&
        bh_proc_table_is_failure(&bh_proc_table, rank)) {
        bh_output_log("%s %s; ending the job", bh_rank_name(rank).text, how);
        end_for_failure(rank);
    } else if (bh_proc_table.ending || alive == 0 || rank->finalized || !bh_proc_table.uses_mpi)
        bh_output_log("%s %s", bh_rank_name(rank).text, how);
    else
        bh_output_log("%s %s; %d rank%s", bh_rank_name(rank).text, how, alive,
                      alive == 1 ? " continues" : "s continue");
}

static void announce_exit(struct bh_rank *rank, int wait_status)
{
    const char *name = WIFSIGNALED(wait_status) ? sigabbrev_np(WTERMSIG(wait_status)) : NULL;
    const char *when = rank->finalized ? " after MPI_Finalize" : "";
    char how[96];

    if ((wait_status & BH_WAIT_OUT_OF_MEMORY) != 0)
        snprintf(how, sizeof how, "was killed by SIGKILL from the kernel's out-of-memory killer%s",
                 when);
    else if (name != NULL)
        snprintf(how, sizeof how, "was killed by SIG%s%s%s", name,
                 WCOREDUMP(wait_status) ? " (core dumped)" : "", when);
    else if (WIFSIGNALED(wait_status))
        snprintf(how, sizeof how, "was killed by signal %d%s", WTERMSIG(wait_status), when);
    else if (rank->mpi_pid != 0)
        snprintf(how, sizeof how, "exited with status %d without MPI_Finalize", rank->status);
    else
        snprintf(how, sizeof how, "exited with status %d%s", rank->status,
                 bh_proc_table.uses_mpi ? " before MPI_Init" : "");
    announce(rank, how);
}

void bh_supervisor_on_exit(struct bh_rank *rank, int wait_status)
{
    if (rank->ended)
        return;
    bh_trace(BH_LOG_LAUNCHER, "rank %d of job %d exited: wait status %x", rank->number,
             rank->job->ordinal, wait_status);
    bh_proc_table_note_exit(&bh_proc_table, rank, wait_status);
    supervisor.backend->release(rank);
    bh_launch_progress_update();
    bh_stream_drain(rank->streams[0]);
    bh_stream_drain(rank->streams[1]);
    if (bh_proc_table_is_failure(&bh_proc_table, rank) ||
        (WIFSIGNALED(wait_status) && !rank->killed_with_job))
        announce_exit(rank, wait_status);
    bh_diagnosis_explain_crash(rank, wait_status);
    check_finished();
}

void bh_supervisor_evict(struct bh_rank *rank, const char *how)
{
    if (rank->ended || rank->evicted)
        return;
    bh_trace(BH_LOG_LAUNCHER, "evict rank %d of job %d", rank->number, rank->job->ordinal);
    bh_proc_table_note_eviction(&bh_proc_table, rank);
    if (rank->evicted) {
        bh_stream_drain(rank->streams[0]);
        bh_stream_drain(rank->streams[1]);
        announce(rank, how);
    }
    supervisor.backend->signal(rank, SIGKILL);
}

static void on_started(struct bh_rank *sender, pid_t pid)
{
    sender->mpi_pid = pid;
    sender->finalized = false;
    bh_launch_progress_update();
    if (bh_proc_table.uses_mpi)
        return;
    bh_proc_table.uses_mpi = true;
    bh_proc_table_for_each (rank, &bh_proc_table)
        if (bh_proc_table_is_failure(&bh_proc_table, rank))
            announce_exit(rank, 0); /* those with any other status are announced already */
}

static void on_failure_notification(struct bh_rank *failed,
                                    const struct bh_notification *notification)
{
    if (notification->kind == BH_NOTIFY_EVICTED) {
        char *how = bh_format("was evicted: %s", notification->reason);

        bh_supervisor_evict(failed, how);
        free(how);
    } else {
        bh_proc_table_note_failure(&bh_proc_table, failed, notification->kind);
    }
}

void bh_supervisor_on_notification(const struct bh_notification *notification)
{
    struct bh_rank *sender = bh_proc_table_find(&bh_proc_table, notification->sender);
    struct bh_rank *failed = bh_proc_table_find(&bh_proc_table, notification->failed);

    bh_trace(BH_LOG_LAUNCHER, "notification %d from %x about %x", notification->kind,
             notification->sender, notification->failed);
    /* Ignore an evicted rank, such as one on the minority side of a partition. */
    if (sender == NULL || sender->evicted)
        return;
    if (notification->kind == BH_NOTIFY_STARTED)
        on_started(sender, notification->value);
    else if (notification->kind == BH_NOTIFY_FINALIZED)
        sender->finalized = true;
    else if (notification->kind == BH_NOTIFY_ABORT)
        bh_supervisor_abort(sender, notification->value);
    else if (notification->kind == BH_NOTIFY_CRASH)
        bh_diagnosis_keep_crash(sender, notification);
    else if (notification->kind == BH_NOTIFY_EVENTS)
        bh_events_receive(notification);
    else if (failed != NULL)
        on_failure_notification(failed, notification);
}

static void reap_children(void)
{
    bool has_paused = false;
    int wait_status;
    pid_t pid;

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        /* The ranks find a death themselves, and reporting it would take a core from them. */
        if (WIFSIGNALED(wait_status) && bh_proc_table.uses_mpi && !bh_proc_table.ending &&
            !has_paused) {
            nanosleep(&(struct timespec){.tv_nsec = BH_RECOVERY_TIME}, NULL);
            has_paused = true;
        }
        bh_notify_server_drain();
        if (!bh_task_on_reaped(pid, wait_status))
            supervisor.backend->reaped(pid, wait_status);
    }
    bh_reaper_prune();
    check_finished();
}

static void interrupt(int number)
{
    bool again = supervisor.interruption != 0;

    supervisor.interruption = number;
    if (!bh_proc_table.ending) {
        bh_output_log("ending the job on SIG%s", sigabbrev_np(number));
        supervisor.cause = bh_format("the launcher got SIG%s", sigabbrev_np(number));
        if (number == SIGTERM)
            report_and_end(128 + number, SIGTERM_DELAY);
    } else if (bh_task_count(BH_TASKS_DIAGNOSIS) > 0 && !again) {
        bh_task_cancel(BH_TASKS_DIAGNOSIS);
        stop_waiting_for_report();
    }
    bh_supervisor_end(128 + number, number);
    for (int queue = 0; queue < BH_TASK_QUEUES && (again || supervisor.has_exited); queue++)
        bh_task_cancel(queue);
    if (again) {
        event_del(supervisor.term_timer);
        bh_loop_arm(supervisor.kill_timer, 0);
    }
    check_finished();
}

/* A rank that was stopped before, by --freeze or by hand, wakes with the others. */
static void suspend(void)
{
    signal_all(SIGSTOP);
    bh_loop_raise(SIGTSTP);
    signal_all(SIGCONT);
}

static void on_signal(int number)
{
    if (number == SIGCHLD)
        reap_children();
    else if (number == SIGTSTP)
        suspend();
    else if (number == SIGUSR1 || number == SIGUSR2)
        signal_all(number);
    else
        interrupt(number);
}

static void on_output_progress(void)
{
    if (bh_writer_error(STDOUT_FILENO) == EPIPE || bh_writer_error(STDERR_FILENO) == EPIPE) {
        if (!bh_proc_table_has_ended(&bh_proc_table) && !bh_proc_table.ending) {
            supervisor.cause = bh_strdup("the reader of its output has gone");
            bh_supervisor_end(128 + SIGPIPE, SIGTERM);
        }
    } else {
        report_output_error();
    }
    bh_output_resume();
    if (supervisor.backend->resume != NULL)
        supervisor.backend->resume();
    check_finished();
}

static void on_timeout(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    if (bh_proc_table.ending || bh_proc_table_has_ended(&bh_proc_table))
        return;
    supervisor.cause =
        bh_format("it has run for its --timeout of %g s", (double)bh_options.timeout / BH_SECOND);
    bh_output_log("ending the job: %s", supervisor.cause);
    report_and_end(BH_EXIT_TIMEOUT, REPORT_LIMIT);
}

/* A hang is the job's own failure, so --max-restarts applies. */
static void on_hang(const bh_peer_id *victims, int count)
{
    if (bh_options.on_hang == BH_HANG_REPORT)
        return;
    if (bh_options.on_hang == BH_HANG_ABORT || count == 0) {
        supervisor.cause = bh_format(
            "it has made no progress for its --hang-timeout of %g s%s",
            (double)bh_options.hang_timeout / BH_SECOND,
            bh_options.on_hang == BH_HANG_EVICT ? ", and no rank stands out to evict" : "");
        bh_output_log("ending the job: %s", supervisor.cause);
        bh_supervisor_end(BH_EXIT_TIMEOUT, SIGTERM);
        supervisor.is_overruled = false;
        return;
    }
    for (int i = 0; i < count; i++) {
        struct bh_rank *rank = bh_proc_table_find(&bh_proc_table, victims[i]);

        if (rank != NULL)
            bh_supervisor_evict(rank, "was evicted: it held up the job beyond --hang-timeout");
    }
}

/* The ranks' failure detector runs only from MPI_Init to MPI_Finalize, and needs a running rank;
 * this check covers the rest. It waits two failure timeouts, so that the detector acts first, and
 * leaves a job alone that is stopped as a whole. */
static void check_frozen_ranks(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED,
                               void *context BH_UNUSED)
{
    enum {
        CHECKS_PER_TIMEOUT = 2
    };
    bool others_run = false, any_failed = false;

    bh_proc_table_for_each (rank, &bh_proc_table) {
        bool was_stopped = rank->stopped;

        rank->stopped = !rank->ended && supervisor.backend->is_frozen(rank);
        rank->stopped_alone &= rank->stopped || !was_stopped;
        others_run |= rank->ended ? rank->finalized : !rank->stopped;
        any_failed |= bh_proc_table_is_failure(&bh_proc_table, rank);
    }

    bool one_is_left = any_failed && bh_proc_table_count_alive(&bh_proc_table) == 1;

    bh_proc_table_for_each (rank, &bh_proc_table) {
        if (!rank->stopped || !bh_proc_table.uses_mpi ||
            !(others_run || one_is_left || rank->stopped_alone))
            rank->frozen_checks = 0;
        else if (++rank->frozen_checks > 2 * CHECKS_PER_TIMEOUT)
            bh_supervisor_evict(rank, "was evicted: it stayed stopped beyond the failure timeout");
    }
    bh_loop_once(bh_settings.failure_timeout / CHECKS_PER_TIMEOUT, check_frozen_ranks, NULL);
}

void bh_supervisor_fail_to_start(int error)
{
    bh_output_log("%s", bh_error_explanation(error));
    bh_supervisor_end(bh_process_failure_status(error), SIGKILL);
}

void bh_supervisor_begin(void)
{
    supervisor.has_begun = true;
    bh_launch_progress_init(bh_proc_table.jobs, bh_options.apps[0].argv[0]);
    if (bh_settings.failure_timeout != 0)
        bh_loop_once(bh_settings.failure_timeout, check_frozen_ranks, NULL);
    if (bh_options.hang_timeout != 0)
        bh_diagnosis_watch(bh_proc_table.jobs->number, on_hang);
    bh_injection_begin(&bh_proc_table, supervisor.backend->signal);
}

void bh_supervisor_report_binding(const struct bh_rank *rank, const char *binding)
{
    if (bh_options.report_bindings)
        bh_output_log("%s: %s", bh_rank_name(rank).text, binding);
}

void bh_supervisor_init(const struct bh_launch_backend *backend)
{
    supervisor.backend = backend;
    bh_reaper_init(!bh_options.detach); /* proxies may have to outlast it */
    bh_loop_init(on_signal);
    bh_oom_init();
    bh_events_init(&bh_proc_table, backend->on_job_dir);
    bh_writer_init(on_output_progress);
    supervisor.kill_timer = bh_loop_timer(kill_all, NULL);
    supervisor.reap_timer = bh_loop_timer(start_reaping, NULL);
    supervisor.term_timer = bh_loop_timer(terminate, NULL);
    supervisor.stop_timer = bh_loop_timer(mark_stopped_ranks, NULL);
    if (bh_options.timeout != 0)
        bh_loop_once(bh_options.timeout, on_timeout, NULL);
}

/* As for the ranks' output, an interrupted launcher does not wait for a reader. */
static void finish_tasks(void)
{
    bh_task_cancel(BH_TASKS_WATCHDOG);
    while (bh_tasks_are_pending() ||
           (bh_writer_backlog() > 0 && !(supervisor.interruption != 0 && supervisor.grace_expired)))
        event_base_loop(bh_loop, EVLOOP_ONCE);
}

int bh_supervisor_run(void)
{
    event_base_dispatch(bh_loop);
    finish_tasks();
    bh_assert(bh_proc_table_has_ended(&bh_proc_table));
    if (bh_proc_table.jobs != NULL)
        bh_launch_status_remove(bh_proc_table.jobs->number);
    bh_reaper_fini();

    int status = bh_proc_table_exit_status(&bh_proc_table, bh_options.fail_on_failure ||
                                                               bh_options.abort_on_failure);

    if (status == 0 && output_error() != 0)
        status = 1;
    status = bh_detach_finish(&bh_proc_table, status, !supervisor.is_overruled);
    bh_proc_table_for_each (rank, &bh_proc_table)
        journal_exit_cause(-1, 0, rank);
    bh_events_add_exit(status, supervisor.cause);
    supervisor.has_exited = true;
    finish_tasks();
    if (supervisor.interruption != 0 && supervisor.interruption != SIGQUIT)
        bh_loop_raise(supervisor.interruption);
    return status;
}

bool bh_supervisor_may_restart(void)
{
    return supervisor.has_begun && !supervisor.is_overruled && supervisor.interruption == 0 &&
           output_error() == 0;
}
