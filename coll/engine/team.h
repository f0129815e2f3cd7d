/* Teams: the views of a communicator that algorithms run on. Under the library lock. */
#ifndef BH_COLL_ENGINE_TEAM_H
#define BH_COLL_ENGINE_TEAM_H

#include "runtime/util/assert.h"

/* Where a team runs. Every rank of it derives the same answer. */
enum bh_locality {
    BH_LOCALITY_NODE = 1,                  /* on one node, with a core for each rank */
    BH_LOCALITY_NETWORK = 2,               /* on several such nodes */
    BH_LOCALITY_OVERSUBSCRIBED = 4,        /* somewhere its ranks outnumber their cores */
    BH_LOCALITY_HEAVILY_OVERSUBSCRIBED = 8 /* by BH_HEAVY_OVERSUBSCRIPTION times or more */
};

/* With so many ranks on a core, a turn for each takes longer than a message to all of the node. */
enum {
    BH_HEAVY_OVERSUBSCRIPTION = 16
};

struct bh_team {
    int size;
    int rank;           /* of this process, if it is in the team */
    int first;          /* without `members`, rank r is member first + r */
    const int *members; /* see struct bh_comm */
    enum bh_locality locality;
    const struct bh_nodes *nodes;   /* NULL unless some but not all ranks are close */
    const struct bh_choice *forced; /* NULL, or the hinted algorithm of each collective type */
};

/* Ranks of a team from `rank` on, up to the next run's, that are on one node. */
struct bh_node_run {
    int rank, node, local_rank;
};

/* A team partitioned by node, for hierarchical algorithms; or, within a node, by NUMA domain or by
 * cache, which then count as nodes. Nodes are numbered in the order of their lowest ranks. */
struct bh_nodes {
    struct bh_team local;   /* the ranks on this node */
    struct bh_team leaders; /* each node's lowest rank; `rank` is this node's number everywhere */
    const struct bh_node_run *runs;
    int run_count;
    bool in_order;    /* each node holds a run of consecutive ranks */
    size_t max_bytes; /* of a vector that is faster level by level */
};

/* The partition that a collective on a vector of `bytes` follows, or NULL. */
static inline const struct bh_nodes *bh_team_nodes(const struct bh_team *team, size_t bytes)
{
    return team->nodes != NULL && bytes <= team->nodes->max_bytes ? team->nodes : NULL;
}

static inline int bh_team_member(const struct bh_team *team, int rank)
{
    bh_assert(rank >= 0 && rank < team->size);
    return team->members != NULL ? team->members[rank] : team->first + rank;
}

/* Reduces `rank`, which is less than one team size out of range, modulo the size. */
static inline int bh_team_wrap(const struct bh_team *team, int rank)
{
    bh_assert(rank >= -team->size && rank < 2 * team->size);
    return rank < 0 ? rank + team->size : rank >= team->size ? rank - team->size : rank;
}

#endif
