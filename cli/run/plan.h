/* What comes before the start of a job: its hosts, the place of each rank, and --dry-run. Main
 * thread. Errors are usage errors, and exit. */
#ifndef BH_CLI_RUN_PLAN_H
#define BH_CLI_RUN_PLAN_H

/* Fills bh_placement from bh_options. */
void bh_plan_make(void);

/* Prints a line for each rank. */
void bh_plan_print(void);

#endif
