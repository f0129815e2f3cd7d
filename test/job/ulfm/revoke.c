/* Whom a revoke reaches, and what it ends. */
#include "scenario.h"

#include <signal.h>

static int blocked_receive(MPI_Comm comm, int source)
{
    return MPI_Recv(NULL, 0, MPI_BYTE, source, 0, comm, MPI_STATUS_IGNORE);
}

static void pending_operations_end(void)
{
    char *large = test_alloc(LARGE);
    int next = (test_rank + 1) % test_size, small[3] = {0};
    MPI_Request requests[5];

    CHECK_OK(MPI_Irecv(&small[0], 1, MPI_INT, next, 0, test_comm, &requests[0]));
    CHECK_OK(MPI_Irecv(&small[1], 1, MPI_INT, MPI_ANY_SOURCE, 1, test_comm, &requests[1]));
    CHECK_OK(MPI_Issend(&small[2], 1, MPI_INT, next, 2, test_comm, &requests[2]));
    CHECK_OK(MPI_Isend(large, LARGE, MPI_BYTE, next, 3, test_comm, &requests[3]));
    if (test_rank != 0)
        CHECK_OK(MPI_Ibarrier(test_comm, &requests[4]));
    meet();
    if (test_rank == 0)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    for (int i = 0; i < (test_rank == 0 ? 4 : 5); i++) {
        test_context("request %d", i);
        CHECK_CLASS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), REVOKED);
    }
    free(large);
}

static void later_operations_fail_and_local_ones_work(void)
{
    int next = (test_rank + 1) % test_size, value = 1;
    MPI_Comm sibling, made;
    MPI_Request request;
    MPI_Group group;

    CHECK_OK(MPI_Comm_dup(test_comm, &sibling));
    CHECK_OK(MPIX_Comm_is_revoked(test_comm, &value));
    CHECK_EQ(value, 0);
    send_int(1, next, 0);
    meet();
    if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    test_await_revoke(test_comm);

    CHECK_CLASS(MPI_Send(&value, 1, MPI_INT, next, 0, test_comm), REVOKED);
    CHECK_CLASS(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, test_comm, MPI_STATUS_IGNORE),
                REVOKED);
    CHECK_CLASS(MPI_Iprobe(next, 0, test_comm, &value, MPI_STATUS_IGNORE), REVOKED);
    CHECK_CLASS(MPI_Barrier(test_comm), REVOKED);
    CHECK_CLASS(MPI_Comm_dup(test_comm, &made), REVOKED);
    CHECK_OK(MPI_Isend(&value, 1, MPI_INT, next, 0, test_comm, &request));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), REVOKED);

    CHECK_OK(MPIX_Comm_revoke(test_comm));
    CHECK_OK(MPI_Comm_set_name(test_comm, "revoked"));
    CHECK_OK(MPI_Comm_group(test_comm, &group));
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Comm_compare(test_comm, sibling, &value));
    CHECK_EQ(value, MPI_CONGRUENT);
    CHECK_EQ(acknowledge(0), 0);
    check_usable(sibling, test_size);
    CHECK_OK(MPI_Comm_free(&sibling));
}

/* Rank 0 makes no progress between its go-ahead and its revoke, so no large message can arrive:
 * one with gaps that does not fit its outbox cannot be read at its source either. */
static void matched_receives_end(void)
{
    enum {
        VAST = 16 << 20
    };
    char *large = test_alloc(VAST);
    MPI_Message messages[3];
    MPI_Request requests[2];

    if (test_rank == 0) {
        MPI_Datatype gapped;

        CHECK_OK(MPI_Type_vector(2, VAST / 4, VAST / 2, MPI_BYTE, &gapped));
        CHECK_OK(MPI_Type_commit(&gapped));
        send_int(1, 1, 2);
        for (int tag = 0; tag < 2; tag++)
            CHECK_OK(MPI_Isend(large, 1, gapped, 1, tag, test_comm, &requests[tag]));
        CHECK_OK(MPI_Type_free(&gapped));
        CHECK_EQ(receive_int(1, 0), 1);
        send_int(1, 1, 3);
        let_others_block();
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        CHECK_CLASS(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
    } else {
        for (int tag = 0; tag < 3; tag++)
            CHECK_OK(MPI_Mprobe(0, tag, test_comm, &messages[tag], MPI_STATUS_IGNORE));
        send_int(1, 0, 0);
        CHECK_CLASS_EITHER(MPI_Recv(large, 1, MPI_INT, 0, 3, test_comm, MPI_STATUS_IGNORE),
                           MPI_SUCCESS, REVOKED);
        CHECK_CLASS(MPI_Mrecv(large, VAST, MPI_BYTE, &messages[0], MPI_STATUS_IGNORE), REVOKED);
        CHECK_OK(MPI_Imrecv(large, VAST, MPI_BYTE, &messages[1], &requests[0]));
        CHECK_CLASS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), REVOKED);
        CHECK_CLASS(MPI_Mrecv(large, LARGE, MPI_BYTE, &messages[2], MPI_STATUS_IGNORE), REVOKED);
        CHECK(messages[0] == MPI_MESSAGE_NULL && messages[2] == MPI_MESSAGE_NULL);
    }
    free(large);
}

/* Rank 0 revokes and frees as soon as it has the communicator, while others still build theirs. */
static void revoke_overtakes_construction(void)
{
    for (int round = 0; round < 20; round++) {
        MPI_Comm made;

        CHECK_OK(round % 2 ? MPI_Comm_dup(test_comm, &made) : MPIX_Comm_shrink(test_comm, &made));
        if (test_rank == 0)
            CHECK_OK(MPIX_Comm_revoke(made));
        else
            CHECK_CLASS(blocked_receive(made, 0), REVOKED);
        CHECK_OK(MPI_Comm_free(&made));
    }
}

/* All but the last rank have freed it, so the revoke must pass through them, and hit no other. */
static void revoke_after_free(void)
{
    MPI_Comm old, newer;
    int last = test_size - 1;

    CHECK_OK(MPI_Comm_dup(test_comm, &old));
    if (test_rank != 0 && test_rank != last)
        CHECK_OK(MPI_Comm_free(&old));
    CHECK_OK(MPI_Comm_dup(test_comm, &newer));
    if (test_rank == 0)
        CHECK_OK(MPIX_Comm_revoke(old));
    if (test_rank == last)
        CHECK_CLASS(blocked_receive(old, 0), REVOKED);
    meet();
    check_usable(newer, test_size);
    if (old != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&old));
    CHECK_OK(MPI_Comm_free(&newer));
}

/* The revoker dies as soon as one rank knows of it; the rest wait for a living peer. */
static void revoker_dies(void)
{
    MPI_Comm side;

    CHECK_OK(MPI_Comm_dup(test_comm, &side));
    meet();
    if (test_rank == 0) {
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        CHECK_OK(blocked_receive(side, 1));
        test_die();
    }
    CHECK_CLASS(blocked_receive(test_comm, test_rank == 1 ? 2 : 1), REVOKED);
    if (test_rank == 1)
        CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 0, side));
    CHECK_OK(MPI_Comm_free(&side));
}

/* The revoke may be lost with its caller. But if any survivor has it, all get it. */
static void revoker_dies_midway(void)
{
    int revoked, nobody_has_it;

    meet();
    if (test_rank == 0) {
        test_signal_after(SIGKILL, 50e-6);
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        test_await_own_death();
    }
    test_await_death(test_comm, 0);
    CHECK_OK(MPIX_Comm_is_revoked(test_comm, &revoked));
    nobody_has_it = !revoked;
    CHECK_CLASS(MPIX_Comm_agree(test_comm, &nobody_has_it), PROC_FAILED);
    if (!nobody_has_it)
        test_await_revoke(test_comm);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(3, pending_operations_end),
    TEST_CASE_ON(3, later_operations_fail_and_local_ones_work),
    TEST_CASE_ON(2, matched_receives_end),
    TEST_CASE(revoke_overtakes_construction),
    TEST_CASE(revoke_after_free),
    TEST_CASE(revoker_dies),
    TEST_CASE(revoker_dies_midway),
};

TEST_MAIN_POOL(cases)
