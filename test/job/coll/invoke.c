/* Calls the entry point that a trial names. */
#include "run.h"

#define FORM(Name, Iname, c, ...)                                                                  \
    (run->trial.form == BLOCKING ? MPI_##Name##c(__VA_ARGS__)                                      \
     : run->trial.form == IMMEDIATE                                                                \
         ? MPI_##Iname##c(__VA_ARGS__, &run->request)                                              \
         : MPI_##Name##_init##c(__VA_ARGS__, MPI_INFO_NULL, &run->request))

/* ARGUMENTS takes the prefix of the arrays' names. */
#define CALL(Name, Iname, ARGUMENTS)                                                               \
    (run->trial.large_counts ? FORM(Name, Iname, _c, ARGUMENTS(large_), run->comm)                 \
                             : FORM(Name, Iname, , ARGUMENTS(), run->comm))

#define ONE(side) (side)->argument, (side)->count, (side)->type
#define VARY(side, w) (side)->argument, (side)->w##counts, (side)->w##displs, (side)->type
#define MIXED(side, w, v) (side)->argument, (side)->w##counts, (side)->v##byte_displs, (side)->types

#define ONE_BUFFER(w) ONE(out), run->root_argument
#define ONE_ONE(w) ONE(in), ONE(out)
#define ONE_VARY(w) ONE(in), VARY(out, w)
#define VARY_VARY(w) VARY(in, w), VARY(out, w)
#define MIXED_MIXED(w) MIXED(in, w, w), MIXED(out, w, w)
#define WIDE_MIXED(w) MIXED(in, w, large_), MIXED(out, w, large_)
#define ONE_ONE_ROOT(w) ONE_ONE(w), run->root_argument
#define ONE_VARY_ROOT(w) ONE_VARY(w), run->root_argument
#define VARY_ONE_ROOT(w) VARY(in, w), ONE(out), run->root_argument
#define OPERANDS(w) in->argument, out->argument, in->count, in->type, run->op
#define OPERANDS_ROOT(w) OPERANDS(w), run->root_argument
#define SHARES(w) in->argument, out->argument, in->w##counts, in->type, run->op

int run_invoke(struct run *run)
{
    const struct side *in = &run->send, *out = &run->receive;

    switch (run->trial.kind) {
    case BARRIER:
        return FORM(Barrier, Ibarrier, , run->comm);
    case BCAST:
        out = run->sends ? in : out;
        return CALL(Bcast, Ibcast, ONE_BUFFER);
    case GATHER:
        return CALL(Gather, Igather, ONE_ONE_ROOT);
    case GATHERV:
        return CALL(Gatherv, Igatherv, ONE_VARY_ROOT);
    case SCATTER:
        return CALL(Scatter, Iscatter, ONE_ONE_ROOT);
    case SCATTERV:
        return CALL(Scatterv, Iscatterv, VARY_ONE_ROOT);
    case ALLGATHER:
        return CALL(Allgather, Iallgather, ONE_ONE);
    case ALLGATHERV:
        return CALL(Allgatherv, Iallgatherv, ONE_VARY);
    case ALLTOALL:
        return CALL(Alltoall, Ialltoall, ONE_ONE);
    case ALLTOALLV:
        return CALL(Alltoallv, Ialltoallv, VARY_VARY);
    case ALLTOALLW:
        return CALL(Alltoallw, Ialltoallw, MIXED_MIXED);
    case REDUCE:
        return CALL(Reduce, Ireduce, OPERANDS_ROOT);
    case ALLREDUCE:
        return CALL(Allreduce, Iallreduce, OPERANDS);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter, Ireduce_scatter, SHARES);
    case REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, Ireduce_scatter_block, OPERANDS);
    case SCAN:
        return CALL(Scan, Iscan, OPERANDS);
    case EXSCAN:
        return CALL(Exscan, Iexscan, OPERANDS);
    case NEIGHBOR_ALLGATHER:
        return CALL(Neighbor_allgather, Ineighbor_allgather, ONE_ONE);
    case NEIGHBOR_ALLGATHERV:
        return CALL(Neighbor_allgatherv, Ineighbor_allgatherv, ONE_VARY);
    case NEIGHBOR_ALLTOALL:
        return CALL(Neighbor_alltoall, Ineighbor_alltoall, ONE_ONE);
    case NEIGHBOR_ALLTOALLV:
        return CALL(Neighbor_alltoallv, Ineighbor_alltoallv, VARY_VARY);
    default:
        return CALL(Neighbor_alltoallw, Ineighbor_alltoallw, WIDE_MIXED);
    }
}
