/* The one place that decides which transfers a failure, a revoke or the end of MPI ends.
 * Under the library lock, and but for bh_p2p_on_coll_reply not from a frame handler. */
#ifndef BH_COMM_P2P_FAILURE_H
#define BH_COMM_P2P_FAILURE_H

#include "comm/communicator/comm.h"
#include "runtime/transport/frame.h"

void bh_p2p_on_failure(struct bh_peer *peer);
void bh_p2p_on_revoke(struct bh_comm *comm);

/* The reply to a collective status query: `from` is not in that collective, and never will be. */
void bh_p2p_on_coll_reply(struct bh_peer *from, const struct bh_frame *frame);

/* Lets go of what this process holds of peers that have finalized. */
void bh_p2p_forget_finalized(void);

/* Cancels every transfer in progress. */
void bh_p2p_cancel_all(void);

#endif
