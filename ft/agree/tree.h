/* One member's view of the tree that an agreement runs on. The tree is fixed: consecutive members
 * on one node are the children of the first, their leader, and the leaders are numbered level by
 * level. A member's parent is its nearest living ancestor or, failing that, the lowest living
 * member, which is the root. No I/O and no shared state. */
#ifndef BH_FT_AGREE_TREE_H
#define BH_FT_AGREE_TREE_H

#include "runtime/util/util.h"

enum {
    BH_NOBODY = -1,
    /* Wide, since a level costs a network hop or, on an oversubscribed node, a round of context
     * switches, whereas one more child costs one small message. */
    BH_AGREE_TREE_RADIX = 32,
    /* Within a node a child costs less still. */
    BH_AGREE_TREE_NODE_RADIX = 256
};

/* In ascending order. */
struct bh_rank_set {
    int count, capacity;
    int *at;
};

struct bh_agree_tree {
    int size, self, radix;
    int parent; /* BH_NOBODY at the root */
    struct bh_rank_set children, failed;
    struct bh_rank_set leaders; /* from member 0 on; empty if every member is one */
};

/* Takes `leaders` over. */
void bh_agree_tree_init(struct bh_agree_tree *tree, int size, int self, int radix,
                        struct bh_rank_set leaders);
void bh_agree_tree_destroy(struct bh_agree_tree *tree);

/* Records a failure; returns whether it is new. bh_agree_tree_repair must follow. */
bool bh_agree_tree_mark_failed(struct bh_agree_tree *tree, int member);

/* Brings `parent` and `children` up to date. A living child stays a child. */
void bh_agree_tree_repair(struct bh_agree_tree *tree);

bool bh_rank_set_has(const struct bh_rank_set *members, int member);

/* Returns false if it was there already. */
bool bh_rank_set_add(struct bh_rank_set *members, int member);

#endif
