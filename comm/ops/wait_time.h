/* How long the main thread, which started MPI, has waited, and for whom. A wait is timed from its
 * first check on (comm/ops/wait_state.h), so short ones cost nothing and do not count. */
#ifndef BH_COMM_OPS_WAIT_TIME_H
#define BH_COMM_OPS_WAIT_TIME_H

#include "runtime/proc/peer.h"

enum {
    BH_AWAITED_SLOTS = 8
};

struct bh_awaited {
    const struct bh_peer *peer; /* or NULL */
    uint64_t context;           /* of a collective; else 0 */
    int64_t time;
};

struct bh_wait_time {
    int64_t total;
    struct bh_awaited awaited[BH_AWAITED_SLOTS]; /* a new one takes the place of the least */
};

/* On the main thread. */
void bh_wait_time_init(void);

/* Under the library lock. */
bool bh_is_main_thread(void);

/* Likewise. Returns whether enough has come together to be worth a bh_wait_time_charge. */
bool bh_wait_time_add(int64_t length);
void bh_wait_time_charge(const struct bh_peer *peer, uint64_t context);

/* One other thread: what was added since it last asked. It should do so regularly. */
struct bh_wait_time bh_wait_time_take(void);

/* Any thread. */
void bh_wait_time_merge(struct bh_wait_time *into, struct bh_awaited awaited);

#endif
