/* For partition.sh: reduces and shrinks until at most argv[1] ranks are left, and says who they
 * are. Rank argv[2] freezes, and must never come back. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Comm comm, shrunk;
    int rank, size, members = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(comm);
    printf("rank %d is ready as pid %d\n", rank, (int)getpid());
    fflush(stdout);
    if (rank == strtol(argv[2], NULL, 10))
        raise(SIGSTOP);
    for (;; usleep(10000)) {
        int own = 1 << rank;
        int is_good = MPI_Allreduce(&own, &members, 1, MPI_INT, MPI_BOR, comm) == MPI_SUCCESS;

        if (!is_good)
            MPIX_Comm_revoke(comm);
        is_good = MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good;
        MPI_Comm_size(comm, &size);
        if (is_good && size <= strtol(argv[1], NULL, 10))
            break;
        if (!is_good) {
            MPIX_Comm_shrink(comm, &shrunk);
            MPI_Comm_free(&comm);
            comm = shrunk;
        }
    }
    printf("rank %d goes on with 0x%02x\n", rank, members);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
