/* A job's timeline: the events in its journal and in those of its spawned jobs, and the outcome
 * that follows from them. */
#ifndef BH_CLI_RAS_TIMELINE_H
#define BH_CLI_RAS_TIMELINE_H

#include "cli/ras/job_list.h"
#include "ras/model/event.h"

struct bh_timeline {
    struct bh_ras_string job;     /* the root job's id */
    json_t *events;               /* the caller releases them */
    int skipped;                  /* lines */
    const char *outcome, *remark; /* the second goes on from the first, or is empty */
};

struct bh_timeline bh_timeline_read(const struct bh_listed_job *job);

#endif
