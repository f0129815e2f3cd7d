/* Collectives on a job that spans several nodes, which have different numbers of ranks. */
#include "trial.h"

#include <string.h>

static void run_on(MPI_Comm comm, uint64_t state)
{
    MPI_Comm ring = trial_ring(comm, MPI_INFO_NULL);

    trial_run_kinds(ring, KINDS, &state);
    CHECK_OK(MPI_Comm_free(&ring));
}

static void in_order(void)
{
    run_on(test_comm, 1);
}

static void interleaved(void)
{
    MPI_Comm shuffled;

    CHECK_OK(MPI_Comm_split(test_comm, 0, test_rank % 3, &shuffled));
    run_on(shuffled, 2);
    CHECK_OK(MPI_Comm_free(&shuffled));
}

static void intercommunicators(void)
{
    MPI_Comm inter = trial_intercomm(test_comm, 2);
    uint64_t state = 3;

    trial_run_kinds(inter, SCAN, &state);
    CHECK_OK(MPI_Comm_free(&inter));
}

static void split_by_node(void)
{
    static const int types[] = {MPI_COMM_TYPE_SHARED, MPI_COMM_TYPE_HW_UNGUIDED};
    char own[MPI_MAX_PROCESSOR_NAME] = "", names[16][MPI_MAX_PROCESSOR_NAME];
    int length, neighbors = 0, size;

    CHECK_OK(MPI_Get_processor_name(own, &length));
    CHECK_OK(MPI_Allgather(own, sizeof own, MPI_CHAR, names, sizeof own, MPI_CHAR, test_comm));
    for (int rank = 0; rank < test_size; rank++)
        neighbors += strcmp(names[rank], own) == 0;
    CHECK(neighbors < test_size);
    for (size_t i = 0; i < TEST_COUNT_OF(types); i++) {
        MPI_Comm node;

        CHECK_OK(MPI_Comm_split_type(test_comm, types[i], 0, MPI_INFO_NULL, &node));
        CHECK_OK(MPI_Comm_size(node, &size));
        CHECK_EQ(size, neighbors);
        CHECK_OK(MPI_Comm_free(&node));
    }
}

static const struct test_case cases[] = {
    TEST_CASE(in_order),
    TEST_CASE(interleaved),
    TEST_CASE(intercommunicators),
    TEST_CASE(split_by_node),
};

TEST_MAIN(cases)
