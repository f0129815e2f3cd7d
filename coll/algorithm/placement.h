/* Where the members of a group run, as parts: runs of ranks in one place. A job that fills node
 * after node has one part for each node, so the work here does not grow with the ranks. It follows
 * from the members' addresses alone. Under the library lock. */
#ifndef BH_COLL_ALGORITHM_PLACEMENT_H
#define BH_COLL_ALGORITHM_PLACEMENT_H

#include "coll/engine/team.h"
#include "comm/object/group.h"

struct bh_part {
    uint64_t node;
    int block;       /* divides a node further */
    int rank, count; /* consecutive */
    int span;        /* equal and not 0 for parts whose ranks all have a CPU each */
};

/* The owner frees `at`. */
struct bh_parts {
    struct bh_part *at;
    int count, capacity;
};

/* `part` follows the last one in rank. */
void bh_parts_append(struct bh_parts *parts, struct bh_part part);

/* Appends the members, whose ranks count from `first`, with a block for every `block_size` world
 * ranks. */
void bh_parts_append_group(struct bh_parts *parts, const struct bh_group *group, int first,
                           int block_size);

/* By node, block and rank. */
void bh_parts_sort(struct bh_parts *parts);

/* Where the parts end that equal the one at `first` in node and block. */
int bh_parts_end_of_place(const struct bh_parts *parts, int first);

/* Where the members of `group` and then `other`, which may be NULL, run. */
enum bh_locality bh_coll_locality_of(const struct bh_group *group, const struct bh_group *other);

/* The same for the sorted parts [first, end) of those two. */
enum bh_locality bh_parts_locality(const struct bh_parts *parts, int first, int end,
                                   const struct bh_group *group, const struct bh_group *other);

#endif
