/* Gather and scatter: the linear and the k-nomial algorithm, each run in either direction. */
#include "coll/algorithm/build.h"
#include "coll/algorithm/knomial.h"

enum direction {
    TO_ROOT,
    FROM_ROOT
};

struct pattern {
    struct bh_schedule *schedule;
    const struct bh_team *team;
    enum direction direction;
};

static BH_INLINE void transfer_with_parent(const struct pattern *pattern,
                                           const struct bh_buffer *buffer, int rank)
{
    (pattern->direction == TO_ROOT ? bh_step_send : bh_step_receive)(pattern->schedule, buffer,
                                                                     pattern->team, rank);
    bh_step_wait_all(pattern->schedule);
}

static BH_INLINE void transfer_with_child(const struct pattern *pattern,
                                          const struct bh_buffer *buffer, int offset)
{
    (pattern->direction == TO_ROOT ? bh_step_receive : bh_step_send)(
        pattern->schedule, buffer, pattern->team,
        bh_team_wrap(pattern->team, pattern->team->rank + offset));
}

/* `upper` is the one of the two that is nearer to the root's buffer. */
static BH_INLINE void copy_locally(const struct pattern *pattern, const struct bh_buffer *upper,
                                   const struct bh_buffer *lower)
{
    if (pattern->direction == TO_ROOT)
        bh_step_copy(pattern->schedule, upper, lower);
    else
        bh_step_copy(pattern->schedule, lower, upper);
}

/* Linear: the root exchanges one message with each rank. */
static BH_INLINE void build_linear(const struct pattern *pattern, const struct bh_buffer *own,
                                   const struct bh_blocks *all, int root)
{
    struct bh_buffer block;

    if (pattern->team->rank != root) {
        transfer_with_parent(pattern, own, root);
        return;
    }
    for (int offset = 1; offset < pattern->team->size; offset++) {
        block = bh_block(all, bh_team_wrap(pattern->team, root + offset));
        transfer_with_child(pattern, &block, offset);
    }
    block = bh_block(all, root);
    copy_locally(pattern, &block, own);
    bh_step_wait_all(pattern->schedule);
}

/* Between the packed blocks of a subtree, which start with this rank's, and the level above. */
static void transfer_upward(const struct pattern *pattern, const struct bh_knomial_tree *tree,
                            const struct bh_slices *subtree, const struct bh_blocks *all)
{
    int rank = pattern->team->rank, size = pattern->team->size;
    struct bh_slices result;
    struct bh_buffer upper, lower;

    if (tree->parent >= 0) {
        transfer_with_parent(pattern, &subtree->whole, tree->parent);
        return;
    }
    result = bh_slices_of_counts(pattern->schedule, all, size);
    upper = bh_slice_range(&result, rank + 1, size);
    lower = bh_slice_range(subtree, 1, size - rank);
    copy_locally(pattern, &upper, &lower);
    upper = bh_slice_range(&result, 0, rank);
    lower = bh_slice_range(subtree, size - rank, size);
    copy_locally(pattern, &upper, &lower);
}

/* K-nomial: each message holds the blocks of a whole subtree. */
static void build_knomial(const struct pattern *pattern, const struct bh_buffer *own,
                          const struct bh_blocks *all, const struct bh_knomial_tree *tree,
                          size_t block_size)
{
    struct bh_slices subtree = {.each = block_size};
    struct bh_buffer first;

    if (tree->span == 1 && tree->parent >= 0) {
        transfer_with_parent(pattern, own, tree->parent);
        return;
    }
    subtree.whole = bh_scratch_bytes(pattern->schedule, (size_t)tree->span * block_size, own);
    if (pattern->direction == FROM_ROOT)
        transfer_upward(pattern, tree, &subtree, all);
    for (int child = tree->span; (child = bh_knomial_tree_before(tree, child)) > 0;) {
        struct bh_buffer range =
            bh_slice_range(&subtree, child, bh_knomial_tree_after(tree, child));

        transfer_with_child(pattern, &range, child);
    }
    first = tree->parent >= 0 ? bh_slice(&subtree, 0) : bh_block(all, pattern->team->rank);
    copy_locally(pattern, &first, own);
    bh_step_wait_all(pattern->schedule);
    if (pattern->direction == TO_ROOT)
        transfer_upward(pattern, tree, &subtree, all);
}

static BH_INLINE void build(const struct pattern *pattern, const struct bh_buffer *own,
                            const struct bh_blocks *all, bool regular, int root)
{
    if (regular) {
        size_t size = bh_buffer_size(pattern->team->rank == root ? &all->each : own);
        struct bh_choice choice = bh_select(
            pattern->team,
            pattern->direction == TO_ROOT ? BH_COLL_TYPE_GATHER : BH_COLL_TYPE_SCATTER, size);

        if (choice.algorithm == BH_ALGORITHM_KNOMIAL) {
            struct bh_knomial_tree tree = bh_knomial_tree_of(pattern->team, root, choice.radix);

            build_knomial(pattern, own, all, &tree, size);
            return;
        }
    }
    build_linear(pattern, own, all, root);
}

void bh_build_gather(struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_buffer *own, const struct bh_blocks *all, bool regular,
                     int root)
{
    build(&(struct pattern){schedule, team, TO_ROOT}, own, all, regular, root);
}

void bh_build_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                      const struct bh_blocks *all, const struct bh_buffer *own, bool regular,
                      int root)
{
    build(&(struct pattern){schedule, team, FROM_ROOT}, own, all, regular, root);
}
