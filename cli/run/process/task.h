/* Tasks: commands that the launcher runs beside the job, so that its loop waits for none of them.
 * They are not the reaper's, and may outlast the ranks. Main thread. */
#ifndef BH_CLI_RUN_PROCESS_TASK_H
#define BH_CLI_RUN_PROCESS_TASK_H

#include "runtime/util/util.h"

#include <sys/types.h>

/* Each runs one task at a time, in order. */
enum bh_task_queue {
    BH_TASKS_CRASH,
    BH_TASKS_WATCHDOG,
    BH_TASKS_DIAGNOSIS,
    BH_TASKS_ON_EVENT,
    BH_TASK_QUEUES
};

struct bh_task_spec {
    char *const *argv; /* with a path first */
    const void *input;
    size_t input_size;
    int64_t time_limit; /* after which it is killed; 0 for none */
    /* Called once, on the loop, unless the task is canceled. `output` is that of both streams. */
    void (*done)(int wait_status, const char *output);
};

/* Copies what it needs. */
void bh_task_add(enum bh_task_queue queue, const struct bh_task_spec *spec);

/* Those that run or wait. */
int bh_task_count(enum bh_task_queue queue);
bool bh_tasks_are_pending(void);

/* Kills the one that runs, and drops the others. */
void bh_task_cancel(enum bh_task_queue queue);

/* A child has ended. Returns whether it was a task. */
bool bh_task_on_reaped(pid_t pid, int wait_status);

#endif
