/* The unexpected message queue: messages that came before their receive. Under the library lock. */
#ifndef BH_COMM_P2P_UNEXPECTED_H
#define BH_COMM_P2P_UNEXPECTED_H

#include "comm/p2p/transfer.h"

struct bh_message {
    struct bh_object object; /* it gets a handle from a matched probe */
    bool is_rts;             /* its data is still with the sender */
    struct bh_comm *comm;    /* NULL while that is not built yet */
    struct bh_peer *peer;
    struct bh_rts rts; /* of an eager message, the size, and as `id` its number */
    struct bh_match_entry entry;
    struct bh_match_keys *index; /* NULL until a search needs it */
    struct bh_list arrival;      /* in its communicator's `unexpected` */
    char *unsolicited;           /* of an RTS: NULL, or the beginning of its data */
    size_t unsolicited_size;
    unsigned char data[];
};

struct bh_status bh_message_status(const struct bh_message *message);

/* Takes the message out of matching; the caller must receive it. */
void bh_message_claim(struct bh_message *message);

/* Starts a receive of a claimed message, and frees that. */
void bh_receive_start_claimed(struct bh_transfer *transfer, struct bh_message *message);

/* The rest is private to comm/. */

void bh_unexpected_init(void);
void bh_unexpected_fini(void);

/* Keeps the message of an EAGER or RTS frame, unless it can never be received. */
void bh_unexpected_add(struct bh_peer *from, const struct bh_frame *frame, const void *payload);

struct bh_message *bh_unexpected_search(struct bh_comm *comm, int member, int tag,
                                        bool is_collective);

/* The oldest message that such a receive matches, or NULL. */
static inline struct bh_message *bh_unexpected_find(struct bh_comm *comm, int member, int tag,
                                                    bool is_collective)
{
    return bh_list_is_empty(&comm->unexpected)
               ? NULL
               : bh_unexpected_search(comm, member, tag, is_collective);
}

/* The data behind a failed sender's RTS will never come. `message` may be NULL. */
static inline bool bh_message_is_lost(const struct bh_message *message)
{
    return message != NULL && message->is_rts && message->peer->failed;
}

/* The first for a claimed message, the second for one that is not. */
void bh_message_free(struct bh_message *message);
void bh_message_drop(struct bh_message *message);

void bh_unexpected_on_cancel(struct bh_peer *from, const struct bh_frame *frame,
                             const void *payload);

/* Early messages go to their communicator once it exists, and are dropped if it never will. */
void bh_unexpected_adopt_early(struct bh_comm *comm);
void bh_unexpected_drop_stale(void);

void bh_unexpected_drop(struct bh_comm *comm);

#endif
