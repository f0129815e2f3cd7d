/* Agreement and shrink on communicators. Under the library lock, unless marked otherwise. */
#ifndef BH_FT_AGREE_AGREE_H
#define BH_FT_AGREE_AGREE_H

#include "comm/request/request.h"

/* Before the predefined communicators are made, and before bh_control_start. */
void bh_agree_init(void);

/* The barrier of MPI_Finalize: returns once every living member of the world has entered it. */
void bh_agree_finalize_barrier(void);

/* After the service thread has stopped. */
void bh_agree_fini(void);

/* Each begins the communicator's next agreement, and writes its result on completion. The request
 * retains `comm`. */
struct bh_request *bh_agree_begin(struct bh_comm *comm, int *flag);
struct bh_request *bh_agree_failed_begin(struct bh_comm *comm, MPI_Group *failed);
struct bh_request *bh_shrink_begin(struct bh_comm *comm, MPI_Comm *shrunk);

/* The communicator's agreements no longer wait for a process that has finalized, and so fail. All
 * that it has sent must have been received. */
void bh_agree_without(uint64_t context, const struct bh_peer *finalized);

/* Acknowledges the first `count` failed members, or all that are known if those are fewer. Returns
 * how many are acknowledged now. */
int bh_acknowledge(struct bh_comm *comm, int count);

/* Any thread: how many agreements and shrinks this process has begun on the communicator. A rank
 * that is blocked in one waits for the living members whose count is lower. */
uint64_t bh_agree_count(uint64_t context);

/* Likewise for the agreements on the outcomes of uniform collectives, in which a process votes
 * after its own part. */
uint64_t bh_uniform_count(uint64_t context);

#endif
