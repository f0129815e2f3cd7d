/* The table of processes that this one knows, itself included. Each has an index, which for the own
 * job is the rank. Its struct bh_peer is made on first use, and never freed or moved.
 * Any thread may call these functions. */
#ifndef BH_RUNTIME_PROC_PEER_H
#define BH_RUNTIME_PROC_PEER_H

#include "runtime/proc/directory.h"

#include <stdatomic.h>

struct bh_endpoint;
struct bh_ring_reader;
struct bh_send_queue;
struct bh_failure;

/* Where the data goes that follows a peer's newest RTS unasked: to one of these, or nowhere. */
struct bh_newest_rts {
    struct bh_message *message;
    uint64_t receive_id;
};

struct bh_peer {
    /* Under the library lock. */
    struct bh_endpoint *endpoint;       /* runtime/transport/endpoint.h: its transport, once used */
    struct bh_ring_reader *ring_reader; /* runtime/transport/shm/ring.h: while it has a ring here */
    struct bh_send_queue *send_queue;   /* comm/: its queues, once used */
    int64_t credits_to_return;          /* comm/: for its messages that were received */
    uint64_t eager_received;            /* comm/: how many eager messages have come from it */
    struct bh_newest_rts newest_rts;    /* comm/ */
    bool failed;                        /* the lock holder has processed its failure */

    bh_peer_id id;
    int rank;  /* in its own job's world */
    int index; /* in this table; for the own job that is the rank */

    /* NULL for a process that died during start-up, or that is known only by name. */
    _Atomic(const struct bh_address *) address;
    _Atomic(struct bh_failure *) failure; /* its entry in the failure log */
    atomic_bool segment_is_gone; /* it was on this node, and has ended one way or the other */
    atomic_bool dead;            /* it is in the failure log */
    atomic_bool finalized;       /* it left through MPI_Finalize, so its silence is no failure */
};

extern struct bh_peer *bh_self BH_HIDDEN;

/* Gives the first indices to the ranks of the own job. Before all else here. */
void bh_peers_init(uint32_t job, int size);

/* Takes the addresses of the own job from `directory`, which must stay in memory for good. False if
 * it is not whole, is of another job, or is not the first. */
bool bh_peers_use_directory(const struct bh_directory *directory, size_t bytes);

int bh_peer_count(void);
struct bh_peer *bh_peer_at(int index);

/* These make no struct bh_peer, so a scan over a large job leaves nothing behind. */
struct bh_peer *bh_peer_if_used(int index); /* else NULL */
int bh_peer_index_of(bh_peer_id id);        /* -1 if it is unknown */
bh_peer_id bh_peer_id_at(int index);
const struct bh_address *bh_peer_address_at(int index); /* NULL if it is unknown */
struct bh_span bh_peer_span_at(int index);              /* one that holds the process */

/* The processes that have a struct bh_peer, in the order of first use. Among them are all that are
 * on this node, of another job, dead or connected. */
int bh_peer_used_count(void);
struct bh_peer *bh_peer_used_at(int position);

/* NULL if the process is unknown. */
struct bh_peer *bh_peer_find(bh_peer_id id);

/* Finds the process, or adds it without an address. */
struct bh_peer *bh_peer_intern(bh_peer_id id);

/* Whether the address is of another process than the one known under its id, or of another job
 * than the one known under its job's number. Job numbers are hashes, so two jobs can share one. */
bool bh_peer_collides(const struct bh_address *address);

/* Checks the address at the start of `bytes`, which need no alignment, and enters it in the table.
 * Returns NULL if it is not a whole address of this version, or if it collides. */
struct bh_peer *bh_peer_add(const void *bytes, size_t size);

/* The same for addresses that follow one another; stops at the first bad one. */
void bh_peer_add_all(const void *bytes, size_t size);

bool bh_peer_is_on_this_node(const struct bh_peer *peer);

/* "rank 3 (pid 4121 on node07)" */
struct bh_peer_name {
    char text[160];
};
struct bh_peer_name bh_peer_name(const struct bh_peer *peer);

#endif
