/* What identifies this process and its node to its peers. For start-up, unless noted. */
#ifndef BH_RUNTIME_PROC_IDENTITY_H
#define BH_RUNTIME_PROC_IDENTITY_H

#include "runtime/proc/peer.h"

#include <sys/types.h>

/* Fills in all of this process's address but the parts that the transports and the control
 * listener add. bh_self and bh_job must be set. */
void bh_identity_describe(struct bh_address *self);

/* Any thread. The process id of a process on this node, or 0 if it is in another pid namespace,
 * where its number means some other process. */
pid_t bh_identity_pid_of(const struct bh_address *address);

/* Under Yama, lets the launcher's other descendants read this process's memory, as a get rendezvous
 * does. */
void bh_identity_admit_siblings(void);

#endif
