/* The job of `bulkhead tune`: two ranks that time both sides of each crossover. Main thread. */
#ifndef BH_CLI_TUNE_JOB_H
#define BH_CLI_TUNE_JOB_H

#include <stdbool.h>

/* Is one of the two ranks. Rank 0 prints the lines of the file: for ranks with a core each, or for
 * ranks that share one. Returns the exit status. */
int bh_tune_measure(bool shares_core);

#endif
