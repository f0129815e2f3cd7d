/* The smallest resilient application: it computes pi in rounds, and repeats a round in which a rank
 * died, with the ranks that are left.
 *
 *     mpicc shrink.c -o shrink && bulkhead run -n 4 ./shrink 2     # rank 2 dies in round 5
 */
#include <mpi.h>

#include <mpi-ext.h> /* where Open MPI keeps ULFM; Bulkhead does not need it */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 10,
    POINTS = 100000 /* in each round */
};

/* This rank's share of one round of the integral of 4 / (1 + x^2) from 0 to 1. */
static double integrate(int round, MPI_Comm comm)
{
    double width = 1.0 / ROUNDS / POINTS, sum = 0;
    int rank, size;

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int point = rank; point < POINTS; point += size) {
        double x = (round * POINTS + point + 0.5) * width;

        sum += 4 / (1 + x * x) * width;
    }
    return sum;
}

int main(int argc, char **argv)
{
    int rank, size, failing = argc > 1 ? (int)strtol(argv[1], NULL, 10) : -1;
    MPI_Comm comm = MPI_COMM_WORLD;
    double pi = 0;

    MPI_Init(&argc, &argv);
    /* Without this, a failure ends the whole job. */
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);

    for (int round = 0; round < ROUNDS;) {
        double part = integrate(round, comm);
        MPI_Comm survivors;
        int ok;

        if (rank == failing && round == ROUNDS / 2)
            raise(SIGKILL);
        ok = MPI_Allreduce(MPI_IN_PLACE, &part, 1, MPI_DOUBLE, MPI_SUM, comm) == MPI_SUCCESS;
        /* Release whoever still waits for this rank. */
        if (!ok)
            MPIX_Comm_revoke(comm);
        /* A call can succeed at one rank and fail at another. This makes all decide alike. */
        if (MPIX_Comm_agree(comm, &ok) == MPI_SUCCESS && ok) {
            pi += part;
            round++;
            continue;
        }
        MPIX_Comm_shrink(comm, &survivors);
        if (comm != MPI_COMM_WORLD)
            MPI_Comm_free(&comm);
        comm = survivors;
    }

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (rank == 0)
        printf("pi is %.9f, finished on %d ranks\n", pi, size);
    MPI_Finalize();
    return 0;
}
