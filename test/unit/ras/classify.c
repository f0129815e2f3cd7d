/* Which ranks each finding names, and what is no finding at all. */
#include "test/unit/expect.h"
#include "test/unit/ras/fixture.h"

#define FINDS(fixture, findings) EXPECT_TEXT(fixture_classify(fixture).text, findings)
#define RANKS(...) ((const int[]){__VA_ARGS__, -1})

static void skew_is_no_finding(struct fixture *fixture)
{
    FINDS(fixture, "");
    EXPECT(fixture->report->health[0].errors == 0);
    fixture->ranks[1].world.steps += 3;
    fixture->ranks[2].world.steps += 1000;
    fixture_enter(fixture, 3, BH_COLL_ALLREDUCE, -1, 8, 1.9);
    fixture->ranks[4].lacks_world = true;
    fixture->ranks[5].world.revoked = true;
    fixture->ranks[6].answer.status = BH_RAS_INIT;
    FINDS(fixture, "");
    EXPECT(fixture->report->health[0].errors == 1U << BH_RAS_MISMATCH);
}

static void those_behind_are_stragglers(struct fixture *fixture)
{
    fixture_barrier_without(fixture, RANKS(2, 6));
    FINDS(fixture, "straggler 2 6");
    fixture_wait(fixture, 2, BH_RAS_RECEIVE, 6, 0.6);
    FINDS(fixture, "straggler 6");
}

static void a_majority_can_be_behind(struct fixture *fixture)
{
    fixture_enter(fixture, 0, BH_COLL_BARRIER, -1, -1, 3);
    FINDS(fixture, "straggler 1 2 3 4 5 6 7");
}

static void the_root_cause_is_at_the_end_of_a_chain(struct fixture *fixture)
{
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, 1, 5);
    fixture_wait(fixture, 1, BH_RAS_SEND, 2, 1);
    FINDS(fixture, "straggler 2");
    EXPECT(fixture->report->findings[0].waited == 5 * BH_SECOND);
}

static void a_broadcast_waits_for_its_root_alone(struct fixture *fixture)
{
    for (int rank = 0; rank < 6; rank++)
        fixture_enter(fixture, rank, BH_COLL_BCAST, 6, 8, 3);
    FINDS(fixture, "straggler 6");
}

static void a_started_collective_waits_for_its_peer(struct fixture *fixture)
{
    for (int rank = 0; rank < fixture->size; rank++)
        fixture_enter(fixture, rank, BH_COLL_BARRIER, -1, -1, rank == 5 ? 0 : 3);
    FINDS(fixture, "straggler 5");
}

static void an_agreement_waits_for_the_living(struct fixture *fixture)
{
    for (int rank = 2; rank < fixture->size; rank++)
        fixture_wait(fixture, rank, BH_RAS_AGREEMENT, FIXTURE_ANY, 3);
    fixture->ranks[0].state = BH_RAS_DEAD;
    FINDS(fixture, "dead 0; straggler 1");
    fixture->ranks[0].is_handled = true;
    FINDS(fixture, "straggler 1");
}

static void a_wildcard_names_only_a_sole_candidate(struct fixture *fixture)
{
    for (int rank = 0; rank < 6; rank++)
        fixture_wait(fixture, rank, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    FINDS(fixture, "");
    fixture_wait(fixture, 6, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    FINDS(fixture, "straggler 7");
    fixture_wait(fixture, 7, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    FINDS(fixture, "deadlock 0 1 2 3 4 5 6 7");
}

static void a_wildcard_misses_the_finalized_senders(struct fixture *fixture)
{
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    for (int rank = 5; rank < fixture->size; rank++)
        fixture->ranks[rank].answer.status = BH_RAS_FINALIZE;
    FINDS(fixture, "");
    for (int rank = 1; rank < 4; rank++)
        fixture_wait(fixture, rank, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    FINDS(fixture, "straggler 4");
    fixture_wait(fixture, 4, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    FINDS(fixture, "status_mismatch 5 6 7");
}

static void a_wildcard_hears_only_the_remote_group(struct fixture *fixture)
{
    fixture->first_group_size = 7;
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    FINDS(fixture, "straggler 7");
}

static void any_of_two_needs_both_stuck(struct fixture *fixture)
{
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, 1, 3);
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, 2, 3);
    fixture_wait(fixture, 1, BH_RAS_RECEIVE, 0, 3);
    FINDS(fixture, "deadlock 0 1; straggler 2");
    fixture->ranks[0].blocked.needs_all = false;
    FINDS(fixture, "straggler 2");
    fixture_wait(fixture, 2, BH_RAS_RECEIVE, 0, 3);
    FINDS(fixture, "deadlock 0 1 2");
    fixture->ranks[0].blocked.truncated = true;
    FINDS(fixture, "");
}

static void a_deadlock_leaves_out_ranks_outside_the_cycle(struct fixture *fixture)
{
    fixture_barrier_without(fixture, RANKS(1, 2, 3, 4, 5));
    fixture_wait(fixture, 1, BH_RAS_SEND, 2, 3);
    fixture_wait(fixture, 2, BH_RAS_SEND, 1, 3);
    fixture_wait(fixture, 3, BH_RAS_RECEIVE, 1, 3);
    fixture_wait(fixture, 4, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    fixture_wait(fixture, 5, BH_RAS_RECEIVE, 5, 3);
    FINDS(fixture, "deadlock 1 2; deadlock 5");
}

static void a_deadlock_passes_through_a_collective(struct fixture *fixture)
{
    fixture_barrier_without(fixture, RANKS(0));
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, 4, 1);
    FINDS(fixture, "");
    fixture->ranks[0].blocked.waited = 3 * BH_SECOND;
    FINDS(fixture, "deadlock 0 4");
}

static void the_minority_call_is_the_root_cause(struct fixture *fixture)
{
    for (int rank = 0; rank < fixture->size; rank++)
        fixture_enter(fixture, rank, BH_COLL_BCAST, 0, 64, 3);
    fixture->ranks[0].last.root = 1;
    FINDS(fixture, "collective_mismatch 0");
    EXPECT_TEXT(fixture->report->findings[0].message,
                "rank 0 called MPI_Bcast (root 1, 64 bytes) where 7 ranks (1-7) called MPI_Bcast "
                "(root 0, 64 bytes), as collective 21 on MPI_COMM_WORLD");
    fixture->ranks[3].last.size = 8;
    fixture->ranks[5].last.kind = BH_COLL_REDUCE;
    fixture->ranks[5].world.steps += 2;
    FINDS(fixture, "collective_mismatch 0 3 5");
}

static void a_tie_clears_nobody(struct fixture *fixture)
{
    fixture_enter(fixture, 1, BH_COLL_BARRIER, -1, -1, 0.1);
    fixture_enter(fixture, 2, BH_COLL_BCAST, 0, 4, 0.1);
    FINDS(fixture, "collective_mismatch 1 2");
}

static void those_past_the_step_vote_by_their_counts(struct fixture *fixture)
{
    fixture_enter(fixture, 0, BH_COLL_ALLREDUCE, -1, 8, 3);
    fixture_enter(fixture, 3, BH_COLL_BCAST, 0, 4, 3);
    FINDS(fixture, "collective_mismatch 0 3");
    fixture->ranks[5].world.steps += 20;
    FINDS(fixture, "collective_mismatch 3");
}

static void an_agreement_is_no_match_for_a_collective(struct fixture *fixture)
{
    fixture_barrier_without(fixture, RANKS(2));
    fixture_wait(fixture, 2, BH_RAS_AGREEMENT, FIXTURE_ANY, 1);
    FINDS(fixture, "");
    fixture->ranks[2].blocked.waited = 3 * BH_SECOND;
    FINDS(fixture, "collective_mismatch 2");
    EXPECT_TEXT(fixture->report->findings[0].message,
                "rank 2 called MPIX_Comm_agree where 7 ranks (0-1, 3-7) called MPI_Barrier, on "
                "MPI_COMM_WORLD");
}

static void an_old_mismatch_shows_in_the_counters(struct fixture *fixture)
{
    for (int rank = 0; rank < fixture->size; rank++) {
        fixture_enter(fixture, rank, rank == 6 ? BH_COLL_SCAN : BH_COLL_EXSCAN, -1, 8, 0);
        fixture->ranks[rank].forgets_calls = true;
    }
    FINDS(fixture, "collective_mismatch 6");
    fixture->ranks[6].world.settled = false;
    FINDS(fixture, "");
}

static void finalizing_is_a_finding_only_when_awaited(struct fixture *fixture)
{
    fixture->ranks[3].answer.status = BH_RAS_FINALIZE;
    fixture->ranks[3].answer.finalizing_for = 9 * BH_SECOND;
    FINDS(fixture, "");
    fixture_barrier_without(fixture, RANKS(3));
    FINDS(fixture, "status_mismatch 3");
}

static void the_last_to_finalize_are_behind(struct fixture *fixture)
{
    for (int rank = 1; rank < fixture->size; rank++)
        fixture->ranks[rank].answer.status = BH_RAS_FINALIZE;
    FINDS(fixture, "");
    for (int rank = 1; rank < fixture->size; rank++)
        fixture->ranks[rank].answer.finalizing_for = 3 * BH_SECOND;
    FINDS(fixture, "status_mismatch 0");
}

static void a_freed_communicator_is_missed_only_directly(struct fixture *fixture)
{
    fixture_barrier_without(fixture, RANKS(2, 5));
    fixture->ranks[2].lacks_world = true;
    FINDS(fixture, "straggler 5");
    fixture_enter(fixture, 5, BH_COLL_BARRIER, -1, -1, 3);
    FINDS(fixture, "status_mismatch 2");
}

static void a_silent_rank_is_no_straggler(struct fixture *fixture)
{
    fixture_barrier_without(fixture, RANKS(4));
    fixture->ranks[4].state = BH_RAS_SILENT;
    fixture->ranks[1].error = fixture->ranks[6].error = "the GPU is lost";
    FINDS(fixture, "unresponsive 4; error 1 6");
    EXPECT(fixture->report->health[0].errors == (1U << BH_RAS_INCOMPLETE | 1U << BH_RAS_ERRORED));
}

static uint64_t draw(uint64_t *seed, uint64_t bound)
{
    ++*seed;
    return bh_hash(0, seed, sizeof *seed) % bound;
}

/* Each rank waits for at most one other, so walking from it finds the culprit. */
static void agrees_with_walking(uint64_t seed)
{
    enum {
        SIZE = 12
    };
    struct fixture fixture = fixture_make(SIZE, 4);
    int next[SIZE], wanted[SIZE] = {0}, found[SIZE] = {0};

    for (int rank = 0; rank < SIZE; rank++) {
        next[rank] = draw(&seed, 4) == 0 ? -1 : (int)draw(&seed, SIZE);
        if (next[rank] >= 0)
            fixture_wait(&fixture, rank, BH_RAS_RECEIVE, next[rank], 3);
    }
    for (int rank = 0; rank < SIZE; rank++) {
        for (int at = next[rank], steps = 0; at >= 0 && steps < SIZE; at = next[at], steps++) {
            if (next[at] < 0)
                wanted[at] = BH_RAS_FOUND_STRAGGLER;
            if (at == rank)
                wanted[at] = BH_RAS_FOUND_DEADLOCK;
        }
    }
    fixture_classify(&fixture);
    for (int i = 0; i < fixture.report->finding_count; i++)
        for (int j = 0; j < fixture.report->findings[i].culprits.count; j++)
            found[fixture.report->findings[i].culprits.at[j]] +=
                (int)fixture.report->findings[i].kind;
    EXPECT(memcmp(wanted, found, sizeof wanted) == 0);
    fixture_free(&fixture);
}

/* Deep enough to overflow the stack of a recursive search. */
static void finds_a_long_cycle(void)
{
    struct fixture fixture = fixture_make(100000, 64);

    for (int rank = 0; rank < fixture.size; rank++)
        fixture_wait(&fixture, rank, BH_RAS_SEND, (rank + 1) % fixture.size, 3);
    EXPECT(count_lines(fixture_render(&fixture, (struct bh_ras_style){0})) <= 24);
    EXPECT_IN(fixture.text, "deadlock: 100000 ranks (0-99999) wait for each other");
    fixture_free(&fixture);
}

int main(void)
{
    static void (*const cases[])(struct fixture *) = {skew_is_no_finding,
                                                      those_behind_are_stragglers,
                                                      a_majority_can_be_behind,
                                                      the_root_cause_is_at_the_end_of_a_chain,
                                                      a_broadcast_waits_for_its_root_alone,
                                                      a_started_collective_waits_for_its_peer,
                                                      an_agreement_waits_for_the_living,
                                                      a_wildcard_names_only_a_sole_candidate,
                                                      a_wildcard_misses_the_finalized_senders,
                                                      a_wildcard_hears_only_the_remote_group,
                                                      any_of_two_needs_both_stuck,
                                                      a_deadlock_leaves_out_ranks_outside_the_cycle,
                                                      a_deadlock_passes_through_a_collective,
                                                      the_minority_call_is_the_root_cause,
                                                      a_tie_clears_nobody,
                                                      those_past_the_step_vote_by_their_counts,
                                                      an_agreement_is_no_match_for_a_collective,
                                                      an_old_mismatch_shows_in_the_counters,
                                                      finalizing_is_a_finding_only_when_awaited,
                                                      the_last_to_finalize_are_behind,
                                                      a_freed_communicator_is_missed_only_directly,
                                                      a_silent_rank_is_no_straggler};

    for (size_t i = 0; i < BH_COUNT_OF(cases); i++) {
        struct fixture fixture = fixture_make(8, 4);

        cases[i](&fixture);
        fixture_free(&fixture);
    }
    for (uint64_t seed = 0; seed < 500; seed++)
        agrees_with_walking(seed << 32);
    finds_a_long_cycle();
    return 0;
}
