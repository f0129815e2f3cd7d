/* Tells a main thread that waits by polling, as with MPI_Test in a loop, from one that polls while
 * it works. Polls only count themselves; a few are described whenever another thread asks. Under
 * the library lock, unless marked otherwise. */
#ifndef BH_COMM_OPS_POLLING_H
#define BH_COMM_OPS_POLLING_H

#include "comm/ops/wait_state.h"

extern struct bh_polls {
    uint64_t misses;
    atomic_bool is_watched;
} bh_polls BH_HIDDEN;

/* A poll has found nothing. Returns whether it should be described. */
static inline bool bh_poll_miss(void)
{
    if (bh_unlikely(bh_threaded) && !bh_is_main_thread())
        return false;
    bh_polls.misses++;
    /* Relaxed: bh_poll_describe takes the mutex under which it is set. */
    return bh_unlikely(atomic_load_explicit(&bh_polls.is_watched, memory_order_relaxed));
}

/* The arguments are those of bh_blocking_wait_publish. */
void bh_poll_describe(const struct bh_request *request, const MPI_Request *handles, int count,
                      bool all) BH_COLD;

/* Any thread: has the next polls described. With `has_advanced` the earlier ones are forgotten. */
void bh_polls_watch(bool has_advanced);

/* Any thread: false unless the main thread has done nothing but poll, for all that it seems. */
bool bh_polls_read(struct bh_wait_state *state);

#endif
