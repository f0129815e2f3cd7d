/* The sizes at which one way through shared memory overtakes another. They follow from the caches,
 * unless the file of BULKHEAD_TUNING, which `bulkhead tune` writes, gives them. Each rank decides
 * for its own transfers, so ranks need not agree on them. Under the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_CROSSOVER_H
#define BH_RUNTIME_TRANSPORT_SHM_CROSSOVER_H

#include "runtime/proc/job.h"

enum bh_crossover {
    /* The largest eager message, where a rendezvous would let both sides copy at once. */
    BH_EAGER_LIMIT,
    BH_FRAGMENT_SIZE,
    /* For a message of BH_LONG_FRAGMENTS times that, if it is larger. */
    BH_LONG_FRAGMENT_SIZE,
    /* Where they cannot: the largest message that is faster copied twice than read by CMA. */
    BH_COPY_LIMIT,
    /* The same for data that has not changed since the receiver read it, and is in its cache. */
    BH_RESEND_COPY_LIMIT,
    /* How far a waiting rank prefetches the ring that it writes; see bh_ring_prefetch. */
    BH_PREFETCH_SIZE,
    /* How much of a ring its writer uses; 0 for all. */
    BH_RING_LIMIT,
    /* The shortest payload for which streaming stores are tried; 0 for none. */
    BH_STREAMING_SIZE,
    /* On an oversubscribed node, where the two sides never copy at once. */
    BH_OVERSUBSCRIBED_EAGER_LIMIT,
    BH_OVERSUBSCRIBED_COPY_LIMIT,
    BH_CROSSOVERS
};

/* In bytes. */
extern size_t bh_crossovers[BH_CROSSOVERS] BH_HIDDEN;

/* Whether this processor is faster with bh_ring_claim_reply than with bh_ring_claim_cells. */
extern bool bh_claims_replies BH_HIDDEN;

/* Its key in the file. */
const char *bh_crossover_name(enum bh_crossover crossover);

/* For a core with these caches, of which an unknown one is 0. `level3` is this rank's share. */
void bh_crossovers_derive(size_t level1, size_t level2, size_t level3, bool is_amd);

/* Lines of `key = size`, and comments. An error has a message, and changes nothing. */
int bh_crossovers_read(const char *path);

/* Both of the above, for this machine and the settings. */
int bh_crossovers_load(void);

static inline size_t bh_copy_limit(void)
{
    return bh_crossovers[bh_oversubscribed ? BH_OVERSUBSCRIBED_COPY_LIMIT : BH_COPY_LIMIT];
}

#endif
