/* The algorithms of allreduce; select.c chooses among them. Each element of the result is computed
 * at one rank and copied, or at several from the same operands in the same order, so all ranks get
 * the same bits. */
#include "coll/algorithm/circulant.h"
#include "coll/algorithm/hierarchy.h"

enum {
    CACHED_SLICE_BYTES = 512 * 1024
};

/* Recursive doubling among a power of two of the ranks. Each of the first `extra` odd ranks first
 * takes in the input of the even rank before it, and at the end sends it the result. */
static void allreduce_recursive_doubling(struct bh_schedule *schedule, const struct bh_team *team,
                                         const struct bh_buffer *in, const struct bh_buffer *out)
{
    int rounds = 31 - __builtin_clz((unsigned)team->size), extra = team->size - (1 << rounds);
    bool paired = team->rank < 2 * extra;
    int position = paired ? team->rank / 2 : team->rank - extra;
    /* A sum is sent while the next is made, so they alternate between two buffers, ending in `out`.
     */
    struct bh_buffer sums[2] = {*out, *out};
    const struct bh_buffer *sum = in;

    if (paired && team->rank % 2 == 0) {
        bh_step_send(schedule, in, team, team->rank + 1);
        bh_step_wait_all(schedule);
        bh_step_receive(schedule, out, team, team->rank + 1);
        bh_step_wait_all(schedule);
        return;
    }
    if (rounds > 1 || paired || in->base == out->base)
        sums[1] = bh_scratch_like(schedule, out);
    if (paired) {
        sum = &sums[rounds % 2];
        bh_step_receive_reduce(schedule, sum, in->base, BH_FROM_LEFT, team, team->rank - 1);
    } else if (rounds == 0 || in->base == out->base) {
        sum = &sums[rounds % 2];
        bh_step_copy(schedule, sum, in);
    }
    for (int distance = 1; rounds-- > 0; distance *= 2) {
        int other = position ^ distance, partner = other < extra ? 2 * other + 1 : other + extra;

        bh_step_send(schedule, sum, team, partner);
        bh_step_receive_reduce(schedule, &sums[rounds % 2], sum->base,
                               other < position ? BH_FROM_LEFT : BH_FROM_RIGHT, team, partner);
        bh_step_wait_all(schedule);
        sum = &sums[rounds % 2];
    }
    if (paired) {
        bh_step_send(schedule, out, team, team->rank - 1);
        bh_step_wait_all(schedule);
    }
}

/* Rabenseifner's algorithm: a reduce-scatter, circulant or `linear`, then a circulant allgather.
 * Within a node, where a round is cheap, it goes segment by segment, so that a sum is still in the
 * cache when it is sent on; not so on devices, where a round costs launches. */
static void allreduce_rabenseifner(struct bh_schedule *schedule, const struct bh_team *team,
                                   const struct bh_buffer *in, const struct bh_buffer *out,
                                   bool linear)
{
    size_t step = in->count;

    if (team->locality == BH_LOCALITY_NODE && in->type->size > 0 &&
        !bh_coll_hierarchy_of(schedule->comm)->has_device_buffers)
        step = (size_t)team->size * BH_MAX(CACHED_SLICE_BYTES / in->type->size, 1);
    for (size_t first = 0; first < in->count; first += step) {
        size_t count = BH_MIN(step, in->count - first);
        struct bh_buffer own = bh_elements(in, first, count), sum = bh_elements(out, first, count);
        struct bh_slices sums = bh_slices_reduce_even(schedule, team, &own, &sum, linear);

        bh_slices_allgather(schedule, team, &sums, BH_NO_RANK);
    }
}

static void allreduce_flat(struct bh_schedule *schedule, const struct bh_team *team,
                           const struct bh_buffer *in, const struct bh_buffer *out)
{
    enum bh_coll_algorithm algorithm =
        bh_select(team, BH_COLL_TYPE_ALLREDUCE, bh_buffer_size(in)).algorithm;

    if (algorithm == BH_ALGORITHM_RECURSIVE_DOUBLING) {
        allreduce_recursive_doubling(schedule, team, in, out);
    } else if (algorithm == BH_ALGORITHM_REDUCE_BCAST) {
        bh_build_reduce(schedule, team, in, out, 0);
        bh_build_bcast(schedule, team, out, 0);
    } else {
        allreduce_rabenseifner(schedule, team, in, out, algorithm == BH_ALGORITHM_LINEAR);
    }
}

/* Hierarchical: reduce within each node, allreduce among the leaders, and bcast within each node.
 */
void bh_build_allreduce(struct bh_schedule *schedule, const struct bh_team *team,
                        const struct bh_buffer *in, const struct bh_buffer *out)
{
    const struct bh_nodes *nodes = team->nodes;

    if (!bh_reduction_is_hierarchical(schedule, team, in)) {
        allreduce_flat(schedule, team, in, out);
        return;
    }
    bh_build_reduce(schedule, &nodes->local, in, out, 0);
    if (nodes->local.rank == 0)
        allreduce_flat(schedule, &nodes->leaders, out, out);
    bh_build_bcast(schedule, &nodes->local, out, 0);
}
