#include "recovery/checkpoint/placement.h"

#include <stdlib.h>

struct bh_placement bh_placement_create(int owner_count, int rank_count)
{
    return (struct bh_placement){owner_count, rank_count,
                                 bh_alloc((size_t)owner_count * sizeof(struct bh_holders))};
}

void bh_placement_destroy(struct bh_placement *placement)
{
    for (int owner = 0; owner < placement->owner_count; owner++)
        free(placement->of[owner].ranks);
    free(placement->of);
}

bool bh_placement_has(const struct bh_placement *placement, int owner, int rank)
{
    const struct bh_holders *holders = &placement->of[owner];

    for (int i = 0; i < holders->count; i++)
        if (holders->ranks[i] == rank)
            return true;
    return false;
}

void bh_placement_add(struct bh_placement *placement, int owner, int rank)
{
    struct bh_holders *holders = &placement->of[owner];

    if (bh_placement_has(placement, owner, rank))
        return;
    holders->ranks = bh_realloc(holders->ranks, (size_t)(holders->count + 1) * sizeof(int));
    holders->ranks[holders->count++] = rank;
}

static int holders_on(const struct bh_holders *holders, const uint64_t *nodes, uint64_t node)
{
    int count = 0;

    for (int i = 0; i < holders->count; i++)
        count += nodes[holders->ranks[i]] == node;
    return count;
}

struct search {
    const uint64_t *nodes;
    int *loads;
    int fair_load; /* a rank below it, on a fresh node, is optimal */
};

/* The rank that is not listed, shares a node with the fewest holders, and then holds least. */
static int best_rank(const struct bh_placement *placement, int owner, const struct search *search,
                     int *colocated)
{
    const struct bh_holders *holders = &placement->of[owner];
    int best = -1;

    for (int step = 1; step < placement->rank_count; step++) {
        int rank = (holders->ranks[holders->count - 1] + step) % placement->rank_count;
        int near = holders_on(holders, search->nodes, search->nodes[rank]);

        if (bh_placement_has(placement, owner, rank))
            continue;
        if (best < 0 || near < *colocated ||
            (near == *colocated && search->loads[rank] < search->loads[best])) {
            best = rank;
            *colocated = near;
        }
        if (*colocated == 0 && search->loads[best] < search->fair_load)
            break;
    }
    return best;
}

static bool is_on_one_node(const struct bh_holders *holders, const uint64_t *nodes)
{
    return holders_on(holders, nodes, nodes[holders->ranks[0]]) == holders->count;
}

static void add_replica(struct bh_placement *placement, int owner, const struct search *search,
                        int copies)
{
    const struct bh_holders *holders = &placement->of[owner];
    int colocated = 0, rank = best_rank(placement, owner, search, &colocated);

    /* A replacement may live on the node of the last replica, which then needs one elsewhere. */
    if (rank >= 0 && (holders->count < copies || colocated == 0)) {
        bh_placement_add(placement, owner, rank);
        search->loads[rank]++;
    }
}

void bh_placement_fill(struct bh_placement *placement, const int *homes, const uint64_t *nodes,
                       int copies)
{
    struct search search = {nodes, bh_alloc((size_t)placement->rank_count * sizeof(int))};

    for (int owner = 0; owner < placement->owner_count; owner++) {
        struct bh_holders *holders = &placement->of[owner];

        holders->sources = holders->count;
        if (holders->sources > 0 && homes[owner] >= 0)
            bh_placement_add(placement, owner, homes[owner]);
        for (int i = 0; i < holders->count; i++)
            search.loads[holders->ranks[i]]++;
    }
    /* One replica of every rank checkpoint at a time, so that the loads rise evenly. */
    for (int level = 2; level <= BH_MIN(copies, placement->rank_count); level++) {
        search.fair_load = level;
        for (int owner = 0; owner < placement->owner_count; owner++) {
            const struct bh_holders *holders = &placement->of[owner];

            if (holders->count > 0 && !holders->has_parity &&
                (holders->count < level || is_on_one_node(holders, nodes)))
                add_replica(placement, owner, &search, level);
        }
    }
    free(search.loads);
}
