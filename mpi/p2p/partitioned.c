/* Partitioned communication. An error of a request goes to its communicator. */
#include "comm/ops/partitioned.h"
#include "comm/ops/wait.h"
#include "mpi/p2p/handle.h"

static int init(enum bh_mode mode, const void *buf, int partitions, MPI_Count count,
                MPI_Datatype datatype, int member, int tag, struct bh_comm *comm,
                MPI_Request *handle)
{
    struct bh_envelope envelope = {comm, .member = member, .tag = tag, .mode = mode};
    struct bh_request *request = NULL;
    int error;

    if (partitions < 0)
        return bh_error(MPI_ERR_ARG, "partitions is %d; it must not be negative", partitions);
    if (member == MPI_ANY_SOURCE)
        return bh_error(MPI_ERR_RANK, "source is MPI_ANY_SOURCE, which is not allowed here");
    if (count > 0 && __builtin_mul_overflow(count, partitions, &count))
        return bh_error(MPI_ERR_COUNT, "partitions times count is over 2^63");
    error = bh_check_buffer(buf, count, datatype, "buf", &envelope.buffer);
    if (error == MPI_SUCCESS)
        error = bh_partitioned_create(&envelope, partitions, &request);
    if (error == MPI_SUCCESS)
        *handle = bh_request_to_handle(request);
    return error;
}

/* Partitions `low` to `high`, or with `list` those at these indices of it. It leaves. */
static int ready(const int *list, int low, int high, MPI_Request handle)
{
    struct bh_request *request = NULL;
    int error = bh_check_request(&handle, &request);

    for (int i = low; i <= high && error == MPI_SUCCESS; i++)
        error = bh_partitioned_check(request, false, list != NULL ? list[i] : i);
    /* An application may compute from one call to the next, and the earlier partitions need this.
     */
    if (error == MPI_SUCCESS)
        bh_progress();
    for (int i = low; i <= high && error == MPI_SUCCESS; i++)
        error = bh_partitioned_ready(request, list != NULL ? list[i] : i);
    return bh_leave(request != NULL ? request->comm : NULL, error);
}

static int check_list(int length, const int *partitions)
{
    if (length < 0)
        return bh_error(MPI_ERR_COUNT, "length is %d; it must not be negative", length);
    return length > 0 ? bh_check_pointer(partitions, "array_of_partitions") : MPI_SUCCESS;
}

static int parrived(MPI_Request handle, int partition, int *flag)
{
    struct bh_request *request = NULL;
    bool arrived = true;
    int error = handle == MPI_REQUEST_NULL ? MPI_SUCCESS : bh_check_request(&handle, &request);

    if (request != NULL)
        error = bh_partitioned_check(request, true, partition);
    if (request != NULL && error == MPI_SUCCESS) {
        bh_progress_test();
        error = bh_partitioned_arrived(request, partition, &arrived);
        if (error != MPI_SUCCESS)
            bh_request_explain(request, error);
    }
    *flag = arrived && error == MPI_SUCCESS;
    return bh_leave(request != NULL ? request->comm : NULL, error);
}

#include "mpi/p2p/partitioned.inc"
