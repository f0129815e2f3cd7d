/* Open MPI's rank files: lines of "rank 0=node1 slot=1:0-2". Main thread. */
#ifndef BH_CLI_RUN_CONFIG_RANK_FILE_H
#define BH_CLI_RUN_CONFIG_RANK_FILE_H

#include "cli/run/config/hosts.h"

/* Adds an entry to the empty `hosts` for each rank, in their order, and returns their slot lists,
 * of which some may be NULL. "+n2" stands for the third host of `pool`. Returns 0 or EINVAL, with a
 * message. */
int bh_rank_file_read(const char *path, const struct bh_hosts *pool, struct bh_hosts *hosts,
                      char ***cpu_lists);

#endif
