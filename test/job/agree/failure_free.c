/* Agreement and shrink when nobody dies. */
#include "alike.h"

static void flags_are_anded(void)
{
    for (int shift = 0; shift < 32; shift++) {
        unsigned expected = ~0U;
        int flag = (int)~(1U << (test_rank + shift) % 32);

        for (int rank = 0; rank < test_size; rank++)
            expected &= ~(1U << (rank + shift) % 32);
        CHECK_OK(shift % 2 ? MPIX_Comm_agree(test_comm, &flag) : MPI_Comm_agree(test_comm, &flag));
        CHECK_EQ((unsigned)flag, expected);
    }
}

/* Odd ranks begin on one communicator and even ranks on the other, and all wait backwards. */
static void many_overlap(void)
{
    enum {
        DEPTH = 200,
        SHRINK_EVERY = 25
    };
    MPI_Comm comms[2] = {test_comm}, shrunk[2][DEPTH];
    MPI_Request requests[2][DEPTH];
    int flags[2][DEPTH];

    CHECK_OK(MPI_Comm_dup(test_comm, &comms[1]));
    for (int step = 0; step < 2 * DEPTH; step++) {
        int c = (step / DEPTH + test_rank) % 2, i = step % DEPTH;

        flags[c][i] = test_rank == i % test_size ? 2 * i + c : ~0;
        if (i % SHRINK_EVERY == 0)
            CHECK_OK(MPIX_Comm_ishrink(comms[c], &shrunk[c][i], &requests[c][i]));
        else
            CHECK_OK(MPIX_Comm_iagree(comms[c], &flags[c][i], &requests[c][i]));
    }
    CHECK_OK(MPI_Comm_free(&comms[1]));
    for (int step = 2 * DEPTH - 1; step >= 0; step--) {
        int c = step / DEPTH, i = step % DEPTH;

        CHECK_OK(MPI_Wait(&requests[c][i], MPI_STATUS_IGNORE));
        if (i % SHRINK_EVERY == 0) {
            check_usable(shrunk[c][i], test_size);
            CHECK_OK(MPI_Comm_free(&shrunk[c][i]));
        } else {
            CHECK_EQ(flags[c][i], 2 * i + c);
        }
    }
}

/* The root of the new communicator's agreement is no root in the one that makes it. */
static void vote_overtakes_construction(void)
{
    for (int round = 0; round < 50; round++) {
        MPI_Comm reversed;
        int flag = round;

        CHECK_OK(MPI_Comm_split(test_comm, 0, round % 2 ? -test_rank : test_rank, &reversed));
        CHECK_OK(MPIX_Comm_agree(reversed, &flag));
        CHECK_EQ(flag, round);
        CHECK_OK(MPI_Comm_free(&reversed));
    }
}

static void mixing_agree_and_shrink_is_an_error(void)
{
    MPI_Comm shrunk = test_comm;
    int flag = 1;

    if (test_size == 1)
        return;
    if (test_rank == test_size - 1) {
        CHECK_CLASS(MPIX_Comm_shrink(test_comm, &shrunk), MPI_ERR_OTHER);
        CHECK(shrunk == MPI_COMM_NULL);
    } else {
        CHECK_CLASS(MPIX_Comm_agree(test_comm, &flag), MPI_ERR_OTHER);
    }
    check_alike(test_comm, 7);
}

/* Only rank 0 makes them, which must not cost it a turn. */
static void bad_arguments_are_rejected(void)
{
    MPI_Request request;
    MPI_Comm comm;
    int value = 1;

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    if (test_rank == 0) {
        CHECK_CLASS(MPIX_Comm_agree(MPI_COMM_NULL, &value), MPI_ERR_COMM);
        CHECK_CLASS(MPIX_Comm_shrink(MPI_COMM_NULL, &comm), MPI_ERR_COMM);
        CHECK_CLASS(MPIX_Comm_revoke(MPI_COMM_NULL), MPI_ERR_COMM);
        CHECK_CLASS(MPIX_Comm_failure_ack(MPI_COMM_NULL), MPI_ERR_COMM);
        CHECK_CLASS(MPIX_Comm_agree(test_comm, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_iagree(test_comm, NULL, &request), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_iagree(test_comm, &value, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_shrink(test_comm, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_ishrink(test_comm, NULL, &request), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_ishrink(test_comm, &comm, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_is_revoked(test_comm, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_get_failed(test_comm, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_failure_get_acked(test_comm, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_ack_failed(test_comm, 0, NULL), MPI_ERR_ARG);
        CHECK_CLASS(MPIX_Comm_ack_failed(test_comm, -1, &value), MPI_ERR_ARG);
    }
    check_alike(test_comm, 7);
}

static const struct test_case cases[] = {
    TEST_CASE(flags_are_anded),
    TEST_CASE(many_overlap),
    TEST_CASE(vote_overtakes_construction),
    TEST_CASE(mixing_agree_and_shrink_is_an_error),
    TEST_CASE(bad_arguments_are_rejected),
};
TEST_MAIN(cases)
