/* Silence evicts a rank that is frozen, and no other. */
#include "steps.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* Three in a row, so that the overlay has to find a way around them. */
static void frozen_ranks_are_fenced(void)
{
    int size = test_size;
    double start = MPI_Wtime();

    meet();
    if (test_rank >= 1 && test_rank <= 3) {
        test_freeze();
        FAIL("an evicted rank ran again");
    }
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 2, 0, test_comm, MPI_STATUS_IGNORE), PROC_FAILED);
    /* Silence counts from the last heartbeat, a sixteenth of the timeout before at most. */
    CHECK(MPI_Wtime() - start > TIMEOUT * 3 / 4);
    check_survivors(size - 3);
}

/* One rank never comes to MPI_Finalize; another freezes while it waits there. */
static void frozen_in_finalize(void)
{
    meet();
    if (test_rank == 1)
        test_signal_after(SIGSTOP, TIMEOUT / 4);
    if (test_rank == 3)
        test_freeze();
    test_finalize();
    exit(0);
}

static void computing_ranks_stay(void)
{
    int size = test_size;

    meet();
    for (double end = MPI_Wtime() + 3 * TIMEOUT; MPI_Wtime() < end;)
        continue;
    check_survivors(size);
}

static void signal_rank(int pid, int number)
{
    CHECK_EQ(kill(pid, number), 0);
}

/* Ranks 1 and 3 are all the neighbors of the other two, which must still reach each other. */
static void debugged_ranks_stay(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);

    struct pids pids = gather_pids();
    for (int rank = 1; rank <= 3 && test_rank == 0; rank += 2) {
        CHECK_EQ(ptrace(PTRACE_ATTACH, pids.of[rank], NULL, NULL), 0);
        CHECK_EQ(waitpid(pids.of[rank], NULL, 0), pids.of[rank]);
        /* Passing the SIGSTOP on stops its other threads too. */
        CHECK_EQ(ptrace(PTRACE_CONT, pids.of[rank], NULL, (long)SIGSTOP), 0);
        CHECK_EQ(waitpid(pids.of[rank], NULL, 0), pids.of[rank]);
    }
    if (test_rank == 0) {
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        test_sleep(3 * TIMEOUT);
    }
    if (test_rank == 2) {
        test_await_revoke(test_comm);
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
    }
    if (test_rank == 0)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    for (int rank = 1; rank <= 3 && test_rank == 0; rank += 2) {
        CHECK_EQ(ptrace(PTRACE_DETACH, pids.of[rank], NULL, NULL), 0);
        signal_rank(pids.of[rank], SIGCONT);
    }
    check_survivors(4);
}

/* As a batch system does it: one process after another. */
static void suspended_job_stays(void)
{
    struct pids pids = gather_pids();
    int size = test_size, status;

    if (test_rank == 0) {
        pid_t helper = fork();

        for (int step = 0; helper == 0 && step < 2 * size; step++) {
            test_sleep(step == size ? 3 * TIMEOUT : TIMEOUT / 50);
            kill(pids.of[step % size], step < size ? SIGSTOP : SIGCONT);
        }
        if (helper == 0)
            _exit(0);
        CHECK_EQ(waitpid(helper, &status, 0), helper);
        test_sleep(TIMEOUT / 2);
    }
    check_survivors(size);
}

static void timeout_off_evicts_nobody(void)
{
    struct pids pids = gather_pids();

    if (test_rank == 0) {
        signal_rank(pids.of[1], SIGSTOP);
        test_sleep(1.5); /* past the moment when it is found unresponsive */
        signal_rank(pids.of[1], SIGCONT);
    }
    check_survivors(3);
}

static const struct test_case cases[] = {
    TEST_CASE(frozen_ranks_are_fenced), TEST_CASE(frozen_in_finalize),
    TEST_CASE(computing_ranks_stay),    TEST_CASE(debugged_ranks_stay),
    TEST_CASE(suspended_job_stays),     TEST_CASE(timeout_off_evicts_nobody)};
TEST_MAIN_POOL(cases)
