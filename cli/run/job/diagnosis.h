/* What the launcher finds out when nobody is watching: where a rank has crashed, that the job
 * hangs, and what it was doing when its time was up. `bulkhead inspect` does the work, as a task;
 * its result goes to standard error and becomes an event. Main thread. */
#ifndef BH_CLI_RUN_JOB_DIAGNOSIS_H
#define BH_CLI_RUN_JOB_DIAGNOSIS_H

#include "cli/run/job/proc_table.h"
#include "runtime/proc/notify_wire.h"

/* BH_NOTIFY_CRASH. The record is kept until the rank has ended. */
void bh_diagnosis_keep_crash(struct bh_rank *rank, const struct bh_notification *notification);

/* The rank has ended. */
void bh_diagnosis_explain_crash(struct bh_rank *rank, int wait_status);

/* --hang-timeout. After each report of a hang, `on_hang` gets the ids of the processes that an
 * eviction would kill. */
void bh_diagnosis_watch(uint32_t job, void (*on_hang)(const bh_peer_id *victims, int count));

/* Reports on a job that is about to be ended for `cause`, and then calls `done`, within `limit`.
 * `patience` is how long a query waits for silent ranks. */
void bh_diagnosis_report(uint32_t job, const char *cause, int64_t patience, int64_t limit,
                         void (*done)(void));

#endif
