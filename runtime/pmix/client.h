/* The PMIx client: the connection to the launcher, its data about the job, and its failure events.
 * For the thread in MPI_Init and MPI_Finalize. */
#ifndef BH_RUNTIME_PMIX_CLIENT_H
#define BH_RUNTIME_PMIX_CLIENT_H

#include "runtime/proc/job.h"

/* Whether the PMIx namespace `name` is one of `bulkhead run`'s own server, which has one node. */
bool bh_pmix_is_local_launcher(const char *name);

/* Before bh_pmix_init: false if the environment shows that the job has only one node. */
bool bh_pmix_may_span_nodes(void);

/* Fills in the constant part of bh_job. Without a launcher the job is this process alone. It sets
 * an environment variable and then starts PMIx's thread, so it precedes Bulkhead's other threads.
 */
int bh_pmix_init(void);

/* Asks the launcher for failure events, which go to the failure log. Does not wait: `on_change`
 * runs on PMIx's thread when the subscription holds, and after each event. */
int bh_pmix_subscribe(void (*on_change)(void));
bool bh_pmix_is_subscribed(void);

/* Any thread: whether an event has named a rank of this job. */
bool bh_pmix_has_lost_a_rank(void);

/* Any thread: whether the launcher has lately reported the end of this job, which this process has
 * spawned. */
bool bh_pmix_job_has_ended(uint32_t job);

/* MPI_ERR_OTHER, with a message that names `action` and the PMIx status. */
int bh_pmix_error(const char *action, int status);

/* Any thread: whether this process is still connected to a launcher. */
bool bh_pmix_is_connected(void);

void bh_pmix_fini(void);

#endif
