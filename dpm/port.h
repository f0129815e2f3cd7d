/* Ports, and the connect/accept handshake of two leaders at one. Under the library lock; the
 * service thread answers clients meanwhile, so a port is known to be open or stale even while its
 * owner computes. */
#ifndef BH_DPM_PORT_H
#define BH_DPM_PORT_H

#include "coll/construct/construct.h"
#include "comm/ops/wait_state.h"

/* Before bh_control_start; and after the service thread has stopped. */
void bh_ports_init(void);
void bh_ports_fini(void);

/* `name` has room for MPI_MAX_PORT_NAME. */
int bh_port_open(char *name);
int bh_port_close(const char *name);

/* Whether a client waits at this process's port. */
bool bh_port_has_client(const char *name);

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

    struct bh_list link;
    uint64_t id;             /* names the handshake on both sides */
    struct bh_peer *partner; /* the other leader */
    bool is_connected;
    struct bh_blocking_wait wait;
    struct bh_list messages; /* from the partner, not yet read */
};

/* For `meet`: accept at the own port `handshake->port`, or connect to another process's. */
int bh_port_handshake_accept(struct bh_port_handshake *handshake);
int bh_port_handshake_connect(struct bh_port_handshake *handshake);

/* Collective over `comm`; the rest of `handshake` is read at `root` only. */
int bh_port_handshake_run(struct bh_port_handshake *handshake, int root, struct bh_comm **made);

#endif
