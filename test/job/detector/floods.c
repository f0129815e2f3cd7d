/* A revoke reaches its communicator everywhere, and no other. */
#include "steps.h"

#include <signal.h>

/* Only the service threads of the ranks between the two can pass it on. */
static void crosses_ranks_that_are_outside_mpi(void)
{
    struct pids pids;
    sigset_t wake;
    int number;

    sigemptyset(&wake);
    sigaddset(&wake, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wake, NULL);
    pids = gather_pids();
    if (test_rank == 0) {
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    } else if (test_rank == 2) {
        test_await_revoke(test_comm);
        for (int rank = 0; rank < test_size; rank++)
            CHECK_EQ(kill(pids.of[rank], SIGUSR1), 0);
    }
    CHECK_EQ(sigwait(&wake, &number), 0);
    test_await_revoke(test_comm);
}

static void spares_other_communicators(void)
{
    MPI_Comm half, alone;
    int is_revoked;

    CHECK_OK(MPI_Comm_split(test_comm, test_rank % 2, 0, &half));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &alone));
    meet();
    if (test_rank == 0) {
        CHECK_OK(MPIX_Comm_revoke(half));
        CHECK_OK(MPIX_Comm_revoke(alone));
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    }
    /* One origin's revokes arrive in order. */
    test_await_revoke(test_comm);
    CHECK_OK(MPIX_Comm_is_revoked(half, &is_revoked));
    CHECK_EQ(is_revoked, test_rank % 2 == 0);
    CHECK_OK(MPIX_Comm_is_revoked(alone, &is_revoked));
    CHECK_EQ(is_revoked, test_rank == 0);
    CHECK_OK(MPI_Comm_free(&half));
    CHECK_OK(MPI_Comm_free(&alone));
}

/* More than the detector remembers, from all sides at once. */
static void burst_loses_none(void)
{
    static MPI_Comm copies[1500];

    for (size_t i = 0; i < TEST_COUNT_OF(copies); i++)
        CHECK_OK(MPI_Comm_dup(test_comm, &copies[i]));
    meet();
    for (size_t i = (size_t)test_rank; i < TEST_COUNT_OF(copies); i += (size_t)test_size)
        CHECK_OK(MPIX_Comm_revoke(copies[i]));
    for (size_t i = 0; i < TEST_COUNT_OF(copies); i++) {
        test_await_revoke(copies[i]);
        CHECK_OK(MPI_Comm_free(&copies[i]));
    }
}

/* Every neighbor of rank 0 dies. It revokes over links that are only then opened, and dies too. */
static void leaves_an_isolated_origin_before_it_dies(void)
{
    int neighbors[] = {1, 4, test_size - 4, test_size - 1}, size = test_size;

    meet();
    for (size_t i = 0; i < TEST_COUNT_OF(neighbors); i++)
        if (test_rank == neighbors[i])
            test_die();
    if (test_rank == 0) {
        for (size_t i = 0; i < TEST_COUNT_OF(neighbors); i++)
            test_await_death(test_comm, neighbors[i]);
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        test_die();
    }
    test_await_revoke(test_comm);
    check_survivors(size - 5);
}

static const struct test_case cases[] = {
    TEST_CASE(crosses_ranks_that_are_outside_mpi), TEST_CASE(spares_other_communicators),
    TEST_CASE_ON(2, burst_loses_none), TEST_CASE(leaves_an_isolated_origin_before_it_dies)};
TEST_MAIN_POOL(cases)
