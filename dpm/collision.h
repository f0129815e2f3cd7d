/* Job id collisions. A job's number is a 32-bit hash of its PMIx namespace, so two jobs can share
 * one, and with it their peer ids. They must never share a failure detector, which would attribute
 * the failures of one to the other. A handshake finds a collision before any job has joined:
 *
 *   - the client, if the address in the port name collides (bh_peer_collides);
 *   - the server's service thread, if the client's address does;
 *   - the server, if the two leaders know any id under different nonces: the list here.
 *
 * Any thread. */
#ifndef BH_DPM_COLLISION_H
#define BH_DPM_COLLISION_H

#include "runtime/proc/peer.h"

/* `offset` zeroed bytes, then the id and nonce of each process whose address is known here. The
 * caller frees it. */
void *bh_collision_list(size_t offset, size_t *size);

/* Whether another process's list, which needs no alignment, has a collision; and of which job. */
bool bh_collision_find(const void *list, size_t size, uint32_t *job);

#endif
