/* The unit that transports carry: a header, whose fields the layer above defines, and a payload of
 * bounded size. Frames from one peer arrive whole and in order. */
#ifndef BH_RUNTIME_TRANSPORT_FRAME_H
#define BH_RUNTIME_TRANSPORT_FRAME_H

#include "runtime/proc/peer.h"

struct bh_frame {
    uint64_t context;
    uint64_t match_bits;
    uint32_t size; /* of the payload */
    uint16_t kind;
    uint16_t detail;
};

/* The payload is valid for the call. Returns true to end this round of polling for the peer, so
 * that a call whose message has come can return before the next one is looked at. */
typedef bool bh_frame_handler(struct bh_peer *from, const struct bh_frame *frame,
                              const void *payload);

#endif
