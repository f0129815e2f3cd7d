/* A rail is UCX at work on one device: a context, and a worker that receives packets. The first is
 * on the rank's own device, and its address is published. Others open when a path falls back to
 * TCP on another interface. Under the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_RAIL_H
#define BH_RUNTIME_TRANSPORT_UCX_RAIL_H

#include "runtime/proc/peer.h"
#include "runtime/transport/ucx/context.h"
#include "runtime/transport/ucx/worker.h"

struct bh_rail {
    struct bh_ucx_context context;
    struct bh_ucx_worker worker;
    ucp_address_t *address;
    size_t address_size;
};

/* Loads UCX, and opens the first rail. All rails pass their messages to `receive`. */
int bh_rails_init(const struct bh_network *network, ucp_am_recv_callback_t receive);
void bh_rails_fini(void);

struct bh_rail *bh_rail_primary(void);

/* TCP on the interface through which control connections reach the peer. It is the first rail if
 * that is the same, if the user has named a device, or if UCX cannot use that interface. */
struct bh_rail *bh_rail_fallback(const struct bh_peer *peer);

/* These apply to all rails. */
unsigned bh_rails_progress(void);
bool bh_rails_have_events(void);
bool bh_rails_arm(int64_t limit);

#endif
