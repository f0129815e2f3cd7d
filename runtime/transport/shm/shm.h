/* The shared-memory transport, for peers on this node and for the process itself: frames go through
 * rings, and get is cross-memory attach (CMA). Under the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_SHM_H
#define BH_RUNTIME_TRANSPORT_SHM_SHM_H

#include "runtime/transport/ops.h"

extern const struct bh_transport_ops bh_shm_ops BH_HIDDEN;

/* After bh_segment_create. A ring cannot break, so the error callback never runs. */
void bh_shm_open(const struct bh_transport_callbacks *callbacks);

/* Of a local endpoint, from the crossovers. */
void bh_shm_set_limits(struct bh_endpoint *endpoint);

#endif
