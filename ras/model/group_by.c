#include "ras/model/group_by.h"

#include "runtime/util/hash.h"

#include <stdlib.h>

struct bh_ras_class_entry {
    struct bh_ras_key key;
    int index;
    UT_hash_handle hh;
};

void bh_ras_group_by_add(struct bh_ras_group_by *group_by, struct bh_ras_key key, int item)
{
    struct bh_ras_class_entry *entry;

    HASH_FIND(hh, group_by->table, &key, sizeof key, entry);
    if (entry == NULL) {
        entry = bh_alloc(sizeof *entry);
        entry->key = key;
        entry->index = group_by->count;
        HASH_ADD(hh, group_by->table, key, sizeof key, entry);
        *bh_ras_push(group_by->classes, group_by->count) = (struct bh_ras_class){key};
    }
    bh_ras_set_add(&group_by->classes[entry->index].items, item);
    group_by->total++;
}

static int by_frequency(const void *left, const void *right)
{
    const struct bh_ras_set *a = &((const struct bh_ras_class *)left)->items;
    const struct bh_ras_set *b = &((const struct bh_ras_class *)right)->items;

    return a->count != b->count ? b->count - a->count : a->at[0] - b->at[0];
}

void bh_ras_group_by_sort(struct bh_ras_group_by *group_by)
{
    if (group_by->count > 1)
        qsort(group_by->classes, (size_t)group_by->count, sizeof *group_by->classes, by_frequency);
}

void bh_ras_group_by_free(struct bh_ras_group_by *group_by)
{
    struct bh_ras_class_entry *entry = group_by->table, *next;

    HASH_CLEAR(hh, group_by->table);
    for (; entry != NULL; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    for (int i = 0; i < group_by->count; i++)
        free(group_by->classes[i].items.at);
    free(group_by->classes);
}

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

void bh_ras_set_sort(struct bh_ras_set *set)
{
    if (set->count > 1)
        qsort(set->at, (size_t)set->count, sizeof *set->at, ascending);
}
