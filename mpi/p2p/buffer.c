#include "mpi/p2p/buffer.h"

#include "comm/ops/bsend.h"
#include "comm/ops/wait.h"
#include "mpi/api/check.h"

int bh_buffer_attach(struct bh_comm *comm, void *buffer, MPI_Count size)
{
    if (buffer != MPI_BUFFER_AUTOMATIC && size < 0)
        return bh_error(MPI_ERR_ARG, "size is %lld; it must not be negative", (long long)size);
    if (buffer == NULL && size > 0)
        return bh_error(MPI_ERR_BUFFER, "buffer is NULL");
    return bh_bsend_attach(comm, buffer, (size_t)size);
}

void bh_buffer_detach(struct bh_comm *comm, void *buffer_addr, MPI_Count *size)
{
    size_t bytes;

    bh_bsend_detach(comm, buffer_addr, &bytes);
    *size = (MPI_Count)bytes;
}

void bh_buffer_flush(struct bh_comm *comm)
{
    struct bh_request *request = bh_bsend_flush(comm);

    bh_request_wait(request);
    bh_request_destroy(request);
}

#include "mpi/p2p/buffer.inc"
