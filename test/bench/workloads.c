#include "workloads.h"

#include <stdio.h>
#include <string.h>

enum {
    PAGE = 4096
};

void fatal_error(const char *problem, const char *subject)
{
    fprintf(stderr, "bench: %s %s\n", problem, subject);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *allocate_touched(size_t bytes)
{
    size_t rounded = (bytes / PAGE + 1) * PAGE;
    char *memory = aligned_alloc(PAGE, rounded);

    if (memory == NULL)
        fatal_error("no memory for", "a buffer");
    return memset(memory, 1, rounded);
}

bool holds(const struct run *run, const double *data, int rank, int first, int count)
{
    bool equal = true;

    for (int i = 0; i < count; i++)
        equal &= data[i] == value_of(run, rank, first + i);
    return equal;
}

const struct workload *find_workload(const char *name)
{
    const struct workload *const tables[] = {messages, collectives, applications, files, windows};

    for (size_t i = 0; i < sizeof tables / sizeof(const struct workload *); i++)
        for (const struct workload *workload = tables[i]; workload->name != NULL; workload++)
            if (strcmp(workload->name, name) == 0)
                return workload;
    fatal_error("there is no row named", name);
}

struct run begin_run(const struct workload *workload, size_t bytes)
{
    struct run run = {workload, .count = (int)(bytes / sizeof(double))};

    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &run.size);
    run.block = run.count > run.size ? run.count / run.size : 1;
    run.capacity =
        run.count * (workload->buffers > 0 ? workload->buffers : 1) + 2 * run.size + BACKLOG;
    run.out = allocate_touched(run.capacity * sizeof(double));
    run.in = allocate_touched(run.capacity * sizeof(double));
    MPI_Type_vector(run.count, 1, STRIDE, MPI_DOUBLE, &run.column);
    MPI_Type_commit(&run.column);
    run.counts = allocate_touched(2 * sizeof(int) * run.size);
    run.displacements = run.counts + run.size;
    for (int rank = 0; rank < run.size; rank++) {
        run.counts[rank] = run.block;
        run.displacements[rank] = rank * run.block;
    }
    MPI_Cart_create(MPI_COMM_WORLD, 1, &run.size, &(int){1}, 0, &run.ring);
    if (workload->fixture != NULL)
        workload->fixture->open(&run);
    return run;
}

void renew_data(struct run *run)
{
    run->batch++;
    for (int i = 0; i < run->capacity; i++)
        run->out[i] = value_of(run, run->rank, i);
    if (run->workload->fixture != NULL)
        run->workload->fixture->renew(run);
}

void end_run(struct run *run)
{
    if (run->workload->fixture != NULL)
        run->workload->fixture->close();
    MPI_Type_free(&run->column);
    MPI_Comm_free(&run->ring);
    free(run->counts);
    free(run->in);
    free(run->out);
}
