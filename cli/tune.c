/* `bulkhead tune`: runs two short jobs of this very program, and writes what they find. */
#include "cli/command.h"
#include "cli/tune_job.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "Usage: bulkhead tune [FILE]\n\n"
    "Measures the sizes at which one way through shared memory overtakes another on this node,\n"
    "and writes them to FILE or standard output. Jobs use them with BULKHEAD_TUNING=FILE.\n"
    "It takes a second or two, and needs two idle cores.\n";

/* The arguments with which this command is a rank of those jobs. */
#define OWN_CORES "--rank-with-own-core"
#define ONE_CORE "--rank-on-shared-core"

static bool run_job(char *role, char *binding, int output)
{
    char self[PATH_MAX] = "";
    char *argv[] = {"bulkhead", "run", "-n", "2", "--bind-to", binding, self, "tune", role, NULL};
    posix_spawn_file_actions_t actions;
    int status = 1, failure = readlink("/proc/self/exe", self, sizeof self - 1) < 0 ? errno : 0;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (failure == 0)
        failure = posix_spawn(&pid, self, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0)
        bh_log("cannot start the measuring job: %s", bh_explain_errno(failure));
    else if (waitpid(pid, &status, 0) < 0 || status != 0)
        bh_log("the measuring job failed; nothing is written");
    return failure == 0 && status == 0;
}

static bool measure(char *text, size_t size)
{
    static const char *const disturbing[] = {"BULKHEAD_TUNING", "BULKHEAD_TRANSPORT",
                                             "BULKHEAD_PROGRESS", "BULKHEAD_WAIT",
                                             "BULKHEAD_SINGLE_COPY"};
    int output = memfd_create("tune", MFD_CLOEXEC);
    bool done;

    if (output < 0)
        bh_die("cannot make a temporary file: %s", bh_explain_errno(errno));
    for (size_t i = 0; i < BH_COUNT_OF(disturbing); i++)
        unsetenv(disturbing[i]);
    dprintf(output, "# Written by `bulkhead tune`, for BULKHEAD_TUNING.\n");
    done = run_job(OWN_CORES, "core", output) && run_job(ONE_CORE, "none", output) &&
           pread(output, text, size - 1, 0) > 0;
    close(output);
    return done;
}

/* With "a" it only tries the path, and keeps what the file holds. */
static bool write_file(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    bool written = file != NULL && fputs(text, file) >= 0;

    if (file != NULL && fclose(file) == 0 && written)
        return true;
    bh_log("cannot write %s: %s", path, bh_explain_errno(errno));
    return false;
}

int bh_command_tune(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : NULL;
    char text[1024] = "";

    if (argc == 2 && (strcmp(path, OWN_CORES) == 0 || strcmp(path, ONE_CORE) == 0))
        return bh_tune_measure(strcmp(path, ONE_CORE) == 0);
    if (argc == 2 && (strcmp(path, "--help") == 0 || strcmp(path, "-h") == 0)) {
        fputs(usage, stdout);
        return 0;
    }
    if (argc > 2 || (argc == 2 && path[0] == '-')) {
        bh_log("`bulkhead tune` takes only a file's name; leave out `%s`",
               path[0] == '-' ? path : argv[2]);
        return BH_EXIT_USAGE;
    }
    if ((path != NULL && !write_file(path, "a", "")) || !measure(text, sizeof text))
        return 1;
    if (path != NULL)
        return write_file(path, "w", text) ? 0 : 1;
    fputs(text, stdout);
    return 0;
}
