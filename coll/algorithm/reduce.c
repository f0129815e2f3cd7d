/* The algorithms of reduce; select.c chooses among them. */
#include "coll/algorithm/circulant.h"
#include "coll/algorithm/hierarchy.h"
#include "coll/algorithm/knomial.h"

/* K-nomial: each rank reduces its children's sums in rank order. */
static void reduce_knomial(struct bh_schedule *schedule, const struct bh_team *team,
                           const struct bh_buffer *in, const struct bh_buffer *out, int root,
                           int radix)
{
    /* Only a tree rooted at rank 0 keeps the ranks' order. */
    int top = schedule->op->commutative ? root : 0;
    struct bh_knomial_tree tree = bh_knomial_tree_of(team, top, radix);
    struct bh_buffer sum = *in;

    if (tree.span > 1) {
        const void *own = in->base;

        sum = out != NULL ? *out : bh_scratch_like(schedule, in);
        for (int child = 1; child < tree.span;
             child = bh_knomial_tree_after(&tree, child), own = sum.base)
            bh_step_receive_reduce(schedule, &sum, own, BH_FROM_RIGHT, team,
                                   bh_team_wrap(team, team->rank + child));
    }
    if (team->rank == top && top == root) {
        bh_step_copy(schedule, out, &sum);
        return;
    }
    bh_step_send(schedule, &sum, team, team->rank == top ? root : tree.parent);
    bh_step_wait_all(schedule);
    if (team->rank == root) {
        bh_step_receive(schedule, out, team, top);
        bh_step_wait_all(schedule);
    }
}

/* Rabenseifner's algorithm, here with a circulant reduce-scatter and a linear gather. */
static void reduce_rabenseifner(struct bh_schedule *schedule, const struct bh_team *team,
                                const struct bh_buffer *in, const struct bh_buffer *out, int root)
{
    struct bh_buffer work = out != NULL ? *out : bh_scratch_like(schedule, in);
    struct bh_slices sums = bh_slices_reduce_even(schedule, team, in, &work, false);
    struct bh_buffer own = bh_slice(&sums, team->rank);

    bh_slices_gather(schedule, team, &own, &sums, root);
}

static void reduce_flat(struct bh_schedule *schedule, const struct bh_team *team,
                        const struct bh_buffer *in, const struct bh_buffer *out, int root)
{
    struct bh_choice choice = bh_select(team, BH_COLL_TYPE_REDUCE, bh_buffer_size(in));

    if (choice.algorithm == BH_ALGORITHM_KNOMIAL)
        reduce_knomial(schedule, team, in, out, root, choice.radix);
    else
        reduce_rabenseifner(schedule, team, in, out, root);
}

/* Hierarchical: within each node, then among the nodes' leaders. */
void bh_build_reduce(struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_buffer *in, const struct bh_buffer *out, int root)
{
    struct bh_levels levels;
    struct bh_buffer sum;

    if (!bh_reduction_is_hierarchical(schedule, team, in)) {
        reduce_flat(schedule, team, in, out, root);
        return;
    }
    levels = bh_levels_of(schedule, team, root);
    if (levels.is_leader && out == NULL) {
        sum = bh_scratch_like(schedule, in);
        out = &sum;
    }
    bh_build_reduce(schedule, &team->nodes->local, in, out, levels.local_root);
    if (levels.is_leader)
        reduce_flat(schedule, &levels.leaders, out, out, levels.root_node);
}
