/* Messages between the RAS agents of a job, and the tree that they travel on. The tree is not
 * fixed: a message names the processes that its receiver is to pass it on to, so each one avoids
 * those known to be failed or unresponsive. On the service thread. */
#ifndef BH_RAS_AGENT_TREE_H
#define BH_RAS_AGENT_TREE_H

#include "ras/model/array.h"
#include "ras/model/wire.h"

enum bh_ras_message_type {
    BH_RAS_MESSAGE_REQUEST,
    BH_RAS_MESSAGE_ANSWERS,
    BH_RAS_MESSAGE_EVENTS,
    BH_RAS_MESSAGE_LISTENER,
    BH_RAS_MESSAGE_TYPES
};

/* 64 ranks are two levels deep, and 100,000 six. */
enum {
    BH_RAS_FANOUT = 8
};

/* Followed by `run_count` runs that name the receiver's subtree, then by the payload. */
struct bh_ras_envelope {
    uint32_t type, run_count;
    uint64_t round_id; /* REQUEST, ANSWERS: the requester's round */
    int64_t timeout;   /* REQUEST: nanoseconds in which to answer */
    uint64_t number;   /* REQUEST: size limit; ANSWERS: late subtrees; LISTENER: descriptor */
};

struct bh_ras_message {
    struct bh_peer *from;
    const struct bh_ras_envelope *envelope;
    struct bh_ras_set subtree; /* indices in the peer table */
    const void *payload;
    size_t size;
};

/* Before bh_control_start. */
void bh_ras_tree_handle(enum bh_ras_message_type type,
                        void (*handler)(const struct bh_ras_message *message));

/* Messages that come from now on are dropped. */
void bh_ras_tree_fini(void);

/* Whether a query should wait for the peer. */
bool bh_ras_can_answer(const struct bh_peer *peer);

void bh_ras_tree_send(struct bh_peer *to, struct bh_ras_envelope envelope, const void *payload,
                      size_t size);

/* Divides `peers` into at most `fanout` subtrees, and one more for each silent peer, and sends the
 * message to the root of each. Returns the roots; free the set. */
struct bh_ras_set bh_ras_tree_multicast(const struct bh_ras_set *peers, int fanout,
                                        struct bh_ras_envelope envelope, const void *payload,
                                        size_t size);

#endif
