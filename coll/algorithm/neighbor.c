/* The neighborhood collectives. They are linear: one message for each edge, all at once. */
#include "coll/call.h"
#include "coll/topology/topology.h"

void bh_build_neighbor(struct bh_schedule *schedule, const struct bh_coll_hierarchy *hierarchy,
                       const struct bh_call *call)
{
    const struct bh_virtual_topology *topology = bh_virtual_topology_of(schedule->comm);
    bool same = call->signature.kind <= BH_COLL_NEIGHBOR_ALLGATHERV;
    struct bh_buffer block;

    for (int i = 0; i < topology->out.count; i++) {
        block = same ? call->send.each : bh_block(&call->send, i);
        if (topology->out.ranks[i] != MPI_PROC_NULL)
            bh_step_send(schedule, &block, &hierarchy->local, topology->out.ranks[i]);
    }
    for (int i = 0; i < topology->in.count; i++) {
        /* Where both neighbors along a dimension are one process, what it sent downwards, which
         * comes first, is the block from above. */
        int edge = topology->kind == MPI_CART ? i ^ 1 : i;

        block = bh_block(&call->receive, edge);
        if (topology->in.ranks[edge] != MPI_PROC_NULL)
            bh_step_receive(schedule, &block, &hierarchy->local, topology->in.ranks[edge]);
    }
}
