/* The collectives of one team. Each function chooses an algorithm, issues its steps and ends with a
 * wait-all, so they compose. For MPI_IN_PLACE an input is the same memory as its part of the
 * output. Under the library lock. */
#ifndef BH_COLL_ALGORITHM_BUILD_H
#define BH_COLL_ALGORITHM_BUILD_H

#include "coll/algorithm/blocks.h"
#include "coll/algorithm/select.h"

void bh_build_barrier(struct bh_schedule *schedule, const struct bh_team *team);
void bh_build_bcast(struct bh_schedule *schedule, const struct bh_team *team,
                    const struct bh_buffer *buffer, int root);

/* `all` is read at the root only, so `regular` tells the others how its blocks are. */
void bh_build_gather(struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_buffer *own, const struct bh_blocks *all, bool regular,
                     int root);
void bh_build_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                      const struct bh_blocks *all, const struct bh_buffer *own, bool regular,
                      int root);

void bh_build_allgather(struct bh_schedule *schedule, const struct bh_team *team,
                        const struct bh_buffer *own, const struct bh_blocks *all);

/* `send` is NULL for MPI_IN_PLACE. */
void bh_build_alltoall(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_blocks *send, const struct bh_blocks *receive);

/* Whether a reduction may work within each node first, which must keep the order of operands. */
static inline bool bh_reduction_is_hierarchical(const struct bh_schedule *schedule,
                                                const struct bh_team *team,
                                                const struct bh_buffer *in)
{
    return bh_team_nodes(team, bh_buffer_size(in)) != NULL &&
           (schedule->op->commutative || team->nodes->in_order);
}

/* At a rank other than the root, `out` is NULL or space to work in. */
void bh_build_reduce(struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_buffer *in, const struct bh_buffer *out, int root);
void bh_build_allreduce(struct bh_schedule *schedule, const struct bh_team *team,
                        const struct bh_buffer *in, const struct bh_buffer *out);

/* `out` may lie at the start of `in`. */
void bh_build_reduce_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                             const struct bh_slices *in, const struct bh_buffer *out);

void bh_build_scan(struct bh_schedule *schedule, const struct bh_team *team,
                   const struct bh_buffer *in, const struct bh_buffer *out);
void bh_build_exscan(struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_buffer *in, const struct bh_buffer *out);

/* The linear exchange. Every rank of `team`, which need not hold this process, gets its block of
 * `send` and fills its block of `receive`. With `same` each gets send->each. It starts at rank
 * `origin`, and goes round the team. */
void bh_build_exchange(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_blocks *send, const struct bh_blocks *receive, bool same,
                       int origin);

#endif
