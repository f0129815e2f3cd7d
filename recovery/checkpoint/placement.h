/* Replica placement: which ranks hold each rank checkpoint, and which are to get it. A pure
 * computation, with the same result at every rank. */
#ifndef BH_RECOVERY_CHECKPOINT_PLACEMENT_H
#define BH_RECOVERY_CHECKPOINT_PLACEMENT_H

#include "runtime/util/util.h"

/* The first `sources` ranks have a replica already. */
struct bh_holders {
    int *ranks;
    int count, sources;
    bool has_parity; /* so it needs no further replica */
};

struct bh_placement {
    int owner_count, rank_count;
    struct bh_holders *of; /* by owner */
};

struct bh_placement bh_placement_create(int owner_count, int rank_count);
void bh_placement_destroy(struct bh_placement *placement);

bool bh_placement_has(const struct bh_placement *placement, int owner, int rank);

/* Does nothing if the rank is listed. */
void bh_placement_add(struct bh_placement *placement, int owner, int rank);

/* Takes those listed so far as the sources. Then gives each rank checkpoint that has one to its
 * home rank (-1 for none) and to further ranks, up to `copies`: on as many nodes as can be, and
 * evenly. */
void bh_placement_fill(struct bh_placement *placement, const int *homes, const uint64_t *nodes,
                       int copies);

#endif
