/* ERA rests on two invariants. No decision exists while a living member has yet to send its first
 * vote. And a decision reaches a member only through its living ancestors, so an undecided member
 * speaks for its whole subtree.
 *
 * An evicted member may still run and hand out an old decision, so votes are fenced by view: a root
 * other than member 0 decides only when all members have voted knowing of exactly the failures that
 * it knows of. From then on they accept nothing from those. */
#include "ft/agree/consensus.h"

#include "runtime/util/assert.h"
#include "runtime/util/hash.h"

#include <stdlib.h>

struct bh_round {
    uint64_t number;
    bool started, decided;
    int voted_to;                 /* BH_NOBODY until the first vote has gone up */
    struct bh_vote *vote;         /* the sum so far, and then the decision */
    struct bh_rank_set voters[2]; /* by the plane that their vote came on */
    struct bh_rank_set queried;
    int view; /* that the next two are about */
    bool has_voted_in_view;
    struct bh_rank_set current; /* the voters in it, unless it is 0 */
    UT_hash_handle hh;
};

static struct bh_round *find_round(const struct bh_consensus *consensus, uint64_t number)
{
    struct bh_round *round;

    HASH_FIND(hh, consensus->rounds, &number, sizeof number, round);
    return round;
}

static struct bh_round *open_round(struct bh_consensus *consensus, uint64_t number)
{
    struct bh_round *round = find_round(consensus, number);

    if (round != NULL)
        return round;
    round = bh_alloc(sizeof *round);
    round->number = number;
    round->voted_to = BH_NOBODY;
    pthread_mutex_lock(&consensus->mutex);
    HASH_ADD(hh, consensus->rounds, number, sizeof number, round);
    pthread_mutex_unlock(&consensus->mutex);
    return round;
}

static void free_round(struct bh_round *round)
{
    free(round->voters[BH_PLANE_DATA].at);
    free(round->voters[BH_PLANE_CONTROL].at);
    free(round->queried.at);
    free(round->current.at);
    free(round->vote);
    free(round);
}

static bool is_decided(const struct bh_round *round)
{
    return round != NULL && round->decided;
}

/* Called with the mutex held. */
static void forget_below(struct bh_consensus *consensus, uint64_t floor)
{
    while (is_decided(find_round(consensus, consensus->oldest)))
        consensus->oldest++;
    for (; consensus->floor < floor && consensus->rounds != NULL; consensus->floor++) {
        struct bh_round *round = find_round(consensus, consensus->floor);

        if (!is_decided(round))
            break;
        HASH_DEL(consensus->rounds, round);
        free_round(round);
    }
}

/* The decision goes to those who have voted here. Any other child lost its parent, and gets it in
 * answer to the vote that it sends again. */
static void decide(struct bh_consensus *consensus, struct bh_round *round)
{
    /* A second decision could differ from the one that has been passed on. */
    bh_check(round->started && !round->decided);
    round->vote->kind = BH_VOTE_DECISION;
    for (int plane = BH_PLANE_DATA; plane <= BH_PLANE_CONTROL; plane++) {
        for (int i = 0; i < round->voters[plane].count; i++) {
            int voter = round->voters[plane].at[i];

            if (!bh_rank_set_has(&consensus->tree.failed, voter))
                consensus->callbacks->send(consensus, voter, plane, round->number, round->vote);
        }
    }
    pthread_mutex_lock(&consensus->mutex);
    round->decided = true;
    forget_below(consensus, BH_MIN(round->vote->oldest, round->number));
    pthread_mutex_unlock(&consensus->mutex);
    consensus->callbacks->decided(consensus, round->number, round->vote);
}

static bool has_voted(const struct bh_round *round, int member)
{
    return bh_rank_set_has(&round->voters[BH_PLANE_DATA], member) ||
           bh_rank_set_has(&round->voters[BH_PLANE_CONTROL], member);
}

/* A message names all the failures that its sender knows of, and the receiver believes them, so
 * their number tells views apart. While member 0 lives there is no earlier root to fence. */
static void enter_view(const struct bh_agree_tree *tree, struct bh_round *round)
{
    int view = tree->failed.count > 0 && tree->failed.at[0] == 0 ? tree->failed.count : 0;

    if (round->view == view)
        return;
    round->view = view;
    round->has_voted_in_view = false;
    round->current.count = 0;
}

static bool have_children_voted(const struct bh_agree_tree *tree, const struct bh_round *round)
{
    if (round->voters[0].count + round->voters[1].count < tree->children.count)
        return false;
    for (int i = 0; i < tree->children.count; i++) {
        int child = tree->children.at[i];

        if (!(round->view == 0 ? has_voted(round, child) : bh_rank_set_has(&round->current, child)))
            return false;
    }
    return true;
}

/* Whatever goes out names all the failures known here, which explain to the addressee why it came.
 */
static void complete_vote(const struct bh_agree_tree *tree, struct bh_round *round,
                          enum bh_vote_kind kind)
{
    if (round->vote->failure_count < (uint32_t)tree->failed.count)
        bh_vote_add_failures(&round->vote, tree->failed.at, tree->failed.count);
    round->vote->kind = kind;
}

/* An earlier root may have decided. A child that has that decision will not vote again. */
static void query_children(struct bh_consensus *consensus, struct bh_round *round)
{
    const struct bh_agree_tree *tree = &consensus->tree;

    complete_vote(tree, round, BH_VOTE_QUERY);
    for (int i = 0; i < tree->children.count; i++) {
        int child = tree->children.at[i];

        if (!has_voted(round, child) && bh_rank_set_add(&round->queried, child))
            consensus->callbacks->send(consensus, child, BH_PLANE_CONTROL, round->number,
                                       round->vote);
    }
}

static void advance(struct bh_consensus *consensus, struct bh_round *round)
{
    const struct bh_agree_tree *tree = &consensus->tree;
    bool may_be_decided = round->voted_to != BH_NOBODY;

    if (!round->started || round->decided)
        return;
    enter_view(tree, round);
    if (!have_children_voted(tree, round)) {
        if (tree->parent == BH_NOBODY && may_be_decided)
            query_children(consensus, round);
    } else if (tree->parent == BH_NOBODY) {
        complete_vote(tree, round, BH_VOTE_DECISION);
        decide(consensus, round);
    } else if (round->voted_to != tree->parent || !round->has_voted_in_view) {
        /* A parent that has decided has answered an earlier vote; a new one may have left MPI. */
        bool is_new_parent = may_be_decided && round->voted_to != tree->parent;

        complete_vote(tree, round, BH_VOTE_UP);
        round->voted_to = tree->parent;
        round->has_voted_in_view = true;
        consensus->callbacks->send(consensus, tree->parent,
                                   is_new_parent ? BH_PLANE_CONTROL : BH_PLANE_DATA, round->number,
                                   round->vote);
    }
}

static void advance_all(struct bh_consensus *consensus)
{
    /* A decision may drop other rounds, but never its own. */
    for (struct bh_round *round = consensus->rounds; round != NULL; round = round->hh.next)
        advance(consensus, round);
}

void bh_consensus_start(struct bh_consensus *consensus, uint64_t number, const struct bh_vote *vote,
                        const struct bh_rank_set *acknowledged)
{
    struct bh_round *round = open_round(consensus, number);
    struct bh_vote *own = bh_memdup(vote, sizeof *vote);

    bh_assert(!round->started && number >= consensus->floor);
    own->failure_count = 0;
    own->oldest = consensus->oldest;
    bh_vote_add_failures(&own, consensus->tree.failed.at, consensus->tree.failed.count);
    for (int i = 0; i < acknowledged->count; i++)
        bh_vote_acknowledge(own, acknowledged->at[i]);
    if (round->vote != NULL)
        bh_vote_add(&own, round->vote);
    free(round->vote);
    round->vote = own;
    round->started = true;
    advance(consensus, round);
}

/* Returns whether the tree changed. */
static bool learn_failures(struct bh_consensus *consensus, const struct bh_vote *vote)
{
    bool changed = false;

    for (uint32_t i = 0; i < vote->failure_count; i++) {
        int member = bh_vote_failed_member(vote, i);

        if (member == consensus->tree.self || bh_agree_tree_mark_failed(&consensus->tree, member)) {
            consensus->callbacks->failure_reported(consensus, member);
            changed = true;
        }
    }
    if (changed)
        bh_agree_tree_repair(&consensus->tree);
    return changed;
}

static void answer(struct bh_consensus *consensus, const struct bh_round *round, int to,
                   const struct bh_vote *message)
{
    if (message->kind != BH_VOTE_DECISION)
        consensus->callbacks->send(consensus, to, BH_PLANE_CONTROL, round->number, round->vote);
}

static void take_message(struct bh_consensus *consensus, struct bh_round *round, int from,
                         enum bh_plane plane, const struct bh_vote *vote)
{
    if (round->decided) {
        answer(consensus, round, from, vote);
    } else if (vote->kind == BH_VOTE_UP) {
        bh_vote_add(&round->vote, vote);
        bh_rank_set_add(&round->voters[plane], from);
        enter_view(&consensus->tree, round);
        if (round->view != 0 && vote->failure_count == (uint32_t)round->view)
            bh_rank_set_add(&round->current, from);
        advance(consensus, round);
    } else if (vote->kind == BH_VOTE_DECISION && round->started) {
        free(round->vote);
        round->vote = bh_memdup(vote, bh_vote_size(vote));
        decide(consensus, round);
    }
    /* A query needs no more: the failures in it have made its sender the parent. */
}

void bh_consensus_on_message(struct bh_consensus *consensus, int from, enum bh_plane plane,
                             uint64_t number, const struct bh_vote *vote)
{
    /* This member may have told a new parent that it is undecided; the decision of a failed member
     * must not change that. */
    if (bh_rank_set_has(&consensus->tree.failed, from) || number < consensus->floor)
        return;

    bool changed = learn_failures(consensus, vote);

    take_message(consensus, open_round(consensus, number), from, plane, vote);
    if (changed)
        advance_all(consensus);
}

void bh_consensus_on_failure(struct bh_consensus *consensus, int member)
{
    bh_assert(member >= 0 && member < consensus->tree.size && member != consensus->tree.self);
    if (bh_agree_tree_mark_failed(&consensus->tree, member)) {
        bh_agree_tree_repair(&consensus->tree);
        advance_all(consensus);
    }
}

bool bh_consensus_answer(struct bh_consensus *consensus, int from, uint64_t number,
                         const struct bh_vote *vote)
{
    pthread_mutex_lock(&consensus->mutex);

    const struct bh_round *round = find_round(consensus, number);
    bool done = is_decided(round) || number < consensus->floor;

    if (is_decided(round))
        answer(consensus, round, from, vote);
    pthread_mutex_unlock(&consensus->mutex);
    return done;
}

unsigned bh_consensus_rounds_held(const struct bh_consensus *consensus)
{
    return HASH_COUNT(consensus->rounds);
}

void bh_consensus_init(struct bh_consensus *consensus,
                       const struct bh_consensus_callbacks *callbacks, int size, int self,
                       int radix, struct bh_rank_set leaders)
{
    bh_assert(self >= 0 && self < size && radix > 0);
    *consensus = (struct bh_consensus){.callbacks = callbacks};
    bh_agree_tree_init(&consensus->tree, size, self, radix, leaders);
    pthread_mutex_init(&consensus->mutex, NULL);
}

void bh_consensus_destroy(struct bh_consensus *consensus)
{
    struct bh_round *round = consensus->rounds;

    HASH_CLEAR(hh, consensus->rounds);
    while (round != NULL) {
        struct bh_round *next = round->hh.next;

        free_round(round);
        round = next;
    }
    bh_agree_tree_destroy(&consensus->tree);
    pthread_mutex_destroy(&consensus->mutex);
}
