/* What the agreement promises, judged from the ranks' records alone. */
#include "test/sim/agree/world.h"

#include <string.h>

static bool has_contributed(const struct bh_vote *decision, int rank)
{
    return !(decision->flags[rank / 32 % 2] >> rank % 32 & 1);
}

static bool are_equal(const struct bh_vote *a, const struct bh_vote *b)
{
    return a->failure_count == b->failure_count && memcmp(a, b, bh_vote_size(a)) == 0;
}

static const struct bh_vote *check_consistency(const struct world *world, int number)
{
    const struct bh_vote *first = NULL;

    for (int rank = 0; rank < world->plan.size; rank++) {
        const struct member *member = &world->members[rank];
        const struct bh_vote *decision = member->records[number].decision;

        if (!world_survives(world, rank))
            continue;
        SIM_CHECK(world->sim, decision != NULL, "%d hangs in round %d", rank, number);
        if (first == NULL)
            first = decision;
        SIM_CHECK(world->sim, are_equal(first, decision),
                  "%d decided round %d unlike a lower survivor", rank, number);
        for (uint32_t i = 0; i < decision->failure_count; i++)
            SIM_CHECK(world->sim, bh_rank_set_has(&member->log, bh_vote_failed_member(decision, i)),
                      "%d has not logged a failure that round %d lists", rank, number);
    }
    return first;
}

static void check_failures(const struct world *world, int number, const struct bh_vote *decision,
                           uint64_t acknowledged_by_all)
{
    for (uint32_t i = 0; i < decision->failure_count; i++) {
        int failed_rank = bh_vote_failed_member(decision, i);

        SIM_CHECK(world->sim, !world_survives(world, failed_rank), "round %d lists %d, which lives",
                  number, failed_rank);
        SIM_CHECK(world->sim,
                  bh_vote_is_acknowledged(decision, i) == (acknowledged_by_all >> failed_rank & 1),
                  "round %d is wrong on whether all acknowledged %d", number, failed_rank);
    }
}

/* The decision is exactly the sum of its contributors' votes, and lists everybody else. */
static void check_validity(const struct world *world, int number, const struct bh_vote *decision)
{
    uint64_t proposal = 0, acknowledged_by_all = UINT64_MAX;

    for (int rank = 0; rank < world->plan.size; rank++) {
        const struct record *record = &world->members[rank].records[number];
        uint64_t acknowledged = 0;

        if (!has_contributed(decision, rank)) {
            SIM_CHECK(world->sim, bh_vote_lists(decision, rank),
                      "round %d neither counts nor lists %d", number, rank);
            continue;
        }
        SIM_CHECK(world->sim, record->started, "round %d invents a vote of %d", number, rank);
        for (int i = 0; i < record->known_failed.count; i++)
            SIM_CHECK(world->sim, bh_vote_lists(decision, record->known_failed.at[i]),
                      "round %d omits a failure that %d knew of", number, rank);
        for (int i = 0; i < record->acknowledged.count; i++)
            acknowledged |= UINT64_C(1) << record->acknowledged.at[i];
        acknowledged_by_all &= acknowledged;
        proposal = BH_MAX(proposal, record->proposal);
    }
    SIM_CHECK(world->sim, decision->proposal == proposal, "round %d has the wrong proposal",
              number);
    check_failures(world, number, decision, acknowledged_by_all);
}

/* Whatever a failed rank decides counts every survivor. If that is not their decision, theirs lists
 * the rank. */
static void check_losers(const struct world *world, int number, const struct bh_vote *decision)
{
    for (int rank = 0; rank < world->plan.size; rank++) {
        const struct record *record = &world->members[rank].records[number];

        if (!record->is_decided_alive || are_equal(record->decision, decision))
            continue;
        SIM_CHECK(world->sim, bh_vote_lists(decision, rank),
                  "%d decided round %d otherwise, and is not listed", rank, number);
        for (int other = 0; other < world->plan.size; other++)
            SIM_CHECK(world->sim,
                      !world_survives(world, other) || has_contributed(record->decision, other),
                      "%d decided round %d without %d", rank, number, other);
    }
}

/* Without overlap, the last round shows that all have decided the ones before it. */
static void check_memory(const struct world *world)
{
    for (int rank = 0; rank < world->plan.size && world->plan.window == 1; rank++) {
        unsigned held = bh_consensus_rounds_held(&world->members[rank].consensus);

        SIM_CHECK(world->sim, !world_survives(world, rank) || held == 1, "%d still holds %u rounds",
                  rank, held);
    }
}

void world_check(const struct world *world)
{
    for (int number = 0; number < world->plan.rounds; number++) {
        const struct bh_vote *decision = check_consistency(world, number);

        /* The flags tell only 64 contributors apart. */
        if (decision != NULL && world->plan.size <= 64) {
            check_validity(world, number, decision);
            check_losers(world, number, decision);
        }
    }
    check_memory(world);
}
