/* MPIX_Comm_agree_failed gives every survivor the same group. */
#include "alike.h"

#include <signal.h>

/* The group as a mask of ranks in test_comm, which must be in ascending order. Frees it. */
static int members_of(MPI_Group group)
{
    MPI_Group all;
    int size, mask = 0;

    CHECK_OK(MPI_Comm_group(test_comm, &all));
    CHECK_OK(MPI_Group_size(group, &size));
    for (int i = 0, rank; i < size; i++) {
        CHECK_OK(MPI_Group_translate_ranks(group, 1, &i, all, &rank));
        CHECK(rank >= 0 && 1 << rank > mask);
        CHECK(test_is_failed(test_comm, rank));
        mask |= 1 << rank;
    }
    CHECK_OK(MPI_Group_free(&all));
    CHECK_OK(MPI_Group_free(&group));
    return mask;
}

static int agree_failed(MPI_Comm comm)
{
    MPI_Group failed;

    CHECK_OK(MPIX_Comm_agree_failed(comm, &failed));
    return members_of(failed);
}

static void nobody_has_failed(void)
{
    MPI_Group failed;

    CHECK_OK(MPI_Comm_agree_failed(test_comm, &failed));
    CHECK(failed == MPI_GROUP_EMPTY);
    CHECK_EQ(agree_failed(MPI_COMM_SELF), 0);
    CHECK_CLASS(MPIX_Comm_agree_failed(test_comm, NULL), MPI_ERR_ARG);
}

static void calls_must_match(void)
{
    MPI_Group failed;

    CHECK_CLASS(test_rank == 0 ? MPIX_Comm_agree_failed(test_comm, &failed)
                               : MPIX_Comm_agree(test_comm, &(int){1}),
                MPI_ERR_OTHER);
}

/* The higher rank dies first, so the order is not that of discovery. */
static void works_when_revoked_and_acknowledges_nothing(void)
{
    MPI_Request requests[2];
    MPI_Group failed;
    int flag = 1;

    lose(2);
    doom(0);
    if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    test_await_revoke(test_comm);
    CHECK_EQ(agree_failed(test_comm), 0x5);
    CHECK_EQ(acknowledge(0), 0);
    CHECK_EQ(acknowledge(test_size), 2);
    CHECK_OK(MPIX_Comm_iagree_failed(test_comm, &failed, &requests[0]));
    CHECK_OK(MPIX_Comm_iagree(test_comm, &flag, &requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_EQ(members_of(failed), 0x5);
}

/* Whichever call it dies in, all survivors first list it in the same one. */
static void root_dies_at_any_moment(void)
{
    int calls = 0;

    meet();
    if (test_rank == 0)
        test_signal_after(SIGKILL, 2e-3);
    while (agree_failed(test_comm) == 0)
        calls++;
    check_alike(test_comm, calls);
}

static void covers_both_groups(void)
{
    bool is_low = test_rank < 2;
    MPI_Comm half, inter;

    CHECK_OK(MPI_Comm_split(test_comm, is_low, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, test_comm, is_low ? 2 : 0, 0, &inter));
    lose(3);
    doom(1);
    CHECK_EQ(agree_failed(inter), 0xa);
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&half));
}

static const struct test_case cases[] = {
    TEST_CASE_ON(3, nobody_has_failed), TEST_CASE_ON(3, calls_must_match),
    TEST_CASE_ON(4, works_when_revoked_and_acknowledges_nothing),
    TEST_CASE_ON(4, root_dies_at_any_moment), TEST_CASE_ON(4, covers_both_groups)};
TEST_MAIN_POOL(cases)
