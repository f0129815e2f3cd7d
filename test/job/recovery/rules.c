/* The calls of bulkhead.h, one rule at a time. */
#include "fixture.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void commit_is_uniform(void)
{
    int found = 1;

    start((struct bulkhead_options){0});
    CHECK_OK(bulkhead_restore(team, &found));
    CHECK(!found && team->repairs == 0 && !team->is_new && team->origin == test_rank);
    CHECK_OK(bulkhead_commit(team, true));
    /* The rank that fails releases those that wait for it. */
    if (team->rank != 1)
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, team->comm, MPI_STATUS_IGNORE),
                    MPIX_ERR_REVOKED);
    CHECK_CLASS(bulkhead_commit(team, team->rank != 1), MPIX_ERR_REVOKED);
    CHECK_CLASS(bulkhead_save(team), MPIX_ERR_REVOKED);
    CHECK_OK(bulkhead_repair(team));
    CHECK(team->size == test_size && team->lost_count == 0 && team->repairs == 1);
    /* One rank may go straight to the repair. */
    if (team->rank != 0)
        CHECK_CLASS(bulkhead_commit(team, true), MPIX_ERR_REVOKED);
    CHECK_OK(bulkhead_repair(team));
    CHECK_OK(MPI_Barrier(team->comm));
    CHECK_OK(bulkhead_finish(&team));
    CHECK(team == NULL);
}

static void derived_communicators_are_revoked(void)
{
    MPI_Comm copy, half, other;

    start((struct bulkhead_options){0});
    CHECK_OK(MPI_Comm_dup(test_comm, &other));
    CHECK_OK(MPI_Comm_dup(team->comm, &copy));
    CHECK_OK(MPI_Comm_split(copy, team->rank > 0, 0, &half));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(bulkhead_commit(team, true));
    /* Rank 0, which fails, is no member of the half in which the others wait. */
    if (team->rank > 0)
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, half, MPI_STATUS_IGNORE),
                    MPIX_ERR_REVOKED);
    CHECK_CLASS(bulkhead_commit(team, false), MPIX_ERR_REVOKED);
    CHECK_OK(bulkhead_repair(team));
    CHECK_OK(MPI_Barrier(other));
    CHECK_OK(MPI_Comm_dup(team->comm, &copy));
    CHECK_OK(bulkhead_finish(&team));
    CHECK_OK(MPI_Barrier(copy));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Comm_free(&half));
    CHECK_OK(MPI_Comm_free(&other));
}

static void shrink_and_fetch(void)
{
    unsigned char *whole = test_alloc_pattern(BYTES, 5), *share = test_alloc(BYTES);
    size_t size;

    start((struct bulkhead_options){0});
    CHECK_OK(bulkhead_protect_slice(team, SHARED, whole + team->rank * BYTES / 4, BYTES / 4,
                                    team->rank * BYTES / 4));
    save_generation(1);
    lose(1 << 0 | 1 << 2);
    CHECK_OK(bulkhead_repair(team));
    CHECK(team->size == 2 && team->origin == test_rank && team->rank == test_rank / 2);
    CHECK(team->lost_count == 2 && team->lost[0] == 0 && team->lost[1] == 2);
    CHECK_OK(bulkhead_protect_slice(team, SHARED, share, BYTES - 11, (size_t)team->rank * 11));
    restore_generation(1);
    CHECK(memcmp(share, whole + (size_t)team->rank * 11, BYTES - 11) == 0);

    /* The restore has made new replicas, so the last rank alone still has everything. */
    lose(1 << 1);
    CHECK_OK(bulkhead_repair(team));
    for (int origin = 0; origin < 4; origin++) {
        CHECK_OK(bulkhead_saved_size(team, origin, PRIVATE, &size));
        CHECK_EQ(size, BYTES);
        CHECK_OK(bulkhead_fetch(team, origin, PRIVATE, share, size));
        CHECK_PATTERN(share, BYTES, 100 + origin);
    }
    CHECK_OK(bulkhead_finish(&team));
    free(whole);
    free(share);
}

static void failed_save_keeps_the_last(void)
{
    start((struct bulkhead_options){0});
    save_generation(1);
    if (team->rank == 2)
        test_die();
    test_fill(own, sizeof own, 999);
    CHECK_CLASS(bulkhead_save(team), MPIX_ERR_PROC_FAILED);
    CHECK_OK(bulkhead_repair(team));
    restore_generation(1);
    CHECK_OK(bulkhead_finish(&team));
}

static void spare_takes_the_rank(void)
{
    /* Of the three spares the first dies asleep, the second is used, and the third is not. */
    if (test_rank == 3)
        test_signal_after(SIGKILL, 0.002);
    if (!start((struct bulkhead_options){.policy = BULKHEAD_SPARES, .spares = 3})) {
        CHECK_EQ(test_rank, 5);
        return;
    }
    if (!team->is_new) {
        test_await_death(test_comm, 3);
        save_generation(1);
        lose(1 << 0);
        CHECK_OK(bulkhead_repair(team));
    }
    CHECK(team->size == 3 && team->spares == 1 && team->lost_count == 1 && team->lost[0] == 0);
    CHECK(team->is_new == (test_rank == 4) && team->rank == (team->is_new ? 0 : test_rank));
    restore_generation(1);
    CHECK_OK(bulkhead_finish(&team));
}

static void run_out_of_spares(enum bulkhead_policy fallback)
{
    if (!start((struct bulkhead_options){BULKHEAD_SPARES, fallback, .spares = 1})) {
        FAIL("the spare was not used");
    }
    if (!team->is_new) {
        lose(1 << 1);
        CHECK_OK(bulkhead_repair(team));
    }
    lose(1 << 0);
    CHECK_CLASS(bulkhead_repair(team),
                fallback == BULKHEAD_SHRINK ? MPI_SUCCESS : BULKHEAD_ERR_NO_REPLACEMENT);
    CHECK_EQ(team->size, fallback == BULKHEAD_SHRINK ? 1 : 2);
    CHECK_OK(bulkhead_finish(&team));
}

static void fall_back_to_shrink(void)
{
    run_out_of_spares(BULKHEAD_SHRINK);
}

static void give_up(void)
{
    run_out_of_spares(BULKHEAD_DEFAULT);
}

static void all_replicas_are_lost(void)
{
    int found = 1;

    start((struct bulkhead_options){BULKHEAD_SPARES, .spares = 2});
    if (!team->is_new) {
        save_generation(1);
        lose(1 << 1 | 1 << 2);
        CHECK_OK(bulkhead_repair(team));
    }
    test_fill(own, sizeof own, 3);
    CHECK_CLASS(bulkhead_restore(team, &found), BULKHEAD_ERR_DATA_LOST);
    CHECK_PATTERN(own, sizeof own, 3);
    CHECK(!found);
    CHECK_CLASS(bulkhead_repair(team), BULKHEAD_ERR_DATA_LOST);
    CHECK_OK(bulkhead_forget(team));
    CHECK_OK(bulkhead_restore(team, &found));
    CHECK(!found);
    save_generation(2);
    restore_generation(2);
    CHECK_OK(bulkhead_finish(&team));
}

static void three_replicas_outlive_two_neighbors(void)
{
    start((struct bulkhead_options){BULKHEAD_SPARES, .spares = 2, .copies = 3});
    if (!team->is_new) {
        save_generation(1);
        lose(1 << 1 | 1 << 2);
        CHECK_OK(bulkhead_repair(team));
    }
    restore_generation(1);
    CHECK_OK(bulkhead_finish(&team));
}

static void forget_is_uniform(void)
{
    start((struct bulkhead_options){0});
    save_generation(1);
    /* Rank 1 has left its step before the call. */
    CHECK_CLASS(team->rank == 1 ? bulkhead_commit(team, false) : bulkhead_forget(team),
                MPIX_ERR_REVOKED);
    CHECK_OK(bulkhead_repair(team));
    restore_generation(1);
    CHECK_OK(bulkhead_finish(&team));
}

static void fetch_of_nothing(void)
{
    size_t size = 1;

    start((struct bulkhead_options){0});
    save_generation(1);
    CHECK_OK(bulkhead_saved_size(team, 1, SHARED, &size));
    CHECK_EQ(size, 0);
    CHECK_OK(bulkhead_fetch(team, 1, SHARED, NULL, size));
    CHECK_CLASS(bulkhead_fetch(team, 1, PRIVATE, team->rank == 0 ? NULL : own, BYTES), MPI_ERR_ARG);
    CHECK_OK(bulkhead_finish(&team));
}

static void only_a_spare_is_left(void)
{
    int found;

    start((struct bulkhead_options){BULKHEAD_SPARES, .spares = 1});
    if (!team->is_new) {
        save_generation(1);
        test_die();
    }
    CHECK_CLASS(bulkhead_restore(team, &found), BULKHEAD_ERR_DATA_LOST);
    CHECK_OK(bulkhead_finish(&team));
}

static void reject_difference(const struct bulkhead_options *of_rank_1, const char *expected)
{
    char text[MPI_MAX_ERROR_STRING];
    int error = bulkhead_start(test_comm, test_rank == 1 ? of_rank_1 : NULL, &team), length;

    CHECK_CLASS(error, MPI_ERR_ARG);
    CHECK_OK(MPI_Error_string(error, text, &length));
    CHECK(team == NULL && strstr(text, expected) != NULL);
}

static void bad_arguments(void)
{
    const struct bulkhead_options bad[] = {{.policy = 9},
                                           {.spares = 1},
                                           {BULKHEAD_SPARES, .spares = 2},
                                           {BULKHEAD_SPARES, BULKHEAD_SPARES},
                                           {.copies = -1},
                                           {.reserved = {1}}};
    int found;

    for (size_t i = 0; i < TEST_COUNT_OF(bad); i++)
        CHECK_CLASS(bulkhead_start(test_comm, &bad[i], &team), MPI_ERR_ARG);
    for (size_t i = 0; i < TEST_COUNT_OF(bad); i++)
        reject_difference(&bad[i], "at another");
    reject_difference(&(struct bulkhead_options){.copies = 3}, "`copies` is 2 at one rank and 3");
    reject_difference(&(struct bulkhead_options){BULKHEAD_SPARES, .spares = 1}, "`policy`");
    CHECK_CLASS(bulkhead_start(MPI_COMM_NULL, NULL, &team), MPI_ERR_COMM);
    CHECK_CLASS(bulkhead_save(NULL), MPI_ERR_ARG);
    start((struct bulkhead_options){0});
    CHECK_CLASS(bulkhead_protect(team, 1, NULL, 1), MPI_ERR_BUFFER);
    save_generation(1);
    /* One rank's mistake is every rank's error. */
    if (team->rank == 1)
        CHECK_OK(bulkhead_protect(team, PRIVATE, own, 1));
    CHECK_CLASS(bulkhead_restore(team, &found), MPI_ERR_ARG);
    CHECK_OK(bulkhead_finish(&team));
}

static const struct test_case cases[] = {
    TEST_CASE_ON(3, commit_is_uniform),     TEST_CASE_ON(3, derived_communicators_are_revoked),
    TEST_CASE_ON(2, bad_arguments),         TEST_CASE_ON(3, forget_is_uniform),
    TEST_CASE_ON(2, fetch_of_nothing),      TEST_CASE_ON(6, spare_takes_the_rank),
    TEST_CASE_ON(6, all_replicas_are_lost), TEST_CASE_ON(6, three_replicas_outlive_two_neighbors),
    TEST_CASE_ON(4, shrink_and_fetch),      TEST_CASE_ON(3, failed_save_keeps_the_last),
    TEST_CASE_ON(3, fall_back_to_shrink),   TEST_CASE_ON(3, give_up),
    TEST_CASE_ON(2, only_a_spare_is_left)};
TEST_MAIN_POOL(cases)
