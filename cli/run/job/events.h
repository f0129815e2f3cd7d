/* The job's events at the launcher: its own, and those that the node leaders send. They go to the
 * journal on this host, and to the command of --on-event. Main thread. */
#ifndef BH_CLI_RUN_JOB_EVENTS_H
#define BH_CLI_RUN_JOB_EVENTS_H

#include "cli/run/job/proc_table.h"
#include "runtime/proc/notify_wire.h"

#include <jansson.h>

/* `on_job_dir`, which may be NULL, is called once ranks on other hosts have a job directory here.
 */
void bh_events_init(const struct bh_proc_table *table, void (*on_job_dir)(int job_dir));

/* BH_NOTIFY_EVENTS. */
void bh_events_receive(const struct bh_notification *notification);

/* Takes over an event of the launcher's own. */
void bh_events_add(json_t *event);

/* `how` goes on from the rank's name: "was killed by SIGKILL". */
void bh_events_add_exit_cause(const struct bh_rank *rank, const char *how);

/* All ranks are gone. `cause` is why the launcher ended the job, or NULL. */
void bh_events_add_exit(int status, const char *cause);

#endif
