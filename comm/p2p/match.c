#include "comm/p2p/match.h"

#include "runtime/util/assert.h"

#include <stdlib.h>

enum {
    FIRST_BITS = 7,
    MAX_KEYS = 4
};

struct key {
    struct bh_match_entry entry;
    void *owner;
};

struct bh_match_keys {
    int count;
    struct key at[MAX_KEYS];
};

struct bh_posted_queue bh_posted;

static void make_chains(struct bh_match_table *table, unsigned bits)
{
    table->bits = bits;
    table->chains = bh_alloc(sizeof *table->chains << bits);
    for (size_t i = 0; i < (size_t)1 << bits; i++)
        bh_list_init(&table->chains[i]);
}

void bh_match_table_init(struct bh_match_table *table)
{
    *table = (struct bh_match_table){0};
    make_chains(table, FIRST_BITS);
}

void bh_match_table_destroy(struct bh_match_table *table)
{
    free(table->chains);
    table->chains = NULL;
}

void bh_match_table_grow(struct bh_match_table *table)
{
    struct bh_list *old = table->chains, *link;
    size_t old_count = (size_t)1 << table->bits;

    make_chains(table, table->bits + 1);
    /* Equal envelopes share an old chain, so moving each from its head keeps their order. */
    for (size_t i = 0; i < old_count; i++) {
        while ((link = bh_list_pop(&old[i])) != NULL) {
            struct bh_match_entry *entry = bh_container_of(link, struct bh_match_entry, link);

            bh_list_append(bh_match_chain(table, entry->context, entry->match_bits), link);
        }
    }
    free(old);
}

void bh_match_keys_add(struct bh_match_table *table, struct bh_match_keys **keys, void *owner,
                       uint64_t context, uint64_t match_bits)
{
    struct key *key;

    if (*keys == NULL)
        *keys = bh_alloc(sizeof **keys);
    bh_check((*keys)->count < MAX_KEYS);
    key = &(*keys)->at[(*keys)->count++];
    *key = (struct key){{.context = context, .match_bits = match_bits}, owner};
    bh_match_add(table, &key->entry);
}

void bh_match_keys_remove(struct bh_match_table *table, struct bh_match_keys **keys)
{
    for (int i = 0; i < (*keys)->count; i++)
        bh_match_remove(table, &(*keys)->at[i].entry);
    free(*keys);
    *keys = NULL;
}

void *bh_match_key_owner(const struct bh_list *link)
{
    return bh_container_of(link, struct key, entry.link)->owner;
}

/* Beside its exact envelope, a message matches three patterns. */
struct bh_match_entry *bh_posted_find_wildcard(struct bh_match_entry *exact, uint64_t context,
                                               uint64_t match_bits)
{
    const uint64_t patterns[] = {
        bh_match_bits(MPI_ANY_SOURCE, false, bh_match_bits_tag(match_bits)),
        bh_match_bits(bh_match_bits_member(match_bits), false, MPI_ANY_TAG),
        bh_match_bits(MPI_ANY_SOURCE, false, MPI_ANY_TAG)};
    struct bh_match_entry *best = exact;

    for (size_t i = 0; i < BH_COUNT_OF(patterns); i++) {
        struct bh_match_entry *entry = bh_match_find(&bh_posted.table, context, patterns[i]);

        if (entry != NULL && (best == NULL || entry->order < best->order))
            best = entry;
    }
    return best;
}
