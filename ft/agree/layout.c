#include "ft/agree/layout.h"

#include "runtime/proc/job.h"

#include <stdlib.h>

static void add_node(struct bh_rank_set *leaders, int first, int end)
{
    for (int leader = first; leader < end; leader += BH_AGREE_TREE_NODE_RADIX)
        bh_rank_set_add(leaders, leader);
}

/* Only some ranks may have the address of one that died during start-up, so the world goes by the
 * launcher's count of nodes. Every other communicator was made without such a rank. */
static void add_equal_nodes(struct bh_rank_set *leaders)
{
    int nodes = bh_job.node_size == bh_job.size ? 1 : bh_job.node_count;
    int per_node = nodes > 0 ? (bh_job.size + nodes - 1) / nodes : 1;

    for (int first = 0; first < bh_job.size && per_node > 1; first += per_node)
        add_node(leaders, first, BH_MIN(first + per_node, bh_job.size));
}

/* Returns false if a member is of another job, whose dead may lack an address too. */
static bool add_actual_nodes(struct bh_rank_set *leaders, const struct bh_group *group)
{
    int first = 0;
    uint64_t node = 0;

    for (const struct bh_group_run *run = group->runs; run < group->runs + group->run_count;
         run++) {
        for (int rank = run->rank; rank < run[1].rank;) {
            int index = run->index + (rank - run->rank) * run->stride;
            struct bh_span span = bh_peer_span_at(index);

            if (index >= bh_job.size)
                return false;
            if (span.node != node) {
                add_node(leaders, first, rank);
                first = rank;
                node = span.node;
            }
            rank += run->stride > 0 ? (span.end - index - 1) / run->stride + 1 : 1;
        }
    }
    add_node(leaders, first, group->size);
    return leaders->count < group->size;
}

struct bh_rank_set bh_agree_leaders(const struct bh_comm *comm)
{
    struct bh_rank_set leaders = {0};

    /* An intercommunicator can be made while a remote member is dead. */
    if (bh_comm_is_inter(comm))
        return leaders;
    if (comm == bh_world) {
        add_equal_nodes(&leaders);
    } else if (!add_actual_nodes(&leaders, comm->group)) {
        free(leaders.at);
        leaders = (struct bh_rank_set){0};
    }
    return leaders;
}
