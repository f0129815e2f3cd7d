/* Reed-Solomon groups over seeded layouts: any `parity` members can be rebuilt, and so any node. */
#include "recovery/checkpoint/erasure.h"
#include "test/unit/expect.h"
#include "test/unit/recovery/draw.h"

enum {
    MOST_OWNERS = 20,
    MOST_BYTES = 700,
    ROOM = 4096, /* for the data, or the parity, of one owner */
    LAYOUTS = 400
};

static unsigned char objects[2 * MOST_OWNERS][ROOM];

static unsigned char *bytes_of(struct bh_erasure_block block)
{
    return objects[block.object] + block.position;
}

static void encode(const struct bh_erasure_group *group, int stripe)
{
    for (int place = group->data_blocks; place < group->size; place++) {
        struct bh_erasure_block sum = bh_erasure_block_at(group, stripe, place);

        memset(bytes_of(sum), 0, sum.size);
        for (int i = 0; i < group->data_blocks; i++) {
            struct bh_erasure_block data = bh_erasure_block_at(group, stripe, i);

            bh_erasure_accumulate(bytes_of(sum), group->matrix[place * group->data_blocks + i],
                                  bytes_of(data), data.size);
        }
    }
}

/* Returns how many bytes of data it has rebuilt. */
static size_t check_stripe(const struct bh_erasure_group *group, int stripe, unsigned lost)
{
    int places[MOST_OWNERS], count = 0;
    size_t rebuilt = 0;

    for (int place = 0; place < group->size; place++)
        if ((lost >> bh_erasure_block_at(group, stripe, place).owner & 1) == 0)
            places[count++] = place;
    EXPECT(count >= group->data_blocks);
    for (int wanted = 0; wanted < group->data_blocks; wanted++) {
        struct bh_erasure_block block = bh_erasure_block_at(group, stripe, wanted);
        unsigned char coefficients[MOST_OWNERS], sum[ROOM] = {0};

        if ((lost >> block.owner & 1) == 0)
            continue;
        bh_erasure_solve(group, places, wanted, coefficients);
        for (int i = 0; i < group->data_blocks; i++) {
            struct bh_erasure_block term = bh_erasure_block_at(group, stripe, places[i]);

            bh_erasure_accumulate(sum, coefficients[i], bytes_of(term), term.size);
        }
        EXPECT(memcmp(sum, bytes_of(block), block.size) == 0);
        rebuilt += block.size;
    }
    return rebuilt;
}

static void check_group(const struct bh_erasure_group *group, int parity, uint64_t *state)
{
    size_t expected = 0, rebuilt = 0;
    unsigned lost = 0;

    while (__builtin_popcount(lost) < parity)
        lost |= 1U << group->owners[draw(state, group->size)];
    for (int owner = 0; owner < group->index->owner_count; owner++)
        expected += (lost >> owner & 1) * group->index->rank_checkpoints[owner].size;
    for (int stripe = 0; stripe < group->size; stripe++) {
        encode(group, stripe);
        rebuilt += check_stripe(group, stripe, lost);
    }
    EXPECT(rebuilt == expected);
}

static int members_on(const struct bh_erasure_group *group, const uint64_t *nodes, uint64_t node)
{
    int count = 0;

    for (int i = 0; i < group->size; i++)
        count += nodes[group->owners[i]] == node;
    return count;
}

static int check_layout(uint64_t *state)
{
    int count = 1 + draw(state, MOST_OWNERS), node_count = 1 + draw(state, 6), checked = 0;
    int parity = 1 + draw(state, 3), size = parity + 1 + draw(state, 8);
    struct bh_checkpoint_index index = bh_checkpoint_index_create(count, 0);
    uint64_t nodes[MOST_OWNERS];
    bool has_many_nodes = false;

    for (int owner = 0; owner < count; owner++) {
        nodes[owner] = (uint64_t)draw(state, node_count);
        has_many_nodes |= nodes[owner] != nodes[0];
        index.rank_checkpoints[owner].size = (uint64_t)draw(state, MOST_BYTES);
        for (int i = 0; i < MOST_BYTES; i++)
            objects[owner][i] = (unsigned char)draw(state, 256);
    }
    bh_erasure_assign(&index, nodes, parity, size);
    for (int owner = 0; owner < count; owner++) {
        int number = index.rank_checkpoints[owner].group;
        struct bh_erasure_group group;

        if (number == BH_NO_GROUP)
            continue;
        group = bh_erasure_group_create(&index, number, parity);
        EXPECT(group.size <= size);
        EXPECT(!has_many_nodes || members_on(&group, nodes, nodes[owner]) <= parity);
        if (group.owners[0] == owner)
            check_group(&group, parity, state);
        checked++;
        bh_erasure_group_destroy(&group);
    }
    bh_checkpoint_index_destroy(&index);
    return checked;
}

int main(void)
{
    uint64_t state = 1;
    int checked = 0;

    for (int layout = 0; layout < LAYOUTS; layout++)
        checked += check_layout(&state);
    EXPECT(checked > LAYOUTS);
    return 0;
}
