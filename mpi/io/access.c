/* Reading and writing files: blocking, non-blocking and split calls. */
#include "io/access/access.h"
#include "mpi/io/handle.h"

enum {
    READ = BH_ACCESS_READ,
    WRITE = BH_ACCESS_WRITE,
    ALL = BH_ACCESS_ALL,
    AT = BH_ACCESS_AT,
    SHARED = BH_ACCESS_SHARED
};

static int run(struct bh_file *file, int mode, MPI_Offset offset, const struct bh_buffer *buffer,
               MPI_Status *status)
{
    struct bh_request *request = NULL;
    int error = bh_access_start(file, mode | BH_ACCESS_BLOCKING, offset, buffer, &request);

    return error == MPI_SUCCESS ? bh_access_finish(request, status) : error;
}

static int start(struct bh_file *file, int mode, MPI_Offset offset, const struct bh_buffer *buffer,
                 MPI_Request *handle)
{
    struct bh_request *request = NULL;
    int error = bh_access_start(file, mode, offset, buffer, &request);

    *handle = error == MPI_SUCCESS ? bh_request_to_handle(request) : MPI_REQUEST_NULL;
    return error;
}

static int begin(struct bh_file *file, int mode, MPI_Offset offset, const struct bh_buffer *buffer)
{
    if (file->split != NULL)
        return bh_error(MPI_ERR_IO, "a split collective is in progress on \"%s\"; end it first",
                        file->storage.name);
    file->split_mode = mode;
    return bh_access_start(file, mode, offset, buffer, &file->split);
}

static int end(struct bh_file *file, int mode, MPI_Status *status)
{
    struct bh_request *request = file->split;

    if (request == NULL || file->split_mode != mode)
        return bh_error(MPI_ERR_IO, "no split collective of this kind has begun on \"%s\"",
                        file->storage.name);
    file->split = NULL;
    return bh_access_finish(request, status);
}

#include "mpi/io/access.inc"
