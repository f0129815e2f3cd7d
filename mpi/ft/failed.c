/* The local ULFM calls: what has failed, what is revoked, and acknowledgment. Each makes progress,
 * since applications poll them to wait for a failure or a revoke. */
#include "ft/agree/agree.h"
#include "mpi/api/check.h"

#include <limits.h>

static int comm_is_revoked(const struct bh_comm *comm, int *flag)
{
    bh_progress_test();
    *flag = bh_comm_is_revoked(comm);
    return MPI_SUCCESS;
}

static int comm_get_failed(struct bh_comm *comm, MPI_Group *failed)
{
    bh_progress_test();
    *failed = bh_group_to_handle(bh_comm_failed_group(comm, bh_comm_failed_count(comm)));
    return MPI_SUCCESS;
}

static int comm_ack_failed(struct bh_comm *comm, int num_to_ack, int *num_acked)
{
    bh_progress_test();
    if (num_to_ack < 0)
        return bh_error(MPI_ERR_ARG, "num_to_ack is %d; it must not be negative", num_to_ack);
    *num_acked = bh_acknowledge(comm, num_to_ack);
    return MPI_SUCCESS;
}

static int comm_failure_ack(struct bh_comm *comm)
{
    return comm_ack_failed(comm, INT_MAX, &(int){0});
}

static int comm_failure_get_acked(struct bh_comm *comm, MPI_Group *acked)
{
    bh_progress_test();
    *acked = bh_group_to_handle(bh_comm_failed_group(comm, comm->acknowledged));
    return MPI_SUCCESS;
}

#include "mpi/ft/failed.inc"
