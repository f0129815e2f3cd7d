/* A stream-ordered call stores its status after it has returned. So its entry point passes the
 * application's own, and each stream is given the function that converts it. */
#include "bindings/mpich/convert.h"

static void store_late(void *statuses, int index, const MPI_Status *status)
{
    store_status((struct mpich_status *)statuses + index, status);
}

int bh_mpich_stream_create(MPI_Info info, MPIX_Stream *stream)
{
    void (*store)(void *, int, const MPI_Status *) = store_late;
    MPI_Info own;
    int error;

    if (info == MPI_INFO_NULL)
        return bh_abi.MPIX_Stream_create(info, stream);
    error = bh_abi.MPI_Info_dup(info, &own);
    if (error != MPI_SUCCESS)
        return error;
    bh_abi.MPIX_Info_set_hex(own, "bulkhead_store_status", (const void *)&store, sizeof store);
    error = bh_abi.MPIX_Stream_create(own, stream);
    bh_abi.MPI_Info_free(&own);
    return error;
}
