#include "ras/analysis/graph.h"

#include "runtime/util/assert.h"

#include <stdlib.h>

int bh_ras_graph_add(struct bh_ras_graph *graph, bool needs_all)
{
    *bh_ras_push(graph->nodes, graph->node_count) = (struct bh_ras_node){needs_all, 0, -1, -1};
    return graph->node_count - 1;
}

void bh_ras_graph_link(struct bh_ras_graph *graph, int from, int to)
{
    bh_assert(from >= 0 && from < graph->node_count && to >= 0 && to < graph->node_count);
    *bh_ras_push(graph->edges, graph->edge_count) =
        (struct bh_ras_edge){from, to, graph->nodes[from].first_out, graph->nodes[to].first_in};
    graph->nodes[from].first_out = graph->nodes[to].first_in = graph->edge_count - 1;
    graph->nodes[from].successor_count++;
}

void bh_ras_graph_free(struct bh_ras_graph *graph)
{
    free(graph->nodes);
    free(graph->edges);
}

static int *per_node(const struct bh_ras_graph *graph)
{
    return bh_alloc((size_t)graph->node_count * sizeof(int));
}

/* How many successors each node still needs once all that can go on have: above 0 it is stuck. */
static int *reduce(const struct bh_ras_graph *graph, int *stack)
{
    int *needed = per_node(graph), depth = 0;

    for (int node = 0; node < graph->node_count; node++) {
        int successors = graph->nodes[node].successor_count;

        needed[node] = graph->nodes[node].needs_all ? successors : BH_MIN(successors, 1);
        if (needed[node] == 0)
            stack[depth++] = node;
    }
    while (depth > 0)
        for (int edge = graph->nodes[stack[--depth]].first_in; edge >= 0;
             edge = graph->edges[edge].next_in)
            if (--needed[graph->edges[edge].from] == 0)
                stack[depth++] = graph->edges[edge].from;
    return needed;
}

/* Kosaraju's first pass, without recursion: the stuck nodes in the order in which a depth-first
 * search leaves them. */
static struct bh_ras_set finishing_order(const struct bh_ras_graph *graph, const int *needed,
                                         int *stack)
{
    int *cursor = per_node(graph), *seen = per_node(graph);
    struct bh_ras_set order = {0};

    for (int start = 0; start < graph->node_count; start++) {
        int depth = 0;

        for (int next = start; next >= 0 || depth > 0;) {
            int top;

            if (next >= 0 && needed[next] > 0 && !seen[next]) {
                seen[next] = true;
                cursor[next] = graph->nodes[next].first_out;
                stack[depth++] = next;
            }
            if (depth == 0)
                break;
            top = stack[depth - 1];
            next = cursor[top] >= 0 ? graph->edges[cursor[top]].to : -1;
            if (next >= 0)
                cursor[top] = graph->edges[cursor[top]].next_out;
            else
                bh_ras_set_add(&order, stack[--depth]);
        }
    }
    free(cursor);
    free(seen);
    return order;
}

/* The second pass: gives the strongly connected component of `start` its number. */
static void label(const struct bh_ras_graph *graph, const int *needed, int start, int *component,
                  int *stack)
{
    int depth = 0;

    component[start] = start;
    stack[depth++] = start;
    while (depth > 0) {
        for (int edge = graph->nodes[stack[--depth]].first_in; edge >= 0;
             edge = graph->edges[edge].next_in) {
            int from = graph->edges[edge].from;

            if (needed[from] > 0 && component[from] < 0) {
                component[from] = start;
                stack[depth++] = from;
            }
        }
    }
}

/* A stuck node has a stuck successor, so a component that waits for no other is a cycle. */
static void drop_nodes_outside_cycles(const struct bh_ras_graph *graph, int *component)
{
    int *waits_for_other = per_node(graph);

    for (int edge = 0; edge < graph->edge_count; edge++) {
        int from = component[graph->edges[edge].from], to = component[graph->edges[edge].to];

        if (from >= 0 && to >= 0 && from != to)
            waits_for_other[from] = true;
    }
    for (int node = 0; node < graph->node_count; node++)
        if (component[node] >= 0 && waits_for_other[component[node]])
            component[node] = -1;
    free(waits_for_other);
}

int *bh_ras_graph_deadlocks(const struct bh_ras_graph *graph)
{
    int *stack = per_node(graph), *component = per_node(graph);
    int *needed = reduce(graph, stack);
    struct bh_ras_set order = finishing_order(graph, needed, stack);

    for (int node = 0; node < graph->node_count; node++)
        component[node] = -1;
    for (int i = order.count - 1; i >= 0; i--)
        if (component[order.at[i]] < 0)
            label(graph, needed, order.at[i], component, stack);
    drop_nodes_outside_cycles(graph, component);
    free(order.at);
    free(needed);
    free(stack);
    return component;
}
