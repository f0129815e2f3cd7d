/* The operations that the benchmark times, on MPI_COMM_WORLD, and the checks of their results. */
#ifndef BH_TEST_BENCH_WORKLOADS_H
#define BH_TEST_BENCH_WORKLOADS_H

#include "timing.h"

#include <mpi.h>
#include <stdbool.h>

enum {
    WINDOW = 64,   /* small messages in flight */
    BACKLOG = 256, /* messages that wait for a wildcard */
    STRIDE = 4     /* doubles from one cell of a halo to the next */
};

struct run {
    const struct workload *workload;
    int rank, size;
    int capacity; /* doubles in each buffer */
    int count;    /* doubles in a whole message or result */
    int block;    /* doubles in one rank's part of it; at least one */
    int batch, iteration;
    double *out, *in;
    int *counts, *displacements; /* of equal blocks */
    MPI_Comm ring;
    MPI_Datatype column; /* `count` doubles, spread over a buffer */
};

/* What some rows keep beside the buffers. `renew` precedes each batch. */
struct fixture {
    void (*open)(const struct run *run);
    void (*renew)(const struct run *run);
    void (*close)(void);
};

struct workload {
    const char *name;
    void (*step)(struct run *run);
    bool (*is_right)(const struct run *run); /* after a batch; NULL if there is no data */
    int operations;                          /* in one step */
    int buffers;                   /* of `count` doubles that it needs each way, if more than one */
    const struct fixture *fixture; /* or NULL */
};

/* Each ends with an entry without a name. */
extern const struct workload messages[], collectives[], applications[], files[], windows[];

/* Whole numbers, so that sums are exact in any order. */
static inline double value_of(const struct run *run, int rank, int index)
{
    return rank * 3 + index + run->batch;
}

/* Whether `count` doubles at `data` are those of `rank` from `first` on. */
bool holds(const struct run *run, const double *data, int rank, int first, int count);

/* The rank that is `offset` further round the ring. */
static inline int neighbor(const struct run *run, int offset)
{
    return (run->rank + run->size + offset) % run->size;
}

/* Keeps the core busy outside MPI. */
static inline void compute(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        continue;
}

const struct workload *find_workload(const char *name);

struct run begin_run(const struct workload *workload, size_t bytes);
void renew_data(struct run *run);
void end_run(struct run *run);

/* Seconds for each of `count` pending receives, and for each of `count` live communicators. */
double time_queue(int count);
double time_communicators(int count);

/* The percentage of a receive's time that computing between its start and its wait does not hide.
 */
double measure_exposure(size_t bytes);

void *allocate_touched(size_t bytes);
_Noreturn void fatal_error(const char *problem, const char *subject);

#endif
