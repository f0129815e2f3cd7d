/* Puts and gets that the kernel copies, within a node and on memory that the program provided. They
 * need nothing of the target. Under the library lock.
 *
 * Nothing can stop such a put once it has begun. So its origin says whose memory it is writing, and
 * whoever must be sure that no write comes late waits for it. */
#ifndef BH_RMA_SHM_SINGLE_COPY_H
#define BH_RMA_SHM_SINGLE_COPY_H

#include "rma/window/access.h"
#include "rma/window/window.h"

/* Once the window is mapped, and before any access. */
void bh_win_single_copy_open(struct bh_win *win);

/* Returns whether it has carried out the access. If not, it may have moved a part. */
bool bh_win_single_copy(struct bh_win *win, struct bh_win_target *target,
                        const struct bh_rma_access *access);

/* Waits for the last put of a rank that has failed. */
void bh_win_single_copy_drain(const struct bh_win_target *origin);

/* After bh_rma_lock_close, which turns new puts away: waits for those to this rank. */
void bh_win_single_copy_close(struct bh_win *win);

#endif
