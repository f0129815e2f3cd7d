/* Benchmark, on 2 ranks: what RAS costs an 8-byte message and an 8-byte allreduce. It links the
 * library's internals, so as to skip the statistics of collectives in alternating rounds. */
#include "coll/stats.h"
#include "ras/journal/state_dir.h"
#include "runtime/proc/job.h"
#include "runtime/util/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define ROUND (100 * BH_MILLISECOND)

enum {
    ROUNDS = 21,
    BATCH = 100
};

enum variant {
    WITHOUT,
    WITH,
    QUERIED, /* once a round */
    VARIANTS
};

static bool keeps_statistics = true;

/* The linker's --wrap sends the library's calls here. */
__typeof__(bh_coll_stats_record) __real_bh_coll_stats_record, __wrap_bh_coll_stats_record;

void __wrap_bh_coll_stats_record(struct bh_comm *comm, const struct bh_coll_signature *call)
{
    if (keeps_statistics)
        __real_bh_coll_stats_record(comm, call);
}

static void ping_pong(void)
{
    double value = 0;

    for (int turn = 0; turn < 2; turn++) {
        if (turn == bh_job.rank)
            MPI_Send(&value, 1, MPI_DOUBLE, 1 - bh_job.rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_DOUBLE, 1 - bh_job.rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void allreduce(void)
{
    MPI_Allreduce(MPI_IN_PLACE, &(double){0}, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static int send_query(int job_dir)
{
    struct sockaddr_un address = bh_ras_socket_address(job_dir, bh_job.rank);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        dprintf(fd, "STATUS\n") < 0)
        bh_die("cannot query the job");
    return fd;
}

/* Nanoseconds for each operation. */
static double time_round(void (*operation)(void), enum variant variant, int job_dir)
{
    int64_t began = bh_now(), count = 0;
    int query = variant == QUERIED && bh_job.rank == 0 ? send_query(job_dir) : -1;
    double each;
    char first;

    keeps_statistics = variant != WITHOUT;
    for (int again = true; again; count += BATCH) {
        for (int i = 0; i < BATCH; i++)
            operation();
        again = bh_now() - began < ROUND;
        MPI_Bcast(&again, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    each = (double)(bh_now() - began) / (double)count;
    if (query >= 0 && (read(query, &first, 1) != 1 || first != 'B' || close(query) != 0))
        bh_die("the job gave no report");
    return each;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static void compare(const char *name, void (*operation)(void), int job_dir)
{
    double results[VARIANTS][ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < VARIANTS; i++) {
            int variant = (round + i) % VARIANTS;

            results[variant][round] = time_round(operation, variant, job_dir);
        }
        results[WITH][round] /= results[WITHOUT][round];
        results[QUERIED][round] /= results[WITHOUT][round];
    }
    for (int variant = 0; variant < VARIANTS; variant++)
        qsort(results[variant], ROUNDS, sizeof(double), ascending);
    if (bh_job.rank == 0)
        printf("%s: %.0f ns without the reporter; with it x%.3f (quartiles %.3f, %.3f); with 10 "
               "queries a second x%.3f (%.3f, %.3f)\n",
               name, results[WITHOUT][ROUNDS / 2], results[WITH][ROUNDS / 2],
               results[WITH][ROUNDS / 4], results[WITH][3 * ROUNDS / 4],
               results[QUERIED][ROUNDS / 2], results[QUERIED][ROUNDS / 4],
               results[QUERIED][3 * ROUNDS / 4]);
}

int main(int argc, char **argv)
{
    int state = -1, job_dir;

    MPI_Init(&argc, &argv);
    if (bh_job.size != 2 || bh_ras_state_open(false, &state) != MPI_SUCCESS)
        bh_die("this needs 2 ranks and a state directory");
    job_dir = bh_ras_job_dir_of(state, bh_job.number);
    compare("8-byte round trip", ping_pong, job_dir);
    compare("8-byte allreduce", allreduce, job_dir);
    return MPI_Finalize();
}
