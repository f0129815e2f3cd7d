/* Partitioned sends from rank 0 to rank 1. */
#include "check.h"

#include <stdlib.h>

static MPI_Request init(void *buffer, int partitions, int count, MPI_Datatype type, int tag)
{
    MPI_Request request;

    CHECK_OK(test_rank == 0 ? MPI_Psend_init(buffer, partitions, count, type, 1, tag, test_comm,
                                             MPI_INFO_NULL, &request)
                            : MPI_Precv_init(buffer, partitions, count, type, 0, tag, test_comm,
                                             MPI_INFO_NULL, &request));
    return request;
}

static bool has_arrived(MPI_Request request, int partition)
{
    int flag;

    CHECK_OK(MPI_Parrived(request, partition, &flag));
    return flag;
}

/* The send has 6 partitions and the receive 4, of which the last needs the send's last two. */
static void partitions_arrive_one_by_one(void)
{
    for (size_t unit = 1; unit <= 100000; unit *= 100000) {
        char *bytes = test_alloc(12 * unit);
        MPI_Request request =
            init(bytes, test_rank == 0 ? 6 : 4, (int)unit * (2 + test_rank), MPI_BYTE, 7);
        MPI_Status status;
        int count;

        for (uint64_t round = 0; round < 3; round++) {
            CHECK_OK(MPI_Start(&request));
            if (test_rank == 0) {
                test_fill(bytes, 12 * unit, round);
                CHECK_OK(MPI_Pready_list(3, (int[]){5, 0, 4}, request));
                CHECK_CLASS(MPI_Pready(5, request), MPI_ERR_REQUEST);
                CHECK_CLASS(MPI_Pready_range(1, 6, request), MPI_ERR_ARG);
            } else {
                while (!has_arrived(request, 3))
                    continue;
                CHECK(!has_arrived(request, 0));
                CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, test_comm, &count, &status));
                CHECK(!count);
            }
            CHECK_OK(MPI_Barrier(test_comm));
            if (test_rank == 0)
                CHECK_OK(MPI_Pready_range(1, 3, request));
            CHECK_OK(MPI_Wait(&request, &status));
            CHECK_PATTERN(bytes, 12 * unit, round);
        }
        CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &count));
        CHECK(test_rank == 0 || ((size_t)count == 12 * unit && status.MPI_TAG == 7));
        CHECK_OK(MPI_Request_free(&request));
        free(bytes);
    }
}

static void requests_match_in_the_order_of_initialization(void)
{
    int values[3] = {0, test_rank == 0 ? 1 : 0, test_rank == 0 ? 2 : 0};
    MPI_Request requests[3];

    for (int i = 0; i < 3; i++)
        requests[i] = init(&values[i], 1, 1, MPI_INT, 0);
    CHECK_OK(MPI_Request_free(&requests[0]));
    for (int i = 2; i > 0; i--) {
        CHECK_OK(MPI_Start(&requests[test_rank == 0 ? i : 3 - i]));
        if (test_rank == 0)
            CHECK_OK(MPI_Pready(0, requests[i]));
    }
    CHECK_OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    CHECK(values[1] == 1 && values[2] == 2);
    CHECK_OK(MPI_Request_free(&requests[1]));
    CHECK_OK(MPI_Request_free(&requests[2]));
}

static int run_once(MPI_Request request, int partitions)
{
    int error;

    CHECK_OK(MPI_Start(&request));
    if (test_rank == 0)
        CHECK_OK(MPI_Pready_range(0, partitions - 1, request));
    error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_Request_free(&request));
    return error;
}

static void partitions_may_cut_the_receivers_elements(void)
{
    int sent[] = {1, 2, 3, 4}, values[6] = {0};
    MPI_Datatype pair;

    CHECK_OK(MPI_Type_vector(2, 1, 2, MPI_INT, &pair));
    CHECK_OK(MPI_Type_commit(&pair));
    CHECK_OK(
        run_once(test_rank == 0 ? init(sent, 4, 1, MPI_INT, 0) : init(values, 2, 1, pair, 0), 4));
    CHECK(test_rank == 0 || (values[0] == 1 && values[1] == 0 && values[2] == 2 && values[5] == 4));
    CHECK_OK(MPI_Type_free(&pair));
    CHECK_CLASS(run_once(init(sent, test_rank == 0 ? 4 : 3, 1, MPI_INT, 0), 4),
                test_rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
}

static void a_dead_sender_ends_the_receive(void)
{
    int values[2] = {5, 6}, error, flag;
    MPI_Request request = init(values, 2, 1, MPI_INT, 0);

    CHECK_OK(MPI_Start(&request));
    if (test_rank == 0)
        CHECK_OK(MPI_Pready(1, request));
    while (test_rank == 1 && !has_arrived(request, 1))
        continue;
    MPI_Barrier(test_comm);
    if (test_rank == 0)
        test_die();
    while ((error = MPI_Parrived(request, 0, &flag)) == MPI_SUCCESS)
        CHECK(!flag);
    CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Request_free(&request));
    CHECK_CLASS(run_once(init(values, 2, 1, MPI_INT, 0), 2), MPIX_ERR_PROC_FAILED);
}

static void a_dead_receiver_ends_the_send(void)
{
    if (test_rank == 1)
        test_die();
    test_await_death(test_comm, 1);
    CHECK_CLASS(run_once(init((int[2]){0}, 2, 1, MPI_INT, 0), 2), MPIX_ERR_PROC_FAILED);
}

static void a_bystanders_death_changes_nothing(void)
{
    int value = test_rank;

    if (test_rank == 2)
        test_die();
    test_await_death(test_comm, 2);
    if (test_rank == 0)
        test_sleep(0.01);
    CHECK_OK(run_once(init(&value, 1, 1, MPI_INT, 0), 1));
    CHECK_EQ(value, 0);
}

static void revoke_ends_both_sides(void)
{
    int values[2] = {0};
    MPI_Request request = init(values, 2, 1, MPI_INT, test_rank);

    CHECK_OK(MPI_Start(&request));
    if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Request_free(&request));
}

static const struct test_case cases[] = {
    TEST_CASE_ON(2, partitions_arrive_one_by_one),
    TEST_CASE_ON(2, requests_match_in_the_order_of_initialization),
    TEST_CASE_ON(2, partitions_may_cut_the_receivers_elements),
    TEST_CASE_ON(2, revoke_ends_both_sides),
    TEST_CASE_ON(3, a_bystanders_death_changes_nothing),
    TEST_CASE_ON(2, a_dead_sender_ends_the_receive),
    TEST_CASE_ON(2, a_dead_receiver_ends_the_send),
};
TEST_MAIN_POOL(cases)
