/* Which other jobs this process is connected to, in the standard's sense; an abort spreads only to
 * those. */
#ifndef BH_FT_DETECTOR_CONNECTED_H
#define BH_FT_DETECTOR_CONNECTED_H

#include "comm/communicator/comm.h"

/* Any thread. This process has met the job, and stays connected even if it frees their
 * communicators. */
void bh_connected_add(uint32_t job);

/* Under the library lock, as MPI_Comm_disconnect begins, since the other side may return first.
 * From now on only its other communicators connect this process to the jobs in `comm`. */
void bh_connected_remove(const struct bh_comm *comm);

/* Any thread. */
bool bh_is_connected(uint32_t job);

void bh_connected_fini(void);

#endif
