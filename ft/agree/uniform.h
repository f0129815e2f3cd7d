/* The error policy that the application sets on a communicator with the hints mpi_error_range and
 * mpi_error_uniform; see doc/uniform-errors.md. Under the library lock. */
#ifndef BH_FT_AGREE_UNIFORM_H
#define BH_FT_AGREE_UNIFORM_H

#include "comm/request/request.h"

void bh_uniform_init(void);

/* Drops all policies, once no rank can be inside a collective. */
void bh_uniform_fini(void);

/* The agreement on the outcome of one collective. */
struct bh_uniform_request;

/* At the start of a collective on a communicator whose BH_LAYER_UNIFORM is set, and so in one order
 * at all members, whereas non-blocking ones end in any order. NULL leaves the outcome local. */
struct bh_uniform_request *bh_uniform_reserve(struct bh_comm *comm, bool is_constructor);

/* Once for each reservation, from an entry point or a task, when the collective has ended here with
 * `error` or could not begin. Completes the active request `outcome`, at once or later, with the
 * error to report: MPI_SUCCESS only if `error` is. The communicator must live until then. */
void bh_uniform_decide(struct bh_uniform_request *uniform, int error, struct bh_request *outcome);

/* Whether a collective waits for the agreement on its outcome, and the round of the first that
 * does. */
bool bh_uniform_pending_round(const struct bh_comm *comm, uint64_t *round);

/* The communicator is being destroyed. */
void bh_uniform_destroy(struct bh_comm *comm);

#endif
