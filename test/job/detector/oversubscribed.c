/* Deaths and revokes on two cores, where ranks use the shared event table and move each other. */
#include "steps.h"

#include <sched.h>
#include <sys/syscall.h>

static cpu_set_t cores;
static bool dies_in_a_move;

/* In place of the C library's, for Bulkhead too. */
__attribute__((visibility("default"))) int sched_setaffinity(pid_t thread, size_t size,
                                                             const cpu_set_t *set)
{
    int result = (int)syscall(SYS_sched_setaffinity, thread, size, set);

    if (dies_in_a_move && thread != 0)
        test_die();
    return result;
}

/* Keeps the others polling until the last rank dies, and returns when that has ended a barrier. */
static void lose_the_last(MPI_Comm comm)
{
    for (int round = 0; MPI_Barrier(comm) == MPI_SUCCESS; round++)
        if (test_rank == test_size - 1 && round == 100)
            break;
    if (test_rank == test_size - 1)
        test_die();
    test_await_death(comm, test_size - 1);
}

/* Its row has room for one revoke. */
static void revoke_and_die(int count)
{
    MPI_Comm comms[3];

    for (int i = 0; i <= count; i++)
        CHECK_OK(MPI_Comm_dup(test_comm, &comms[i]));
    meet();
    lose_the_last(comms[count]);
    for (int i = 0; i < count && test_rank == 0; i++)
        CHECK_OK(MPIX_Comm_revoke(comms[i]));
    if (test_rank == 0)
        test_die();
    for (int i = 0; i < count; i++)
        test_await_revoke(comms[i]);
    for (int i = 0; i <= count; i++)
        CHECK_OK(MPI_Comm_free(&comms[i]));
    check_survivors(test_size - 2);
}

static void a_revoke_outlives_its_origin(void)
{
    revoke_and_die(1);
}

static void two_revokes_outlive_their_origin(void)
{
    revoke_and_die(2);
}

/* MPIX_Comm_is_revoked reads no table: the late flood must bring it. */
static void a_revoke_reaches_ranks_that_do_not_wait(void)
{
    MPI_Comm other;

    CHECK_OK(MPI_Comm_dup(test_comm, &other));
    meet();
    lose_the_last(other);
    if (test_rank == 0)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    for (int is_revoked = 0; !is_revoked; test_sleep(1e-3))
        CHECK_OK(MPIX_Comm_is_revoked(test_comm, &is_revoked));
    CHECK_OK(MPI_Comm_free(&other));
    check_survivors(test_size - 1);
}

static void check_affinity(void)
{
    cpu_set_t own;

    CHECK(sched_getaffinity(0, sizeof own, &own) == 0 && CPU_EQUAL(&own, &cores));
}

static void the_program_never_sees_a_narrow_affinity(void)
{
    for (int deaths = 0; deaths < 4; deaths++) {
        lose_the_last(test_comm);
        check_affinity();
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        shrink();
        for (int round = 0; round < 50; round++) {
            check_affinity();
            meet();
        }
    }
}

/* Rank 0 dies as soon as it has narrowed another rank's affinity, if it comes to move one. */
static void a_rank_dies_while_it_moves_another(void)
{
    dies_in_a_move = test_rank == 0;
    lose_the_last(test_comm);
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    shrink();
    dies_in_a_move = false;
    meet();
    shrink();
    check_affinity();
    check_usable(test_comm, test_size);
}

static const struct test_case cases[] = {TEST_CASE(the_program_never_sees_a_narrow_affinity),
                                         TEST_CASE(a_rank_dies_while_it_moves_another),
                                         TEST_CASE(a_revoke_outlives_its_origin),
                                         TEST_CASE(two_revokes_outlive_their_origin),
                                         TEST_CASE(a_revoke_reaches_ranks_that_do_not_wait)};

int main(int argc, char **argv)
{
    CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; cpu--)
        CPU_CLR(cpu, &cores);
    CHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
    return test_main_pool(argc, argv, cases, TEST_COUNT_OF(cases));
}
