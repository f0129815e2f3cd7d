/* Long copies into memory that another core will read. If the two cores share a cache, ordinary
 * stores are twice as fast; if not, streaming stores are, which go to main memory. Ranks can move,
 * and a virtual machine's topology can be made up, so each writer times both now and then. Under
 * the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_STREAMING_H
#define BH_RUNTIME_TRANSPORT_SHM_STREAMING_H

#include "runtime/transport/shm/crossover.h"

enum {
    BH_STREAMING_MIN_BYTES = 4096
};

/* What is known of the way to one reader. Zero it. */
struct bh_streaming {
    uint8_t copies;
    int8_t lead; /* of streaming stores, in the latest trials; they are used while it is positive */
};

static inline bool bh_streaming_suits(size_t size)
{
    size_t shortest = bh_crossovers[BH_STREAMING_SIZE];

    return bh_unlikely(size >= BH_STREAMING_MIN_BYTES) && shortest != 0 && size >= shortest &&
           !bh_oversubscribed;
}

/* `size` is at least the minimum. A later release store orders
 * the copy as it would a memcpy. */
void bh_streaming_copy(struct bh_streaming *streaming, void *to, const void *from, size_t size);

#endif
