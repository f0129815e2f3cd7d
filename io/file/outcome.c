#include "io/file/outcome.h"

#include "coll/algorithm/build.h"
#include "coll/algorithm/hierarchy.h"
#include "runtime/util/log.h"

#include <stdio.h>

/* `worst` holds the error class, below a number that falls as the rank rises. */
static int rank_of(const struct bh_file_outcome *outcome)
{
    return INT32_MAX - (int)(outcome->worst >> 32);
}

void bh_file_outcome_note(struct bh_file_outcome *outcome, const struct bh_comm *comm, int error)
{
    const char *message;

    if (error == MPI_SUCCESS || outcome->worst != 0)
        return;
    message = bh_error_explanation(error);
    outcome->worst = (int64_t)(INT32_MAX - comm->rank) << 32 | error;
    snprintf(outcome->message, sizeof outcome->message, "%s",
             message != NULL ? message : bh_error_text(error));
}

int bh_file_outcome_error(const struct bh_file_outcome *outcome, const struct bh_comm *comm)
{
    int error = (int)(outcome->worst & INT32_MAX);

    if (error == MPI_SUCCESS)
        return error;
    return rank_of(outcome) == comm->rank
               ? bh_error(error, "%s", outcome->message)
               : bh_error(error, "at rank %d: %s", rank_of(outcome), outcome->message);
}

void bh_file_outcome_reduce(struct bh_file_outcome *outcome, struct bh_schedule *schedule,
                            int count)
{
    struct bh_buffer all = {outcome, 1 + (size_t)count, bh_datatype_from_handle(MPI_INT64_T)};

    bh_assert(count <= BH_OUTCOME_MAX_VALUES);
    bh_build_allreduce(schedule, &bh_coll_hierarchy_of(schedule->comm)->local, &all, &all);
}

void bh_file_outcome_spread(struct bh_file_outcome *outcome, struct bh_schedule *schedule)
{
    struct bh_buffer message = bh_buffer_of_bytes(outcome->message, sizeof outcome->message);

    if (schedule->error == MPI_SUCCESS && outcome->worst != 0)
        bh_build_bcast(schedule, &bh_coll_hierarchy_of(schedule->comm)->local, &message,
                       rank_of(outcome));
}

int bh_file_outcome_agree(struct bh_file_outcome *outcome, struct bh_comm *comm,
                          enum bh_coll_kind kind, int error, int count)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    struct bh_file_outcome own;
    struct bh_schedule schedule;

    bh_file_outcome_note(outcome, comm, error);
    own = *outcome;
    bh_schedule_open(&schedule, comm, bh_op_from_handle(MPI_MAX), &signature);
    bh_file_outcome_reduce(outcome, &schedule, count);
    bh_file_outcome_spread(outcome, &schedule);
    error = bh_schedule_close(&schedule);
    if (error == MPI_SUCCESS)
        return bh_file_outcome_error(outcome, comm);
    /* Data that this rank has lost matters more than a failure, of which the next call tells too.
     */
    return own.worst != 0 ? bh_file_outcome_error(&own, comm) : error;
}
