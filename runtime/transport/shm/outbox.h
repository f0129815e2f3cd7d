/* The outbox: slots in a rank's own segment, which it alone writes and any number of its peers
 * read. A message that is copied there once can go to many ranks, and needs nothing more of its
 * sender. A writer that dies leaves its slots as they were. Under the library lock. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_OUTBOX_H
#define BH_RUNTIME_TRANSPORT_SHM_OUTBOX_H

#include "runtime/transport/shm/segment.h"

/* A slot is named by its offset in the segment, which is never 0. */

/* With one reference; 0 if there is no room. */
uint32_t bh_outbox_take(size_t size);
void bh_outbox_retain(uint32_t slot);

/* The last one ends the slot's generation. */
void bh_outbox_release(uint32_t slot);

/* The bytes of all slots that are taken. */
size_t bh_outbox_used(void);

uint64_t bh_outbox_generation(uint32_t slot);

/* Whether a peer's slot is in that generation, and has room for `size`. What was read from it
 * before a positive answer is what its writer had put there. */
bool bh_outbox_holds(struct bh_segment *segment, uint64_t slot, size_t size, uint64_t generation);

static inline unsigned char *bh_outbox_bytes(struct bh_segment *segment, uint64_t slot)
{
    return (unsigned char *)segment + slot;
}

#endif
