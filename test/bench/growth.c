/* Costs that should not grow with the number of objects alive. */
#include "workloads.h"

/* Each message matches the receive that was posted last. */
double time_queue(int count)
{
    MPI_Request *requests = allocate_touched(count * sizeof(MPI_Request));
    int *values = allocate_touched(count * sizeof *values), rank;
    double start, seconds;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    start = now();
    for (int tag = 0; rank == 0 && tag < count; tag++)
        MPI_Irecv(&values[tag], 1, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = count - 1; rank == 1 && tag >= 0; tag--)
        MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
    for (int tag = 0; rank == 0 && tag < count; tag++) {
        MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
        if (values[tag] != tag)
            fatal_error("wrong result in", "queue");
    }
    seconds = now() - start;
    free(values);
    free(requests);
    return seconds / count;
}

double time_communicators(int count)
{
    MPI_Comm *comms = allocate_touched(count * sizeof(MPI_Comm));
    double start, seconds;
    int size;

    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    start = now();
    for (int i = 0; i < count; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0, sum; i < count; i++) {
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
        if (sum != i * size)
            fatal_error("wrong result in", "communicators");
    }
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&comms[i]);
    seconds = now() - start;
    free(comms);
    return seconds / count;
}
