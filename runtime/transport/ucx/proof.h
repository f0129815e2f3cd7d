/* Trying UCX at start-up: each rank exchanges a ping with its partners
 * (runtime/control/identify.h). The control plane and the detector run by then, so a path can fall
 * back to TCP, and a partner that dies or freezes is an ordinary failure. Under the library lock.
 */
#ifndef BH_RUNTIME_TRANSPORT_UCX_PROOF_H
#define BH_RUNTIME_TRANSPORT_UCX_PROOF_H

#include "runtime/util/util.h"

void bh_ucx_proof_begin(void);

/* Progress gets there. */
bool bh_ucx_proof_is_over(void);

/* Records in the process status which path is in use. If none leads to a living partner, the error
 * names the device, the cause and the cure. */
int bh_ucx_proof_end(void);

#endif
