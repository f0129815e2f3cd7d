/* The text of a port name: "bulkhead-2-", then in base 64 the port's tag, its owner's address
 * and a checksum. Any thread. */
#ifndef BH_DPM_PORT_NAME_H
#define BH_DPM_PORT_NAME_H

#include "runtime/proc/peer.h"

/* Of a port of this process. `name` has room for MPI_MAX_PORT_NAME. */
int bh_port_name_write(uint64_t tag, char *name);

/* Enters the owner in the peer table. A mangled name is MPI_ERR_PORT. */
int bh_port_name_read(const char *name, uint64_t *tag, struct bh_peer **owner);

/* Whether the name is whole, but its owner cannot be entered (bh_peer_collides). `owner` gets the
 * address without its UCX part. */
bool bh_port_name_collides(const char *name, uint64_t *tag, struct bh_address *owner);

#endif
