/* The one message of the agreement. A vote sums up the contributions of some members, and a
 * decision is the sum of them all. Nodes share a byte order, so it travels as it stands. */
#ifndef BH_FT_AGREE_VOTE_H
#define BH_FT_AGREE_VOTE_H

#include "runtime/util/util.h"

enum bh_vote_kind {
    BH_VOTE_UP,       /* to the parent: the sum of the sender's subtree */
    BH_VOTE_DECISION, /* the answer to either of the others */
    BH_VOTE_QUERY,    /* from a new root: has the addressee decided already? */
    BH_VOTE_KINDS
};

/* 32 bytes without failures, which is what shares a cache line with an active message's header. */
struct bh_vote {
    uint16_t kind;
    uint16_t marks; /* OR */
    uint32_t failure_count;
    uint32_t flags[2]; /* AND */
    uint64_t proposal; /* maximum */
    uint64_t oldest;   /* minimum: each contributor had decided all rounds below this one */
    /* Union, in ascending order. Each is twice a member, plus 1 if all had acknowledged it. */
    uint32_t failures[];
};

/* One with all flags set, and nothing else to say. */
#define BH_VOTE_BLANK(vote_kind)                                                                   \
    ((struct bh_vote){.kind = (vote_kind), .flags = {UINT32_MAX, UINT32_MAX}})

static inline size_t bh_vote_size(const struct bh_vote *vote)
{
    return sizeof *vote + vote->failure_count * sizeof vote->failures[0];
}

static inline int bh_vote_failed_member(const struct bh_vote *vote, uint32_t index)
{
    return (int)(vote->failures[index] >> 1);
}

static inline bool bh_vote_is_acknowledged(const struct bh_vote *vote, uint32_t index)
{
    return vote->failures[index] & 1;
}

/* Whether `size` bytes hold exactly one well-formed vote among `members`. */
bool bh_vote_is_valid(const struct bh_vote *vote, size_t size, int members);

bool bh_vote_lists(const struct bh_vote *vote, int member);

/* Votes are freed with free(). These two may move `*sum`. */

/* Adds `vote`, or copies it if `*sum` is NULL. Adding one twice changes nothing. */
void bh_vote_add(struct bh_vote **sum, const struct bh_vote *vote);

/* Lists the ascending `members`, which include all that are listed; new ones unacknowledged. */
void bh_vote_add_failures(struct bh_vote **sum, const int *members, int count);

/* Does nothing if the member is not listed. */
void bh_vote_acknowledge(struct bh_vote *vote, int member);

#endif
