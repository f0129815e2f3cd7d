/* The user's jobs, as the state directory shows them. Failures end the command. */
#ifndef BH_CLI_RAS_JOB_LIST_H
#define BH_CLI_RAS_JOB_LIST_H

#include "cli/ras/options.h"
#include "ras/journal/state_dir.h"

struct bh_listed_job {
    struct bh_ras_job_dir job_dir;
    struct bh_ras_job_dir answering; /* its own, or that of a spawned job which has outlived it */
    char id[32]; /* the job's number, with its salt only where another job has that number too */
    bool is_running, tree_is_running; /* the second: any job with the same root job */
    int64_t slurm_job;                /* or 0 */
    const char *state;
    struct bh_ras_string notice; /* if only its launcher knows of it here, why; else empty */
    int size;                    /* 0, and the texts empty, until its journal has begun */
    char program[256], started[32];
    char parent[16];   /* the number of the job that spawned it, or empty */
    char root_job[32]; /* the id of its earliest known ancestor, or its own */
};

/* The one that started last first. Free the list. */
int bh_job_list_read(bool running_only, struct bh_listed_job **jobs);

/* Finds the job that `name` means, or returns why not. Without a name that is the only running job,
 * or without `running_only` the latest one. Spawned jobs count as part of their ancestor. */
struct bh_ras_string bh_job_list_find(const char *name, bool running_only,
                                      struct bh_listed_job *job);

/* The same for a command line. For a Slurm job on other nodes the command goes on there. */
struct bh_listed_job bh_job_list_choose(const struct bh_ras_options *options, bool running_only);

/* The state directory, or -1 if there is none. */
int bh_job_list_open_state(void);

#endif
