/* New processes that never come to work. Only the first replacement finalizes or stalls, so the
 * next try succeeds.
 * usage: unfit finalizes|stalls|rebuilt|no-mpi */
#include "check.h"

#include <bulkhead.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *role;

static bool is_mode(const char *name)
{
    return strcmp(role, name) == 0;
}

/* The job must end although the child would sleep on. */
static void spawn_sleeper(void)
{
    char *arguments[] = {"1000", NULL};
    MPI_Comm child;

    CHECK_CLASS(MPI_Comm_spawn("sleep", arguments, 1, MPI_INFO_NULL, 0, test_comm, &child,
                               MPI_ERRCODES_IGNORE),
                MPI_ERR_SPAWN);
}

int main(int argc, char **argv)
{
    const struct bulkhead_options options = {BULKHEAD_RESPAWN, BULKHEAD_SHRINK};
    char mark[PATH_MAX];
    bulkhead_team *team;

    role = argv[1];
    snprintf(mark, sizeof mark, "%s/unfit", getenv("TMPDIR"));
    test_init(&argc, &argv);
    if (is_mode("no-mpi")) {
        spawn_sleeper();
        return test_finalize();
    }
    if (getenv("BULKHEAD_REPLACEMENT") != NULL && unlink(mark) == 0) {
        if (is_mode("stalls"))
            test_await_own_death();
        return test_finalize();
    }
    if (is_mode("stalls"))
        CHECK(setenv("BULKHEAD_STARTUP_TIMEOUT", "1s", 1) == 0); /* for the replacements */
    CHECK_OK(bulkhead_start(MPI_COMM_WORLD, &options, &team));
    if (team->repairs == 0) {
        if (team->rank == 1) {
            CHECK(is_mode("rebuilt") ? unlink(argv[0]) == 0 : symlink("nothing", mark) == 0);
            test_die();
        }
        CHECK_CLASS(bulkhead_commit(team, true), MPIX_ERR_PROC_FAILED);
        CHECK_OK(bulkhead_repair(team));
    }
    CHECK_EQ(team->size, is_mode("rebuilt") ? 2 : 3);
    CHECK_OK(bulkhead_finish(&team));
    return test_finalize();
}
