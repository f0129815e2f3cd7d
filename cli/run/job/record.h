/* The record of a detached job, from which its exit status follows without the launcher. In the
 * job's directory, the launcher and each proxy append to a file of their own, and hold a lock for
 * as long as they run. Main thread. */
#ifndef BH_CLI_RUN_JOB_RECORD_H
#define BH_CLI_RUN_JOB_RECORD_H

#include "runtime/proc/notify_wire.h"

#define BH_DETACHED_PREFIX "bulkhead-" /* and the id: the directory's name */
#define BH_RECORD_OF_LAUNCHER "%s/.record"
#define BH_RECORD_OF_RANK "%s/.record.%08x.%d" /* with the job's number and the rank */
#define BH_LAUNCHER_LOG "%s/launcher.log"      /* which carries the launcher's lock */

/* Besides these, a proxy enters its rank's notifications. */
enum bh_record_kind {
    BH_RECORD_RUN = -1,    /* the first or a restart; `value` is 1 if any failure fails it */
    BH_RECORD_JOB = -2,    /* `subject` is its number, and `value` its size */
    BH_RECORD_STATUS = -3, /* of the run */
    BH_RECORD_EXIT = -4    /* `value` is the rank's wait status */
};

/* Opens a file for appending, and locks it. Returns -1, with a message from bh_error for errno. */
int bh_record_open(const char *path);

void bh_record_add(int fd, int kind, uint64_t subject, int value);

/* Waits until nobody holds the file. False if it cannot be opened or locked. */
bool bh_record_await(const char *path);

/* The status of the latest run, or -1 if there was none. Unless the launcher has entered it, this
 * waits for all ranks. */
int bh_record_status(const char *directory);

#endif
