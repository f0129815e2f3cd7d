#include "coll/algorithm/build.h"
#include "coll/algorithm/knomial.h"

static void fan_in(struct bh_schedule *schedule, const struct bh_team *team,
                   const struct bh_knomial_tree *tree)
{
    for (int child = 1; child < tree->span; child = bh_knomial_tree_after(tree, child))
        bh_step_expect_signal(schedule, team, team->rank + child);
    bh_step_wait_all(schedule);
    if (tree->parent >= 0)
        bh_step_signal(schedule, team, tree->parent);
}

static void fan_out(struct bh_schedule *schedule, const struct bh_team *team,
                    const struct bh_knomial_tree *tree)
{
    if (tree->parent >= 0)
        bh_step_expect_signal(schedule, team, tree->parent);
    bh_step_wait_all(schedule);
    for (int child = tree->span; (child = bh_knomial_tree_before(tree, child)) > 0;)
        bh_step_signal(schedule, team, team->rank + child);
    bh_step_wait_all(schedule);
}

/* Dissemination: in round k each rank signals the one 2^k ahead, and waits for the one 2^k behind.
 */
static void barrier_dissemination(struct bh_schedule *schedule, const struct bh_team *team)
{
    for (int distance = 1; distance < team->size; distance *= 2) {
        bh_step_signal(schedule, team, bh_team_wrap(team, team->rank + distance));
        bh_step_expect_signal(schedule, team, bh_team_wrap(team, team->rank - distance));
        bh_step_wait_all(schedule);
    }
}

/* K-nomial: fan-in to rank 0, then fan-out. */
static void barrier_knomial(struct bh_schedule *schedule, const struct bh_team *team, int radix)
{
    struct bh_knomial_tree tree = bh_knomial_tree_of(team, 0, radix);

    fan_in(schedule, team, &tree);
    fan_out(schedule, team, &tree);
}

static void barrier_flat(struct bh_schedule *schedule, const struct bh_team *team)
{
    struct bh_choice choice = bh_select(team, BH_COLL_TYPE_BARRIER, 0);

    if (choice.algorithm == BH_ALGORITHM_KNOMIAL)
        barrier_knomial(schedule, team, choice.radix);
    else
        barrier_dissemination(schedule, team);
}

static struct bh_knomial_tree tree_within_node(const struct bh_team *team)
{
    struct bh_choice choice = bh_select(team, BH_COLL_TYPE_BARRIER, 0);

    return bh_knomial_tree_of(team, 0, choice.algorithm == BH_ALGORITHM_KNOMIAL ? choice.radix : 4);
}

/* To or from rank 0 of a node, through the leaders of its domains. */
static void fan(struct bh_schedule *schedule, const struct bh_team *team, bool inward)
{
    const struct bh_nodes *domains = team->nodes;
    const struct bh_team *top = domains != NULL ? &domains->leaders : team;

    if (domains != NULL && inward)
        fan(schedule, &domains->local, true);
    if (domains == NULL || domains->local.rank == 0) {
        struct bh_knomial_tree tree = tree_within_node(top);

        (inward ? fan_in : fan_out)(schedule, top, &tree);
    }
    if (domains != NULL && !inward)
        fan(schedule, &domains->local, false);
}

/* Hierarchical: k-nomial fan-in and fan-out within each node, around a barrier of the leaders. */
void bh_build_barrier(struct bh_schedule *schedule, const struct bh_team *team)
{
    if (team->nodes == NULL) {
        barrier_flat(schedule, team);
        return;
    }
    fan(schedule, &team->nodes->local, true);
    if (team->nodes->local.rank == 0)
        barrier_flat(schedule, &team->nodes->leaders);
    fan(schedule, &team->nodes->local, false);
}
