/* The launcher's job state machine, for both back ends: it handles notifications, exits, signals
 * and timers, prints a line for each failure, and ends the whole job when it must. Main thread. */
#ifndef BH_CLI_RUN_JOB_SUPERVISOR_H
#define BH_CLI_RUN_JOB_SUPERVISOR_H

#include "cli/run/job/proc_table.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/notify_wire.h"

/* The launch back end: ranks are children of this process (local/) or run on other hosts
 * (remote/). */
struct bh_launch_backend {
    /* Signals the rank's process group. */
    void (*signal)(struct bh_rank *rank, int number);
    /* The rank has ended. */
    void (*release)(struct bh_rank *rank);
    /* Whether a signal has stopped the rank. */
    bool (*is_frozen)(const struct bh_rank *rank);
    /* A child of this process has ended. */
    void (*reaped)(pid_t pid, int wait_status);
    /* The writer's queue has run empty. May be NULL. */
    void (*resume)(void);
    /* How much longer than the ranks this process's children get to end by themselves. */
    int64_t exit_grace;
    /* For ranks on other hosts, else NULL: the job has a directory here, in which to serve queries.
     */
    void (*on_job_dir)(int job_dir);
};

/* Survivors recover within milliseconds of a failure, on the cores that the launcher also uses.
 * Work that is not urgent is delayed by this long. */
#define BH_RECOVERY_PAUSE (4 * BH_RECOVERY_TIME)

extern struct bh_proc_table bh_proc_table;

void bh_supervisor_init(const struct bh_launch_backend *backend);

/* Prints the rank's binding, if --report-bindings asks for it. */
void bh_supervisor_report_binding(const struct bh_rank *rank, const char *binding);

/* Call one of these after starting the first job. --kill and --freeze count from here. */
void bh_supervisor_begin(void);
void bh_supervisor_fail_to_start(int error);

void bh_supervisor_on_notification(const struct bh_notification *notification);
void bh_supervisor_on_exit(struct bh_rank *rank, int wait_status);

/* Takes the rank out of the job and kills it. Its line reads "rank 3 (...) `how`". */
void bh_supervisor_evict(struct bh_rank *rank, const char *how);

void bh_supervisor_abort(struct bh_rank *rank, int status);

/* Ends the whole job, unless it is ending already. Ranks get `signal`, and soon SIGKILL. */
void bh_supervisor_end(int status, int signal);

/* Runs until no process is left and all output is written. Returns the exit status. If a signal
 * ended the job, raises that signal instead, as shells expect. */
int bh_supervisor_run(void);

/* After that: whether the job started, and ended by itself or for a failure of a rank. */
bool bh_supervisor_may_restart(void);

#endif
