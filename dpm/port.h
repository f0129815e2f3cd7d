/* Ports, and the messages of the handshakes at them. Under the library lock; the service thread
 * answers clients meanwhile, so a port is known to be open or stale even while its owner computes.
 */
#ifndef BH_DPM_PORT_H
#define BH_DPM_PORT_H

#include "runtime/proc/job.h"
#include "runtime/util/list.h"

enum bh_port_kind {
    BH_PORT_REQUEST,   /* client: with the port's tag, and the first time with bh_collision_list */
    BH_PORT_WAIT,      /* server's service thread: the port is open */
    BH_PORT_ACCEPT,    /* server: after its job's addresses */
    BH_PORT_CONFIRM,   /* client: after its job's addresses */
    BH_PORT_UNKNOWN,   /* either service thread: no such port, or handshake */
    BH_PORT_DATA,      /* either leader: of the leader exchange */
    BH_PORT_COLLISION, /* server: with the job's number */
};

struct bh_port_header {
    uint64_t id, kind;
};

struct bh_port_message {
    struct bh_list link;
    struct bh_peer *from; /* NULL for the BH_PORT_COLLISION that stands for a rejected client */
    struct bh_port_header header;
    size_t size;
    unsigned char content[];
};

/* Where the messages of one handshake arrive. */
struct bh_port_channel {
    struct bh_list link;
    uint64_t id;             /* names the handshake on both sides */
    struct bh_peer *partner; /* the other leader */
    struct bh_list messages; /* from it, not yet read */
};

/* Before bh_control_start; and after the service thread has stopped. */
void bh_ports_init(void);
void bh_ports_fini(void);

/* `name` has room for MPI_MAX_PORT_NAME. */
int bh_port_open(char *name);
int bh_port_close(const char *name);

/* Whether a client waits at this process's port. */
bool bh_port_has_client(const char *name);

/* The request of the client that has waited longest, or NULL; the caller frees it. An error has a
 * message. */
int bh_port_take_request(uint64_t tag, struct bh_port_message **request);

void bh_port_send(struct bh_peer *to, uint64_t id, enum bh_port_kind kind, const void *content,
                  size_t size);

void bh_port_channel_open(struct bh_port_channel *channel);
void bh_port_channel_close(struct bh_port_channel *channel);

/* Drops what an earlier partner has sent. */
void bh_port_channel_set_partner(struct bh_port_channel *channel, struct bh_peer *partner,
                                 uint64_t id);

/* NULL if there is none. The caller frees it. */
struct bh_port_message *bh_port_channel_next(struct bh_port_channel *channel);

#endif
