/* The state directory. Each job has a job directory there that only its owner can enter:
 *
 *     job-NUMBER-SALT/lock                held by every running process of the job
 *                     RANK.sock           where that rank answers queries
 *                     journal-RANK.jsonl  see journal.h
 *                     relay.sock          where the launcher passes queries on to other hosts
 *
 * The salt tells apart jobs whose numbers collide. The name of a spawned job's directory goes on
 * with -of-NUMBER, for its root job (runtime/proc/root_job.h). Any thread, and the command. */
#ifndef BH_RAS_JOURNAL_STATE_DIR_H
#define BH_RAS_JOURNAL_STATE_DIR_H

#include "runtime/util/util.h"

#include <sys/un.h>

#define BH_RAS_RELAY "relay"

enum {
    BH_RAS_KEPT_JOBS = 100 /* root jobs that have ended, and as many spawned jobs of each */
};

struct bh_ras_job_dir {
    char id[32]; /* NUMBER-SALT, or NUMBER-SALT-of-NUMBER */
    uint32_t number, root;
    int64_t changed;
};

/* BULKHEAD_STATE_DIR, or the default. */
const char *bh_ras_state_path(void);

/* Opens the state directory if it is this user's, or returns an error with a message. Without
 * `create` a missing one is no error, and gives -1. */
int bh_ras_state_open(bool create, int *state);

/* Explains that it cannot `what` the state directory, for the errno `number`, or 0 if it is another
 * user's. It advises `remedy` only where another directory could help. */
int bh_ras_state_dir_reject(const char *what, int number, const char *remedy);

/* The job directories, the one that changed last first. Free the list. */
int bh_ras_state_list(int state, struct bh_ras_job_dir **job_dirs);

/* Removes the oldest ended jobs beyond BH_RAS_KEPT_JOBS. */
void bh_ras_state_prune(int state);

/* Makes a job directory if need be, and marks the job as running until `lock` is closed. */
int bh_ras_job_dir_enter(int state, uint32_t job, uint16_t salt, uint32_t root, int *job_dir,
                         int *lock);

/* -1 unless it is there and this user's. */
int bh_ras_job_dir_open(int state, const char *id);

/* Likewise, for the latest job with that number. */
int bh_ras_job_dir_of(int state, uint32_t job);

/* A job has two directories if its rank 0, which gives the salt, died while it started. */
void bh_ras_job_remove_stale_sockets(uint32_t job);

bool bh_ras_job_dir_is_running(int job_dir);

/* Calls `visit` for each entry whose name matches the shell pattern. */
void bh_ras_job_dir_visit(int job_dir, const char *pattern,
                          void (*visit)(int job_dir, const char *name, void *argument),
                          void *argument);

/* The address of a rank's socket, however long the directory's path is. Valid while `job_dir`
 * is. */
struct sockaddr_un bh_ras_socket_address(int job_dir, int rank);

struct sockaddr_un bh_ras_relay_address(int job_dir);

void bh_ras_socket_remove(int job_dir, int rank);
void bh_ras_socket_remove_all(int job_dir);

#endif
