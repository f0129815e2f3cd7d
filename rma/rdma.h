/* Long contiguous puts and gets between nodes, by the network adapter and without a copy.
 * Under the library lock.
 *
 * Each window has a key of its own. The target withdraws it at the first failure or revoke, so that
 * no late write lands, not even an evicted rank's. An access that fails for any reason is repeated
 * by active messages, which then find the cause. */
#ifndef BH_RMA_RDMA_H
#define BH_RMA_RDMA_H

#include "rma/window/access.h"
#include "rma/window/window.h"
#include "runtime/transport/rdma.h"

struct bh_win_key {
    struct bh_rdma_key key;
    uint64_t address;
    bool is_valid;
};

/* Registers this rank's memory if it can, and sets its entry of `keys`. */
void bh_win_rdma_offer(struct bh_win *win);

/* Harmless if there is no offer. */
void bh_win_rdma_withdraw(struct bh_win *win);

/* Returns true once the access is complete at the target. On false it may be partly done, but the
 * adapter has let go of its buffer. Other threads may run meanwhile. */
bool bh_win_rdma_access(struct bh_win *win, struct bh_win_target *target,
                        const struct bh_rma_access *access);

#endif
