/* Recent figures of this process: when it last communicated, how much of its time it waits and for
 * whom, and the load on its node. On the service thread, unless marked otherwise. */
#ifndef BH_RAS_AGENT_ACTIVITY_H
#define BH_RAS_AGENT_ACTIVITY_H

#include "ras/model/wire.h"

/* On the thread that starts MPI. */
void bh_ras_activity_init(void);
void bh_ras_activity_fini(void);

/* Also brings what bh_polls_read gives up to date. */
struct bh_ras_activity bh_ras_activity_sample(void);

#endif
