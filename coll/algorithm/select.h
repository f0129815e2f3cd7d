/* The choice of an algorithm: one table, and the hints that override it. All ranks of a team make
 * the same choice. Under the library lock. */
#ifndef BH_COLL_ALGORITHM_SELECT_H
#define BH_COLL_ALGORITHM_SELECT_H

#include "coll/engine/team.h"

/* Collectives that share their algorithms. */
enum bh_coll_type {
    BH_COLL_TYPE_BARRIER,
    BH_COLL_TYPE_BCAST,
    BH_COLL_TYPE_GATHER,
    BH_COLL_TYPE_SCATTER,
    BH_COLL_TYPE_ALLGATHER,
    BH_COLL_TYPE_ALLTOALL,
    BH_COLL_TYPE_REDUCE,
    BH_COLL_TYPE_ALLREDUCE,
    BH_COLL_TYPE_REDUCE_SCATTER,
    BH_COLL_TYPE_SCAN,
    BH_COLL_TYPES
};

/* The file of each collective type describes its algorithms; select.c says which it has. */
enum bh_coll_algorithm {
    BH_ALGORITHM_UNSET,
    BH_ALGORITHM_LINEAR,
    BH_ALGORITHM_CHAIN,
    BH_ALGORITHM_KNOMIAL,
    BH_ALGORITHM_DISSEMINATION,
    BH_ALGORITHM_RECURSIVE_DOUBLING,
    BH_ALGORITHM_BRUCK,
    BH_ALGORITHM_CIRCULANT,
    BH_ALGORITHM_SCATTER_ALLGATHER,
    BH_ALGORITHM_RABENSEIFNER,
    /* These are two rooted collectives in a row, through rank 0. */
    BH_ALGORITHM_GATHER_BCAST,
    BH_ALGORITHM_GATHER_SCATTER,
    BH_ALGORITHM_REDUCE_BCAST,
    BH_ALGORITHM_REDUCE_SCATTERV
};

struct bh_choice {
    enum bh_coll_algorithm algorithm;
    int radix; /* of a k-nomial tree: a power of two */
};

/* `bytes` is the size of the vector; for gather, scatter and alltoall, of one block. */
struct bh_choice bh_select(const struct bh_team *team, enum bh_coll_type type, size_t bytes);

struct bh_comm;

/* Fills `forced`, by type, from the communicator's hints. Returns whether it has any. */
bool bh_select_read_hints(const struct bh_comm *comm, struct bh_choice forced[BH_COLL_TYPES]);

#endif
