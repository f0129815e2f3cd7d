/* What the node shows of why this process gets less done than it could. */
#ifndef BH_RAS_AGENT_LOAD_H
#define BH_RAS_AGENT_LOAD_H

#include "ras/model/wire.h"

/* On the main thread. */
void bh_ras_load_init(void);

/* On the service thread: how much each has grown since the last call, in nanoseconds or faults.
 * What the kernel does not tell is 0. */
void bh_ras_load_take(int64_t growth[BH_RAS_LOADS]);

#endif
