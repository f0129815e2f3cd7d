/* A rank's request to spawn, and the hosts that the new ranks get: slots are counted over all jobs
 * of the launcher. Main thread. Errors are EINVAL, with a message from bh_error. */
#ifndef BH_CLI_RUN_REMOTE_SPAWN_HOSTS_H
#define BH_CLI_RUN_REMOTE_SPAWN_HOSTS_H

#include "cli/run/config/options.h"
#include "cli/run/job/proc_table.h"

struct bh_spawn_request {
    struct bh_app *apps;
    int app_count, size;
    int *host_of_rank; /* in bh_placement */
};

/* `records` are those of BH_NOTIFY_SPAWN, and end with a terminator. Free the request in any case.
 */
int bh_spawn_request_read(const struct bh_proc_table *table, const struct bh_rank *parent,
                          char *records, size_t size, struct bh_spawn_request *request);
void bh_spawn_request_free(struct bh_spawn_request *request);

#endif
