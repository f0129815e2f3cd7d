/* The reader-writer lock of a target, in its control block. Ranks on its node work on it directly;
 * for those of other nodes the target itself does, in the slot after the last. Nothing here waits.
 * Under the library lock.
 *
 * Each step is one instruction that names its rank, so a dead rank's part can be undone wherever it
 * stopped. A rank that fails to get the lock reserves the next turn, so nobody starves it by
 * locking again at once, and a stream of readers does not starve a writer. */
#ifndef BH_RMA_SHM_LOCK_H
#define BH_RMA_SHM_LOCK_H

#include "rma/shm/control.h"

enum {
    BH_LOCK_MAX_NAMED = 16
};

/* For `rank`, through `slot`. After false, try again until true, or withdraw. One that `overtakes`
 * ignores another's reserved turn. */
bool bh_rma_lock_try(struct bh_win *win, struct bh_win_control *control, int rank, int slot,
                     enum bh_lock_mode mode, bool overtakes);
void bh_rma_lock_withdraw(struct bh_win *win, struct bh_win_control *control, int rank);

void bh_rma_lock_release(struct bh_win *win, struct bh_win_control *control, int slot,
                         enum bh_lock_mode mode);

/* Has the next change of the lock send the slot's process a wake-up. Try once more after this. */
void bh_rma_lock_watch(struct bh_win_control *control, int slot);

/* Sends those wake-ups, for a sequentially consistent change to anything else in the block. */
void bh_rma_lock_wake(struct bh_win *win, struct bh_win_control *control);

/* Takes the lock from failed ranks whose accesses can no longer arrive, and notes them in it. */
void bh_rma_lock_recover(struct bh_win *win, struct bh_win_target *target);

/* Marks this rank's own block as closed, and wakes those who wait for its lock. */
void bh_rma_lock_close(struct bh_win *win);

static inline struct bh_dead_holders bh_rma_lock_dead_holders(const struct bh_win_control *control)
{
    return (struct bh_dead_holders){(uint32_t)(control->writer >> 32), control->dead_reader};
}

/* Some of the ranks that hold it, for a report. */
struct bh_lock_holders {
    int32_t count, ranks[BH_LOCK_MAX_NAMED];
    int64_t as_of; /* when another node was asked for them, by the asker's clock; else 0 */
};

/* Of other nodes' ranks it finds only an exclusive holder. */
struct bh_lock_holders bh_rma_lock_holders(const struct bh_win *win,
                                           const struct bh_win_control *control);

#endif
