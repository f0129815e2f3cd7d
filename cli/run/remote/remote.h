/* The launch back end for several hosts: an engine starts a proxy for each rank, and each proxy
 * keeps a connection to this launcher. Main thread. */
#ifndef BH_CLI_RUN_REMOTE_REMOTE_H
#define BH_CLI_RUN_REMOTE_REMOTE_H

/* Runs the job of bh_options, and returns its exit status. */
int bh_remote_run(void);

#endif
