/* The job that this process belongs to, and its rank in it. runtime/init.c fills it in; then any
 * thread may read it. */
#ifndef BH_RUNTIME_PROC_JOB_H
#define BH_RUNTIME_PROC_JOB_H

#include "runtime/proc/peer.h"

enum bh_job_phase {
    BH_JOB_UNINITIALIZED,
    BH_JOB_INIT,
    BH_JOB_RUNNING,
    BH_JOB_FINALIZE,
    BH_JOB_ABORT,
    BH_JOB_FINALIZED
};

/* Constant once bh_runtime_init has returned, apart from `phase`. */
struct bh_job {
    uint32_t number; /* the high half of its processes' ids; the same at all of them */
    char name[256];  /* the PMIx namespace */
    int rank, size;
    int node_size;   /* ranks of this job on this node */
    int node_leader; /* the lowest of them, as the launcher sees it; or -1 */
    int node_count;  /* of this job, as the launcher sees it; or 0 */
    int universe_size, app_number;
    bool spans_nodes;            /* or may come to */
    char initial_errhandler[32]; /* as "mpi_errors_return" */
    _Atomic(enum bh_job_phase) phase;
};

extern struct bh_job bh_job BH_HIDDEN;

/* The number of the job with this PMIx namespace. */
uint32_t bh_job_number(const char *name);

/* The living processes on this node for each core that they may use or, if that is more, those in
 * this one's control group for each core of its quota. Rounded up. */
int bh_job_ranks_per_core(void);

/* Whether its answer as last given to bh_progress_init is above 1. Any thread may read it. */
extern atomic_bool bh_oversubscribed BH_HIDDEN;

#endif
