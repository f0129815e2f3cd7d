/* Keeps the launch status up to date: which ranks have not reached MPI_Init, or where the job runs.
 * Main thread. */
#ifndef BH_CLI_RUN_JOB_LAUNCH_PROGRESS_H
#define BH_CLI_RUN_JOB_LAUNCH_PROGRESS_H

#include "cli/run/job/proc_table.h"

/* Call it once the first job has been started. */
void bh_launch_progress_init(const struct bh_launch_job *job, const char *program);

/* A rank has called MPI_Init, or has left the job. */
void bh_launch_progress_update(void);

#endif
