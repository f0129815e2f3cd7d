/* One rank's view of a k-nomial tree. Its subtree is itself and the ranks that follow, modulo the
 * team size, so a child is named by its offset, and children in ascending order keep the ranks'
 * order. */
#ifndef BH_COLL_ALGORITHM_KNOMIAL_H
#define BH_COLL_ALGORITHM_KNOMIAL_H

#include "coll/engine/team.h"

struct bh_knomial_tree {
    int radix;
    int parent; /* a rank; negative at the root */
    int span;   /* ranks in the subtree */
};

static inline struct bh_knomial_tree bh_knomial_tree_of(const struct bh_team *team, int root,
                                                        int radix)
{
    int position = bh_team_wrap(team, team->rank - root), reach = 1;

    bh_assert(radix >= 2 && (radix & (radix - 1)) == 0);
    if (position == 0)
        return (struct bh_knomial_tree){radix, -1, team->size};
    while ((position & (reach * radix - 1)) == 0)
        reach *= radix;
    return (struct bh_knomial_tree){radix, bh_team_wrap(team, root + (position & -(reach * radix))),
                                    BH_MIN(reach, team->size - position)};
}

static inline int bh_knomial_tree_stride(const struct bh_knomial_tree *tree, int offset)
{
    int stride = 1;

    while (stride * tree->radix <= offset)
        stride *= tree->radix;
    return stride;
}

/* Where the subtree of `child` ends. The children are: for (c = 1; c < span; c = after(c)). */
static inline int bh_knomial_tree_after(const struct bh_knomial_tree *tree, int child)
{
    return BH_MIN(child + bh_knomial_tree_stride(tree, child), tree->span);
}

/* The child whose subtree ends at `end`, or 0. Largest first: for (c = span; (c = before(c));). */
static inline int bh_knomial_tree_before(const struct bh_knomial_tree *tree, int end)
{
    return (end - 1) & -bh_knomial_tree_stride(tree, end - 1);
}

#endif
