/* Tag matching: hash tables of envelopes that keep equal ones in order of entry. One is the posted
 * receive queue and one the unexpected message queue, so matching takes constant time however long
 * they are. Under the library lock. */
#ifndef BH_COMM_P2P_MATCH_H
#define BH_COMM_P2P_MATCH_H

#include "runtime/util/list.h"

#include <mpi.h>

/* The match bits are the sender's member, whether it is a collective's, and the tag. */
static inline uint64_t bh_match_bits(int member, bool is_collective, int tag)
{
    return (uint64_t)((uint32_t)member | (uint32_t)is_collective << 30) << 32 | (uint32_t)tag;
}

static inline bool bh_match_bits_is_collective(uint64_t match_bits)
{
    return match_bits >> 62 == 1;
}

static inline int bh_match_bits_member(uint64_t match_bits)
{
    return (int)(match_bits >> 32 & ((1 << 30) - 1));
}

static inline int bh_match_bits_tag(uint64_t match_bits)
{
    return (int)(uint32_t)match_bits;
}

struct bh_match_entry {
    struct bh_list link;
    uint64_t context, match_bits;
    uint64_t order; /* of entry */
};

struct bh_match_table {
    struct bh_list *chains;
    unsigned bits; /* there are 2^bits chains */
    size_t count;
    uint64_t entered;
};

void bh_match_table_init(struct bh_match_table *table);
void bh_match_table_destroy(struct bh_match_table *table);
void bh_match_table_grow(struct bh_match_table *table);

static inline struct bh_list *bh_match_chain(const struct bh_match_table *table, uint64_t context,
                                             uint64_t match_bits)
{
    /* Fibonacci hashing; the fold lets the member reach the top bits as well as the tag does. */
    uint64_t mixed =
        (context * 31 + match_bits + (match_bits >> 32) * 65599) * UINT64_C(0x9e3779b97f4a7c15);

    return &table->chains[mixed >> (64 - table->bits)];
}

/* The entry's context and match_bits are set. */
static inline void bh_match_add(struct bh_match_table *table, struct bh_match_entry *entry)
{
    if (bh_unlikely(++table->count >> table->bits != 0))
        bh_match_table_grow(table);
    entry->order = table->entered++;
    bh_list_append(bh_match_chain(table, entry->context, entry->match_bits), &entry->link);
}

static inline void bh_match_remove(struct bh_match_table *table, struct bh_match_entry *entry)
{
    table->count--;
    bh_list_remove(&entry->link);
}

static inline bool bh_match_entry_is(const struct bh_list *link, uint64_t context,
                                     uint64_t match_bits)
{
    const struct bh_match_entry *entry = bh_container_of(link, struct bh_match_entry, link);

    return entry->match_bits == match_bits && entry->context == context;
}

/* The oldest entry with exactly this envelope, or NULL. */
static inline struct bh_match_entry *bh_match_find(const struct bh_match_table *table,
                                                   uint64_t context, uint64_t match_bits)
{
    struct bh_list *chain = bh_match_chain(table, context, match_bits);

    bh_list_for_each (link, chain)
        if (bh_match_entry_is(link, context, match_bits))
            return bh_container_of(link, struct bh_match_entry, link);
    return NULL;
}

/* The entries of one object that is in a table under several keys. NULL is none. */
struct bh_match_keys;

void bh_match_keys_add(struct bh_match_table *table, struct bh_match_keys **keys, void *owner,
                       uint64_t context, uint64_t match_bits);
void bh_match_keys_remove(struct bh_match_table *table, struct bh_match_keys **keys);

/* The owner of such an entry, given its link. */
void *bh_match_key_owner(const struct bh_list *link);

/* The posted receive queue. A receive is in the table under its pattern, wildcards and all. */
extern struct bh_posted_queue {
    struct bh_match_table table;
    size_t wildcards;
} bh_posted BH_HIDDEN;

static inline bool bh_match_bits_have_wildcard(uint64_t match_bits)
{
    return !bh_match_bits_is_collective(match_bits) &&
           ((int)(match_bits >> 32) == MPI_ANY_SOURCE ||
            bh_match_bits_tag(match_bits) == MPI_ANY_TAG);
}

static inline void bh_posted_add(struct bh_match_entry *entry)
{
    bh_match_add(&bh_posted.table, entry);
    bh_posted.wildcards += bh_match_bits_have_wildcard(entry->match_bits);
}

static inline void bh_posted_remove(struct bh_match_entry *entry)
{
    bh_match_remove(&bh_posted.table, entry);
    bh_posted.wildcards -= bh_match_bits_have_wildcard(entry->match_bits);
}

struct bh_match_entry *bh_posted_find_wildcard(struct bh_match_entry *exact, uint64_t context,
                                               uint64_t match_bits);

/* The oldest posted receive that a message with this envelope matches, or NULL. */
static inline struct bh_match_entry *bh_posted_find(uint64_t context, uint64_t match_bits)
{
    struct bh_match_entry *exact = bh_match_find(&bh_posted.table, context, match_bits);

    if (bh_posted.wildcards > 0 && !bh_match_bits_is_collective(match_bits))
        return bh_posted_find_wildcard(exact, context, match_bits);
    return exact;
}

#endif
