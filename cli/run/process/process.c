#include "cli/run/process/process.h"

#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/run/process/reaper.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum channel {
    OUTPUT,
    ERROR,
    EXEC_STATUS, /* carries the errno of a failed exec */
    CHANNEL_COUNT
};

static struct rlimit original_files;

void bh_process_raise_limits(void)
{
    getrlimit(RLIMIT_NOFILE, &original_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){original_files.rlim_max, original_files.rlim_max});
}

int bh_process_check_descriptors(int ranks, int per_rank)
{
    enum {
        OWN_DESCRIPTORS = 32
    };
    int needed = ranks * per_rank + OWN_DESCRIPTORS;
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    if ((rlim_t)needed > files.rlim_max)
        return bh_error(EMFILE, "%d ranks need %d descriptors, but `ulimit -Hn` is %d; raise it",
                        ranks, needed, (int)files.rlim_max);
    return 0;
}

static int check_program(int base, const char *path)
{
    struct stat file;

    if (fstatat(base, path, &file, 0) != 0)
        return ENOENT;
    if (S_ISDIR(file.st_mode))
        return EISDIR;
    return faccessat(base, path, X_OK, 0) == 0 ? 0 : EACCES;
}

static int search_path(int base, const char *name, char **path)
{
    const char *variable = getenv("PATH");
    char *directories = bh_format("%s:.", variable != NULL ? variable : "/usr/bin:/bin");
    int error = ENOENT;

    for (char *rest = directories; rest != NULL && error != 0;) {
        const char *directory = strsep(&rest, ":");
        char *candidate = bh_format("%s/%s", *directory != '\0' ? directory : ".", name);
        int found = check_program(base, candidate);

        if (found == 0 || found == EACCES)
            error = found;
        if (found == 0)
            *path = candidate;
        else
            free(candidate);
    }
    free(directories);
    return error;
}

int bh_process_find(const char *name, const char *directory, char **path)
{
    bool is_path = strchr(name, '/') != NULL;
    int base = open(directory != NULL ? directory : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (base < 0 && directory != NULL)
        return bh_error(ENOTDIR, "cannot start ranks in %s: %s; name a directory that exists",
                        directory, bh_explain_errno(errno));

    int error = is_path ? check_program(base, name) : search_path(base, name, path);

    if (base >= 0)
        close(base);
    if (error == ENOENT && directory != NULL && *name != '/')
        return bh_error(error,
                        "cannot run %s: not found in %s%s, where the ranks start; give its path",
                        name, is_path ? "" : "PATH or in ", directory);
    if (error == ENOENT && is_path)
        return bh_error(error, "cannot run %s: no such file; check the path, or build it", name);
    if (error == ENOENT)
        return bh_error(error, "cannot run %s: not found in PATH or here; give its path", name);
    if (error == EISDIR)
        return bh_error(error, "cannot run %s: it is a directory; name a program", name);
    if (error != 0)
        return bh_error(error, "cannot run %s: it is not executable; try `chmod +x`", name);
    if (is_path)
        *path = bh_strdup(name);
    return 0;
}

/* A pseudo-terminal, so that applications flush each line and use color as without a launcher. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    struct winsize size;
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

    if (master < 0)
        return false;

    int slave =
        unlockpt(master) == 0 ? ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;

    if (slave < 0) {
        close(master);
        return false;
    }
    if (tcgetattr(slave, &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(slave, TCSANOW, &modes);
    }
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(slave, TIOCSWINSZ, &size);
    ends[0] = master;
    ends[1] = slave;
    return true;
}

static void close_ends(int channels[][2], int count, int end)
{
    for (int i = 0; i < count; i++)
        if (channels[i][end] >= 0)
            close(channels[i][end]);
}

static bool open_channel(const struct bh_process_spec *spec, enum channel channel, int ends[2])
{
    const char *path = channel != EXEC_STATUS ? spec->output_paths[channel] : NULL;

    if (path == NULL)
        return (channel == OUTPUT && spec->wants_terminal && open_terminal(ends)) ||
               pipe2(ends, O_CLOEXEC) == 0;
    ends[1] = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return ends[1] >= 0;
}

static int open_channels(const struct bh_process_spec *spec, int channels[CHANNEL_COUNT][2])
{
    for (int i = 0; i < CHANNEL_COUNT; i++) {
        if (open_channel(spec, (enum channel)i, channels[i]))
            continue;

        const char *path = i != EXEC_STATUS ? spec->output_paths[i] : NULL;
        int error = errno;

        close_ends(channels, i, 0);
        close_ends(channels, i, 1);
        return bh_error(error, "cannot %s %s: %s", path != NULL ? "write" : "start",
                        path != NULL ? path : "a rank", bh_explain_errno(error));
    }
    return 0;
}

/* Between fork and exec in a process with threads: system calls only. */
static _Noreturn void exec_child(const struct bh_process_spec *spec, int channels[CHANNEL_COUNT][2],
                                 pid_t parent)
{
    sigset_t none;

    /* Covers the time until the reaper knows this process, and the case that the reaper is
     * killed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    setpgid(0, 0);
    if (spec->cpus != NULL)
        sched_setaffinity(0, sizeof *spec->cpus, spec->cpus);
    if (spec->input >= 0) {
        dup2(spec->input, STDIN_FILENO);
    } else {
        close(STDIN_FILENO);
        open("/dev/null", O_RDONLY);
    }
    dup2(channels[OUTPUT][1], STDOUT_FILENO);
    dup2(channels[ERROR][1], STDERR_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    setrlimit(RLIMIT_NOFILE, &original_files);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (spec->directory == NULL || chdir(spec->directory) == 0)
        execvpe(spec->path, spec->argv, spec->environment);

    int error = errno;

    if (spec->await_exec && write(channels[EXEC_STATUS][1], &error, sizeof error) < 0)
        _exit(1);
    _exit(BH_EXIT_CANNOT_RUN);
}

static int await_exec(const struct bh_process_spec *spec, int fd)
{
    int error;

    if (!spec->await_exec || read(fd, &error, sizeof error) != sizeof error)
        return 0;
    if (error == ENOENT)
        return bh_error(error, "cannot run %s: its interpreter is missing; check its #! line",
                        spec->argv[0]);
    return bh_error(error, "cannot run %s: %s", spec->argv[0], bh_explain_errno(error));
}

int bh_process_start(const struct bh_process_spec *spec, struct bh_process *process)
{
    int channels[CHANNEL_COUNT][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    int error = open_channels(spec, channels);

    if (error != 0)
        return error;

    pid_t parent = getpid(), pid = fork();

    if (pid == 0)
        exec_child(spec, channels, parent);
    error = pid < 0 ? errno : 0;
    close_ends(channels, CHANNEL_COUNT, 1);
    if (pid < 0) {
        bh_error_explain(error, "cannot start a rank: %s; see `ulimit -u`",
                         bh_explain_errno(error));
    } else {
        setpgid(pid, pid); /* in both, so that the group exists whoever runs first */
        bh_reaper_add(pid);
        error = await_exec(spec, channels[EXEC_STATUS][0]);
    }
    if (error != 0) {
        close_ends(channels, CHANNEL_COUNT, 0);
        return error;
    }
    close(channels[EXEC_STATUS][0]);
    *process = (struct bh_process){pid, {channels[OUTPUT][0], channels[ERROR][0]}};
    return 0;
}

int bh_process_failure_status(int error)
{
    return error == ENOENT ? BH_EXIT_NOT_FOUND : BH_EXIT_CANNOT_RUN;
}

void bh_process_signal(pid_t pid, int number)
{
    bh_check(pid > 1); /* 0 and 1 would signal this group, or every process */
    if (kill(-pid, number) != 0)
        kill(pid, number); /* it has left its group */
}

void bh_process_kill_wrapped(pid_t pid, pid_t mpi_pid, bool was_killed)
{
    if (was_killed || (mpi_pid != 0 && mpi_pid != pid))
        kill(-pid, SIGKILL);
}

struct stops {
    bool by_signal, by_debugger;
};

static void note_stop(const char *status, void *context)
{
    struct stops *stops = context;
    char state = *bh_procfs_field(status, "\nState:\t");

    stops->by_signal |= state == 'T';
    stops->by_debugger |= state == 't';
}

/* The state of the process itself is that of its main thread, which may have exited. A debugger may
 * trace one thread only, and stop the others with a signal. */
bool bh_process_is_frozen(pid_t pid)
{
    struct stops stops = {0};

    bh_procfs_visit_threads(pid, note_stop, &stops);
    return stops.by_signal && !stops.by_debugger;
}
