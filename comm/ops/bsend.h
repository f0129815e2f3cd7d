/* Buffered sends. Under the library lock.
 *
 * The attached buffer sets how much may be outstanding, but the copies live on the heap, so it
 * never fragments. `comm` is the communicator that a buffer is attached to, or NULL for the
 * process's own, which serves all communicators without one. */
#ifndef BH_COMM_OPS_BSEND_H
#define BH_COMM_OPS_BSEND_H

#include "comm/p2p/transfer.h"

int bh_bsend_attach(struct bh_comm *comm, void *buffer, size_t size);

/* Waits for the outstanding sends. Without a buffer it gives NULL and 0. */
void bh_bsend_detach(struct bh_comm *comm, void **buffer, size_t *size);

/* A request that completes once the sends that are outstanding now have ended. */
struct bh_request *bh_bsend_flush(struct bh_comm *comm);

/* Sends a copy of what `transfer` describes, and completes `transfer`. */
void bh_bsend_start(struct bh_transfer *transfer);

void bh_bsend_init(void);

#endif
