/* Sends and receives, in every mode and form. */
#include "comm/ops/p2p_request.h"
#include "mpi/api/check.h"

static BH_INLINE MPI_Request start(const struct bh_envelope *envelope)
{
    return bh_request_to_handle(bh_p2p_start(envelope));
}

static MPI_Request init_persistent(const struct bh_envelope *envelope)
{
    return bh_request_to_handle(bh_p2p_request_create(envelope, true));
}

/* It blocks if `handle` is NULL. */
static BH_INLINE int sendrecv(struct bh_comm *comm, struct bh_buffer sendbuf, int dest, int sendtag,
                              struct bh_buffer recvbuf, int source, int recvtag, bool replace,
                              MPI_Status *status, MPI_Request *handle)
{
    const struct bh_envelope send = {comm, sendbuf, dest, sendtag, BH_MODE_STANDARD};
    const struct bh_envelope receive = {comm, recvbuf, source, recvtag, BH_MODE_RECEIVE};
    struct bh_request *request = NULL;
    int error;

    if (handle == NULL)
        return bh_sendrecv_run(&send, &receive, replace, status);
    error = bh_sendrecv_create(&send, &receive, replace, &request);
    if (error == MPI_SUCCESS)
        *handle = bh_request_to_handle(request);
    return error;
}

#include "mpi/p2p/point_to_point.inc"
