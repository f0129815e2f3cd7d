/* What a running rank keeps in its job directory: the lock, its status socket and its journal. The
 * disk worker does all of the work, in order, so no caller waits for the file system unless it says
 * so here. Any thread. */
#ifndef BH_RAS_JOURNAL_JOB_FILES_H
#define BH_RAS_JOURNAL_JOB_FILES_H

#include "ras/model/event.h"

/* Enters the job directory, and then calls `listen` on the worker; that returns an error class.
 * `heading` opens each file of the journal. After an error the other calls do nothing. */
void bh_ras_job_files_open(const struct bh_ras_event *heading, int (*listen)(int job_dir));

/* Waits for that, and returns its error. A disk that stalls for seconds gets a warning instead. */
int bh_ras_job_files_await(void);

/* The first call makes this rank's journal. The launcher gets the events too. One thread at a time.
 */
void bh_ras_job_files_append(const struct bh_ras_event *events, int count);

/* Not on the service thread. Takes over an event with a text, and waits for the disk for a second
 * at most. */
void bh_ras_job_files_append_report(json_t *event);

void bh_ras_job_files_remove_socket(int rank);

/* As bh_ras_state_prune. */
void bh_ras_job_files_prune(void);

/* Not on the service thread. The array of the launcher's events, which the caller releases; those
 * of an earlier call, or NULL, if the disk takes more than half a second. */
json_t *bh_ras_job_files_launcher_events(void);

/* Not on the service thread. Waits for what is queued, unless the disk stalls for seconds. */
void bh_ras_job_files_close(void);

#endif
