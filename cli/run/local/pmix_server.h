/* The PMIx server of a one-node job: job data, modex, abort and spawn. Main thread, and so are the
 * callbacks. Errors are errno values, with a message from bh_error. */
#ifndef BH_CLI_RUN_LOCAL_PMIX_SERVER_H
#define BH_CLI_RUN_LOCAL_PMIX_SERVER_H

#include "cli/run/config/options.h"
#include "cli/run/job/proc_table.h"

/* What a job runs, and the job-level data that its ranks get. */
struct bh_job_spec {
    const struct bh_app *apps;
    int app_count;
    const char *initial_errhandler; /* or NULL */
    const struct bh_rank *parent;   /* that spawned it, or NULL */
    int universe_size;
};

struct bh_pmix_server_callbacks {
    struct bh_rank *(*find)(bh_peer_id id);
    void (*abort)(struct bh_rank *rank, int status);
    int (*spawn)(struct bh_job_spec *spec, struct bh_launch_job **job);
};

/* Returns the server's name, with which those of its jobs begin. */
const char *bh_pmix_server_init(const struct bh_pmix_server_callbacks *callbacks);
int bh_pmix_server_add_job(const struct bh_launch_job *job, const struct bh_job_spec *spec);

/* Adds what the rank needs to reach the server. */
int bh_pmix_server_prepare_environment(const struct bh_rank *rank, char ***environment);

/* Raises a PMIx event at all ranks, also those that connect later. */
void bh_pmix_server_notify_failure(const struct bh_rank *rank);

#endif
