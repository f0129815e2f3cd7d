/* An application that cuts its arguments up, changes directory, and never calls bulkhead_finish.
 * Its replacement must start as it did, and its spare must not sleep forever.
 * usage: careless spares,TEXT|respawn,TEXT */
#include "check.h"

#include <bulkhead.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bulkhead_team *team;

int main(int argc, char **argv)
{
    struct bulkhead_options options = {.policy = BULKHEAD_RESPAWN};
    char directory[PATH_MAX] = "", first[PATH_MAX], *comma = strchr(argv[1], ',');

    if (argc != 2 || comma == NULL)
        FAIL("the argument is \"%s\"", argv[1]);
    *comma = '\0';
    CHECK(getcwd(directory, sizeof directory) != NULL && chdir("/") == 0);
    if (strcmp(argv[1], "spares") == 0)
        options = (struct bulkhead_options){.policy = BULKHEAD_SPARES, .spares = 2};
    test_init(&argc, &argv);
    CHECK_OK(bulkhead_start(MPI_COMM_WORLD, &options, &team));
    if (team == NULL)
        return test_finalize();
    if (team->repairs == 0) {
        if (team->rank == 1)
            test_die();
        CHECK_CLASS(bulkhead_commit(team, true), MPIX_ERR_PROC_FAILED);
        CHECK_OK(bulkhead_repair(team));
    }
    memcpy(first, directory, sizeof first);
    CHECK_OK(MPI_Bcast(first, sizeof first, MPI_CHAR, 0, team->comm));
    CHECK(strcmp(first, directory) == 0);
    if (team->is_new)
        puts("replaced");
    return test_finalize();
}
