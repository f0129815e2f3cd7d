/* The end of a job that has lost ranks. Each case needs a job of its own. */
#include "scenario.h"

#include <signal.h>
#include <unistd.h>

static void finalize_with_traffic_to_the_dead(void)
{
    static char large[LARGE];
    MPI_Request request;
    MPI_Comm copy;

    CHECK_OK(MPI_Comm_dup(test_comm, &copy));
    CHECK_OK(MPI_Isend(large, test_rank == 0 ? 0 : LARGE, MPI_BYTE, 0, 0, copy, &request));
    CHECK_OK(MPI_Request_free(&request));
    lose(0);
    CHECK_EQ(acknowledge(1), 1);
    CHECK_OK(MPI_Comm_free(&copy));
    if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
}

static int clean_ups;

/* As a library does that ends with a collective. */
static int clean_up(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    return ++clean_ups % 2 == 1 ? MPI_Barrier(MPI_COMM_WORLD) : MPI_ERR_OTHER;
}

static void add_two_clean_ups(MPI_Comm comm)
{
    for (int i = 0, key; i < 2; i++) {
        CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL));
        CHECK_OK(MPI_Comm_set_attr(comm, key, NULL));
        CHECK_OK(MPI_Comm_free_keyval(&key));
    }
}

static void failed_clean_up_still_finishes(void)
{
    MPI_Comm copy;
    int finalized = 0;

    CHECK_OK(MPI_Comm_dup(test_comm, &copy));
    add_two_clean_ups(copy);
    add_two_clean_ups(MPI_COMM_SELF);
    add_two_clean_ups(MPI_COMM_WORLD);
    lose(0);
    CHECK_CLASS(MPI_Comm_free(&copy), PROC_FAILED);
    CHECK(copy == MPI_COMM_NULL && clean_ups == 2);
    CHECK_CLASS(MPI_Finalize(), PROC_FAILED);
    CHECK_OK(MPI_Finalized(&finalized));
    CHECK(finalized && clean_ups == 6);
    test_expect_death(); /* it cannot reach test_finalize */
    exit(0);
}

/* The others are inside MPI_Finalize, and never hear of the death as an error. */
static void death_while_others_finalize(void)
{
    doom(1);
}

static void abort_after_death(void)
{
    lose(0);
    meet();
    if (test_rank == 1)
        MPI_Abort(test_comm, 42);
    MPI_Recv(NULL, 0, MPI_BYTE, test_rank, 0, test_comm, MPI_STATUS_IGNORE);
    FAIL("the abort did not end this rank");
}

/* Rank 0 would compute for ever. */
static void default_handler_ends_the_job(void)
{
    CHECK_OK(MPI_Comm_set_errhandler(test_comm, MPI_ERRORS_ARE_FATAL));
    doom(2);
    if (test_rank == 0)
        test_await_own_death();
    MPI_Recv(NULL, 0, MPI_BYTE, 2, 0, test_comm, MPI_STATUS_IGNORE);
    FAIL("the receive returned");
}

static void leaving_without_finalize_is_a_death(void)
{
    meet();
    if (test_rank == 1) {
        test_expect_death();
        _exit(0);
    }
    CHECK_CLASS(MPI_Barrier(test_comm), PROC_FAILED);
}

static void frozen_rank_is_evicted(void)
{
    MPI_Comm shrunk;

    meet();
    if (test_rank == 0)
        test_freeze();
    CHECK_CLASS(MPI_Barrier(test_comm), PROC_FAILED);
    CHECK_OK(MPIX_Comm_shrink(test_comm, &shrunk));
    check_usable(shrunk, test_size - 1);
    CHECK_OK(MPI_Comm_free(&shrunk));
}

/* The launcher reads the first report only after its sender's eviction, and may then ignore it. */
static void first_to_handle_a_death_is_evicted(void)
{
    if (test_rank == 0)
        CHECK_EQ(kill(getppid(), SIGSTOP), 0);
    lose(2);
    if (test_rank == 1) {
        CHECK_EQ(acknowledge(1), 1);
        test_freeze();
    }
    test_await_death(test_comm, 1);
    CHECK_EQ(acknowledge(2), 2);
    CHECK_EQ(kill(getppid(), SIGCONT), 0);
}

static const struct test_case cases[] = {
    TEST_CASE(finalize_with_traffic_to_the_dead),
    TEST_CASE(failed_clean_up_still_finishes),
    TEST_CASE(death_while_others_finalize),
    TEST_CASE(abort_after_death),
    TEST_CASE(default_handler_ends_the_job),
    TEST_CASE(leaving_without_finalize_is_a_death),
    TEST_CASE(frozen_rank_is_evicted),
    TEST_CASE(first_to_handle_a_death_is_evicted),
};

TEST_MAIN(cases)
