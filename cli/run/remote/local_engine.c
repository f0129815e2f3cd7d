/* The engine of a detached job that stays on this host: `bulkhead proxy --engine`, a PMIx server
 * that starts the proxies. Like prterun, it tells the ranks in MPI_Init of a failure. */
#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/local/pmix_server.h"
#include "cli/run/process/reaper.h"
#include "cli/run/remote/engine.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static struct bh_proc_table table;

static void prepare(struct bh_process_spec *spec, const char *self, const int *ranks BH_UNUSED,
                    int size)
{
    bh_argv_add_all(&spec->argv, (char *[]){"proxy", "--engine", NULL});
    bh_argv_addf(&spec->argv, "%d", size);
    bh_argv_add(&spec->argv, self);
}

const struct bh_engine bh_local_engine = {"the PMIx server", "check `ulimit -u` and `ulimit -n`",
                                          prepare};

static void on_signal(int number)
{
    int wait_status;

    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        struct bh_rank *rank = bh_proc_table_find_running(&table, pid);

        if (rank == NULL)
            continue;
        bh_proc_table_note_exit(&table, rank, wait_status);
        if (wait_status != 0)
            bh_pmix_server_notify_failure(rank);
    }
    bh_reaper_prune();
    if (number == SIGTERM || bh_proc_table_has_ended(&table))
        event_base_loopbreak(bh_loop);
}

static struct bh_rank *find_rank(bh_peer_id id)
{
    return bh_proc_table_find(&table, id);
}

/* Ranks abort and spawn through their proxies. */
static void ignore_abort(struct bh_rank *rank BH_UNUSED, int status BH_UNUSED)
{
}

static int refuse_spawn(struct bh_job_spec *spec BH_UNUSED, struct bh_launch_job **job BH_UNUSED)
{
    return ENOTSUP;
}

static int start_proxy(struct bh_rank *rank, char **argv)
{
    struct bh_process_spec spec = {argv[0], argv, .input = -1,
                                   .output_paths = {"/dev/null", "/dev/stderr"}};
    struct bh_process process = {0};
    int error;

    bh_argv_add_all(&spec.environment, environ);
    error = bh_pmix_server_prepare_environment(rank, &spec.environment);
    if (error == 0)
        error = bh_process_start(&spec, &process);
    rank->pid = process.pid;
    bh_argv_free(spec.environment);
    return error;
}

int bh_local_engine_run(int size, char **argv)
{
    static const struct bh_pmix_server_callbacks callbacks = {find_rank, ignore_abort,
                                                              refuse_spawn};
    const struct bh_job_spec spec = {&(struct bh_app){.count = size}, 1, .universe_size = size};

    bh_process_raise_limits();
    bh_reaper_init(false);
    bh_loop_init(on_signal);

    char *name = bh_proc_table_make_name(&table, bh_pmix_server_init(&callbacks));
    struct bh_launch_job *job = bh_proc_table_add_job(&table, name, size);
    int error = bh_pmix_server_add_job(job, &spec);

    free(name);
    for (int number = 0; number < size && error == 0; number++)
        error = start_proxy(&job->ranks[number], argv);
    if (error != 0)
        bh_die("%s", bh_error_explanation(error));
    event_base_dispatch(bh_loop);
    bh_reaper_fini();
    return 0;
}
