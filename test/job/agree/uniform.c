/* The hints mpi_error_range and mpi_error_uniform. */
#include "alike.h"

#include <signal.h>

static void hint(MPI_Comm comm, const char *key, const char *value)
{
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, key, value));
    CHECK_OK(MPI_Comm_set_info(comm, info));
    CHECK_OK(MPI_Info_free(&info));
}

static bool is_revoked(MPI_Comm comm)
{
    int revoked;

    CHECK_OK(MPIX_Comm_is_revoked(comm, &revoked));
    return revoked;
}

/* Rank 3 dies. It is in test_comm and `whole`, and outside the others. */
static void range_decides_what_a_failure_revokes(void)
{
    static const char *const ranges[] = {"operation", "group", "universe", "global", "galaxy"};
    MPI_Comm parts[TEST_COUNT_OF(ranges)], whole;
    int value;

    CHECK_OK(MPI_Comm_dup(test_comm, &whole));
    hint(whole, "mpi_error_range", "operation");
    hint(test_comm, "mpi_error_range", "group");
    for (size_t i = 0; i < TEST_COUNT_OF(ranges); i++) {
        CHECK_OK(MPI_Comm_split(test_comm, test_rank == 3, 0, &parts[i]));
        hint(parts[i], "mpi_error_range", ranges[i]);
    }
    doom(3);
    CHECK_CLASS(MPI_Recv(&value, 1, MPI_INT, (test_rank + 1) % 3, 0, test_comm, MPI_STATUS_IGNORE),
                REVOKED);
    test_await_death(test_comm, 3);
    for (size_t i = 0; i < TEST_COUNT_OF(ranges); i++) {
        CHECK_CLASS(MPI_Barrier(parts[i]), i == 2 || i == 3 ? REVOKED : MPI_SUCCESS);
        CHECK_OK(MPI_Comm_free(&parts[i]));
    }
    CHECK(!is_revoked(whole));
    meet();
    hint(whole, "mpi_error_range", "group");
    CHECK(is_revoked(whole));
    CHECK_OK(MPI_Comm_free(&whole));
}

static void uniform_collectives_still_work(void)
{
    MPI_Request requests[2];
    MPI_Comm copy;
    int values[2] = {test_rank, test_rank};

    hint(test_comm, "mpi_error_uniform", "coll");
    check_usable(test_comm, test_size);
    CHECK_OK(MPI_Ibcast(&values[0], 1, MPI_INT, 1, test_comm, &requests[0]));
    /* Agreements of the application need not keep in step with its collectives. */
    if (test_rank % 2)
        meet();
    CHECK_OK(MPI_Ibcast(&values[1], 1, MPI_INT, 2, test_comm, &requests[1]));
    if (test_rank % 2 == 0)
        meet();
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK(values[0] == 1 && values[1] == 2);
    CHECK_OK(MPI_Comm_dup(test_comm, &copy));
    check_usable(copy, test_size);
    CHECK_OK(MPI_Comm_free(&copy));
}

/* On its own, a broadcast succeeds at its root whoever is about to die. */
static void broadcast_fails_everywhere(void)
{
    int value = 0;

    hint(test_comm, "mpi_error_uniform", "coll");
    doom(3);
    CHECK_CLASS(MPI_Bcast(&value, 1, MPI_INT, 0, test_comm), PROC_FAILED);
    CHECK(test_is_failed(test_comm, 3));
}

static void local_error_fails_everywhere(void)
{
    int values[2] = {0};

    hint(test_comm, "mpi_error_uniform", "coll");
    CHECK_CLASS(MPI_Bcast(values, test_rank == 1 ? 1 : 2, MPI_INT, 0, test_comm),
                test_rank == 1 ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER);
    check_usable(test_comm, test_size);
}

/* The hint comes with the constructor here. */
static void persistent_round_fails_everywhere(void)
{
    MPI_Request request;
    MPI_Comm comm;
    MPI_Info info;
    int value = test_rank;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_error_uniform", "coll"));
    CHECK_OK(MPI_Comm_dup_with_info(test_comm, info, &comm));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Bcast_init(&value, 1, MPI_INT, 1, comm, MPI_INFO_NULL, &request));
    CHECK_OK(MPI_Start(&request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(value, 1);
    doom(2);
    CHECK_OK(MPI_Start(&request));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), PROC_FAILED);
    CHECK_OK(MPI_Request_free(&request));
    CHECK_OK(MPI_Comm_free(&comm));
}

/* The revoker enters none of the broadcasts, which the others finish without it. */
static void revoke_ends_the_wait_for_an_outcome(void)
{
    MPI_Request requests[3];
    int values[3] = {0};

    hint(test_comm, "mpi_error_uniform", "coll");
    if (test_rank == 3) {
        let_others_block();
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    } else {
        for (int i = 0; i <= test_rank; i++)
            CHECK_OK(MPI_Ibcast(&values[i], 1, MPI_INT, 2, test_comm, &requests[i]));
        for (int i = test_rank; i >= 0; i--)
            CHECK_CLASS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), REVOKED);
    }
    CHECK(is_revoked(test_comm));
    shrink();
    check_usable(test_comm, 4);
}

static int try_broadcast(void)
{
    int value = 0;

    return MPI_Bcast(&value, 1, MPI_INT, 0, test_comm);
}

static int try_dup(void)
{
    MPI_Comm copy = MPI_COMM_NULL;
    int error = MPI_Comm_dup(test_comm, &copy);

    CHECK_EQ(copy != MPI_COMM_NULL, error == MPI_SUCCESS);
    if (error == MPI_SUCCESS)
        CHECK_OK(MPI_Comm_free(&copy));
    return error;
}

/* A timer kills a rank; each survivor revokes at its first error, and all count alike. */
static void count_successes(const char *uniformity, int (*attempt)(void), int failing)
{
    int successes = 0;

    hint(test_comm, "mpi_error_uniform", uniformity);
    if (test_rank == failing)
        test_signal_after(SIGKILL, 2e-3);
    while (attempt() == MPI_SUCCESS)
        successes++;
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    check_alike(test_comm, successes);
}

static void broadcasts_succeed_alike(void)
{
    count_successes("coll", try_broadcast, 0);
}

static void creations_succeed_alike(void)
{
    count_successes("create", try_dup, 2);
}

static void constructions_succeed_alike(void)
{
    count_successes("construct", try_dup, 0);
}

/* The root would wait forever if its broadcast needed an agreement. */
static void create_leaves_collectives_alone(void)
{
    hint(test_comm, "mpi_error_uniform", "create");
    if (test_rank == 1)
        receive_int(0, 0);
    CHECK_OK(try_broadcast());
    if (test_rank == 0)
        send_int(0, 1, 0);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(4, range_decides_what_a_failure_revokes),
    TEST_CASE_ON(4, uniform_collectives_still_work),
    TEST_CASE_ON(4, broadcast_fails_everywhere),
    TEST_CASE_ON(3, persistent_round_fails_everywhere),
    TEST_CASE_ON(2, local_error_fails_everywhere),
    TEST_CASE_ON(4, revoke_ends_the_wait_for_an_outcome),
    TEST_CASE(broadcasts_succeed_alike),
    TEST_CASE(creations_succeed_alike),
    TEST_CASE(constructions_succeed_alike),
    TEST_CASE_ON(2, create_leaves_collectives_alone),
};
TEST_MAIN_POOL(cases)
