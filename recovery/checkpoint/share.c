#include "recovery/checkpoint/share.h"

#include <stdlib.h>

enum {
    MAX_SHARES = 64 /* a restore fetches each at every rank */
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct bh_checkpoint_extent *extent_pointer;

static int compare_slices(const struct bh_checkpoint_extent *a,
                          const struct bh_checkpoint_extent *b)
{
    if (a->id != b->id)
        return COMPARE(a->id, b->id);
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->size, b->size);
}

static int compare_extents(const void *first, const void *second)
{
    const struct bh_checkpoint_extent *a = *(const extent_pointer *)first;
    const struct bh_checkpoint_extent *b = *(const extent_pointer *)second;

    return compare_slices(a, b) != 0 ? compare_slices(a, b) : COMPARE(a->owner, b->owner);
}

/* Each id begins at another rank, so that many slices of few shares spread evenly. */
static void divide(extent_pointer *equals, uint64_t count)
{
    uint64_t size = equals[0]->size, first = (uint32_t)equals[0]->id;
    uint64_t shares = BH_MIN(BH_MIN(count, MAX_SHARES), size / BH_LEAST_SHARE);

    for (uint64_t i = 0; i < count; i++)
        equals[i]->stored = 0;
    for (uint64_t share = 0; share < shares; share++) {
        struct bh_checkpoint_extent *extent = equals[(first + share * count / shares) % count];

        extent->skipped = size * share / shares;
        extent->stored = size * (share + 1) / shares - extent->skipped;
    }
}

void bh_checkpoint_share_out(struct bh_checkpoint_index *index)
{
    extent_pointer *large = bh_alloc((size_t)index->extent_count * sizeof(extent_pointer));
    size_t count = 0;

    for (int i = 0; i < index->extent_count; i++) {
        struct bh_checkpoint_extent *extent = &index->extents[i];

        extent->skipped = 0;
        extent->stored = extent->size;
        if (extent->offset != BH_PRIVATE && extent->size >= BH_LEAST_SHARE)
            large[count++] = extent;
    }
    qsort(large, count, sizeof(extent_pointer), compare_extents);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_slices(large[first], large[end]) == 0)
            end++;
        divide(large + first, end - first);
    }
    free(large);
    for (int i = 0; i < index->extent_count; i++) {
        struct bh_checkpoint_extent *extent = &index->extents[i];

        extent->position = index->rank_checkpoints[extent->owner].size;
        index->rank_checkpoints[extent->owner].size += extent->stored;
    }
}
