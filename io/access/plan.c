#include "io/access/plan.h"

#include "coll/algorithm/build.h"
#include "coll/algorithm/hierarchy.h"

/* Two phases copy the data once more, to save system calls. They pay below these mean block sizes.
 * A file server wants larger requests than the page cache does, also from ranks that do not
 * interleave. */
enum {
    NODE_WRITE_BLOCK = 16 << 10,
    NODE_READ_BLOCK = 2 << 10,
    NETWORK_BLOCK = 1 << 20
};

enum {
    PAGE_BYTES = 4096,
    MIN_WINDOW_SIZE = 64 << 10 /* less is not worth another aggregator's system call */
};

static struct bh_access_summary summarize(const struct bh_access *access)
{
    const struct bh_file_view *view = access->view;

    if (access->size == 0)
        return (struct bh_access_summary){0};
    return (struct bh_access_summary){
        bh_file_view_range(view, access->position, access->size), (int64_t)access->size,
        !bh_file_view_ascends(view, access->position, access->size)
            ? -1
            : BH_MAX(1, (int64_t)((double)access->size / (double)view->tile->size *
                                  (double)view->blocks_per_tile))};
}

struct bh_access_summary *bh_access_gather_summaries(struct bh_access *access,
                                                     struct bh_schedule *schedule)
{
    const struct bh_team *team = &bh_coll_hierarchy_of(schedule->comm)->local;
    const int64_t *hints = access->file->hints.values;
    size_t round_size = (size_t)hints[BH_HINT_BUFFER_SIZE] * (size_t)hints[BH_HINT_AGGREGATORS];
    struct bh_access_summary *summaries = bh_realloc(NULL, (size_t)team->size * sizeof *summaries);
    struct bh_access_summary *own = &summaries[team->rank];
    struct bh_buffer buffer = bh_buffer_of_bytes(own, sizeof *own);

    *own = summarize(access);
    if (access->size > 0 && bh_file_stream_reserve(&access->stream, round_size) != MPI_SUCCESS)
        own->blocks = -1;
    bh_build_allgather(schedule, team, &buffer,
                       &(struct bh_blocks){bh_buffer_of_bytes(summaries, sizeof *own)});
    return summaries;
}

static int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b > 0);
}

static void cut_windows(const struct bh_file_hints *hints, struct bh_access_plan *plan)
{
    int64_t limit = hints->values[BH_HINT_BUFFER_SIZE], stripe = hints->values[BH_HINT_STRIPE_SIZE];
    int64_t unit = BH_MIN(stripe != BH_HINT_UNSET ? stripe : PAGE_BYTES, limit), even;

    plan->origin = plan->range.first / unit * unit;
    even = divide_up(plan->range.end - plan->origin, hints->values[BH_HINT_AGGREGATORS]);
    plan->window_size = unit * BH_MIN(divide_up(BH_MAX(even, MIN_WINDOW_SIZE), unit), limit / unit);
}

bool bh_access_plan(const struct bh_file *file, bool is_write,
                    const struct bh_access_summary *summaries, struct bh_access_plan *plan)
{
    int64_t hint =
        file->hints.values[is_write ? BH_HINT_COLLECTIVE_WRITE : BH_HINT_COLLECTIVE_READ];
    struct bh_file_range all = {INT64_MAX, 0};
    double size = 0, blocks = 0, spans = 0;

    for (int rank = 0; rank < file->comm->size; rank++) {
        const struct bh_access_summary *each = &summaries[rank];

        if (each->blocks < 0)
            return false;
        if (each->size == 0)
            continue;
        all = (struct bh_file_range){BH_MIN(all.first, each->range.first),
                                     BH_MAX(all.end, each->range.end)};
        size += (double)each->size;
        blocks += (double)each->blocks;
        spans += (double)(each->range.end - each->range.first);
    }
    /* In atomic mode each rank's access is one unit, under one lock. */
    if (size == 0 || file->is_atomic || hint == BH_HINT_DISABLE)
        return false;
    plan->range = all;
    cut_windows(&file->hints, plan);
    if (hint == BH_HINT_ENABLE)
        return true;
    if (file->hints.node_count > 1)
        return size < blocks * NETWORK_BLOCK;
    return spans > (double)(all.end - all.first) && blocks > file->comm->size &&
           size < blocks * (is_write ? NODE_WRITE_BLOCK : NODE_READ_BLOCK);
}
