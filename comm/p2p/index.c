#include "comm/p2p/index.h"

struct bh_transfers bh_transfers;

static struct bh_match_table by_key;

void bh_transfer_index_init(void)
{
    bh_list_init(&bh_transfers.in_progress);
    bh_match_table_init(&by_key);
}

void bh_transfer_index_fini(void)
{
    bh_assert(bh_list_is_empty(&bh_transfers.in_progress) && by_key.count == 0);
    bh_match_table_destroy(&by_key);
}

static struct bh_transfer *transfer_at(struct bh_list *pending)
{
    return bh_container_of(pending, struct bh_transfer, pending);
}

static void add_key(struct bh_transfer *transfer, struct bh_transfer_key key)
{
    bh_match_keys_add(&by_key, &transfer->index, transfer, key.context, key.bits);
}

static void enter(struct bh_transfer *transfer)
{
    const struct bh_comm *comm = transfer->request.comm;

    add_key(transfer, bh_key_of_comm(comm));
    if (transfer->peer != NULL)
        add_key(transfer, bh_key_of_peer(transfer->peer));
    if (transfer->peer != NULL && transfer->collective != NULL)
        add_key(transfer,
                transfer->queried
                    ? bh_key_of_query(comm->context, transfer->collective->tag, transfer->peer)
                    : bh_key_of_unqueried(comm));
}

static void enter_new_transfers(void)
{
    struct bh_list *all = &bh_transfers.in_progress, *link = all->previous;

    while (link != all && transfer_at(link)->index == NULL)
        link = link->previous;
    while ((link = link->next) != all)
        enter(transfer_at(link));
}

void bh_transfer_unindex(struct bh_transfer *transfer)
{
    bh_match_keys_remove(&by_key, &transfer->index);
}

/* Ending one transfer can send frames that complete others, so all are first moved aside, and then
 * taken back one by one. */
void bh_transfers_visit(struct bh_transfer_key key, void (*visit)(struct bh_transfer *transfer))
{
    struct bh_list unvisited, *link;

    enter_new_transfers();
    bh_list_init(&unvisited);
    bh_list_for_each_safe (at, bh_match_chain(&by_key, key.context, key.bits)) {
        if (bh_match_entry_is(at, key.context, key.bits)) {
            bh_list_remove(at);
            bh_list_append(&unvisited, at);
        }
    }
    while ((link = bh_list_pop(&unvisited)) != NULL) {
        bh_list_append(bh_match_chain(&by_key, key.context, key.bits), link);
        visit(bh_match_key_owner(link));
    }
}
