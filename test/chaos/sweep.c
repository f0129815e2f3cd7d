/* The regions that sweep.py tries: a job loses the victim there, and nobody else. */
#include "check.h"
#include "syscall_fault.h"

#include <bulkhead.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHILDREN = 3 /* so that a majority is left */
};

static char *program;

static bool is_region(const char *name)
{
    return strcmp(test_fault_region(), name) == 0;
}

/* The survivors of `comm`, who must be `count` and able to work together. */
static MPI_Comm shrink_to(MPI_Comm comm, int count)
{
    MPI_Comm survivors;
    int sum = 1;

    CHECK_OK(MPIX_Comm_shrink(comm, &survivors));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, survivors));
    CHECK_EQ(sum, count);
    return survivors;
}

static void check_survivors(MPI_Comm comm, int count)
{
    MPI_Comm survivors = shrink_to(comm, count);

    CHECK_OK(MPI_Comm_free(&survivors));
}

/* Unlike after a barrier, nobody can still be inside it when the first death follows. */
static void meet(void)
{
    CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &(int){1}), MPI_SUCCESS, MPIX_ERR_PROC_FAILED);
}

/* The victim never comes out of its region, so it is on one side, and is no survivor. A parent's
 * death can fail the spawn for the parents alone, who then go on to MPI_Finalize. */
static void part(MPI_Comm other, bool is_child)
{
    MPI_Comm survivors;
    int sizes[4];

    CHECK_OK(MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN));
    if (CHECK_CLASS_EITHER(MPIX_Comm_shrink(other, &survivors), MPI_SUCCESS,
                           is_child ? MPI_ERR_OTHER : MPI_SUCCESS) != MPI_SUCCESS) {
        CHECK_OK(MPI_Comm_free(&other));
        return;
    }
    CHECK_OK(MPI_Comm_size(other, &sizes[0]));
    CHECK_OK(MPI_Comm_remote_size(other, &sizes[1]));
    CHECK_OK(MPI_Comm_size(survivors, &sizes[2]));
    CHECK_OK(MPI_Comm_remote_size(survivors, &sizes[3]));
    CHECK_EQ(sizes[2] + sizes[3], sizes[0] + sizes[1] - 1);
    CHECK_OK(MPI_Barrier(survivors));
    CHECK_OK(MPI_Comm_free(&other));
    CHECK_OK(MPI_Comm_disconnect(&survivors));
}

static void spawn(void)
{
    char *arguments[] = {"child", NULL};
    MPI_Comm children;
    int error, all_have_it;

    test_region_begin("spawn", test_rank);
    error = MPI_Comm_spawn(program, arguments, CHILDREN, MPI_INFO_NULL, 0, test_comm, &children,
                           MPI_ERRCODES_IGNORE);
    test_region_end();
    all_have_it = error == MPI_SUCCESS;
    CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &all_have_it), MPI_SUCCESS, MPIX_ERR_PROC_FAILED);
    if (all_have_it)
        part(children, false);
    else if (error == MPI_SUCCESS)
        CHECK_OK(MPI_Comm_free(&children));
    else
        CHECK_CLASS_EITHER(error, MPIX_ERR_PROC_FAILED, MPI_ERR_SPAWN);
    check_survivors(test_comm, test_size - is_region("spawn"));
}

static void shrink(void)
{
    MPI_Comm survivors;

    meet();
    if (test_rank == test_size - 1)
        test_die();
    test_await_death(test_comm, test_size - 1);
    test_region_begin("shrink", test_rank);
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    test_region_end();
    check_survivors(survivors, test_size - 2);
    CHECK_OK(MPI_Comm_free(&survivors));
}

static void repair(bool is_replacement)
{
    const struct bulkhead_options options = {.policy = BULKHEAD_RESPAWN};
    bulkhead_team *team;
    int size;

    CHECK_OK(bulkhead_start(test_comm, &options, &team));
    size = team->size;
    if (!is_replacement) {
        meet();
        if (test_rank == size - 1)
            test_die();
        CHECK(bulkhead_commit(team, true) != MPI_SUCCESS);
        test_region_begin("repair", test_rank);
        CHECK_OK(bulkhead_repair(team));
        test_region_end();
    }
    while (bulkhead_commit(team, true) != MPI_SUCCESS)
        CHECK_OK(bulkhead_repair(team));
    CHECK_EQ(team->size, size);
    CHECK_OK(bulkhead_finish(&team));
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");
    bool is_child = getenv("BULKHEAD_PARENT") != NULL;
    MPI_Comm parents;

    CHECK(rank != NULL);
    program = argv[0];
    /* The children of a spawn that has failed end in MPI_Init. */
    if (is_child)
        test_expect_death();
    test_region_begin(is_child ? "spawned" : "init", (int)strtol(rank, NULL, 10));
    test_init(&argc, &argv);
    test_region_end();
    CHECK_OK(MPI_Comm_get_parent(&parents));

    if (is_region("init"))
        check_survivors(test_comm, test_size - 1);
    else if (is_region("shrink"))
        shrink();
    else if (is_region("repair"))
        repair(is_child);
    else if (is_region("finalize"))
        meet();
    else if (is_child)
        part(parents, true);
    else if (is_region("spawn") || is_region("spawned"))
        spawn();
    else
        FAIL("there is no region named `%s`; see syscall_fault.h", test_fault_region());

    test_region_begin("finalize", test_rank);
    test_finalize();
    test_region_end();
    return 0;
}
