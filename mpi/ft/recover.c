/* The ULFM calls that reach other ranks: revoke, agree and shrink. */
#include "coll/stream/enqueue.h"
#include "comm/ops/wait.h"
#include "ft/agree/agree.h"
#include "ft/revoke/revoke.h"
#include "mpi/api/check.h"

static int wait_and_destroy(struct bh_request *request)
{
    int error = bh_request_wait(request);

    bh_request_destroy(request);
    return error;
}

/* A member with an error of an enqueued operation votes 0. Only then a second round is needed, in
 * which all learn the same class; the bits that stay set are the classes that nobody has met. */
static int agree_after_stream(struct bh_comm *comm, int *flag)
{
    static const int classes[] = {MPIX_ERR_REVOKED, MPI_ERR_TRUNCATE, MPIX_ERR_PROC_FAILED,
                                  MPI_ERR_OTHER};
    int own = bh_stream_comm_synchronize(comm), unmet = ~0, error;
    size_t i = 0;

    if (own != MPI_SUCCESS) {
        while (i < BH_COUNT_OF(classes) - 1 && classes[i] != own)
            i++;
        unmet = ~(1 << i);
        *flag = 0;
    }
    error = wait_and_destroy(bh_agree_begin(comm, flag));
    if (error != MPI_SUCCESS || (*flag != 0 && !bh_comm_is_inter(comm)))
        return error;
    error = wait_and_destroy(bh_agree_begin(comm, &unmet));
    if (error != MPI_SUCCESS || (unmet == ~0 && own == MPI_SUCCESS))
        return error;
    error = unmet == ~0 ? own : classes[__builtin_ctz(~(unsigned)unmet)];
    return bh_error(error, "an operation that a member had enqueued ended with %s",
                    bh_error_text(error));
}

static int agree(struct bh_comm *comm, int *flag)
{
    return bh_stream_comm_of(comm) != NULL ? agree_after_stream(comm, flag)
                                           : wait_and_destroy(bh_agree_begin(comm, flag));
}

#include "mpi/ft/recover.inc"
