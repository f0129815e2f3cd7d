/* A rank loses its parent in the tree after the others have decided and left MPI. They stay away
 * until it has its answer, which only their service threads can give. */
#include "alike.h"

#include <signal.h>
#include <unistd.h>

/* The tree has 32 children to a node, so this is the first rank that is no child of the root. */
enum {
    ORPHAN = 33,
    PARENT = 1
};

static volatile sig_atomic_t released;

static void release(int number)
{
    released = number;
}

static void kill_rank(const int *pids, int rank, int number)
{
    CHECK_EQ(kill(pids[rank], number), 0);
}

static void be_parent(void)
{
    MPI_Request request;
    int flag = ~2;

    /* The orphan's vote came before this message, so the sum goes up at once. */
    receive_int(ORPHAN, 0);
    test_expect_death();
    CHECK_OK(MPIX_Comm_iagree(test_comm, &flag, &request));
    test_await_own_death();
}

static void be_orphan(const int *pids, bool root_dies)
{
    MPI_Request request;
    int flag = ~4;

    CHECK_OK(MPIX_Comm_iagree(test_comm, &flag, &request));
    send_int(0, PARENT, 0);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(flag, ~7);
    for (int rank = root_dies ? PARENT + 1 : 0; rank < test_size; rank++) {
        if (rank != PARENT && rank != ORPHAN)
            kill_rank(pids, rank, SIGUSR1);
    }
}

static void be_absent(const int *pids, bool root_dies)
{
    int flag = ~1;

    CHECK_OK(MPIX_Comm_agree(test_comm, &flag));
    CHECK_EQ(flag, ~7);
    /* The rank that will be asked does the killing, so it has left MPI by then. */
    if (test_rank == (root_dies ? PARENT + 1 : 0)) {
        if (root_dies)
            kill_rank(pids, 0, SIGKILL);
        kill_rank(pids, PARENT, SIGKILL);
    }
    while (!released)
        test_sleep(2e-3);
}

static void run(bool root_dies)
{
    int pids[ORPHAN + 1], pid = getpid();

    released = 0;
    CHECK(signal(SIGUSR1, release) != SIG_ERR);
    if (test_rank == 0 && root_dies)
        test_expect_death();
    CHECK_OK(MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, test_comm));
    /* Opens the connections that the parent will not stay to open. */
    meet();
    if (test_rank == PARENT)
        be_parent();
    else if (test_rank == ORPHAN)
        be_orphan(pids, root_dies);
    else
        be_absent(pids, root_dies);
}

static void root_answers(void)
{
    run(false);
}

static void new_root_answers(void)
{
    run(true);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(ORPHAN + 1, root_answers),
    TEST_CASE_ON(ORPHAN + 1, new_root_answers),
};
TEST_MAIN_POOL(cases)
