/* Groups items into classes by a key, the most common class first. Any thread. */
#ifndef BH_RAS_MODEL_GROUP_BY_H
#define BH_RAS_MODEL_GROUP_BY_H

#include "ras/model/array.h"

struct bh_ras_key {
    int64_t part[4];
};

struct bh_ras_class {
    struct bh_ras_key key;
    struct bh_ras_set items; /* in order of addition */
};

/* Zero one, add the items, then sort it. */
struct bh_ras_group_by {
    struct bh_ras_class *classes;
    int count; /* of classes */
    int total; /* of items */
    struct bh_ras_class_entry *table;
};

void bh_ras_group_by_add(struct bh_ras_group_by *group_by, struct bh_ras_key key, int item);

/* Equally common classes come in the order of their first items. Nothing is added after this. */
void bh_ras_group_by_sort(struct bh_ras_group_by *group_by);

void bh_ras_group_by_free(struct bh_ras_group_by *group_by);

void bh_ras_set_sort(struct bh_ras_set *set);

#define BH_RAS_KEY(...) ((struct bh_ras_key){{__VA_ARGS__}})

#endif
