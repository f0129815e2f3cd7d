/* The transport between nodes: UCX active messages with peer error handling. A connection that
 * breaks between living processes is repaired (path.h). Under the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_UCX_H
#define BH_RUNTIME_TRANSPORT_UCX_UCX_H

#include "runtime/hw/network.h"
#include "runtime/transport/ops.h"

extern const struct bh_transport_ops bh_ucx_ops BH_HIDDEN;

extern bool bh_ucx_running BH_HIDDEN;

/* The version of the library that would be used, or NULL if none can be loaded. Any thread may ask
 * while UCX is running. Otherwise this changes the environment, so no other thread may exist. */
const char *bh_ucx_version(void);

/* Loads UCX and starts it on the network's device, after bh_ucx_set_environment and
 * bh_service_init. `address` stays valid until the transport stops. */
int bh_ucx_open(const struct bh_network *network, const struct bh_transport_callbacks *callbacks,
                const void **address, size_t *size);

#endif
