/* Waiting for requests. Under the library lock. */
#ifndef BH_COMM_OPS_WAIT_H
#define BH_COMM_OPS_WAIT_H

#include "comm/request/request.h"

/* Blocks until the request is complete, and returns its error, with a message. It does not finalize
 * or destroy it. An interrupted receive is completed with PROC_FAILED. */
int bh_request_wait(struct bh_request *request);

/* Blocks until one of the requests in use is complete or interrupted; with `all`, until all are
 * complete, which returns true, or one has met a failure or a revoke. Without `all`, one at least
 * must be in use. */
bool bh_request_wait_many(const MPI_Request *handles, int count, bool all);

/* Whether it is a wildcard receive that a failure keeps from being waited for. `blocking` also
 * counts the case that every possible sender has failed, acknowledged or not. */
bool bh_request_is_interrupted(const struct bh_request *request, bool blocking);

/* Sets the message of `error`, with which the request ended, and returns that. */
int bh_request_explain(const struct bh_request *request, int error) BH_COLD;

#endif
