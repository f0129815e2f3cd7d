/* --max-restarts. The launcher executes itself anew, so that it keeps its process id and its
 * streams, and nothing else of the failed job. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_RESTART_H
#define BH_CLI_RUN_CONFIG_RESTART_H

#include "runtime/util/util.h"

/* Call it before the options change the environment. Sets BULKHEAD_RESTARTS. */
void bh_restart_init(void);

int bh_restart_count(void);

/* Gives the next launcher that variable. */
void bh_restart_keep(const char *assignment);

/* Notes a host that later runs should avoid, and says whether an earlier run has. */
void bh_restart_avoid(const char *host);
bool bh_restart_avoids(const char *host);

/* Returns only if no restart is due or a signal has come, with the status to exit with. */
int bh_restart(char **argv, int status);

#endif
