/* Proving and repairing the path between two processes, as a state machine without I/O. One thread
 * at a time.
 *
 * An error from UCX says nothing of the peer's life, and a path can also lose all packets without
 * one. Either way the two ends exchange OFFERs with their UCX addresses over the control plane,
 * connect anew, and send again what was not acknowledged. Each try is a generation; the higher one
 * wins. Even generations use the ranks' own devices, and odd ones TCP along the control plane.
 *
 * A peer that computes acknowledges nothing, so silence is measured not in seconds but in QUERYs
 * that the peer has answered from inside MPI. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_PATH_H
#define BH_RUNTIME_TRANSPORT_UCX_PATH_H

#include "runtime/util/util.h"

enum {
    BH_PATH_ANSWERS = 30, /* without an acknowledgement, after which a try has failed */
    BH_PATH_TRIES = 3     /* in a row, before it may give up */
};

enum bh_path_state {
    BH_PATH_UNUSED,
    BH_PATH_TRYING, /* nothing is known to have got through in this generation */
    BH_PATH_WORKING,
    BH_PATH_PAUSED,  /* it has failed, and a death may be the cause */
    BH_PATH_OFFERED, /* waiting for the peer's offer */
    BH_PATH_LOST
};

enum bh_path_message_kind {
    BH_PATH_OFFER,
    BH_PATH_QUERY,
    BH_PATH_ANSWER,
    BH_PATH_FINALIZING, /* to an OFFER: the peer may never come to read it */
    BH_PATH_ACK         /* for the stream, with a volume in place of the generation */
};

/* What the caller must do, in this order. */
enum {
    BH_PATH_SEND_OFFER = 1,
    BH_PATH_SEND_QUERY = 2,
    BH_PATH_SEND_ANSWER = 4,
    BH_PATH_CONNECT = 8, /* to the address in the offer */
    BH_PATH_GIVE_UP = 16
};

/* Zero it, and set `patience`. */
struct bh_path {
    int64_t patience; /* it gives up only after failing for so long; negative: never */
    enum bh_path_state state;
    uint32_t generation, next_generation;
    int failures, answers;
    int64_t failing_since;
    int64_t due; /* of bh_path_tick; 0 if nothing is */
};

static inline bool bh_path_carries(const struct bh_path *path)
{
    return path->state <= BH_PATH_WORKING;
}

static inline bool bh_path_is_fallback(const struct bh_path *path)
{
    return path->generation % 2 == 1;
}

/* Of an unused path: the first packet is on its way. */
void bh_path_try(struct bh_path *path, int64_t now);

/* Of an unused path: the ranks' own devices are known not to work. */
void bh_path_skip_primary(struct bh_path *path, int64_t now);

void bh_path_on_proof(struct bh_path *path);

/* Each returns what to do. */
unsigned bh_path_on_error(struct bh_path *path, int64_t now);
unsigned bh_path_on_message(struct bh_path *path, enum bh_path_message_kind kind,
                            uint32_t generation, int64_t now);
unsigned bh_path_tick(struct bh_path *path, int64_t now);

#endif
