/* Agreement, revoke and shrink on intercommunicators. */
#include "alike.h"

/* Ranks below `boundary` against the rest. */
static MPI_Comm divide(int boundary)
{
    bool is_low = test_rank < boundary;
    MPI_Comm half, inter;

    CHECK_OK(MPI_Comm_split(test_comm, is_low, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, test_comm, is_low ? boundary : 0, 0, &inter));
    CHECK_OK(MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_free(&half));
    return inter;
}

/* Each rank clears the bit of its rank in test_comm. */
static void check_agree(MPI_Comm inter, int expected_class, int expected_bits)
{
    int flag = ~(1 << test_rank);

    CHECK_CLASS(MPIX_Comm_agree(inter, &flag), expected_class);
    CHECK_EQ(~flag, expected_bits);
}

static void check_groups(MPI_Comm inter, int local_size, int remote_bits)
{
    int own = 1 << test_rank, bits = 0, remote_size;

    CHECK_EQ(size_of(inter), local_size);
    CHECK_OK(MPI_Comm_remote_size(inter, &remote_size));
    CHECK_EQ(remote_size, __builtin_popcount((unsigned)remote_bits));
    CHECK_OK(MPI_Allreduce(&own, &bits, 1, MPI_INT, MPI_BOR, inter));
    CHECK_EQ(bits, remote_bits);
}

static void each_side_gets_the_other_sides_flags(void)
{
    MPI_Comm inter = divide(2), shrunk;
    MPI_Request requests[2];
    int remote_bits = test_rank < 2 ? 0x1c : 0x03, flag = ~(1 << test_rank);

    check_agree(inter, MPI_SUCCESS, remote_bits);
    if (test_rank == 4)
        CHECK_OK(MPIX_Comm_revoke(inter));
    test_await_revoke(inter);
    CHECK_OK(MPIX_Comm_iagree(inter, &flag, &requests[0]));
    CHECK_OK(MPIX_Comm_ishrink(inter, &shrunk, &requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_EQ(~flag, remote_bits);
    check_groups(shrunk, test_rank < 2 ? 2 : 3, remote_bits);
    CHECK_OK(MPI_Comm_free(&shrunk));
    CHECK_OK(MPI_Comm_free(&inter));
}

static void both_leaders_die(void)
{
    MPI_Comm inter = divide(2), shrunk;
    int remote_bits = test_rank < 2 ? 0x18 : 0x02, acknowledged;

    meet();
    if (test_rank == 0 || test_rank == 2) {
        let_others_block();
        test_die();
    }
    check_agree(inter, PROC_FAILED, remote_bits);
    CHECK_OK(MPIX_Comm_ack_failed(inter, test_rank == 4 ? 1 : 2, &acknowledged));
    check_agree(inter, PROC_FAILED, remote_bits);
    CHECK_OK(MPIX_Comm_ack_failed(inter, test_size, &acknowledged));
    CHECK_EQ(acknowledged, 2);
    check_agree(inter, MPI_SUCCESS, remote_bits);
    CHECK_OK(MPIX_Comm_shrink(inter, &shrunk));
    check_groups(shrunk, test_rank < 2 ? 1 : 2, remote_bits);
    CHECK_OK(MPI_Comm_free(&shrunk));
    CHECK_OK(MPI_Comm_free(&inter));
}

static void a_whole_side_dies(void)
{
    MPI_Comm inter = divide(1), shrunk = inter;

    doom(0);
    check_agree(inter, PROC_FAILED, 0);
    CHECK_OK(MPIX_Comm_shrink(inter, &shrunk));
    CHECK(shrunk == MPI_COMM_NULL);
    CHECK_OK(MPI_Comm_free(&inter));
}

static const struct test_case cases[] = {
    TEST_CASE_ON(5, each_side_gets_the_other_sides_flags),
    TEST_CASE_ON(5, both_leaders_die),
    TEST_CASE_ON(3, a_whole_side_dies),
};
TEST_MAIN_POOL(cases)
