/* An array of pointers that only grows. One thread at a time appends, under its owner's mutex;
 * any thread reads without a lock, because entries never move. */
#ifndef BH_RUNTIME_UTIL_TABLE_H
#define BH_RUNTIME_UTIL_TABLE_H

#include "runtime/util/log.h"

#include <stdatomic.h>

/* Block k holds 2^k entries, so the first failure in the failure log touches no new page. */
enum {
    BH_TABLE_BLOCKS = 23
};

struct bh_table {
    atomic_int count;
    void **blocks[BH_TABLE_BLOCKS];
};

static inline int bh_table_count(struct bh_table *table)
{
    /* Pairs with the release in bh_table_append. */
    return atomic_load_explicit(&table->count, memory_order_acquire);
}

static inline int bh_table_block_of(int index)
{
    return 31 - __builtin_clz((unsigned)index + 1);
}

static inline void *bh_table_at(const struct bh_table *table, int index)
{
    int block = bh_table_block_of(index);

    return table->blocks[block][index + 1 - (1 << block)];
}

static inline void bh_table_append(struct bh_table *table, void *entry)
{
    int index = bh_table_count(table), block = bh_table_block_of(index);
    int offset = index + 1 - (1 << block);

    if (block == BH_TABLE_BLOCKS)
        bh_die("more than %d processes are not supported", index);
    if (offset == 0)
        table->blocks[block] = bh_alloc(sizeof(void *) << block);
    table->blocks[block][offset] = entry;
    atomic_store_explicit(&table->count, index + 1, memory_order_release);
}

#endif
