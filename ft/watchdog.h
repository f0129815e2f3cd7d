/* The watchdog ends a job that cannot survive a failure even while none of its calls depends on the
 * failed process, so that it does not compute for an hour before it finds out. It runs on the
 * service thread. */
#ifndef BH_FT_WATCHDOG_H
#define BH_FT_WATCHDOG_H

#include "runtime/proc/peer.h"

/* At the end of MPI_Init, unless the initial error handler returns. */
void bh_watchdog_init(void);

/* Any thread: the application has shown that it means to handle errors. */
void bh_watchdog_disarm(void);

/* Any thread: says how to survive a failure, and ends the job with the status of `failed`, which
 * may be NULL, or else with `status`. */
_Noreturn void bh_abort_unhandled_failure(const struct bh_peer *failed, int status);

#endif
