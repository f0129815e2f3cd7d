/* The plan of a collective access: whether it takes two phases, and how the file is cut into
 * windows. Every rank derives the same plan from the summaries of all. Under the library lock. */
#ifndef BH_IO_ACCESS_PLAN_H
#define BH_IO_ACCESS_PLAN_H

#include "coll/engine/schedule.h"
#include "io/access/independent.h"

/* What a rank tells the others of its access. */
struct bh_access_summary {
    struct bh_file_range range; /* empty without data */
    int64_t size;
    int64_t blocks; /* an estimate; -1 if the rank cannot take part in two phases */
};

/* Issues the steps that fill the result with the summaries of all ranks. The caller frees it. */
struct bh_access_summary *bh_access_gather_summaries(struct bh_access *access,
                                                     struct bh_schedule *schedule);

/* Window number w starts at origin + w * window_size, and belongs to aggregator w % count. */
struct bh_access_plan {
    struct bh_file_range range;
    int64_t origin, window_size;
};

/* Returns false if each rank had better access the file itself. */
bool bh_access_plan(const struct bh_file *file, bool is_write,
                    const struct bh_access_summary *summaries, struct bh_access_plan *plan);

#endif
