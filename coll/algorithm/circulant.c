/* The rounds follow a circulant graph: the distance to the partner is halved, rounding up, from the
 * team's size down to 1. That moves size - 1 slices in ceil(log2(size)) rounds for any size, where
 * recursive halving and doubling need a power of two. The allgather has the pattern of Bruck's. */
#include "coll/algorithm/circulant.h"

/* Consecutive slices modulo the team size: one range, or two if they wrap around. */
struct arc {
    int first[2], end[2];
};

static struct arc arc_of(const struct bh_team *team, int offset, int count)
{
    int first = bh_team_wrap(team, team->rank + offset), end = first + count;

    return (struct arc){{first, 0}, {BH_MIN(end, team->size), BH_MAX(end - team->size, 0)}};
}

typedef void transfer_step(struct bh_schedule *, const struct bh_buffer *, const struct bh_team *,
                           int);

static void move_arc(transfer_step *step, struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_slices *slices, struct arc arc, int rank)
{
    for (int part = 0; part < 2; part++) {
        struct bh_buffer range = bh_slice_range(slices, arc.first[part], arc.end[part]);

        step(schedule, &range, team, rank);
    }
}

/* The team's size after `halvings` of them. */
static int distance_after(const struct bh_team *team, int halvings)
{
    return ((team->size - 1) >> halvings) + 1;
}

void bh_slices_allgather(struct bh_schedule *schedule, const struct bh_team *team,
                         const struct bh_slices *slices, int complete)
{
    int rounds = 0;

    while (distance_after(team, rounds) > 1)
        rounds++;
    for (; rounds > 0; rounds--) {
        int held = distance_after(team, rounds), count = distance_after(team, rounds - 1) - held;
        int to = bh_team_wrap(team, team->rank - held);

        if (to != complete)
            move_arc(bh_step_send, schedule, team, slices, arc_of(team, 0, count), to);
        if (team->rank != complete)
            move_arc(bh_step_receive, schedule, team, slices, arc_of(team, held, count),
                     bh_team_wrap(team, team->rank + held));
        bh_step_wait_receives(schedule);
    }
    bh_step_wait_all(schedule);
}

/* Each round sends away half of the partial sums that the rank holds. They wrap around the team, so
 * the operator must commute. */
static void reduce_scatter_circulant(struct bh_schedule *schedule, const struct bh_team *team,
                                     const struct bh_slices *in, const struct bh_slices *work,
                                     const struct bh_buffer *out)
{
    const struct bh_slices *partial = in;

    for (int held = team->size; held > 1; held = (held + 1) / 2) {
        int kept = (held + 1) / 2, from = bh_team_wrap(team, team->rank - kept);
        struct arc arc = arc_of(team, 0, held - kept);

        move_arc(bh_step_send, schedule, team, partial, arc_of(team, kept, held - kept),
                 bh_team_wrap(team, team->rank + kept));
        if (partial == in && held % 2 == 1) {
            /* The one kept slice that this round does not write. */
            int index = bh_team_wrap(team, team->rank + kept - 1);
            struct bh_buffer to = bh_slice(work, index), slice = bh_slice(in, index);

            bh_step_copy(schedule, &to, &slice);
        }
        for (int part = 0; part < 2; part++) {
            struct bh_buffer own = bh_slice_range(partial, arc.first[part], arc.end[part]);
            struct bh_buffer sum = bh_slice_range(work, arc.first[part], arc.end[part]);

            if (kept == 1)
                sum.base = out->base;
            bh_step_receive_reduce(schedule, &sum, own.base, BH_FROM_LEFT, team, from);
        }
        partial = work;
    }
}

/* Each slice goes straight to its owner, which keeps the order of operands. */
static void reduce_scatter_linear(struct bh_schedule *schedule, const struct bh_team *team,
                                  const struct bh_slices *in, const struct bh_buffer *out)
{
    struct bh_buffer own = bh_slice(in, team->rank), sum = *out;

    for (int offset = 1; offset < team->size; offset++) {
        int rank = bh_team_wrap(team, team->rank + offset);
        struct bh_buffer slice = bh_slice(in, rank);

        bh_step_send(schedule, &slice, team, rank);
    }
    /* The operator associates, so the sum can grow outwards from this rank's own part. */
    for (int rank = team->rank - 1; rank >= 0; rank--, own = sum)
        bh_step_receive_reduce(schedule, &sum, own.base, BH_FROM_LEFT, team, rank);
    for (int rank = team->rank + 1; rank < team->size; rank++, own = sum)
        bh_step_receive_reduce(schedule, &sum, own.base, BH_FROM_RIGHT, team, rank);
    bh_step_copy(schedule, out, &own);
}

void bh_slices_reduce(struct bh_schedule *schedule, const struct bh_team *team,
                      const struct bh_slices *in, const struct bh_buffer *work,
                      const struct bh_buffer *out, bool linear)
{
    if (linear || team->size <= 2 || !schedule->op->commutative) {
        reduce_scatter_linear(schedule, team, in, out);
    } else {
        struct bh_slices sums =
            bh_slices_at(in, work ? work->base : bh_scratch_like(schedule, &in->whole).base);

        reduce_scatter_circulant(schedule, team, in, &sums, out);
    }
    bh_step_wait_all(schedule);
}

struct bh_slices bh_slices_reduce_even(struct bh_schedule *schedule, const struct bh_team *team,
                                       const struct bh_buffer *in, const struct bh_buffer *work,
                                       bool linear)
{
    struct bh_slices slices = bh_slices_even(in, team->size);
    struct bh_slices sums = bh_slices_at(&slices, work->base);
    struct bh_buffer own = bh_slice(&sums, team->rank);

    bh_slices_reduce(schedule, team, &slices, work, &own, linear);
    return sums;
}

/* The root's part of a gather or scatter, but for its own slice. */
static void move_slices(transfer_step *step, struct bh_schedule *schedule,
                        const struct bh_team *team, const struct bh_slices *slices)
{
    for (int offset = 1; offset < team->size; offset++) {
        int rank = bh_team_wrap(team, team->rank + offset);
        struct bh_buffer slice = bh_slice(slices, rank);

        step(schedule, &slice, team, rank);
    }
}

void bh_slices_gather(struct bh_schedule *schedule, const struct bh_team *team,
                      const struct bh_buffer *own, const struct bh_slices *slices, int root)
{
    if (team->rank == root) {
        struct bh_buffer slice = bh_slice(slices, root);

        move_slices(bh_step_receive, schedule, team, slices);
        bh_step_copy(schedule, &slice, own);
    } else {
        bh_step_send(schedule, own, team, root);
    }
    bh_step_wait_all(schedule);
}

void bh_slices_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_slices *slices, const struct bh_buffer *own, int root)
{
    if (team->rank == root) {
        struct bh_buffer slice = bh_slice(slices, root);

        move_slices(bh_step_send, schedule, team, slices);
        bh_step_copy(schedule, own, &slice);
    } else {
        bh_step_receive(schedule, own, team, root);
    }
    bh_step_wait_all(schedule);
}
