/* --detach: the launcher runs in the background, and the job can do without it. Each rank has a
 * proxy, also on this host, writes its own output files, and leaves a record. Main thread. */
#ifndef BH_CLI_RUN_JOB_DETACH_H
#define BH_CLI_RUN_JOB_DETACH_H

#include "cli/run/job/proc_table.h"

/* Returns in the background. The command itself exits with 0 once the job has started, or with the
 * status of a launcher that has ended before. */
void bh_detach(void);

/* Before its ranks start. The first job names the directory. Returns an errno value, with a message
 * from bh_error. */
int bh_detach_add_job(const struct bh_launch_job *job);

/* The absolute path of the rank's record, which the caller frees. */
char *bh_detach_record_of(const struct bh_rank *rank);

/* All ranks of the first job run. */
void bh_detach_release_command(void);

/* Records the status of the run, and returns it. If the launcher has lost the last ranks, they may
 * still be running; with `may_wait` it then waits for them, and takes their status. */
int bh_detach_finish(const struct bh_proc_table *table, int status, bool may_wait);

#endif
