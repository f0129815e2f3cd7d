#include "coll/algorithm/circulant.h"

static bool blocks_follow_each_other(const struct bh_blocks *all, int count)
{
    int64_t end = 0;

    for (int rank = 0; rank < count && !bh_blocks_are_regular(all); rank++) {
        if (bh_count_at(all->displacements, rank) != end)
            return false;
        end += bh_count_at(all->counts, rank);
    }
    return true;
}

/* Hierarchical: gather at each node's leader, circulant allgather among the leaders, and bcast
 * within each node. Each node holds consecutive ranks, so its slices are one range. */
static void allgather_hierarchical(struct bh_schedule *schedule, const struct bh_team *team,
                                   const struct bh_slices *slices)
{
    const struct bh_team *local = &team->nodes->local, *leaders = &team->nodes->leaders;
    struct bh_buffer slice = bh_slice(slices, team->rank);

    if (local->rank != 0) {
        bh_step_send(schedule, &slice, local, 0);
        bh_step_wait_all(schedule);
    } else {
        size_t *starts =
            bh_arena_table(&schedule->arena, ((size_t)leaders->size + 1) * sizeof *starts);

        for (int rank = 1; rank < local->size; rank++) {
            slice = bh_slice(slices, team->rank + rank);
            bh_step_receive(schedule, &slice, local, rank);
        }
        bh_step_wait_all(schedule);
        for (int node = 0; node < leaders->size; node++)
            starts[node] = bh_slice_start(slices, leaders->members[node] - team->first);
        starts[leaders->size] = slices->whole.count;
        bh_slices_allgather(schedule, leaders, &(struct bh_slices){slices->whole, starts},
                            BH_NO_RANK);
    }
    bh_build_bcast(schedule, local, &slices->whole, 0);
}

/* Gather-bcast (a linear gather at rank 0, then a bcast) or circulant. Either yields to the
 * hierarchical algorithm where that applies. */
static void allgather_slices(struct bh_schedule *schedule, const struct bh_team *team,
                             const struct bh_buffer *own, const struct bh_slices *slices,
                             bool gather_bcast)
{
    struct bh_buffer slice = bh_slice(slices, team->rank);
    bool by_node =
        bh_team_nodes(team, bh_buffer_size(&slices->whole)) != NULL && team->nodes->in_order;

    if (gather_bcast && !by_node) {
        bh_slices_gather(schedule, team, own, slices, 0);
        bh_build_bcast(schedule, team, &slices->whole, 0);
        return;
    }
    bh_step_copy(schedule, &slice, own);
    if (by_node)
        allgather_hierarchical(schedule, team, slices);
    else
        bh_slices_allgather(schedule, team, slices, BH_NO_RANK);
}

/* Whether the blocks have gaps differs between ranks; on the wire it makes no difference. */
static void allgather_through_scratch(struct bh_schedule *schedule, const struct bh_team *team,
                                      const struct bh_buffer *own, const struct bh_blocks *all,
                                      const struct bh_slices *slices, bool gather_bcast)
{
    struct bh_slices staged = bh_slices_at(slices, bh_scratch_like(schedule, &slices->whole).base);

    allgather_slices(schedule, team, own, &staged, gather_bcast);
    for (int rank = 0; rank < team->size; rank++) {
        struct bh_buffer block = bh_block(all, rank), slice = bh_slice(&staged, rank);

        bh_step_copy(schedule, &block, &slice);
    }
}

void bh_build_allgather(struct bh_schedule *schedule, const struct bh_team *team,
                        const struct bh_buffer *own, const struct bh_blocks *all)
{
    enum bh_coll_algorithm algorithm =
        bh_select(team, BH_COLL_TYPE_ALLGATHER, bh_blocks_size(all, team->size)).algorithm;
    struct bh_slices slices;

    if (algorithm == BH_ALGORITHM_LINEAR) {
        bh_build_exchange(schedule, team, &(struct bh_blocks){.each = *own}, all, true, team->rank);
        return;
    }
    slices = bh_slices_of_counts(schedule, all, team->size);
    if (blocks_follow_each_other(all, team->size))
        allgather_slices(schedule, team, own, &slices, algorithm == BH_ALGORITHM_GATHER_BCAST);
    else
        allgather_through_scratch(schedule, team, own, all, &slices,
                                  algorithm == BH_ALGORITHM_GATHER_BCAST);
}
