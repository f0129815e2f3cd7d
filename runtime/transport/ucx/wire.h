/* A packet as a UCX active message: this header, and the payload as the data. A message with
 * neither is a probe, which the receiver ignores. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_WIRE_H
#define BH_RUNTIME_TRANSPORT_UCX_WIRE_H

#include "runtime/transport/frame.h"

enum {
    BH_UCX_MESSAGE_ID = 1,
    BH_UCX_MAX_PAYLOAD = 128 << 10
};

enum bh_ucx_packet_kind {
    BH_UCX_FRAME,
    BH_UCX_PING, /* tries a path; its payload means nothing */
    BH_UCX_ACK
};

/* The counters wrap round. */
struct bh_ucx_header {
    struct bh_frame frame;
    bh_peer_id sender;
    uint32_t received;  /* the volume that the sender has had from the addressee */
    uint32_t sequence;  /* of the packets from the sender to the addressee, from 0 */
    uint32_t addressee; /* the low half of its nonce, since a bad route may lead to another rank */
    uint16_t kind;
    uint16_t wants_ack;
};

#endif
