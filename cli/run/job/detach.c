#include "cli/run/job/detach.h"

#include "cli/common/argv.h"
#include "cli/run/config/options.h"
#include "cli/run/config/restart.h"
#include "cli/run/job/record.h"
#include "runtime/util/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Tells a restarted launcher the directory. */
#define STATE "_BULKHEAD_DETACHED"

static struct {
    char *directory; /* relative */
    uint32_t id;
    int command;     /* a byte on this pipe lets it exit */
    int log, record; /* the log only until it is standard error */
} detached = {.command = -1, .log = -1, .record = -1};

static _Noreturn void run_command(pid_t launcher, int fd)
{
    char started;
    int status;

    if (read(fd, &started, 1) == 1)
        _exit(0);
    waitpid(launcher, &status, 0);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static int open_record(void)
{
    struct bh_output_options *output = &bh_options.output;
    char *path = bh_format(BH_RECORD_OF_LAUNCHER, detached.directory);

    detached.record = bh_record_open(path);
    free(path);
    if (detached.record < 0)
        return errno;
    bh_record_add(detached.record, BH_RECORD_RUN, 0,
                  bh_options.fail_on_failure || bh_options.abort_on_failure);
    for (int i = 0; i < 2; i++)
        if (output->file_patterns[i] == NULL)
            output->file_patterns[i] =
                bh_format("%s/%%j.%%r.%s", detached.directory, i == 0 ? "out" : "err");
    return 0;
}

void bh_detach(void)
{
    const struct bh_output_options *output = &bh_options.output;
    const char *directory = getenv(STATE);
    int ends[2];

    if (output->tag || output->tag_pattern != NULL || output->timestamp)
        bh_usage_error("under --detach the ranks write their own files, so their lines get no tag "
                       "or time; leave that option out");
    bh_options.input_rank = BH_INPUT_NONE;
    if (directory != NULL) {
        detached.directory = bh_strdup(directory);
        unsetenv(STATE);
        if (open_record() != 0)
            bh_die("%s", bh_error_explanation(errno));
        return;
    }
    signal(SIGCHLD, SIG_DFL);

    pid_t launcher = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (launcher < 0)
        bh_die("cannot detach: %s", bh_explain_errno(errno));
    close(ends[launcher > 0]);
    if (launcher > 0)
        run_command(launcher, ends[0]);
    /* Whoever waits for the end of one of the command's pipes must not wait for the job. */
    detached.command = dup3(ends[1], STDERR_FILENO + 1, O_CLOEXEC);
    closefrom(STDERR_FILENO + 2);
    setsid();
    if (freopen("/dev/null", "r", stdin) == NULL)
        bh_die("cannot open /dev/null: %s", bh_explain_errno(errno));
}

static int make_directory(uint32_t id)
{
    char *name = bh_format(BH_DETACHED_PREFIX "%08x", id);
    int error, serial = 1;

    /* prterun's process id decides the job's, and in a container it is often the same. */
    while ((error = mkdir(name, 0777) == 0 ? 0 : errno) == EEXIST) {
        free(name);
        name = bh_format(BH_DETACHED_PREFIX "%08x.%d", id, ++serial);
    }

    char *log = bh_format(BH_LAUNCHER_LOG, name), *state = bh_format(STATE "=%s", name);

    detached.directory = name;
    detached.id = id;
    bh_restart_keep(state);
    if (error != 0)
        bh_error_explain(error, "cannot make %s here: %s; --detach keeps the job's output in it",
                         name, bh_explain_errno(error));
    else
        error = (detached.log = bh_record_open(log)) < 0 ? errno : open_record();
    free(log);
    free(state);
    return error;
}

int bh_detach_add_job(const struct bh_launch_job *job)
{
    int error = detached.directory == NULL ? make_directory(job->number) : 0;

    if (error == 0)
        bh_record_add(detached.record, BH_RECORD_JOB, job->number, job->size);
    return error;
}

char *bh_detach_record_of(const struct bh_rank *rank)
{
    char *relative =
        bh_format(BH_RECORD_OF_RANK, detached.directory, rank->job->number, rank->number);
    char *path = bh_absolute_path(relative);

    free(relative);
    return path;
}

void bh_detach_release_command(void)
{
    if (detached.log < 0)
        return;
    dprintf(STDOUT_FILENO, "%s\n", detached.directory + strlen(BH_DETACHED_PREFIX));
    bh_log("job %08x runs under launcher %d; its files are in %s", detached.id, (int)getpid(),
           detached.directory);
    dup2(detached.log, STDOUT_FILENO);
    dup2(detached.log, STDERR_FILENO);
    close(detached.log);
    detached.log = -1;
    if (write(detached.command, "", 1) < 0)
        bh_debug(BH_LOG_LAUNCHER, "the command has ended before the job started");
    close(detached.command);
}

int bh_detach_finish(const struct bh_proc_table *table, int status, bool may_wait)
{
    const struct bh_rank *last = NULL;
    sigset_t terminate, before;

    if (detached.record < 0)
        return status;
    bh_proc_table_for_each (rank, table)
        if (rank->pid != 0 && (last == NULL || rank->order > last->order))
            last = rank;
    if (last != NULL && last->is_lost) {
        if (!may_wait)
            return status;
        bh_log("the launcher has lost the last ranks, and waits for their records");
        sigemptyset(&terminate);
        sigaddset(&terminate, SIGTERM);
        sigprocmask(SIG_UNBLOCK, &terminate, &before);
        status = bh_record_status(detached.directory);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    bh_record_add(detached.record, BH_RECORD_STATUS, 0, status);
    return status;
}
