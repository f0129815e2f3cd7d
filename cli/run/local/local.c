#include "cli/run/local/local.h"

#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/config/environment.h"
#include "cli/run/config/placement.h"
#include "cli/run/iof/input.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/notify.h"
#include "cli/run/job/rank_output.h"
#include "cli/run/job/supervisor.h"
#include "cli/run/local/pmix_server.h"
#include "cli/run/process/binding.h"
#include "cli/run/process/oom.h"
#include "cli/run/process/process.h"
#include "cli/run/process/reaper.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {

    MAX_LOCAL_RANKS = UINT16_MAX /* PMIx numbers a node's ranks in 16 bits */
};

static struct {
    char host[BH_HOST_BYTES];
    const char *server_name;
    char *notify_address; /* the assignment of BULKHEAD_LAUNCHER */
} local;

static void signal_rank(struct bh_rank *rank, int number)
{
    if (rank->pid != 0)
        bh_process_signal(rank->pid, number);
}

/* Only ranks that are still in MPI_Init depend on this; the others detect a failure sooner. */
static void notify_failure(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *rank)
{
    bh_pmix_server_notify_failure(rank);
}

static void release_rank(struct bh_rank *rank)
{
    if (rank->finalized || rank->killed_with_job)
        return;
    bh_process_kill_wrapped(rank->pid, rank->mpi_pid, rank->status > 128);
    bh_loop_once(BH_RECOVERY_PAUSE, notify_failure, rank);
}

static void on_reaped(pid_t pid, int wait_status)
{
    struct bh_rank *rank = bh_proc_table_find_running(&bh_proc_table, pid);

    if (rank != NULL)
        bh_supervisor_on_exit(rank, bh_oom_mark(wait_status));
}

static bool is_frozen(const struct bh_rank *rank)
{
    return bh_process_is_frozen(rank->mpi_pid != 0 ? rank->mpi_pid : rank->pid);
}

static int open_input(const struct bh_rank *rank)
{
    if (rank->job->ordinal == 1 && bh_options.input_rank == BH_INPUT_ALL)
        return bh_input_open_copy();
    return rank->job->ordinal == 1 && rank->number == bh_options.input_rank ? bh_input_open() : -1;
}

static int bind_rank(struct bh_rank *rank, struct bh_binding *binding)
{
    bool is_first_job = rank->job->ordinal == 1;

    rank->local_rank =
        is_first_job ? rank->number : bh_proc_table_free_local_rank(&bh_proc_table, local.host);
    memcpy(rank->host, local.host, sizeof local.host);
    return bh_binding_choose(&bh_options.policy.binding,
                             is_first_job ? bh_placement.ranks[rank->number].cpu_list
                                          : bh_placement_cpu_list(rank->local_rank),
                             rank->local_rank, bh_placement.size, binding);
}

/* `spec` is that of the rank's application, and `own` its variables. */
static int start_rank(struct bh_rank *rank, struct bh_process_spec spec, char *const *own)
{
    char **shared = spec.environment;
    struct bh_process process;
    struct bh_binding binding;
    int error = bind_rank(rank, &binding);

    spec.environment = NULL;
    spec.input = open_input(rank);
    spec.cpus = binding.is_bound ? &binding.cpus : NULL;
    bh_argv_add_all(&spec.environment, shared);
    if (bh_argv_value(own, "CUDA_VISIBLE_DEVICES") == NULL)
        bh_binding_add_variables(&binding, &spec.environment);
    bh_environment_add_numbers(&spec.environment,
                               &(struct bh_rank_numbers){rank->number, rank->job->size,
                                                         rank->local_rank, bh_placement.size, -1,
                                                         -1},
                               own);
    if (error == 0)
        error = bh_pmix_server_prepare_environment(rank, &spec.environment);
    if (error == 0)
        error = bh_process_start(&spec, &process);
    if (spec.input >= 0)
        close(spec.input);
    bh_argv_free(spec.environment);
    if (error != 0)
        return error;

    char *text = bh_binding_describe(&binding);

    rank->pid = process.pid;
    bh_rank_output_open(rank, process.output[0], process.output[1]);
    bh_supervisor_report_binding(rank, text);
    free(text);
    return 0;
}

static int start_app(struct bh_rank *first, const struct bh_app *app, const char *path)
{
    struct bh_process_spec spec = {path, app->argv, bh_environment_of(app, false), app->directory,
                                   .wants_terminal = isatty(STDOUT_FILENO)};
    int error = 0;

    bh_argv_assign(&spec.environment, local.notify_address);
    for (int i = 0; i < app->count && error == 0; i++) {
        spec.await_exec = i == 0;
        error = start_rank(first + i, spec, app->environment);
    }
    bh_argv_free(spec.environment);
    return error;
}

static int start_ranks(struct bh_launch_job *job, const struct bh_job_spec *spec, char **paths)
{
    struct bh_rank *rank = job->ranks;
    int error = bh_pmix_server_add_job(job, spec);

    for (int app = 0; app < spec->app_count && error == 0; rank += spec->apps[app++].count)
        error = start_app(rank, &spec->apps[app], paths[app]);
    for (rank = job->ranks; error != 0 && rank < job->ranks + job->size; rank++) {
        rank->killed_with_job = true;
        rank->ended = rank->pid == 0;
        signal_rank(rank, SIGKILL);
    }
    return error;
}

static int check_size(const struct bh_job_spec *spec, int *size)
{
    int64_t total = 0;

    for (int app = 0; app < spec->app_count; app++) {
        if (spec->apps[app].count < 1)
            return bh_error(EINVAL, "cannot start %d ranks of a program", spec->apps[app].count);
        total += spec->apps[app].count;
    }
    if (total < 1 || total > MAX_LOCAL_RANKS)
        return bh_error(EINVAL, "cannot start %lld ranks on one node; the limit is %d",
                        (long long)total, MAX_LOCAL_RANKS);
    *size = (int)total;
    return bh_process_check_descriptors(*size + bh_proc_table_count_alive(&bh_proc_table),
                                        BH_LOCAL_DESCRIPTORS + bh_rank_output_descriptors() +
                                            (bh_options.input_rank == BH_INPUT_ALL));
}

static int start_job(struct bh_job_spec *spec, struct bh_launch_job **job)
{
    char **paths = bh_alloc((size_t)(spec->app_count + 1) * sizeof *paths);
    int size = 0, error = check_size(spec, &size);

    for (int app = 0; app < spec->app_count && error == 0; app++)
        error = bh_process_find(spec->apps[app].argv[0], spec->apps[app].directory, &paths[app]);
    if (error == 0) {
        char *name = bh_proc_table_make_name(&bh_proc_table, local.server_name);

        spec->universe_size = bh_placement.universe_size;
        *job = bh_proc_table_add_job(&bh_proc_table, name, size);
        free(name);
        bh_reaper_add_job((*job)->number);
        error = start_ranks(*job, spec, paths);
    }
    bh_argv_free(paths);
    return error;
}

static int spawn_job(struct bh_job_spec *spec, struct bh_launch_job **job)
{
    bh_notify_server_drain(); /* so that failed ranks have left their places */
    if (bh_proc_table.ending || spec->parent == NULL || spec->parent->ended)
        return ECANCELED;

    int error = start_job(spec, job);

    if (error != 0)
        bh_output_log("%s could not spawn: %s", bh_rank_name(spec->parent).text,
                      bh_error_explanation(error));
    return error;
}

static struct bh_rank *find_rank(bh_peer_id id)
{
    return bh_proc_table_find(&bh_proc_table, id);
}

int bh_local_run(void)
{
    static const struct bh_launch_backend backend = {signal_rank, release_rank, is_frozen,
                                                     on_reaped};
    static const struct bh_pmix_server_callbacks callbacks = {find_rank, bh_supervisor_abort,
                                                              spawn_job};
    struct bh_job_spec spec = {bh_options.apps, bh_options.app_count,
                               bh_options.initial_errhandler};
    struct bh_launch_job *job;

    gethostname(local.host, sizeof local.host - 1);
    bh_output_init(bh_placement.size == 1);
    bh_supervisor_init(&backend);
    local.notify_address = bh_notify_server_init(bh_supervisor_on_notification);
    local.server_name = bh_pmix_server_init(&callbacks);

    int error = start_job(&spec, &job);

    if (error != 0)
        bh_supervisor_fail_to_start(error);
    else
        bh_supervisor_begin();
    return bh_supervisor_run();
}
