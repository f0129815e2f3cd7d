#include "coll/algorithm/placement.h"

#include "runtime/util/assert.h"

#include <limits.h>
#include <stdlib.h>

static bool share_place(const struct bh_part *a, const struct bh_part *b)
{
    return a->node == b->node && a->block == b->block;
}

void bh_parts_append(struct bh_parts *parts, struct bh_part part)
{
    struct bh_part *last = parts->count > 0 ? &parts->at[parts->count - 1] : NULL;

    if (last != NULL && share_place(last, &part)) {
        last->count += part.count;
        last->span = last->span == part.span ? part.span : 0;
        return;
    }
    if (parts->count == parts->capacity) {
        parts->capacity = BH_MAX(2 * parts->capacity, 4);
        parts->at = bh_realloc(parts->at, (size_t)parts->capacity * sizeof part);
    }
    parts->at[parts->count++] = part;
}

void bh_parts_append_group(struct bh_parts *parts, const struct bh_group *group, int first,
                           int block_size)
{
    for (const struct bh_group_run *run = group->runs; run->rank < group->size; run++) {
        for (int rank = run->rank, count; rank < run[1].rank; rank += count) {
            int index = run->index + (rank - run->rank) * run->stride;
            int world_rank = (int)(uint32_t)bh_peer_id_at(index);
            struct bh_span span = bh_peer_span_at(index);
            int ahead = BH_MIN(span.end - index, block_size - world_rank % block_size);

            count = run->stride > 0 ? BH_MIN((ahead - 1) / run->stride + 1, run[1].rank - rank) : 1;
            bh_parts_append(parts,
                            (struct bh_part){span.node, world_rank / block_size, first + rank,
                                             count, span.has_cpus ? span.end : 0});
        }
    }
}

static int compare_parts(const void *left, const void *right)
{
    const struct bh_part *a = left, *b = right;

    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    return a->block != b->block ? a->block - b->block : a->rank - b->rank;
}

void bh_parts_sort(struct bh_parts *parts)
{
    if (parts->count > 1)
        qsort(parts->at, (size_t)parts->count, sizeof *parts->at, compare_parts);
}

int bh_parts_end_of_place(const struct bh_parts *parts, int first)
{
    int end = first + 1;

    while (end < parts->count && share_place(&parts->at[first], &parts->at[end]))
        end++;
    return end;
}

/* Only a process that is known to have failed has no address, and then no collective begins. */
static enum bh_locality locality_on_node(const struct bh_part *parts, int count,
                                         const struct bh_group *group, const struct bh_group *other)
{
    uint64_t set[BH_COUNT_OF(((struct bh_address *)NULL)->cpus)] = {0};
    int ranks = 0, cpus = 0, in_span = 0;

    while (in_span < count && parts[in_span].span == parts->span)
        in_span++;
    if (in_span == count && parts->span != 0)
        return BH_LOCALITY_NODE;
    for (const struct bh_part *part = parts; part < parts + count; ranks += part++->count) {
        for (int rank = part->rank; rank < part->rank + part->count; rank++) {
            const struct bh_address *address =
                bh_peer_address_at(rank < group->size ? bh_group_index(group, rank)
                                                      : bh_group_index(other, rank - group->size));

            for (size_t word = 0; address != NULL && word < BH_COUNT_OF(set); word++)
                set[word] |= address->cpus[word];
        }
    }
    for (size_t word = 0; word < BH_COUNT_OF(set); word++)
        cpus += __builtin_popcountll(set[word]);
    /* A full set may stand for any larger one. */
    if (ranks <= cpus || (size_t)cpus == sizeof set * CHAR_BIT)
        return BH_LOCALITY_NODE;
    return ranks >= BH_HEAVY_OVERSUBSCRIPTION * cpus ? BH_LOCALITY_HEAVILY_OVERSUBSCRIBED
                                                     : BH_LOCALITY_OVERSUBSCRIBED;
}

enum bh_locality bh_parts_locality(const struct bh_parts *parts, int first, int end,
                                   const struct bh_group *group, const struct bh_group *other)
{
    bh_check(first < end && end <= parts->count);
    for (int start = first, next = first; start < end; start = next) {
        enum bh_locality locality;

        while (next < end && parts->at[next].node == parts->at[start].node)
            next++;
        locality = locality_on_node(parts->at + start, next - start, group, other);
        if (locality != BH_LOCALITY_NODE)
            return locality;
    }
    return parts->at[first].node == parts->at[end - 1].node ? BH_LOCALITY_NODE
                                                            : BH_LOCALITY_NETWORK;
}

enum bh_locality bh_coll_locality_of(const struct bh_group *group, const struct bh_group *other)
{
    struct bh_parts parts = {0};
    enum bh_locality locality;

    bh_parts_append_group(&parts, group, 0, INT_MAX);
    if (other != NULL)
        bh_parts_append_group(&parts, other, group->size, INT_MAX);
    bh_parts_sort(&parts);
    locality = bh_parts_locality(&parts, 0, parts.count, group, other);
    free(parts.at);
    return locality;
}
