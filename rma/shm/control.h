/* What the ranks of a node share of a window: one mapping, with a control block for each of them
 * and then the memory of an allocated window. It is a memfd, so it stays mapped when a rank dies,
 * and vanishes with the last one. Under the library lock.
 *
 * Every word here that a process holds names that process, so a dead holder can be replaced. */
#ifndef BH_RMA_SHM_CONTROL_H
#define BH_RMA_SHM_CONTROL_H

#include "rma/window/window.h"

#include <pthread.h>
#include <stdalign.h>

/* Bit n stands for the rank in slot n. One more stands for all ranks of other nodes, on whose
 * behalf the block's owner acts. */
struct bh_win_bits {
    _Atomic uint64_t readers, sleepers;
};

/* A holder is a rank plus one, or 0. */
struct bh_win_control {
    alignas(2 * BH_CACHE_LINE) atomic_uint mutex; /* of accumulates; rma/shm/apply.h */

    /* While the block's owner writes to a rank by single copy: that rank plus one, and a robust
     * mutex that it holds; rma/shm/single_copy.h. */
    alignas(2 * BH_CACHE_LINE) atomic_uint put_target;
    pthread_mutex_t put_mutex;

    /* The rest is the lock; rma/shm/lock.h. */
    alignas(2 * BH_CACHE_LINE) _Atomic uint64_t writer; /* above it the latest dead one */
    atomic_uint next;                                   /* who alone may take it next */
    atomic_uint dead_reader;
    atomic_bool takes_puts; /* by single copy; set before any access */
    atomic_bool is_closed;  /* its owner has dropped the window */
    struct bh_win_bits bits[];
};

static inline int bh_win_bit_words(const struct bh_win *win)
{
    return (win->local_count >> 6) + 1;
}

/* Behind the bits, for each slot: how often the block's owner has posted to that rank, and
 * completed. Only the owner writes them. They serve where accesses need no active messages. */
struct bh_win_signals {
    atomic_uint counts[BH_WIN_SIGNALS];
};

static inline size_t bh_win_signals_offset(const struct bh_win *win, int slot)
{
    size_t bits = (size_t)bh_win_bit_words(win) * sizeof(struct bh_win_bits);

    return ((offsetof(struct bh_win_control, bits) + bits - 1) | (2 * BH_CACHE_LINE - 1)) + 1 +
           (size_t)slot * sizeof(struct bh_win_signals);
}

static inline struct bh_win_signals *bh_win_signals_of(const struct bh_win *win,
                                                       struct bh_win_control *control, int slot)
{
    return (void *)((char *)control + bh_win_signals_offset(win, slot));
}

/* What each rank tells the others when a window is made. */
struct bh_win_member {
    uint64_t address, size, unit, alignment, transport_epoch;
    int32_t fd; /* of the mapping, at the first rank of a node; else -1 */
    uint8_t is_on_host, may_leave_gaps, has_rdma;
};

/* Before the exchange: sets `fd`, which the caller closes once all ranks have mapped it. */
int bh_win_mapping_offer(const struct bh_win *win, struct bh_win_member *own);

/* After it: finds the local ranks, maps the memory, and sets the targets' `control` and `memory`.
 * Both return an error class, with a message. */
int bh_win_mapping_open(struct bh_win *win, const struct bh_win_member *members);

void bh_win_mapping_close(struct bh_win *win);

/* Before a dead holder is replaced: an evicted process may only be stopped, and could yet store. */
void bh_win_fence_off(const struct bh_peer *peer);

#endif
