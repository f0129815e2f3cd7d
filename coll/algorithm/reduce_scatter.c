/* The algorithms of reduce-scatter; select.c chooses among them. */
#include "coll/algorithm/circulant.h"

/* Reduce-scatterv is a reduce to rank 0, then a linear scatter. circulant.c has the circulant and
 * the linear algorithm. */
void bh_build_reduce_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                             const struct bh_slices *in, const struct bh_buffer *out)
{
    enum bh_coll_algorithm algorithm =
        bh_select(team, BH_COLL_TYPE_REDUCE_SCATTER, bh_buffer_size(&in->whole)).algorithm;

    if (algorithm == BH_ALGORITHM_REDUCE_SCATTERV) {
        struct bh_slices sums = *in;

        if (team->rank == 0)
            sums.whole = bh_scratch_like(schedule, &in->whole);
        bh_build_reduce(schedule, team, &in->whole, team->rank == 0 ? &sums.whole : NULL, 0);
        bh_slices_scatter(schedule, team, &sums, out, 0);
    } else {
        struct bh_buffer sum =
            out->base == in->whole.base ? bh_scratch_like(schedule, out) : bh_buffer_value(out);

        bh_slices_reduce(schedule, team, in, NULL, &sum, algorithm == BH_ALGORITHM_LINEAR);
        bh_step_copy(schedule, out, &sum);
    }
}
