#include "recovery/checkpoint/erasure.h"

#include "runtime/util/assert.h"

#include <isa-l/erasure_code.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_CALL = 1 << 30, /* ISA-L counts in ints */
    TABLE_BYTES = 32
};

struct located {
    uint64_t node;
    int owner;
};

static int compare_locations(const void *first, const void *second)
{
    const struct located *a = first, *b = second;

    return a->node != b->node ? (a->node > b->node) - (a->node < b->node) : a->owner - b->owner;
}

static int divide_up(int number, int divisor)
{
    return (number + divisor - 1) / divisor;
}

/* The owners are dealt out in the order of their nodes, so that a node's go to different groups. */
void bh_erasure_assign(struct bh_checkpoint_index *index, const uint64_t *nodes, int parity,
                       int size)
{
    int count = index->owner_count, groups = divide_up(count, size), most_on_node = 0;
    struct located *order = bh_alloc((size_t)count * sizeof *order);

    for (int owner = 0; owner < count; owner++)
        order[owner] = (struct located){nodes[owner], owner};
    qsort(order, (size_t)count, sizeof *order, compare_locations);
    for (int i = 0, first = 0; i < count; i++) {
        first = order[i].node == order[first].node ? first : i;
        most_on_node = BH_MAX(most_on_node, i - first + 1);
    }
    if (most_on_node < count)
        groups = BH_MAX(groups, divide_up(most_on_node, parity));
    for (int i = 0; i < count; i++) {
        int group = i % groups, members = divide_up(count - group, groups);

        index->rank_checkpoints[order[i].owner].group = members > parity ? group : BH_NO_GROUP;
    }
    free(order);
}

struct bh_erasure_group bh_erasure_group_create(const struct bh_checkpoint_index *index, int number,
                                                int parity)
{
    struct bh_erasure_group group = {index};
    size_t largest = 0;

    for (int owner = 0; owner < index->owner_count; owner++) {
        if (index->rank_checkpoints[owner].group != number)
            continue;
        group.owners = bh_realloc(group.owners, (size_t)(group.size + 1) * sizeof(int));
        group.owners[group.size++] = owner;
        largest = BH_MAX(largest, index->rank_checkpoints[owner].size);
    }
    group.data_blocks = group.size - parity;
    bh_check(group.data_blocks > 0);
    group.block_size = (largest / (size_t)group.data_blocks / BH_CACHE_LINE + 1) * BH_CACHE_LINE;
    group.matrix = bh_alloc((size_t)group.size * (size_t)group.data_blocks);
    gf_gen_cauchy1_matrix(group.matrix, group.size, group.data_blocks);
    return group;
}

void bh_erasure_group_destroy(struct bh_erasure_group *group)
{
    free(group->owners);
    free(group->matrix);
    *group = (struct bh_erasure_group){0};
}

struct bh_erasure_block bh_erasure_block_at(const struct bh_erasure_group *group, int stripe,
                                            int place)
{
    int owner = group->owners[(stripe + place) % group->size];
    size_t size = group->index->rank_checkpoints[owner].size;
    size_t position = BH_MIN((size_t)place * group->block_size, size);

    if (place >= group->data_blocks)
        return (struct bh_erasure_block){owner, group->index->owner_count + owner,
                                         (size_t)(place - group->data_blocks) * group->block_size,
                                         group->block_size};
    return (struct bh_erasure_block){owner, owner, position,
                                     BH_MIN(size - position, group->block_size)};
}

void bh_erasure_solve(const struct bh_erasure_group *group, const int *places, int wanted,
                      unsigned char *coefficients)
{
    size_t order = (size_t)group->data_blocks;
    unsigned char *rows = bh_alloc(2 * order * order), *inverse = rows + order * order;
    int is_singular;

    for (size_t i = 0; i < order; i++)
        memcpy(rows + i * order, group->matrix + (size_t)places[i] * order, order);
    is_singular = gf_invert_matrix(rows, inverse, group->data_blocks);
    bh_check(!is_singular); /* any rows of a Cauchy matrix are independent */
    memcpy(coefficients, inverse + (size_t)wanted * order, order);
    free(rows);
}

void bh_erasure_accumulate(unsigned char *sum, unsigned char coefficient, unsigned char *block,
                           size_t size)
{
    unsigned char table[TABLE_BYTES];

    ec_init_tables(1, 1, &coefficient, table);
    for (size_t done = 0; done < size; done += LONGEST_CALL)
        ec_encode_data_update((int)BH_MIN(size - done, LONGEST_CALL), 1, 1, 0, table, block + done,
                              &(unsigned char *){sum + done});
}
