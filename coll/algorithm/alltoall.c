#include "coll/algorithm/build.h"

enum {
    /* Partners at a time, which bounds the transfers in progress and the unexpected messages. */
    WINDOW = 64
};

void bh_build_exchange(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_blocks *send, const struct bh_blocks *receive, bool same,
                       int origin)
{
    bool inside = team->rank >= 0;
    /* Between two groups the ranks' windows would not pair up. */
    int window = inside ? WINDOW : team->size;
    struct bh_buffer to, from;

    for (int first = 0; first < team->size; first += window) {
        int start = first == 0 && inside ? 1 : first, end = BH_MIN(first + window, team->size);

        for (int offset = start; offset < end; offset++) {
            int rank = bh_team_wrap(team, origin + offset);

            from = same ? send->each : bh_block(send, rank);
            (same && team->size > 2 ? bh_step_multicast : bh_step_send)(schedule, &from, team,
                                                                        rank);
        }
        if (start != first) {
            from = same ? send->each : bh_block(send, team->rank);
            to = bh_block(receive, team->rank);
            bh_step_copy(schedule, &to, &from);
        }
        for (int offset = start; offset < end; offset++) {
            int rank = bh_team_wrap(team, origin - offset);

            to = bh_block(receive, rank);
            bh_step_receive(schedule, &to, team, rank);
        }
        bh_step_wait_all(schedule);
    }
}

/* Pairwise exchange, so that the scratch space is one block. */
static void alltoall_pairwise_in_place(struct bh_schedule *schedule, const struct bh_team *team,
                                       const struct bh_blocks *blocks)
{
    struct bh_buffer block, saved, largest = bh_block(blocks, 0);

    for (int rank = 0; rank < team->size; rank++) {
        block = bh_block(blocks, rank);
        if (bh_buffer_size(&block) > bh_buffer_size(&largest))
            largest = block;
    }
    saved = bh_scratch_bytes(schedule, bh_buffer_size(&largest), &largest);
    for (int round = 0; round < team->size; round++) {
        int partner = bh_team_wrap(team, round - team->rank);

        if (partner == team->rank)
            continue;
        block = bh_block(blocks, partner);
        saved.count = bh_buffer_size(&block);
        bh_step_copy(schedule, &saved, &block);
        bh_step_send(schedule, &saved, team, partner);
        bh_step_receive(schedule, &block, team, partner);
        bh_step_wait_all(schedule);
    }
}

/* Copies the held blocks whose index has the bit `distance` into or out of `message`, and returns
 * the part of it that they take. */
static struct bh_buffer shuffle(struct bh_schedule *schedule, const struct bh_slices *held,
                                int count, int distance, const struct bh_buffer *message, bool pack)
{
    size_t size = 0;

    for (int first = distance; first < count; first += 2 * distance) {
        struct bh_buffer range = bh_slice_range(held, first, BH_MIN(first + distance, count));
        struct bh_buffer part = bh_elements(message, size, range.count);

        bh_step_copy(schedule, pack ? &part : &range, pack ? &range : &part);
        size += range.count;
    }
    return bh_elements(message, 0, size);
}

/* Bruck's algorithm: a block whose receiver is d ranks ahead moves in the round of each bit of d.
 */
static void alltoall_bruck(struct bh_schedule *schedule, const struct bh_team *team,
                           const struct bh_blocks *send, const struct bh_blocks *receive)
{
    size_t size = bh_buffer_size(&receive->each), half = (size_t)(team->size / 2) * size;
    struct bh_slices held = {bh_scratch_bytes(schedule, (size_t)team->size * size, &receive->each),
                             NULL, size};
    struct bh_buffer outgoing = bh_scratch_bytes(schedule, half, &receive->each);
    struct bh_buffer incoming = bh_scratch_bytes(schedule, half, &receive->each);
    struct bh_buffer block, slice;

    for (int i = 0; i < team->size; i++) {
        block = bh_block(send, bh_team_wrap(team, team->rank + i));
        slice = bh_slice(&held, i);
        bh_step_copy(schedule, &slice, &block);
    }
    for (int distance = 1; distance < team->size; distance *= 2) {
        struct bh_buffer message = shuffle(schedule, &held, team->size, distance, &outgoing, true);

        bh_step_send(schedule, &message, team, bh_team_wrap(team, team->rank + distance));
        message.base = incoming.base;
        bh_step_receive(schedule, &message, team, bh_team_wrap(team, team->rank - distance));
        bh_step_wait_all(schedule);
        shuffle(schedule, &held, team->size, distance, &incoming, false);
    }
    for (int i = 0; i < team->size; i++) {
        block = bh_block(receive, bh_team_wrap(team, team->rank - i));
        slice = bh_slice(&held, i);
        bh_step_copy(schedule, &block, &slice);
    }
}

/* Gather-scatter: rank 0 gathers all blocks, transposes them and scatters them. That takes two
 * messages a rank. */
static void alltoall_gather_scatter(struct bh_schedule *schedule, const struct bh_team *team,
                                    const struct bh_blocks *send, const struct bh_blocks *receive)
{
    size_t ranks = (size_t)team->size, size = bh_buffer_size(&receive->each);
    struct bh_buffer in = bh_elements(&send->each, 0, ranks * send->each.count);
    struct bh_buffer out = bh_elements(&receive->each, 0, ranks * receive->each.count);
    struct bh_blocks rows = {0}, columns = {0};

    if (team->rank == 0) {
        rows.each = bh_scratch_bytes(schedule, ranks * ranks * size, &out);
        columns.each = bh_scratch_bytes(schedule, ranks * ranks * size, &out);
        rows.each.count = columns.each.count = ranks * size;
    }
    bh_build_gather(schedule, team, &in, &rows, true, 0);
    for (size_t row = 0; team->rank == 0 && row < ranks; row++) {
        for (size_t column = 0; column < ranks; column++) {
            struct bh_buffer to = bh_elements(&columns.each, (column * ranks + row) * size, size);
            struct bh_buffer from = bh_elements(&rows.each, (row * ranks + column) * size, size);

            bh_step_copy(schedule, &to, &from);
        }
    }
    bh_build_scatter(schedule, team, &columns, &out, true, 0);
}

void bh_build_alltoall(struct bh_schedule *schedule, const struct bh_team *team,
                       const struct bh_blocks *send, const struct bh_blocks *receive)
{
    enum bh_coll_algorithm algorithm = BH_ALGORITHM_LINEAR;

    if (bh_blocks_are_regular(receive))
        algorithm =
            bh_select(team, BH_COLL_TYPE_ALLTOALL, bh_buffer_size(&receive->each)).algorithm;
    if (algorithm == BH_ALGORITHM_BRUCK)
        alltoall_bruck(schedule, team, send != NULL ? send : receive, receive);
    else if (algorithm == BH_ALGORITHM_GATHER_SCATTER)
        alltoall_gather_scatter(schedule, team, send != NULL ? send : receive, receive);
    else if (send == NULL)
        alltoall_pairwise_in_place(schedule, team, receive);
    else
        bh_build_exchange(schedule, team, send, receive, false, team->rank);
}
