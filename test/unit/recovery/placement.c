/* Where checkpoint copies go, over seeded layouts of ranks on nodes. */
#include "recovery/checkpoint/placement.h"
#include "test/unit/expect.h"
#include "test/unit/recovery/draw.h"

enum {
    MOST_RANKS = 24,
    LAYOUTS = 3000
};

static int nodes_among(const int *ranks, int count, const uint64_t *nodes)
{
    unsigned seen = 0;

    for (int i = 0; i < count; i++)
        seen |= 1U << nodes[ranks[i]];
    return __builtin_popcount(seen);
}

static void check(int size, const uint64_t *nodes, int copies, bool is_even)
{
    struct bh_placement placement = bh_placement_create(size, size);
    int homes[MOST_RANKS], loads[MOST_RANKS] = {0}, wanted = BH_MIN(copies, size);

    for (int rank = 0; rank < size; rank++) {
        homes[rank] = rank;
        bh_placement_add(&placement, rank, rank);
    }
    bh_placement_fill(&placement, homes, nodes, copies);
    for (int owner = 0; owner < size; owner++) {
        const struct bh_holders *holders = &placement.of[owner];

        EXPECT(holders->count == wanted && holders->sources == 1 && holders->ranks[0] == owner);
        EXPECT(nodes_among(holders->ranks, wanted, nodes) ==
               BH_MIN(wanted, nodes_among(homes, size, nodes)));
        for (int i = 0; i < holders->count; i++)
            loads[holders->ranks[i]]++;
    }
    for (int rank = 0; rank < size && is_even; rank++)
        EXPECT(loads[rank] <= wanted + 1);
    bh_placement_destroy(&placement);
}

/* The only copy left is on the node of the rank's replacement. */
static void replacement_beside_the_last_copy(void)
{
    const uint64_t nodes[] = {0, 0, 1};
    struct bh_placement placement = bh_placement_create(2, 3);

    bh_placement_add(&placement, 0, 1);
    bh_placement_fill(&placement, (int[]){0, 1}, nodes, 2);
    EXPECT(bh_placement_has(&placement, 0, 0) && bh_placement_has(&placement, 0, 2));
    EXPECT(placement.of[1].count == 0);
    bh_placement_destroy(&placement);
}

int main(void)
{
    uint64_t state = 1, nodes[MOST_RANKS];

    for (int layout = 0; layout < LAYOUTS; layout++) {
        int node_count = 1 + draw(&state, 4), each = 1 + draw(&state, MOST_RANKS / 4);
        bool is_even = layout % 3 != 0;

        for (int rank = 0; rank < node_count * each; rank++)
            nodes[rank] = !is_even          ? draw(&state, node_count)
                          : layout % 3 == 1 ? rank / each
                                            : rank % node_count;
        check(node_count * each, nodes, 1 + draw(&state, 4), is_even);
    }
    replacement_beside_the_last_copy();
    return 0;
}
