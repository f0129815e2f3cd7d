/* Maps the ranks of a job to its hosts. No I/O. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_MAPPING_H
#define BH_CLI_RUN_CONFIG_MAPPING_H

#include "cli/run/config/hosts.h"
#include "cli/run/config/policy.h"

/* The hosts that an application may use are those given with it, or else all. Returns `app` in the
 * first case and BH_ALL_APPS in the second, also if its own are all. */
int bh_mapping_scope(const struct bh_hosts *hosts, int app);

/* The free slots in that scope: the number of ranks that it gets without -n. */
int bh_mapping_free_slots(const struct bh_hosts *hosts, const struct bh_policy *policy, int scope);

/* Fills in the host of each of `count` more ranks, and counts them there. Returns 0 or EINVAL, with
 * a message. */
int bh_mapping_place(struct bh_hosts *hosts, const struct bh_policy *policy, int scope, int count,
                     int *host_of_rank);

#endif
