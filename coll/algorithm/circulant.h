/* The phases of the bandwidth-optimal algorithms. Rank r owns slice r, and no rank sends or
 * receives more than the whole vector. Each ends with a wait-all. Under the library lock. */
#ifndef BH_COLL_ALGORITHM_CIRCULANT_H
#define BH_COLL_ALGORITHM_CIRCULANT_H

#include "coll/algorithm/build.h"

enum {
    BH_NO_RANK = -1
};

/* Circulant allgather. `complete` is a rank that has all slices already, or BH_NO_RANK. */
void bh_slices_allgather(struct bh_schedule *schedule, const struct bh_team *team,
                         const struct bh_slices *slices, int complete);

/* Reduce-scatter of slice r into rank r's `out`. It is circulant, but linear if `linear` is set or
 * the operator does not commute. `work`, laid out like `in`, may be NULL or `in` itself. `out`
 * overlaps neither, or is their slice r. */
void bh_slices_reduce(struct bh_schedule *schedule, const struct bh_team *team,
                      const struct bh_slices *in, const struct bh_buffer *work,
                      const struct bh_buffer *out, bool linear);

/* The same on an even partition of `in`. Returns that partition of `work`, which then holds this
 * rank's slice of the result. */
struct bh_slices bh_slices_reduce_even(struct bh_schedule *schedule, const struct bh_team *team,
                                       const struct bh_buffer *in, const struct bh_buffer *work,
                                       bool linear);

/* Linear gather and scatter, between the root's slices and each rank's `own`. */
void bh_slices_gather(struct bh_schedule *schedule, const struct bh_team *team,
                      const struct bh_buffer *own, const struct bh_slices *slices, int root);
void bh_slices_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_slices *slices, const struct bh_buffer *own, int root);

#endif
