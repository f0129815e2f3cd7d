/* The stream-ordered calls, with checked arguments. From entry points, since they drop the lock.
 * Each returns an error class with a message. A build without CUDA has them from no_cuda.c. */
#ifndef BH_COLL_STREAM_ENQUEUE_H
#define BH_COLL_STREAM_ENQUEUE_H

#include "coll/call.h"
#include "coll/stream/stream.h"
#include "comm/ops/p2p_request.h"

/* With `request` the stream does not wait for it yet. Without, this and the next two return the
 * communicator's unreported error, if any, though the operation has been enqueued. */
int bh_enqueue_p2p(const struct bh_envelope *envelope, MPI_Status *status, MPI_Request *request);
int bh_enqueue_collective(struct bh_comm *comm, const struct bh_call *call);

/* Takes the request back from the application. Its status is element `index` of `statuses`. */
int bh_enqueue_wait(struct bh_request *request, MPI_Status *statuses, int index);

bool bh_request_is_enqueued(const struct bh_request *request);

/* Waits for the operations for which the stream waits. Returns the first error since the last. */
int bh_stream_comm_synchronize(struct bh_comm *comm);

/* Ends all operations, as MPI_Finalize begins. */
void bh_enqueue_fini(void);

#endif
