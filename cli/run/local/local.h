/* The launch back end for one node: the ranks are children of the launcher. Main thread. */
#ifndef BH_CLI_RUN_LOCAL_LOCAL_H
#define BH_CLI_RUN_LOCAL_LOCAL_H

/* Runs the job of bh_options, and returns its exit status. */
int bh_local_run(void);

#endif
