/* Fault injection: --kill, --freeze and --chaos. Main thread. */
#ifndef BH_CLI_RUN_JOB_INJECTION_H
#define BH_CLI_RUN_JOB_INJECTION_H

#include "cli/run/job/proc_table.h"

/* Times count from this call. `signal` signals a rank of the table. */
void bh_injection_begin(struct bh_proc_table *table,
                        void (*signal)(struct bh_rank *rank, int number));

/* Call it when all ranks have ended. Warns of each fault that never struck, so that a rehearsal
 * without a failure does not pass for a survived one. */
void bh_injection_end(void);

#endif
