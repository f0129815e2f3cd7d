/* A job's journal: files of events in its job directory, one JSON object a line. Each file has one
 * writer, which only appends, so a crash can tear only a last line. Several may hold one event; the
 * reader merges them. Any thread, one at a time for each writer. */
#ifndef BH_RAS_JOURNAL_JOURNAL_H
#define BH_RAS_JOURNAL_JOURNAL_H

#include "ras/journal/state_dir.h"
#include "ras/model/event.h"

/* A full file takes the place of the writer's previous full one. */
enum {
    BH_RAS_JOURNAL_BYTES = 512 << 10
};

struct bh_ras_journal;

/* NULL if the file cannot be made. `heading`, if any, opens each of the writer's files. */
struct bh_ras_journal *bh_ras_journal_open(int job_dir, const char *writer,
                                           const struct bh_ras_event *heading);

/* False, with errno, if the event could not be written. */
bool bh_ras_journal_append(struct bh_ras_journal *journal, const struct bh_ras_event *event);
void bh_ras_journal_close(struct bh_ras_journal *journal);

/* The writers. A rank is one under its number. */
#define BH_RAS_RANKS "[0-9]*"
#define BH_RAS_RELAYED "0-relayed" /* the launcher, for the ranks on other hosts */
#define BH_RAS_LAUNCHER "launcher" /* in the root job, but for the exit */
#define BH_RAS_REPORTS "reports"   /* events with a text, apart so that they push out no others */

/* An array of the events of the writers that match the shell pattern, each once, in order of time.
 * `skipped`, if not NULL, gets the number of lines that are torn or of another schema. */
json_t *bh_ras_journal_read(int job_dir, const char *writers, int *skipped);

/* The same for the root job of `member` and all its spawned jobs. */
json_t *bh_ras_journal_read_tree(int state, const struct bh_ras_job_dir *member,
                                 const char *writers, int *skipped);

/* The job's start event, read from the top of a file; NULL if there is none yet. */
json_t *bh_ras_journal_heading(int job_dir);

/* The rest needs the settings loaded, and does nothing for a job without a job directory. */

/* Opens the directory of the latest job with that number, or returns -1. */
int bh_ras_journal_find(uint32_t job);

/* For a writer that keeps no file open. */
void bh_ras_journal_add(uint32_t job, const char *writer, const json_t *event);

/* All ranks of a launcher's jobs, the root job first, are gone. Also removes the sockets of those
 * that were killed. `cause` is why the launcher ended them, or NULL. The caller releases the event
 * that this returns. */
json_t *bh_ras_journal_exit(const uint32_t *jobs, int count, int status, const char *cause);

#endif
