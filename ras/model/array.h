/* Growing arrays that are a pointer and a count. The capacity is the next power of two. */
#ifndef BH_RAS_MODEL_ARRAY_H
#define BH_RAS_MODEL_ARRAY_H

#include "runtime/util/util.h"

static inline void *bh_ras_grow(void *array, int count, size_t size)
{
    return (count & (count - 1)) == 0 ? bh_realloc(array, BH_MAX(2 * (size_t)count, 1) * size)
                                      : array;
}

/* Adds an element, not yet set, and evaluates to its address. */
#define bh_ras_push(array, count)                                                                  \
    ((array) = bh_ras_grow((array), (count), sizeof *(array)), &(array)[(count)++])

/* Indices, of processes unless said otherwise. */
struct bh_ras_set {
    int *at;
    int count;
};

static inline void bh_ras_set_add(struct bh_ras_set *set, int index)
{
    *bh_ras_push(set->at, set->count) = index;
}

#endif
