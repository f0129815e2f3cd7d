/* How the ranks of a file come to one outcome of a collective call: an allreduce finds the lowest
 * rank with an error, which then broadcasts its message. Under the library lock. */
#ifndef BH_IO_FILE_OUTCOME_H
#define BH_IO_FILE_OUTCOME_H

#include "coll/engine/schedule.h"

enum {
    BH_OUTCOME_MAX_VALUES = 12
};

/* Zero it. */
struct bh_file_outcome {
    int64_t worst;                         /* reduced with `values`; 0 without an error */
    int64_t values[BH_OUTCOME_MAX_VALUES]; /* each becomes the largest of all ranks */
    char message[MPI_MAX_ERROR_STRING];
};

/* Keeps this rank's first error, with its message. */
void bh_file_outcome_note(struct bh_file_outcome *outcome, const struct bh_comm *comm, int error);

/* Returns the error, with its message. */
int bh_file_outcome_error(const struct bh_file_outcome *outcome, const struct bh_comm *comm);

/* Issue the steps of the allreduce, with the first `count` values, and once that has ended, of the
 * broadcast if one is needed. The schedule's operator is MPI_MAX. */
void bh_file_outcome_reduce(struct bh_file_outcome *outcome, struct bh_schedule *schedule,
                            int count);
void bh_file_outcome_spread(struct bh_file_outcome *outcome, struct bh_schedule *schedule);

/* All of that as one blocking collective, which no rank leaves before all have entered. `error` is
 * this rank's. After a failure the values are undefined. */
int bh_file_outcome_agree(struct bh_file_outcome *outcome, struct bh_comm *comm,
                          enum bh_coll_kind kind, int error, int count);

#endif
