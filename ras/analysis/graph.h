/* A wait-for graph. A node waits for all of its successors, or for any one of them; one without
 * successors waits for nothing. Time and memory are linear in the edges. Any thread. */
#ifndef BH_RAS_ANALYSIS_GRAPH_H
#define BH_RAS_ANALYSIS_GRAPH_H

#include "ras/model/array.h"

struct bh_ras_node {
    bool needs_all;
    int successor_count;
    int first_out, first_in; /* heads of its lists of edges, or -1 */
};

struct bh_ras_edge {
    int from, to;
    int next_out, next_in;
};

/* Zero one to begin. */
struct bh_ras_graph {
    struct bh_ras_node *nodes;
    struct bh_ras_edge *edges;
    int node_count, edge_count;
};

int bh_ras_graph_add(struct bh_ras_graph *graph, bool needs_all);
void bh_ras_graph_link(struct bh_ras_graph *graph, int from, int to);
void bh_ras_graph_free(struct bh_ras_graph *graph);

/* Finds the cycles of nodes that can never go on, leaving out whatever merely waits for one.
 * Returns for each node a number that it shares with the rest of its cycle, or -1. Free it. */
int *bh_ras_graph_deadlocks(const struct bh_ras_graph *graph);

#endif
