/* Sends the addresses of a job that joins the overlay, ahead of its JOIN event. Any thread. */
#ifndef BH_FT_DETECTOR_JOIN_H
#define BH_FT_DETECTOR_JOIN_H

#include "runtime/proc/peer.h"

void bh_join_send_addresses(struct bh_peer *to, uint32_t job, int size);

/* The control handler at the other end. */
void bh_join_on_addresses(struct bh_peer *from, const void *payload, size_t size);

#endif
