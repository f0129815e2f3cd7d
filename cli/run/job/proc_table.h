/* The process table: every rank that this launcher has started, in its first job and in spawned
 * ones, and the exit status that follows from how they ended. No I/O. Main thread. */
#ifndef BH_CLI_RUN_JOB_PROC_TABLE_H
#define BH_CLI_RUN_JOB_PROC_TABLE_H

#include "runtime/proc/peer.h"

#include <sys/types.h>

struct bh_rank {
    struct bh_launch_job *job;
    int number;
    pid_t pid;     /* the process that was started, which leads its group; 0 until then */
    pid_t mpi_pid; /* the one that called MPI_Init, which differs under a wrapper; 0 until then */
    char host[BH_HOST_BYTES];
    int host_index;               /* in bh_placement, if it runs under a proxy; else -1 */
    int local_rank;               /* its place on that host, which decides its binding */
    struct bh_stream *streams[2]; /* standard output and error */
    struct bh_proxy *proxy;       /* if it runs on another host */
    char *exit_cause;             /* of a failed rank, until it is in the journal */
    struct bh_ras_crash *crash;   /* the record that it has sent, until it has ended */
    size_t crash_size;

    bool stopped;       /* at the last check */
    bool stopped_alone; /* its stop is known not to be a suspension of the whole job */
    int frozen_checks;  /* consecutive checks that found it eligible for eviction */

    bool finalized;
    bool ended;
    int status;           /* once ended: its exit status, or 128 + signal */
    int order;            /* 1 for the first rank that ended or was evicted, and so on */
    bool evicted;         /* out of the job, although it may not have ended */
    bool reported_failed; /* another rank reported its failure */
    bool handled;         /* the application handled its failure */
    bool killed_with_job; /* alive when the whole job was ended, so its exit is no failure */
    bool is_lost;         /* its host no longer answers */
    bool struck;          /* by --chaos */
    bool announced;       /* the line about its failure is printed */
};

/* A job: the ranks of one MPI_COMM_WORLD. */
struct bh_launch_job {
    struct bh_launch_job *next;
    char name[256]; /* the PMIx namespace */
    uint32_t number;
    int ordinal; /* 1 for the first */
    int size;
    struct bh_launch *launch; /* if it runs on several hosts */
    bool has_finished;        /* one of its ranks has finalized and ended */
    struct bh_rank ranks[];
};

struct bh_proc_table {
    struct bh_launch_job *jobs;
    bool uses_mpi; /* a rank has called MPI_Init; until one does, exiting with 0 is no failure */
    bool ending;   /* the whole job is being ended, with `ending_status` */
    int ending_status;
    int exit_count;
    const struct bh_rank *fatal_failure; /* its failure invoked a fatal error handler */
};

#define bh_proc_table_for_each(rank, table)                                                        \
    for (struct bh_launch_job *rank##_job = (table)->jobs; rank##_job != NULL;                     \
         rank##_job = rank##_job->next)                                                            \
        for (struct bh_rank * (rank) = rank##_job->ranks;                                          \
             (rank) < rank##_job->ranks + rank##_job->size; (rank)++)

/* Returns a namespace "PREFIX-N" whose job number, a 32-bit hash, no job in the table has. The
 * caller frees it. */
char *bh_proc_table_make_name(const struct bh_proc_table *table, const char *prefix);

/* No job in the table may have the number of `name`. */
struct bh_launch_job *bh_proc_table_add_job(struct bh_proc_table *table, const char *name,
                                            int size);
void bh_launch_job_set_name(struct bh_launch_job *job, const char *name);

/* NULL if there is none. */
struct bh_launch_job *bh_proc_table_find_job(const struct bh_proc_table *table, uint32_t number);
struct bh_rank *bh_proc_table_find(const struct bh_proc_table *table, bh_peer_id id);
struct bh_rank *bh_proc_table_find_running(const struct bh_proc_table *table, pid_t pid);

/* The lowest local rank that no running rank has on that host. A failed rank frees its own for its
 * replacement, even if it has not finished exiting. */
int bh_proc_table_free_local_rank(const struct bh_proc_table *table, const char *host);

/* Ranks that have neither ended nor been evicted. */
int bh_proc_table_count_alive(const struct bh_proc_table *table);

/* Whether all ranks have ended. */
bool bh_proc_table_has_ended(const struct bh_proc_table *table);

/* What happens to ranks. `kind` is that of another rank's notification about the failure. */
void bh_proc_table_note_exit(struct bh_proc_table *table, struct bh_rank *rank, int wait_status);
void bh_proc_table_note_eviction(struct bh_proc_table *table, struct bh_rank *rank);
void bh_proc_table_note_failure(struct bh_proc_table *table, struct bh_rank *failed, int kind);

/* The whole job is being ended, unless it is already. */
void bh_proc_table_end(struct bh_proc_table *table, int status);

/* An exit status has eight bits, and MPI_Abort(comm, 256) must not look like success. */
static inline int bh_abort_status(int code)
{
    return code != 0 && code % 256 == 0 ? 1 : code & 255;
}

bool bh_proc_table_is_failure(const struct bh_proc_table *table, const struct bh_rank *rank);
int bh_proc_table_exit_status(const struct bh_proc_table *table, bool fail_on_failure);

/* "rank 3 (pid 4121 on node07)", or "rank 0 of job 2 (...)" in a spawned job. */
struct bh_peer_name bh_rank_name(const struct bh_rank *rank);

#endif
