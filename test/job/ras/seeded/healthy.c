/* Jobs with nothing wrong, which run until they are ended. Most of their work is sleep.
 *
 *     healthy PATTERN SEED */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    WORK = 40000 /* microseconds */
};

static int rank, size;
static unsigned seed;

static void meet(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &(double){0}, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void work_more_at(long turn)
{
    usleep(turn % size == rank ? 3 * WORK : WORK);
}

static void balanced(long step __attribute__((unused)))
{
    usleep(WORK + WORK / 10 * (unsigned)rank / (unsigned)size);
    meet();
}

static void rotating(long step)
{
    work_more_at(step);
    meet();
}

/* Each rank is the slow one for up to 2.4 s. */
static void drifting(long step)
{
    work_more_at(step / (5 + seed % 16));
    meet();
}

static void random_work(long step)
{
    unsigned state = (seed + (unsigned)step * 1000 + (unsigned)rank) * 2654435761U;

    usleep(WORK + (unsigned)rand_r(&state) % WORK);
    meet();
}

/* With polls in place of waits. */
static void halo(long step)
{
    MPI_Request requests[2];
    int value;

    work_more_at(step / 3);
    MPI_Irecv(&value, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Issend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
    for (int done = seed % 2; !done; usleep(2000))
        MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* The manager does nothing but wait. */
static void farm(long step __attribute__((unused)))
{
    MPI_Status status;

    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
        return;
    }
    usleep(WORK * (unsigned)rank);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &status);
}

/* One buffer under four names, which all match. */
static void aliases(long step)
{
    MPI_Datatype types[] = {MPI_INT, MPI_2INT, MPI_BYTE, MPI_INT32_T};
    int counts[] = {2, 1, 8, 2}, values[2] = {0};

    MPI_Bcast(values, counts[rank % 4], types[rank % 4], 0, MPI_COMM_WORLD);
    rotating(step);
}

/* It computes, and looks for a message that never comes. */
static void listening(long step __attribute__((unused)))
{
    for (clock_t until = clock() + CLOCKS_PER_SEC / 500; clock() < until;)
        continue;
    MPI_Iprobe((rank + 1) % size, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    usleep(WORK / 2);
}

static void tight(long step __attribute__((unused)))
{
    meet();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*step)(long step);
    } patterns[] = {{"balanced", balanced},  {"rotating", rotating},   {"drifting", drifting},
                    {"random", random_work}, {"halo", halo},           {"farm", farm},
                    {"aliases", aliases},    {"listening", listening}, {"tight", tight}};

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    seed = (unsigned)strtoul(argv[2], NULL, 10);
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        for (long step = 0; strcmp(argv[1], patterns[i].name) == 0; step++)
            patterns[i].step(step);
    return 1;
}
