/* Groups as runs, beside plain arrays of indices: seeded mixes of ranges, strides and strays. */
#include "comm/object/group.h"
#include "test/unit/expect.h"

enum {
    WORLD = 2000,
    SEEDS = 300
};

static uint64_t state;

static int draw(int below)
{
    state = bh_hash(state, &state, sizeof state);
    return (int)(state % (uint64_t)below);
}

static int draw_members(int *indices)
{
    bool is_taken[WORLD] = {false}, ascends = draw(2);
    int size = 0, index = 0;

    for (int pieces = draw(40); pieces > 0; pieces--) {
        int stride = ascends ? 1 + draw(3) : draw(7) - 3,
            length = draw(3) ? 1 + draw(3) : draw(200);

        index = ascends ? index + draw(5) : draw(WORLD);
        for (; length-- > 0 && index >= 0 && index < WORLD && !is_taken[index]; index += stride) {
            is_taken[index] = true;
            indices[size++] = index;
        }
    }
    return size;
}

static void expect_members(struct bh_group *group, const int *indices, int size)
{
    int ranks[WORLD];

    EXPECT(group->size == size);
    for (int index = 0; index < WORLD; index++)
        ranks[index] = MPI_UNDEFINED;
    for (int rank = 0; rank < size; rank++) {
        EXPECT(bh_group_index(group, rank) == indices[rank]);
        EXPECT(bh_group_peer(group, rank) == bh_peer_at(indices[rank]));
        ranks[indices[rank]] = rank;
    }
    for (int index = 0; index < WORLD; index++)
        EXPECT(bh_group_rank_of_index(group, index) == ranks[index]);
    EXPECT(group->rank == ranks[bh_self->index]);
}

static void matches_an_array(void)
{
    int indices[WORLD], gone[WORLD], size = draw_members(indices), kept = 0, odds = 1 + draw(30);
    struct bh_group *group = bh_group_of_indices(indices, size), *rest, *same;

    expect_members(group, indices, size);
    for (int rank = 0; rank < size; rank++) {
        if (draw(odds) == 0)
            gone[rank - kept] = rank;
        else
            indices[kept++] = indices[rank];
    }
    rest = bh_group_without(group, gone, size - kept);
    expect_members(rest, indices, kept);
    same = bh_group_of_indices(indices, kept);
    EXPECT(bh_group_compare(rest, same) == MPI_IDENT);
    bh_group_release(same);
    bh_group_release(rest);
    bh_group_release(group);
}

int main(void)
{
    bh_peers_init(1, WORLD);
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        state = seed;
        bh_self = bh_peer_at(draw(WORLD));
        matches_an_array();
    }
    return 0;
}
