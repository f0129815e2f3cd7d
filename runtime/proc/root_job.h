/* The root job: the one that a launcher started, from which this job descends by spawning. A job
 * that was not spawned is its own. Operators know all of them by the root job's id, also once its
 * last process has been replaced. Any thread, after bh_root_job_init. */
#ifndef BH_RUNTIME_PROC_ROOT_JOB_H
#define BH_RUNTIME_PROC_ROOT_JOB_H

#include "runtime/util/util.h"

#define BH_ROOT_JOB_VARIABLE "BULKHEAD_ROOT_JOB"

struct bh_root_job {
    uint32_t number;
    int64_t started; /* wall time */
    char text[32];   /* both, as the value of the variable for a spawned job */
};

/* Once bh_job is filled in. */
void bh_root_job_init(void);

struct bh_root_job bh_root_job(void);

#endif
