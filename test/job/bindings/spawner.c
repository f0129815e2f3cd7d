/* Counts its ranks, and two that they spawn, that run on Bulkhead. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, size, is_bulkhead, own, others;
    MPI_Comm parent, inter;

    MPI_Init(&argc, &argv);
    MPI_Get_library_version(version, &length);
    is_bulkhead = strstr(version, "Bulkhead") != NULL;
    MPI_Comm_get_parent(&parent);
    inter = parent;
    if (parent == MPI_COMM_NULL)
        MPI_Comm_spawn("./spawner", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&is_bulkhead, &own, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(&is_bulkhead, &others, 1, MPI_INT, MPI_SUM, inter);
    if (parent == MPI_COMM_NULL)
        printf("%d of %d and %d children on Bulkhead\n", own, size, others);
    MPI_Comm_disconnect(&inter);
    return MPI_Finalize();
}
