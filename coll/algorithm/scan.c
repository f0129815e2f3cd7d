#include "coll/algorithm/build.h"

enum {
    /* Small enough to be forwarded from the cache, and large enough to hide a rendezvous. */
    SEGMENT_BYTES = 128 * 1024
};

/* Chain: each rank adds its input to the sum of the rank before it, in a pipeline of segments. */
static void scan_chain(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_buffer *in, const struct bh_buffer *out)
{
    /* A division is a twentieth of a short scan. */
    size_t step =
        bh_buffer_size(in) <= SEGMENT_BYTES ? in->count : BH_MAX(SEGMENT_BYTES / in->type->size, 1);

    for (size_t first = 0; first < in->count; first += step) {
        size_t count = BH_MIN(step, in->count - first);
        struct bh_buffer own = bh_elements(in, first, count), sum = bh_elements(out, first, count);

        if (team->rank > 0)
            bh_step_receive_reduce(schedule, &sum, own.base, BH_FROM_LEFT, team, team->rank - 1);
        if (team->rank > 0 || first > 0)
            bh_step_wait_all(schedule);
        if (team->rank + 1 < team->size)
            bh_step_send(schedule, team->rank == 0 ? &own : &sum, team, team->rank + 1);
        if (team->rank == 0)
            bh_step_copy(schedule, &sum, &own);
    }
    bh_step_wait_all(schedule);
}

/* Recursive doubling (Hillis-Steele): after the round at distance d a rank holds the sum of the 2d
 * ranks that end with it. */
static void scan_recursive_doubling(struct bh_schedule *schedule, const struct bh_team *team,
                                    const struct bh_buffer *in, const struct bh_buffer *out)
{
    struct bh_buffer spare = bh_scratch_like(schedule, out);
    const struct bh_buffer *sum = in;

    for (int distance = 1; distance < team->size; distance *= 2) {
        if (team->rank + distance < team->size)
            bh_step_send(schedule, sum, team, team->rank + distance);
        if (team->rank >= distance) {
            const struct bh_buffer *next = sum->base == out->base ? &spare : out;

            bh_step_receive_reduce(schedule, next, sum->base, BH_FROM_LEFT, team,
                                   team->rank - distance);
            sum = next;
        }
        bh_step_wait_all(schedule);
    }
    bh_step_copy(schedule, out, sum);
}

void bh_build_scan(struct bh_schedule *schedule, const struct bh_team *team,
                   const struct bh_buffer *in, const struct bh_buffer *out)
{
    if (bh_buffer_size(in) == 0)
        return;
    if (bh_select(team, BH_COLL_TYPE_SCAN, bh_buffer_size(in)).algorithm == BH_ALGORITHM_CHAIN)
        scan_chain(schedule, team, in, out);
    else
        scan_recursive_doubling(schedule, team, in, out);
}

/* The inputs move up by one rank; what is left to do is a scan without rank 0. */
void bh_build_exscan(struct bh_schedule *schedule, const struct bh_team *team,
                     const struct bh_buffer *in, const struct bh_buffer *out)
{
    struct bh_team rest = *team;
    struct bh_buffer shifted;

    if (team->rank + 1 < team->size)
        bh_step_send(schedule, in, team, team->rank + 1);
    if (team->rank == 0) {
        bh_step_wait_all(schedule);
        return;
    }
    shifted = in->base == out->base ? bh_scratch_like(schedule, out) : *out;
    bh_step_receive(schedule, &shifted, team, team->rank - 1);
    bh_step_wait_all(schedule);
    rest.size--;
    rest.rank--;
    rest.first++;
    rest.members = team->members != NULL ? team->members + 1 : NULL;
    rest.nodes = NULL;
    bh_build_scan(schedule, &rest, &shifted, out);
}
