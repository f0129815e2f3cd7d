/* Starts child processes, each as the leader of a process group that is registered with the reaper.
 * Main thread. Errors are errno values, with a message from bh_error. */
#ifndef BH_CLI_RUN_PROCESS_PROCESS_H
#define BH_CLI_RUN_PROCESS_PROCESS_H

#include "runtime/util/util.h"

#include <sched.h>
#include <sys/types.h>

enum {
    BH_READ_BYTES = 64 << 10, /* of a process's output at a time */
    BH_PIPE_BYTES = 1 << 20   /* the most that a pipe holds, unless root has enlarged it */
};

/* For a rank's child, such as a compressor, to finish. */
#define BH_EXIT_GRACE (2 * BH_SECOND)

struct bh_process_spec {
    const char *path;
    char **argv, **environment;
    const char *directory;       /* NULL: this process's */
    const cpu_set_t *cpus;       /* NULL: unbound */
    int input;                   /* -1: /dev/null */
    bool wants_terminal;         /* for its standard output */
    const char *output_paths[2]; /* files to append its output and error to, or NULL for pipes */
    bool await_exec;             /* a failed exec is an error, not just the child's status */
};

struct bh_process {
    pid_t pid;
    int output[2]; /* to read its standard output and error from; -1 for a file */
};

/* Lets this process open all the descriptors that it may; children get the original limit. */
void bh_process_raise_limits(void);

int bh_process_check_descriptors(int ranks, int per_rank);

/* What the launcher holds for each rank on its own host, and for each on another. */
enum {
    BH_LOCAL_DESCRIPTORS = 4, /* output, error, notifications and PMIx */
    BH_REMOTE_DESCRIPTORS = 1
};

/* Looks for `name` as a shell would in `directory`, and then in that directory itself. The caller
 * frees `path`. */
int bh_process_find(const char *name, const char *directory, char **path);

int bh_process_start(const struct bh_process_spec *spec, struct bh_process *process);

/* The exit status that a shell gives for such an error. */
int bh_process_failure_status(int error);

/* Signals the process group of `pid`. */
void bh_process_signal(pid_t pid, int number);

/* Call it when `pid` has failed. If that was a wrapper, kills the MPI process that it started. */
void bh_process_kill_wrapped(pid_t pid, pid_t mpi_pid, bool was_killed);

/* Whether a signal has stopped the process, and no debugger holds it. */
bool bh_process_is_frozen(pid_t pid);

#endif
