#include "ft/agree/tree.h"

#include <stdlib.h>
#include <string.h>

static int count_below(const struct bh_rank_set *members, int member)
{
    int low = 0, high = members->count;

    while (low < high) {
        int middle = (low + high) / 2;

        if (members->at[middle] < member)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool bh_rank_set_has(const struct bh_rank_set *members, int member)
{
    int position = count_below(members, member);

    return position < members->count && members->at[position] == member;
}

bool bh_rank_set_add(struct bh_rank_set *members, int member)
{
    int position = count_below(members, member);

    if (position < members->count && members->at[position] == member)
        return false;
    if (members->count == members->capacity) {
        members->capacity = BH_MAX(2 * members->capacity, 8);
        members->at = bh_realloc(members->at, (size_t)members->capacity * sizeof(int));
    }
    memmove(&members->at[position + 1], &members->at[position],
            (size_t)(members->count - position) * sizeof(int));
    members->at[position] = member;
    members->count++;
    return true;
}

static int lowest_living(const struct bh_agree_tree *tree)
{
    int member = 0;

    while (member < tree->failed.count && tree->failed.at[member] == member)
        member++;
    return member;
}

static int node_of(const struct bh_agree_tree *tree, int member)
{
    return tree->leaders.count == 0 ? member : count_below(&tree->leaders, member + 1) - 1;
}

/* The tree's size if there is no such node. */
static int leader_of(const struct bh_agree_tree *tree, int64_t node)
{
    if (tree->leaders.count == 0)
        return (int)BH_MIN(node, tree->size);
    return node < tree->leaders.count ? tree->leaders.at[node] : tree->size;
}

static int living_ancestor(const struct bh_agree_tree *tree, int member)
{
    while (member > 0) {
        int node = node_of(tree, member), leader = leader_of(tree, node);

        member = leader != member ? leader : leader_of(tree, (node - 1) / tree->radix);
        if (!bh_rank_set_has(&tree->failed, member))
            return member;
    }
    return BH_NOBODY;
}

static void adopt(struct bh_agree_tree *tree, int child)
{
    if (child < tree->size && child != tree->self && !bh_rank_set_has(&tree->failed, child))
        bh_rank_set_add(&tree->children, child);
}

static void adopt_children_of(struct bh_agree_tree *tree, int member)
{
    int64_t node = node_of(tree, member);

    if (leader_of(tree, node) != member)
        return;
    for (int child = member + 1; child < leader_of(tree, node + 1); child++)
        adopt(tree, child);
    for (int i = 1; i <= tree->radix; i++)
        adopt(tree, leader_of(tree, node * tree->radix + i));
}

void bh_agree_tree_repair(struct bh_agree_tree *tree)
{
    int root = lowest_living(tree);
    int ancestor = living_ancestor(tree, tree->self);

    tree->parent = ancestor != BH_NOBODY || root == tree->self ? ancestor : root;
    tree->children.count = 0;
    adopt_children_of(tree, tree->self);
    for (int i = 0; i < tree->failed.count; i++) {
        int adopter = living_ancestor(tree, tree->failed.at[i]);

        if ((adopter == BH_NOBODY ? root : adopter) == tree->self)
            adopt_children_of(tree, tree->failed.at[i]);
    }
}

bool bh_agree_tree_mark_failed(struct bh_agree_tree *tree, int member)
{
    return bh_rank_set_add(&tree->failed, member);
}

void bh_agree_tree_init(struct bh_agree_tree *tree, int size, int self, int radix,
                        struct bh_rank_set leaders)
{
    *tree = (struct bh_agree_tree){.size = size, .self = self, .radix = radix, .leaders = leaders};
    bh_agree_tree_repair(tree);
}

void bh_agree_tree_destroy(struct bh_agree_tree *tree)
{
    free(tree->children.at);
    free(tree->failed.at);
    free(tree->leaders.at);
}
