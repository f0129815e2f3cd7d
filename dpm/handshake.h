/* The connect/accept handshake of two leaders at a port. Under the library lock. */
#ifndef BH_DPM_HANDSHAKE_H
#define BH_DPM_HANDSHAKE_H

#include "coll/construct/construct.h"
#include "comm/ops/wait_state.h"
#include "dpm/port.h"

/* One leader's side of a handshake. Its first swap calls `meet`, so that the rest of the leader's
 * group learns of any error there. */
struct bh_port_handshake {
    struct bh_leader_exchange exchange;
    int (*meet)(struct bh_port_handshake *handshake);
    /* Optional: an error with a message ends the wait for the other leader. */
    int (*check_progress)(struct bh_port_handshake *handshake);
    struct bh_comm *comm;
    const char *port;
    int64_t deadline;  /* 0 for none */
    int expected;      /* processes, if `meet` knows; after an error the whole group has it */
    bool has_collided; /* the error is a job id collision; the whole group has it too */

    struct bh_port_channel channel;
    bool is_connected;
    struct bh_blocking_wait wait;
};

/* For `meet`: accept at the own port `handshake->port`, or connect to another process's. */
int bh_port_handshake_accept(struct bh_port_handshake *handshake);
int bh_port_handshake_connect(struct bh_port_handshake *handshake);

/* Collective over `comm`; the rest of `handshake` is read at `root` only. */
int bh_port_handshake_run(struct bh_port_handshake *handshake, int root, struct bh_comm **made);

#endif
