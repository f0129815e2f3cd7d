/* Finds the transfers in progress that an event concerns, without looking at the others. A transfer
 * enters the index only when something is looked up, so the fast path pays nothing, and each is
 * entered once. Private to comm/p2p. */
#ifndef BH_COMM_P2P_INDEX_H
#define BH_COMM_P2P_INDEX_H

#include "comm/p2p/transfer.h"

struct bh_transfer_key {
    uint64_t context, bits;
};

enum {
    BH_KEY_PEER = 1,
    BH_KEY_COMM,
    BH_KEY_UNQUERIED
};

/* The transfers with that peer. */
static inline struct bh_transfer_key bh_key_of_peer(const struct bh_peer *peer)
{
    return (struct bh_transfer_key){peer->id, BH_KEY_PEER};
}

static inline struct bh_transfer_key bh_key_of_comm(const struct bh_comm *comm)
{
    return (struct bh_transfer_key){comm->context, BH_KEY_COMM};
}

/* The transfers of its collectives that have sent no status query. */
static inline struct bh_transfer_key bh_key_of_unqueried(const struct bh_comm *comm)
{
    return (struct bh_transfer_key){comm->context, BH_KEY_UNQUERIED};
}

/* Those of one collective that have sent one to that peer. */
static inline struct bh_transfer_key bh_key_of_query(uint64_t context, int tag,
                                                     const struct bh_peer *peer)
{
    return (struct bh_transfer_key){context, bh_match_bits(peer->index, true, tag)};
}

/* In the order of their starts. `visit` may end any transfer. */
void bh_transfers_visit(struct bh_transfer_key key, void (*visit)(struct bh_transfer *transfer));

void bh_transfer_unindex(struct bh_transfer *transfer);

extern struct bh_transfers {
    struct bh_list in_progress; /* by their `pending` links; those in the index come first */
    size_t rndv_sends;          /* those that have sent RTS */
} bh_transfers BH_HIDDEN;

/* Begins to track a transfer that could not complete at once, whose stage and peer are set. */
static inline void bh_transfer_track(struct bh_transfer *transfer)
{
    bh_assert(transfer->stage != BH_STAGE_NONE && bh_list_is_empty(&transfer->pending));
    bh_list_append(&bh_transfers.in_progress, &transfer->pending);
}

/* Before it ends, or its peer changes. Harmless on one that is not tracked. */
static inline void bh_transfer_untrack(struct bh_transfer *transfer)
{
    bh_list_remove(&transfer->pending);
    if (bh_unlikely(transfer->index != NULL))
        bh_transfer_unindex(transfer);
}

void bh_transfer_index_init(void);
void bh_transfer_index_fini(void);

#endif
