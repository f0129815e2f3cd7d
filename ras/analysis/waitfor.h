/* The wait-for graph of a snapshot. Any thread.
 *
 * A rank in a collective waits for the members that have not entered it, rather than for its
 * neighbor in the algorithm, which is only waiting too. Nodes that stand for such sets are shared,
 * which keeps the graph linear in the ranks. */
#ifndef BH_RAS_ANALYSIS_WAITFOR_H
#define BH_RAS_ANALYSIS_WAITFOR_H

#include "ras/analysis/classify.h"
#include "ras/analysis/graph.h"

/* With P processes, node p is process p, node P + p is its absence from a communicator on which it
 * is awaited, and node 2P + w is wait w. */
struct bh_ras_waitfor {
    struct bh_ras_graph graph;
    struct bh_ras_set choices; /* the nodes that any one of several ranks could satisfy */
};

static inline int bh_ras_wait_node(const struct bh_ras_snapshot *snapshot, int wait)
{
    return 2 * snapshot->process_count + wait;
}

/* Waits shorter than `shortest` are left out. The calls must have been compared. */
struct bh_ras_waitfor bh_ras_waitfor_build(const struct bh_ras_report *report, int64_t shortest);
void bh_ras_waitfor_free(struct bh_ras_waitfor *waitfor);

#endif
