/* One member's part in a numbered series of agreements: ERA (early returning agreement) as a state
 * machine without I/O, which the library and the simulator both drive. Votes are reduced up a tree,
 * the decision is broadcast down, and a member returns as soon as it has decided.
 *
 * Unlike in ERA, a vote also carries the context for a shrink, and the service thread answers for a
 * member that has returned and left MPI. doc/agreement.md gives the protocol and its reasons.
 *
 * One thread at a time drives it. Only bh_consensus_answer may be called from another. */
#ifndef BH_FT_AGREE_CONSENSUS_H
#define BH_FT_AGREE_CONSENSUS_H

#include "ft/agree/tree.h"
#include "ft/agree/vote.h"

#include <pthread.h>

/* The number of the round that ends a series. */
#define BH_ROUND_LAST ((uint64_t)INT64_MAX)

enum bh_plane {
    BH_PLANE_DATA,   /* fast, but arrives only while the addressee drives its machine */
    BH_PLANE_CONTROL /* offered to bh_consensus_answer first, whatever the addressee is doing */
};

struct bh_consensus;

/* None of these may call the machine. */
struct bh_consensus_callbacks {
    /* Delivery must be reliable between the living, in any order; duplicates are harmless. */
    void (*send)(struct bh_consensus *consensus, int to, enum bh_plane plane, uint64_t number,
                 const struct bh_vote *vote);
    /* A message named a failure that the driver had not reported. It may name this very member. */
    void (*failure_reported)(struct bh_consensus *consensus, int member);
    /* The decision has been passed on. Before the driver stops, it must feed in whatever
     * bh_consensus_answer has declined. */
    void (*decided)(struct bh_consensus *consensus, uint64_t number,
                    const struct bh_vote *decision);
};

struct bh_round;

struct bh_consensus {
    const struct bh_consensus_callbacks *callbacks;
    struct bh_agree_tree tree;
    uint64_t oldest; /* this member has decided every round below it */
    uint64_t floor;  /* so have all living members; those rounds are dropped */
    struct bh_round *rounds;
    pthread_mutex_t mutex; /* held to add, decide or drop a round, and to answer */
};

/* Takes `leaders` over; see struct bh_agree_tree. */
void bh_consensus_init(struct bh_consensus *consensus,
                       const struct bh_consensus_callbacks *callbacks, int size, int self,
                       int radix, struct bh_rank_set leaders);
void bh_consensus_destroy(struct bh_consensus *consensus);

/* Contributes to round `number`, once. Rounds count from 0, and may be started in any order and
 * overlap. The machine fills in the failures and `oldest`. */
void bh_consensus_start(struct bh_consensus *consensus, uint64_t number, const struct bh_vote *vote,
                        const struct bh_rank_set *acknowledged);

void bh_consensus_on_message(struct bh_consensus *consensus, int from, enum bh_plane plane,
                             uint64_t number, const struct bh_vote *vote);

/* The member may still run. Its failure must be reported to all others sooner or later. */
void bh_consensus_on_failure(struct bh_consensus *consensus, int member);

/* Any thread: deals with a message if its round is decided. On false it is for on_message. */
bool bh_consensus_answer(struct bh_consensus *consensus, int from, uint64_t number,
                         const struct bh_vote *vote);

/* How many rounds are held, decided or not. */
unsigned bh_consensus_rounds_held(const struct bh_consensus *consensus);

#endif
