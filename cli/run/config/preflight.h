/* Checks the settings that depend on the host, so that a bad one prints one line instead of one for
 * each rank. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_PREFLIGHT_H
#define BH_CLI_RUN_CONFIG_PREFLIGHT_H

/* Call it on a host that will run ranks. Returns MPI_SUCCESS or an error with a message. */
int bh_preflight(void);

#endif
