#include "coll/algorithm/build.h"
#include "coll/construct/construct.h"
#include "coll/construct/construction.h"
#include "coll/topology/topology.h"

#include <stdlib.h>

static struct bh_edges copy_edges(const struct bh_edge_list *list)
{
    return (struct bh_edges){list->count, bh_copy_ints(list->ranks, list->count),
                             list->weighted ? bh_copy_ints(list->weights, list->count) : NULL};
}

int bh_graph_create(struct bh_comm *parent, int nodes, const int *index, const int *edges,
                    struct bh_comm **made)
{
    int error = bh_construct_prefix(parent, BH_COLL_GRAPH_CREATE, nodes, made), first;
    struct bh_virtual_topology *graph;
    struct bh_edge_list own = {0};

    if (*made == NULL)
        return error;
    graph = bh_virtual_topology_attach(*made, MPI_GRAPH);
    graph->index = bh_copy_ints(index, nodes);
    graph->edges = bh_copy_ints(edges, index[nodes - 1]);
    first = parent->rank > 0 ? index[parent->rank - 1] : 0;
    own.count = index[parent->rank] - first;
    own.ranks = graph->edges + first;
    graph->in = copy_edges(&own);
    graph->out = copy_edges(&own);
    return MPI_SUCCESS;
}

int bh_dist_graph_create_adjacent(struct bh_comm *parent, const struct bh_edge_list *in,
                                  const struct bh_edge_list *out, struct bh_comm **made)
{
    int error = bh_construct_prefix(parent, BH_COLL_DIST_GRAPH_CREATE_ADJACENT, parent->size, made);

    if (*made != NULL) {
        struct bh_virtual_topology *graph = bh_virtual_topology_attach(*made, MPI_DIST_GRAPH);

        graph->in = copy_edges(in);
        graph->out = copy_edges(out);
    }
    return error;
}

/* An edge, as it is sent to one of its two ranks. */
struct edge_end {
    int other, weight, is_source;
};

/* Edge ends sorted by the rank that they go to or come from. Sizes and offsets are in bytes. */
struct edge_buffer {
    struct edge_end *ends;
    int64_t *sizes, *offsets, total;
};

static struct edge_buffer create_edge_buffer(int ranks)
{
    int64_t *tables = bh_alloc(2 * (size_t)ranks * sizeof *tables);

    return (struct edge_buffer){.sizes = tables, .offsets = tables + ranks};
}

/* Once the sizes are known. */
static struct bh_blocks lay_out(struct edge_buffer *buffer, int ranks)
{
    for (int rank = 0; rank < ranks; rank++) {
        buffer->offsets[rank] = buffer->total;
        buffer->total += buffer->sizes[rank];
    }
    buffer->ends = bh_alloc((size_t)buffer->total + sizeof *buffer->ends);
    return (struct bh_blocks){
        bh_buffer_of_bytes(buffer->ends, 0), {buffer->sizes, true}, {buffer->offsets, true}};
}

static void add_end(struct edge_buffer *buffer, int to, struct edge_end end)
{
    if (buffer->ends != NULL)
        buffer->ends[(size_t)(buffer->offsets[to] + buffer->sizes[to]) / sizeof end] = end;
    buffer->sizes[to] += sizeof end;
}

/* Only counts them if the buffer is not laid out yet. */
static void add_edges(struct edge_buffer *buffer, int ranks, int count, const int *sources,
                      const int *degrees, const struct bh_edge_list *destinations)
{
    for (int rank = 0; rank < ranks; rank++)
        buffer->sizes[rank] = 0;
    for (int i = 0, edge = 0; i < count; i++) {
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int to = destinations->ranks[edge];
            int weight = destinations->weighted ? destinations->weights[edge] : 0;

            add_end(buffer, sources[i], (struct edge_end){to, weight, true});
            add_end(buffer, to, (struct edge_end){sources[i], weight, false});
        }
    }
}

static struct bh_edges collect(const struct edge_buffer *buffer, bool is_source, bool weighted)
{
    int count = (int)((size_t)buffer->total / sizeof *buffer->ends);
    struct bh_edges edges = {0, bh_copy_ints(NULL, count),
                             weighted ? bh_copy_ints(NULL, count) : NULL};

    for (int i = 0; i < count; i++) {
        if (buffer->ends[i].is_source != is_source)
            continue;
        if (weighted)
            edges.weights[edges.count] = buffer->ends[i].weight;
        edges.ranks[edges.count++] = buffer->ends[i].other;
    }
    return edges;
}

static void exchange_edges(struct bh_schedule *schedule, const struct bh_blocks *outgoing,
                           struct edge_buffer *in)
{
    const struct bh_team *team = &bh_coll_hierarchy_of(schedule->comm)->local;
    struct bh_blocks sizes = {bh_buffer_of_bytes(outgoing->counts.values, sizeof *in->sizes)};
    struct bh_blocks incoming = {bh_buffer_of_bytes(in->sizes, sizeof *in->sizes)};

    bh_build_alltoall(schedule, team, &sizes, &incoming);
    if (schedule->error != MPI_SUCCESS)
        return;
    incoming = lay_out(in, team->size);
    bh_build_alltoall(schedule, team, outgoing, &incoming);
}

int bh_dist_graph_create(struct bh_comm *parent, int count, const int *sources, const int *degrees,
                         const struct bh_edge_list *destinations, struct bh_comm **made)
{
    struct edge_buffer out = create_edge_buffer(parent->size),
                       in = create_edge_buffer(parent->size);
    struct bh_construction construction;
    struct bh_blocks outgoing;
    int error;

    add_edges(&out, parent->size, count, sources, degrees, destinations);
    outgoing = lay_out(&out, parent->size);
    add_edges(&out, parent->size, count, sources, degrees, destinations);

    bh_construction_open(&construction, parent, BH_COLL_DIST_GRAPH_CREATE);
    bh_construction_agree(&construction, &bh_coll_hierarchy_of(parent)->local);
    exchange_edges(&construction.schedule, &outgoing, &in);
    error = bh_construction_close(&construction, parent->group, NULL, made);
    if (*made != NULL) {
        struct bh_virtual_topology *graph = bh_virtual_topology_attach(*made, MPI_DIST_GRAPH);

        graph->in = collect(&in, false, destinations->weighted);
        graph->out = collect(&in, true, destinations->weighted);
    }
    free(out.ends);
    free(out.sizes);
    free(in.ends);
    free(in.sizes);
    return error;
}
