/* A vote within a blocking collective on whether every rank's work on NCCL has succeeded. Unlike in
 * an allreduce, one rank's no reaches the others while their own work is still pending, which it
 * may be for ever. Under the library lock. */
#ifndef BH_COLL_NCCL_VOTE_H
#define BH_COLL_NCCL_VOTE_H

#include "coll/engine/schedule.h"
#include "gpu/nccl.h"

enum {
    BH_VOTE_PASSED = -1
};

/* Returns a rank that has said no, or BH_VOTE_PASSED: the same of the two at all ranks, unless a
 * failure or a revoke has failed the schedule. This rank says no if `nccl` is NULL. */
int bh_vote(struct bh_schedule *schedule, struct bh_nccl *nccl);

#endif
