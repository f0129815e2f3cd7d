#include "coll/algorithm/circulant.h"
#include "coll/algorithm/hierarchy.h"
#include "coll/algorithm/knomial.h"

/* K-nomial: the child with the largest subtree is served first. */
static void bcast_knomial(struct bh_schedule *schedule, const struct bh_team *team,
                          const struct bh_buffer *buffer, int root, int radix)
{
    struct bh_knomial_tree tree = bh_knomial_tree_of(team, root, radix);
    /* Those of a binomial tree are served one after the other. */
    bool has_many_children = radix > 2 && tree.span > 2;

    if (tree.parent >= 0) {
        bh_step_receive(schedule, buffer, team, tree.parent);
        bh_step_wait_receives(schedule);
    }
    for (int child = tree.span; (child = bh_knomial_tree_before(&tree, child)) > 0;)
        (has_many_children ? bh_step_multicast : bh_step_send)(
            schedule, buffer, team, bh_team_wrap(team, team->rank + child));
    bh_step_wait_all(schedule);
}

/* Scatter-allgather (van de Geijn), here with a linear scatter and a circulant allgather. The
 * ranks' datatypes may differ, so the slices are those of the packed form. */
static void bcast_scatter_allgather(struct bh_schedule *schedule, const struct bh_team *team,
                                    const struct bh_buffer *buffer, int root)
{
    struct bh_buffer packed = bh_packed_form(schedule, buffer);
    struct bh_slices slices = bh_slices_even(&packed, team->size);
    struct bh_buffer own = bh_slice(&slices, team->rank);

    if (!buffer->type->contiguous && team->rank == root)
        bh_step_copy(schedule, &packed, buffer);
    bh_slices_scatter(schedule, team, &slices, &own, root);
    bh_slices_allgather(schedule, team, &slices, root);
    if (!buffer->type->contiguous && team->rank != root)
        bh_step_copy(schedule, buffer, &packed);
}

static void bcast_flat(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_buffer *buffer, int root)
{
    struct bh_choice choice = bh_select(team, BH_COLL_TYPE_BCAST, bh_buffer_size(buffer));

    if (choice.algorithm == BH_ALGORITHM_KNOMIAL)
        bcast_knomial(schedule, team, buffer, root, choice.radix);
    else
        bcast_scatter_allgather(schedule, team, buffer, root);
}

/* Hierarchical: among the nodes' leaders, then within each node. */
void bh_build_bcast(struct bh_schedule *schedule, const struct bh_team *team,
                    const struct bh_buffer *buffer, int root)
{
    while (bh_team_nodes(team, bh_buffer_size(buffer)) != NULL) {
        struct bh_levels levels = bh_levels_of(schedule, team, root);

        if (levels.is_leader)
            bcast_flat(schedule, &levels.leaders, buffer, levels.root_node);
        team = &team->nodes->local;
        root = levels.local_root;
    }
    bcast_flat(schedule, team, buffer, root);
}
