/* An array of pointers that only grows. One thread at a time appends, under its owner's mutex;
 * any thread reads without a lock, because entries never move. */
#ifndef BH_RUNTIME_UTIL_TABLE_H
#define BH_RUNTIME_UTIL_TABLE_H

#include "runtime/util/log.h"

#include <stdatomic.h>

enum {
    BH_TABLE_BLOCK = 1024,
    BH_TABLE_BLOCKS = 4096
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

static inline void *bh_table_at(const struct bh_table *table, int index)
{
    return table->blocks[index / BH_TABLE_BLOCK][index % BH_TABLE_BLOCK];
}

static inline void bh_table_append(struct bh_table *table, void *entry)
{
    int index = bh_table_count(table);

    if (index == BH_TABLE_BLOCK * BH_TABLE_BLOCKS)
        bh_die("more than %d processes are not supported", index);
    if (index % BH_TABLE_BLOCK == 0)
        table->blocks[index / BH_TABLE_BLOCK] = bh_alloc(BH_TABLE_BLOCK * sizeof(void *));
    table->blocks[index / BH_TABLE_BLOCK][index % BH_TABLE_BLOCK] = entry;
    atomic_store_explicit(&table->count, index + 1, memory_order_release);
}

#endif
