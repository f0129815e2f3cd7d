#include "cli/tune_job.h"

#include "runtime/transport/endpoint.h"
#include "runtime/transport/shm/crossover.h"
#include "runtime/transport/shm/shm.h"

#include <float.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KIB = 1024,
    LARGEST = BH_OUTBOX_BYTES,
    LONG_MESSAGE = 256 * KIB,
    BATCH = 4,
    LEAST_BATCHES = 3,
    MOST_CHOICES = 8
};

/* For each comparison. Its alternatives take turns, and the best batch of each counts. */
static const double SECONDS = 0.03;

static struct {
    int rank;
    char *out, *in;
    struct bh_endpoint *endpoint;
} job;

typedef void pattern(int size);

static void ping_pong(int size)
{
    if (job.rank == 0)
        PMPI_Send(job.in, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    PMPI_Recv(job.in, size, MPI_BYTE, !job.rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (job.rank == 1)
        PMPI_Send(job.in, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static void resend(int size)
{
    MPI_Request requests[2];

    PMPI_Irecv(job.in, size, MPI_BYTE, !job.rank, 0, MPI_COMM_WORLD, &requests[0]);
    PMPI_Isend(job.out, size, MPI_BYTE, !job.rank, 0, MPI_COMM_WORLD, &requests[1]);
    PMPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Each changes and sends what it has just received, so that no reader has the data in its cache. */
static void exchange(int size)
{
    char *received = job.in;

    resend(size);
    job.in = job.out;
    job.out = received;
    job.out[0]++;
}

static void set(enum bh_crossover crossover, size_t value)
{
    bh_crossovers[crossover] = value;
    bh_shm_set_limits(job.endpoint);
}

/* Times the pattern under each value of the crossover. Both ranks get the same times. */
static void compare(pattern *run, size_t size, enum bh_crossover crossover, const size_t *values,
                    int count, double *best)
{
    double spent = 0;

    for (int i = 0; i < count; i++)
        best[i] = DBL_MAX;
    for (int turn = 0; turn < LEAST_BATCHES * count || spent < SECONDS; turn++) {
        double seconds;

        set(crossover, values[turn % count]);
        run((int)size);
        seconds = -PMPI_Wtime();
        for (int i = 0; i < BATCH; i++)
            run((int)size);
        seconds += PMPI_Wtime();
        PMPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        best[turn % count] = BH_MIN(best[turn % count], seconds);
        spent += seconds;
    }
}

static void report(enum bh_crossover crossover, size_t value)
{
    set(crossover, value);
    if (job.rank == 0)
        printf("%s = %zuK\n", bh_crossover_name(crossover), value / KIB);
}

/* The limit that gains most over all the sizes up to it, so that one disturbed size decides little.
 * A default beyond the largest size depends on the job, and is left to it if that size gains. */
static void find_limit(pattern *run, enum bh_crossover crossover, size_t least, size_t most)
{
    double gain = 0, best_gain = 0, times[2];
    size_t best = least, initial = bh_crossovers[crossover];

    for (size_t size = 2 * least; size <= most; size *= 2) {
        compare(run, size, crossover, (size_t[]){size, size / 2}, 2, times);
        gain += (times[1] - times[0]) / BH_MAX(times[0], times[1]);
        if (gain > best_gain) {
            best_gain = gain;
            best = size;
        }
    }
    set(crossover, initial);
    if (best < LARGEST || initial <= best)
        report(crossover, best);
    else if (job.rank == 0)
        printf("# %s keeps its default: two copies were faster up to %zuK\n",
               bh_crossover_name(crossover), best / KIB);
}

/* The fastest for a ping-pong of `size`, among `least`, its doubles up to `most`, and perhaps 0. */
static void find_best(enum bh_crossover crossover, size_t size, bool may_be_zero, size_t least,
                      size_t most)
{
    size_t values[MOST_CHOICES] = {0};
    double times[MOST_CHOICES];
    int count = may_be_zero, best = 0;

    for (size_t value = least; count < MOST_CHOICES && value <= most; value *= 2)
        values[count++] = value;
    compare(ping_pong, size, crossover, values, count, times);
    for (int i = 1; i < count; i++)
        best = times[i] < times[best] ? i : best;
    report(crossover, values[best]);
}

static void measure(void)
{
    size_t frame = job.endpoint->max_payload;
    enum bh_crossover eager = bh_oversubscribed ? BH_OVERSUBSCRIBED_EAGER_LIMIT : BH_EAGER_LIMIT;

    if (!bh_oversubscribed) {
        find_best(BH_RING_LIMIT, LARGEST / 2, true, LONG_MESSAGE,
                  job.endpoint->writer.capacity / 2);
        find_best(BH_STREAMING_SIZE, LONG_MESSAGE, true, BH_STREAMING_MIN_BYTES,
                  BH_STREAMING_MIN_BYTES);
        find_best(BH_PREFETCH_SIZE, frame / 4, true, frame, frame);
        set(BH_LONG_FRAGMENT_SIZE, 0);
        find_best(BH_FRAGMENT_SIZE, LONG_MESSAGE, false, 4 * (size_t)KIB, frame);
        find_best(BH_LONG_FRAGMENT_SIZE, LARGEST / 2, true, 2 * bh_crossovers[BH_FRAGMENT_SIZE],
                  frame);
    }
    find_limit(bh_oversubscribed ? exchange : ping_pong, eager, KIB, frame);
    /* Without CMA there is nothing to compare two copies with. */
    if (!job.endpoint->can_get)
        return;
    find_limit(exchange, bh_oversubscribed ? BH_OVERSUBSCRIBED_COPY_LIMIT : BH_COPY_LIMIT,
               bh_crossovers[eager], LARGEST);
    if (!bh_oversubscribed)
        find_limit(resend, BH_RESEND_COPY_LIMIT, bh_crossovers[eager],
                   BH_MIN(bh_copy_limit(), LARGEST));
}

static void keep_to_first_cpu(void)
{
    cpu_set_t cpus;
    int first = 0;

    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return;
    while (!CPU_ISSET(first, &cpus))
        first++;
    CPU_ZERO(&cpus);
    CPU_SET(first, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int bh_tune_measure(bool shares_core)
{
    char *memory = memset(bh_alloc(2 * (size_t)LARGEST), 1, 2 * (size_t)LARGEST);

    if (shares_core)
        keep_to_first_cpu();
    PMPI_Init(NULL, NULL);
    job.rank = bh_job.rank;
    job.out = memory;
    job.in = memory + LARGEST;
    job.endpoint = bh_job.size == 2 ? bh_endpoint_to(bh_peer_at(!job.rank)) : NULL;
    if (job.endpoint != NULL && bh_endpoint_is_local(job.endpoint) &&
        bh_oversubscribed == shares_core)
        measure();
    else if (job.rank == 0)
        printf("# Not measured: two ranks that share memory, %s.\n",
               shares_core ? "on one core" : "with a core each");
    PMPI_Finalize();
    free(memory);
    return 0;
}
