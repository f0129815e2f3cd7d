/* The failure detector of this process: it monitors a few neighbors, floods failures, revokes and
 * aborts through the job (reliable broadcast), and evicts ranks that stay silent. It runs on the
 * service thread. */
#ifndef BH_FT_DETECTOR_DRIVER_H
#define BH_FT_DETECTOR_DRIVER_H

#include "runtime/control/control.h"

/* After bh_runtime_init and before bh_control_start. */
void bh_ft_detector_init(void);

/* In MPI_Finalize, once all living ranks are known to be there, and before bh_control_fini. Tells
 * the job that this is no failure: every rank sets `finalized` on a peer and is woken up. Returns
 * when the neighbors have finalized too, or died, or were evicted. */
void bh_ft_detector_finalize(void);

/* After the service thread has stopped. */
void bh_ft_detector_fini(void);

/* Any thread. Takes the processes of another job into the overlay; all of them must be in the peer
 * table. One call in any process is enough: the rest of both sides follow. */
void bh_ft_detector_join(uint32_t job);

/* Returns when the revoke has left this process, or nobody is left to tell. */
void bh_ft_broadcast_revoke(uint64_t context);

/* Any thread. Tells the other ranks to exit with `status`, and returns within a bounded time. */
void bh_ft_broadcast_abort(int status);

/* The error callbacks of the control connections and of the transports. */
void bh_ft_detector_on_control_loss(struct bh_peer *peer, enum bh_control_loss loss);
void bh_ft_detector_on_transport_error(struct bh_peer *peer);

/* Any thread. For how many nanoseconds a living peer has been silent towards a neighbor of it, if
 * that is long enough to call it unresponsive; else 0. */
int64_t bh_ft_detector_silence(const struct bh_peer *peer);

#endif
