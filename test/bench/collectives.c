/* The collective rows. */
#include "workloads.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

static void barrier(struct run *run)
{
    (void)run;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(struct run *run)
{
    MPI_Allreduce(run->out, run->in, run->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void iallreduce(struct run *run)
{
    MPI_Request request;

    MPI_Iallreduce(run->out, run->in, run->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Whether the result is `count` sums over the first `ranks`, from element `first` on. */
static bool holds_sums(const struct run *run, int ranks, int first, int count)
{
    bool equal = true;

    for (int i = first; i < first + count; i++)
        equal &=
            run->in[i - first] == (value_of(run, 0, i) + value_of(run, ranks - 1, i)) * ranks / 2;
    return equal;
}

static bool allreduce_is_right(const struct run *run)
{
    return holds_sums(run, run->size, 0, run->count);
}

/* As in a broadcast, the root moves on. */
static int root_of(const struct run *run)
{
    return run->iteration % run->size;
}

static void reduce(struct run *run)
{
    MPI_Reduce(run->out, run->in, run->count, MPI_DOUBLE, MPI_SUM, root_of(run), MPI_COMM_WORLD);
}

static bool reduce_is_right(const struct run *run)
{
    return run->rank >= run->iteration || allreduce_is_right(run);
}

static void reduce_scatter(struct run *run)
{
    MPI_Reduce_scatter_block(run->out, run->in, run->block, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static bool reduce_scatter_is_right(const struct run *run)
{
    return holds_sums(run, run->size, run->rank * run->block, run->block);
}

static void scan(struct run *run)
{
    MPI_Scan(run->out, run->in, run->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static bool scan_is_right(const struct run *run)
{
    return holds_sums(run, run->rank + 1, 0, run->count);
}

/* The root moves on and passes on what it got; a fixed one would time only its own sends. */
static void bcast(struct run *run)
{
    bool holds_original = run->rank == 0 && run->iteration % run->size == 0;

    MPI_Bcast(holds_original ? run->out : run->in, run->count, MPI_DOUBLE, root_of(run),
              MPI_COMM_WORLD);
}

static bool bcast_is_right(const struct run *run)
{
    return (run->rank == 0 && run->iteration == 1) || holds(run, run->in, 0, 0, run->count);
}

static bool blocks_are_right(const struct run *run, int first)
{
    bool equal = true;

    for (int rank = 0; rank < run->size; rank++)
        equal &= holds(run, run->in + rank * run->block, rank, first, run->block);
    return equal;
}

static void allgather(struct run *run)
{
    MPI_Allgather(run->out, run->block, MPI_DOUBLE, run->in, run->block, MPI_DOUBLE,
                  MPI_COMM_WORLD);
}

static bool allgather_is_right(const struct run *run)
{
    return blocks_are_right(run, 0);
}

static void alltoall(struct run *run)
{
    MPI_Alltoall(run->out, run->block, MPI_DOUBLE, run->in, run->block, MPI_DOUBLE, MPI_COMM_WORLD);
}

static bool alltoall_is_right(const struct run *run)
{
    return blocks_are_right(run, run->rank * run->block);
}

static void allgatherv(struct run *run)
{
    MPI_Allgatherv(run->out, run->block, MPI_DOUBLE, run->in, run->counts, run->displacements,
                   MPI_DOUBLE, MPI_COMM_WORLD);
}

static void alltoallv(struct run *run)
{
    MPI_Alltoallv(run->out, run->counts, run->displacements, MPI_DOUBLE, run->in, run->counts,
                  run->displacements, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void gather(struct run *run)
{
    MPI_Gather(run->out, run->block, MPI_DOUBLE, run->in, run->block, MPI_DOUBLE, root_of(run),
               MPI_COMM_WORLD);
}

static bool gather_is_right(const struct run *run)
{
    return run->rank >= run->iteration || blocks_are_right(run, 0);
}

static void scatter(struct run *run)
{
    MPI_Scatter(run->out, run->block, MPI_DOUBLE, run->in, run->block, MPI_DOUBLE, root_of(run),
                MPI_COMM_WORLD);
}

static bool scatter_is_right(const struct run *run)
{
    return holds(run, run->in, (run->iteration - 1) % run->size, run->rank * run->block,
                 run->block);
}

static void neighbors(struct run *run)
{
    MPI_Neighbor_allgather(run->out, run->count, MPI_DOUBLE, run->in, run->count, MPI_DOUBLE,
                           run->ring);
}

static bool neighbors_are_right(const struct run *run)
{
    return holds(run, run->in, neighbor(run, -1), 0, run->count) &&
           holds(run, run->in + run->count, neighbor(run, 1), 0, run->count);
}

static void agree(struct run *run)
{
    int flag = run->rank == run->iteration % run->size ? 6 : 3;

    MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
    if (flag != (run->size > 1 ? 2 : 6))
        fatal_error("wrong result in", "agree");
}

static void construct(const struct run *run, int (*constructor)(MPI_Comm, MPI_Comm *))
{
    MPI_Comm made;
    int size;

    constructor(MPI_COMM_WORLD, &made);
    MPI_Comm_size(made, &size);
    if (size != run->size)
        fatal_error("wrong result in", "a constructor");
    MPI_Comm_free(&made);
}

static void shrink(struct run *run)
{
    construct(run, MPIX_Comm_shrink);
}

static void duplicate(struct run *run)
{
    construct(run, MPI_Comm_dup);
}

const struct workload collectives[] = {
    {"barrier", barrier, NULL, 1},
    {"allreduce", allreduce, allreduce_is_right, 1},
    {"iallreduce", iallreduce, allreduce_is_right, 1},
    {"reduce", reduce, reduce_is_right, 1},
    {"reduce-scatter", reduce_scatter, reduce_scatter_is_right, 1},
    {"scan", scan, scan_is_right, 1},
    {"bcast", bcast, bcast_is_right, 1},
    {"gather", gather, gather_is_right, 1},
    {"scatter", scatter, scatter_is_right, 1},
    {"allgather", allgather, allgather_is_right, 1},
    {"allgatherv", allgatherv, allgather_is_right, 1},
    {"alltoall", alltoall, alltoall_is_right, 1},
    {"alltoallv", alltoallv, alltoall_is_right, 1},
    {"neighbors", neighbors, neighbors_are_right, 1, 2},
    {"agree", agree, NULL, 1},
    {"shrink", shrink, NULL, 1},
    {"dup", duplicate, NULL, 1},
    {NULL},
};
