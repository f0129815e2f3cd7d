/* A collective call with checked arguments, and its blocking, non-blocking and persistent form.
 * Under the library lock. */
#ifndef BH_COLL_CALL_H
#define BH_COLL_CALL_H

#include "coll/algorithm/blocks.h"
#include "coll/algorithm/hierarchy.h"

/* A side that is a single buffer is its `each`. A side that the rank does not use has no type.
 * With MPI_IN_PLACE the missing side describes its part of the other. */
struct bh_call {
    struct bh_coll_signature signature;
    int root;
    bool in_place;    /* of the alltoall kinds */
    struct bh_op *op; /* NULL unless it reduces */
    struct bh_blocks send, receive;
};

/* Issues the steps of a call on one kind of communicator. */
typedef void bh_builder(struct bh_schedule *schedule, const struct bh_coll_hierarchy *hierarchy,
                        const struct bh_call *call);
bh_builder bh_build_intercomm, bh_build_neighbor;

/* Chooses the builder for the schedule's communicator. */
void bh_call_build(struct bh_schedule *schedule, const struct bh_call *call);

int bh_call_run(struct bh_comm *comm, const struct bh_call *call);
struct bh_request *bh_call_start(struct bh_comm *comm, const struct bh_call *call);
struct bh_request *bh_call_init_persistent(struct bh_comm *comm, const struct bh_call *call);

#endif
