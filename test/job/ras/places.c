/* Each rank stays at another place, until the file that it is given exists. It is built with and
 * without optimization; stacks.py finds the lines by their comments. */
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

static char stop[4096];
static volatile int done, interruptions;

static inline __attribute__((always_inline)) void relax(void)
{
    /* clang-format off */
    for (volatile long i = 0; i < 30000000; i++) continue; /* computes */
    /* clang-format on */
}

static OWN_FRAME void converge(void)
{
    while (access(stop, F_OK) != 0)
        relax(); /* inlines */
    done++;
}

/* A signal would end the call early, whatever its flags. */
static OWN_FRAME void idle(void)
{
    while (access(stop, F_OK) != 0)
        interruptions += poll(NULL, 0, 300) != 0; /* sleeps */
    done++;
}

static OWN_FRAME void allocate(void)
{
    for (long i = 1; i % 100000 != 0 || access(stop, F_OK) != 0; i++) {
        void *volatile block = malloc(2000 + (size_t)i % 2000);

        free(block);
    }
    done++;
}

static OWN_FRAME void meet(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* waits */
    done++;
}

int main(int argc, char **argv)
{
    int rank;

    snprintf(stop, sizeof stop, "%s", argv[1]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        converge();
    else if (rank == 2)
        idle();
    else if (rank == 3)
        allocate();
    meet();
    MPI_Finalize();
    return interruptions;
}
