/* A rank's shared segment: a memfd, so it vanishes with the job however that ends. It holds this
 * header and then the rings that others write to the rank. Peers on the node open it through /proc,
 * or else ask for it (handover.h). Any thread may call these functions. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_SEGMENT_H
#define BH_RUNTIME_TRANSPORT_SHM_SEGMENT_H

#include "runtime/proc/peer.h"
#include "runtime/proc/wakeup.h"
#include "runtime/transport/shm/shared_events.h"

#include <stdalign.h>

/* Processes that may ever write to one rank. Slots are not reused. */
enum {
    BH_SEGMENT_SLOTS = 32000
};

enum {
    BH_OUTBOX_BYTES = 2 << 20,
    BH_OUTBOX_UNITS = 64
};

struct bh_segment {
    uint32_t ring_bytes;  /* of payload in each ring; a power of two */
    atomic_uint liveness; /* runtime/transport/shm/liveness.c */

    struct bh_doorbell doorbell;

    _Atomic(uint64_t) epoch; /* runtime/transport/endpoint.h */

    /* A writer takes the next slot, stores its id there, and counts an announcement. Each step is
     * one instruction, so a writer that dies between them blocks nobody. */
    atomic_uint slots_taken;
    atomic_uint announcements;
    /* A bit for each slot whose ring is polled; see ring.c. The first share the doorbell's line. */
    _Atomic(uint64_t) active[BH_SEGMENT_SLOTS / 64];
    alignas(BH_CACHE_LINE) _Atomic(uint64_t) writers[BH_SEGMENT_SLOTS]; /* id + 1 */

    alignas(BH_CACHE_LINE) atomic_uint long_waits; /* see bh_endpoint_peer_is_polling */

    struct bh_shared_events shared_events; /* only that of rank 0 is used */

    /* See outbox.h. Its pages cost nothing until they are used. */
    alignas(BH_CACHE_LINE) _Atomic(uint64_t) generations[BH_OUTBOX_UNITS];
    alignas(BH_CACHE_LINE) unsigned char outbox[BH_OUTBOX_BYTES];
};

/* This rank's. Before bh_segment_create it is private memory. */
extern struct bh_segment *bh_own_segment BH_HIDDEN;

/* Creates it, and moves bh_own_doorbell into it. */
int bh_segment_create(struct bh_address *self, int node_size);

/* Closes the descriptor, so that no peer can open it any more. */
void bh_segment_close(void);

/* Opens the segment of a peer on this node, or this rank's own, and maps its header. Close `fd`
 * when done. Returns 0 or an errno value: with ESRCH the peer is gone, and has been declared failed
 * unless it may have finalized. Where /proc does not serve, this waits for the peer's service
 * thread, or for its eviction. */
int bh_segment_open(struct bh_peer *peer, int *fd, struct bh_segment **segment);

/* Only maps the header, and gives up with ETIMEDOUT on a peer that is slow to hand it over. */
int bh_segment_map_soon(struct bh_peer *peer, struct bh_segment **segment);
void bh_segment_unmap(struct bh_segment *segment);

/* Maps `size` bytes, a whole number of pages, as slot `slot` of the open segment `fd`, or with -1
 * of the own one. */
void *bh_segment_map_slot(int fd, unsigned slot, size_t size);

size_t bh_page_round_up(size_t size);

#endif
