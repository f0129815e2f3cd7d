/* Timers kill ranks, one or two at a time, inside a stream of agreements and shrinks, until one
 * rank is left. Usage: agree-stress SEED */
#include "alike.h"

#include <signal.h>

enum {
    IN_FLIGHT = 3
};

static int world_rank;

/* The world ranks of a group, folded to 32 bits. */
static unsigned bits_of(MPI_Group group)
{
    MPI_Group world;
    unsigned bits = 0;
    int size;

    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Group_size(group, &size));
    for (int rank = 0, translated; rank < size; rank++) {
        CHECK_OK(MPI_Group_translate_ranks(group, 1, &rank, world, &translated));
        bits |= 1U << translated % 32;
    }
    CHECK_OK(MPI_Group_free(&world));
    if (group != MPI_GROUP_EMPTY)
        CHECK_OK(MPI_Group_free(&group));
    return bits;
}

/* Returns a digest of the outcome. Each rank clears its own bit, so the flag shows who is missing.
 */
static unsigned check_outcome(int error, int flag)
{
    MPI_Group members, failed;

    CHECK_OK(MPI_Comm_group(test_comm, &members));
    CHECK_OK(MPIX_Comm_get_failed(test_comm, &failed));

    unsigned all = bits_of(members), failed_bits = bits_of(failed), missing = (unsigned)flag & all;

    CHECK_EQ((unsigned)flag | all, ~0U);
    CHECK_EQ(missing & ~failed_bits, 0);
    CHECK(error == PROC_FAILED || missing == 0);
    CHECK(error == MPI_SUCCESS || failed_bits != 0);
    return (unsigned)flag * 128 + (unsigned)error;
}

static unsigned agree_overlapped(void)
{
    MPI_Request requests[IN_FLIGHT];
    int flags[IN_FLIGHT];
    unsigned digest = 0;

    for (int i = 0; i < IN_FLIGHT; i++) {
        flags[i] = (int)~(1U << world_rank % 32);
        CHECK_OK(MPIX_Comm_iagree(test_comm, &flags[i], &requests[i]));
    }
    for (int i = 0; i < IN_FLIGHT; i++) {
        int error =
            CHECK_CLASS_EITHER(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_SUCCESS, PROC_FAILED);

        digest = digest * 31 + check_outcome(error, flags[i]);
    }
    return digest;
}

static unsigned shrink_digest(void)
{
    MPI_Group members;

    shrink();
    CHECK_OK(MPI_Comm_group(test_comm, &members));
    return bits_of(members);
}

/* Half of the failing ranks are the root or its successor. */
static int pick_failing_rank(uint64_t *random)
{
    int limit = test_random(random) % 2 ? 2 : test_size;

    return (int)(test_random(random) % (uint64_t)limit);
}

static void lose_some(uint64_t *random)
{
    int first = pick_failing_rank(random),
        second = test_size > 2 ? pick_failing_rank(random) : first;
    int remaining = test_size - 1 - (first != second);
    double delay = (double)(1 + test_random(random) % 1000) * 1e-6;
    double gap = (double)(test_random(random) % 400) * 1e-6;
    unsigned digest = 0;

    if (test_rank == first || test_rank == second)
        test_signal_after(SIGKILL, delay + (test_rank == second ? gap : 0));
    while (test_size > remaining) {
        digest = digest * 31 + agree_overlapped();
        digest = digest * 31 + shrink_digest();
    }
    check_alike(test_comm, (int)digest);
    CHECK_EQ(test_size, remaining);
}

int main(int argc, char **argv)
{
    MPI_Comm comm;

    test_init(&argc, &argv);
    CHECK_EQ(argc, 2);

    uint64_t random = strtoull(argv[1], NULL, 10);

    world_rank = test_rank;
    CHECK_OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &comm));
    test_use_comm(comm);
    while (test_size > 1)
        lose_some(&random);
    CHECK_OK(MPI_Comm_free(&test_comm));
    return test_finalize();
}
