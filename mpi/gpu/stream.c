/* Streams, and the stream-ordered calls but for the collectives. */
#include "coll/construct/construct.h"
#include "coll/stream/enqueue.h"
#include "mpi/coll/binding.h"
#include "mpi/p2p/handle.h"

/* `stream` is NULL for MPIX_STREAM_NULL. */
static int check_stream(MPIX_Stream handle, struct bh_mpi_stream **stream)
{
    *stream = bh_handle_object(BH_OBJECT_STREAM, handle);
    if (*stream == NULL && handle != MPIX_STREAM_NULL)
        return bh_handle_reject(MPI_ERR_ARG, "stream", false, "stream");
    return MPI_SUCCESS;
}

static int stream_create(const struct bh_info *info, MPIX_Stream *handle)
{
    struct bh_mpi_stream *stream = NULL;
    int error = bh_mpi_stream_create(info, &stream);

    if (error == MPI_SUCCESS)
        *handle = bh_handle_hand_out(&stream->object);
    return error;
}

static int stream_free(MPIX_Stream *handle)
{
    struct bh_mpi_stream *stream;
    int error = check_stream(*handle, &stream);

    if (error != MPI_SUCCESS)
        return error;
    if (stream == NULL)
        return bh_handle_reject(MPI_ERR_ARG, "stream", true, "stream");
    bh_handle_take_back(&stream->object);
    bh_mpi_stream_release(stream);
    *handle = MPIX_STREAM_NULL;
    return MPI_SUCCESS;
}

static int stream_comm_create(struct bh_comm *comm, MPIX_Stream handle, struct bh_comm **made)
{
    struct bh_mpi_stream *stream;
    int error = check_stream(handle, &stream);

    if (error == MPI_SUCCESS)
        error = bh_construct_dup(comm, made);
    if (*made != NULL)
        bh_mpi_stream_attach(*made, stream);
    return error;
}

/* As in MPICH, the result is the handle that was given, and no new reference. */
static int comm_get_stream(const struct bh_comm *comm, int index, MPIX_Stream *handle)
{
    const struct bh_stream_comm *layer = bh_stream_comm_of(comm);

    *handle = layer != NULL && layer->stream != NULL && index == 0 ? layer->stream->object.handle
                                                                   : MPIX_STREAM_NULL;
    return MPI_SUCCESS;
}

static int stream_comm_synchronize(struct bh_comm *comm)
{
    return bh_stream_comm_of(comm) != NULL ? bh_stream_comm_synchronize(comm) : MPI_SUCCESS;
}

static int check_enqueued(const MPI_Request *handles, int count)
{
    int error = bh_check_requests(handles, count, true);

    for (int i = 0; i < count && error == MPI_SUCCESS; i++)
        if (handles[i] != MPI_REQUEST_NULL &&
            !bh_request_is_enqueued(bh_request_from_handle(handles[i])))
            error = bh_error(MPI_ERR_REQUEST,
                             "request %d is not from MPIX_Isend_enqueue or MPIX_Irecv_enqueue", i);
    return error;
}

/* The first error goes to the communicator of its request. */
static int waitall_enqueue(int count, MPI_Request *handles, MPI_Status *statuses)
{
    struct bh_comm *blamed = NULL;
    int first = check_enqueued(handles, count);

    if (first != MPI_SUCCESS)
        return bh_leave(NULL, first);
    for (int i = 0; i < count; i++) {
        struct bh_request *request = bh_request_in_use(handles[i]);
        struct bh_comm *comm = request != NULL ? request->comm : NULL;
        int error;

        if (request == NULL)
            continue;
        bh_comm_retain(comm);
        handles[i] = MPI_REQUEST_NULL;
        error = bh_enqueue_wait(request, statuses, i);
        if (error != MPI_SUCCESS && blamed == NULL) {
            first = error;
            blamed = comm;
        } else {
            bh_comm_release(comm);
        }
    }
    return blamed != NULL ? bh_raise_and_release(blamed, first, first)
                          : bh_leave(NULL, MPI_SUCCESS);
}

#include "mpi/gpu/stream.inc"
