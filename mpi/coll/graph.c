/* The calls on graph and distributed graph topologies. */
#include "mpi/coll/topology.h"

#include <limits.h>

static int topo_test(const struct bh_comm *comm, int *status)
{
    const struct bh_virtual_topology *topology = bh_virtual_topology_of(comm);

    *status = topology != NULL ? topology->kind : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

static int check_ranks(const int *ranks, int count, int size, const char *name)
{
    int error = bh_check_array(ranks, count, name);

    for (int i = 0; error == MPI_SUCCESS && i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            error = bh_error(MPI_ERR_RANK, "%s[%d] is %d; it must be from 0 to %d", name, i,
                             ranks[i], size - 1);
    return error;
}

static int check_graph(const struct bh_comm *comm, int nnodes, const int *index, const int *edges)
{
    int edge_count = 0, error = bh_check_intracomm(comm);

    if (error == MPI_SUCCESS && nnodes > comm->size)
        error = bh_error(MPI_ERR_ARG, "nnodes is %d, but comm has %d ranks", nnodes, comm->size);
    if (error == MPI_SUCCESS)
        error = bh_check_array(index, nnodes, "index");
    for (int i = 0; error == MPI_SUCCESS && i < nnodes; edge_count = index[i++])
        if (index[i] < edge_count)
            error = bh_error(MPI_ERR_ARG, "index[%d] is %d; it must be at least %d", i, index[i],
                             edge_count);
    return error != MPI_SUCCESS ? error : check_ranks(edges, edge_count, nnodes, "edges");
}

static int graphdims_get(const struct bh_comm *comm, int *nnodes, int *nedges)
{
    *nnodes = comm->size;
    *nedges = bh_virtual_topology_of(comm)->index[comm->size - 1];
    return MPI_SUCCESS;
}

static int graph_get(const struct bh_comm *comm, int maxindex, int maxedges, int *index, int *edges)
{
    const struct bh_virtual_topology *graph = bh_virtual_topology_of(comm);
    int error = bh_export_ints(index, maxindex, graph->index, comm->size, "index");

    if (error != MPI_SUCCESS)
        return error;
    return bh_export_ints(edges, maxedges, graph->edges, graph->index[comm->size - 1], "edges");
}

static int check_node(const struct bh_comm *comm, int rank)
{
    int error = bh_check_topology(comm, MPI_GRAPH);

    return error != MPI_SUCCESS ? error : bh_check_rank_below(rank, comm->size, "rank");
}

static struct bh_edges edges_of(const struct bh_comm *comm, int rank)
{
    const struct bh_virtual_topology *graph = bh_virtual_topology_of(comm);
    int first = rank > 0 ? graph->index[rank - 1] : 0;

    return (struct bh_edges){graph->index[rank] - first, graph->edges + first};
}

static int graph_neighbors(const struct bh_comm *comm, int rank, int maxneighbors, int *neighbors)
{
    struct bh_edges edges = edges_of(comm, rank);

    return bh_export_ints(neighbors, maxneighbors, edges.ranks, edges.count, "neighbors");
}

static int check_edges(const struct bh_comm *comm, const struct bh_edge_list *list,
                       const char *name)
{
    int error = bh_check_intracomm(comm);

    if (error == MPI_SUCCESS)
        error = check_ranks(list->ranks, list->count, comm->size, name);
    if (error != MPI_SUCCESS || !list->weighted || list->count == 0)
        return error;
    if (list->weights == NULL || list->weights == MPI_WEIGHTS_EMPTY ||
        list->weights == MPI_UNWEIGHTED)
        return bh_error(MPI_ERR_ARG, "%s has no weights; give them, or only MPI_UNWEIGHTED", name);
    for (int i = 0; i < list->count; i++)
        if (list->weights[i] < 0)
            return bh_error(MPI_ERR_ARG, "the weight of %s[%d] is negative", name, i);
    return MPI_SUCCESS;
}

static int create_adjacent(struct bh_comm *comm, int indegree, const int *sources,
                           const int *sourceweights, int outdegree, const int *destinations,
                           const int *destweights, struct bh_comm **made)
{
    bool weighted = sourceweights != MPI_UNWEIGHTED || destweights != MPI_UNWEIGHTED;
    struct bh_edge_list in = {indegree, sources, sourceweights, weighted};
    struct bh_edge_list out = {outdegree, destinations, destweights, weighted};
    int error = check_edges(comm, &in, "sources");

    if (error == MPI_SUCCESS)
        error = check_edges(comm, &out, "destinations");
    return error != MPI_SUCCESS ? error : bh_dist_graph_create_adjacent(comm, &in, &out, made);
}

static int sum_degrees(const int *degrees, int count, int *sum)
{
    int error = bh_check_array(degrees, count, "degrees");

    for (int i = 0; error == MPI_SUCCESS && i < count; i++)
        if (degrees[i] < 0 || __builtin_add_overflow(*sum, degrees[i], sum))
            error = bh_error(MPI_ERR_ARG, "degrees[%d] is %d; the sum must be from 0 to %d", i,
                             degrees[i], INT_MAX);
    return error;
}

static int create_distributed(struct bh_comm *comm, int n, const int *sources, const int *degrees,
                              const int *destinations, const int *weights, struct bh_comm **made)
{
    struct bh_edge_list list = {0, destinations, weights, weights != MPI_UNWEIGHTED};
    int error = check_ranks(sources, n, comm->size, "sources");

    if (error == MPI_SUCCESS)
        error = sum_degrees(degrees, n, &list.count);
    if (error == MPI_SUCCESS)
        error = check_edges(comm, &list, "destinations");
    if (error == MPI_SUCCESS)
        error = bh_dist_graph_create(comm, n, sources, degrees, &list, made);
    return error;
}

static int dist_graph_neighbors_count(const struct bh_comm *comm, int *indegree, int *outdegree,
                                      int *weighted)
{
    const struct bh_virtual_topology *graph = bh_virtual_topology_of(comm);

    *indegree = graph->in.count;
    *outdegree = graph->out.count;
    *weighted = graph->in.weights != NULL;
    return MPI_SUCCESS;
}

static int export_edges(const struct bh_edges *edges, int capacity, int *ranks, int *weights,
                        const char *name)
{
    int error = bh_export_ints(ranks, capacity, edges->ranks, edges->count, name);

    if (error != MPI_SUCCESS || edges->weights == NULL || weights == MPI_UNWEIGHTED ||
        weights == MPI_WEIGHTS_EMPTY)
        return error;
    return bh_export_ints(weights, capacity, edges->weights, edges->count, "an array of weights");
}

static int dist_graph_neighbors(const struct bh_comm *comm, int maxindegree, int *sources,
                                int *sourceweights, int maxoutdegree, int *destinations,
                                int *destweights)
{
    const struct bh_virtual_topology *graph = bh_virtual_topology_of(comm);
    int error = export_edges(&graph->in, maxindegree, sources, sourceweights, "sources");

    if (error != MPI_SUCCESS)
        return error;
    return export_edges(&graph->out, maxoutdegree, destinations, destweights, "destinations");
}

#include "mpi/coll/graph.inc"
