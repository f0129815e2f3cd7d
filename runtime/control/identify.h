/* Proving the routes between nodes at start-up. Each rank has a TCP port at which it tells its
 * nonce to anyone, and asks its partners for theirs at each of their addresses. That is a few
 * connections for each rank, whatever the job's size. For the thread in MPI_Init. */
#ifndef BH_RUNTIME_CONTROL_IDENTIFY_H
#define BH_RUNTIME_CONTROL_IDENTIFY_H

#include "runtime/proc/peer.h"

enum {
    BH_MAX_PARTNERS = 4
};

/* The ranks of this job with which this one tries the network: those beside it, and two halfway
 * round. So it has some on other nodes whether ranks are mapped by slot or by node, and it is the
 * partner of each of its partners. Returns their number. */
int bh_partners(struct bh_peer *partners[BH_MAX_PARTNERS]);

/* After bh_control_init. Opens the port, and fills in self->identity_port. */
int bh_identify_init(struct bh_address *self);

/* Once the partners' addresses are known. Enters what it proves in hosts.h. If a partner that has
 * not failed is out of reach, the error names its addresses and what each did. */
int bh_identify_partners(void);

/* After the service thread has stopped. */
void bh_identify_fini(void);

#endif
