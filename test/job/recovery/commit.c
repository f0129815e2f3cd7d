/* Restores a generation of data from disk, checks it, and commits the next in the region `commit`.
 * restarts.py kills rank 0 there, at each system call in turn. */
#include "check.h"
#include "syscall_fault.h"

#include <bulkhead.h>
#include <signal.h>
#include <stdio.h>

static unsigned char data[10000];

int main(int argc, char **argv)
{
    int generation = 0, found, stop;
    bulkhead_team *team;

    test_init(&argc, &argv);
    CHECK_OK(bulkhead_start(MPI_COMM_WORLD, NULL, &team));
    CHECK_OK(bulkhead_protect(team, 0, data, sizeof data));
    CHECK_OK(bulkhead_protect_slice(team, 1, &generation, sizeof generation, 0));
    CHECK_OK(bulkhead_restore(team, &found));
    if (found)
        CHECK_PATTERN(data, sizeof data, 100 * generation + team->rank);
    if (team->rank == 0)
        printf("restored generation %d\n", generation);
    fflush(stdout);
    test_fill(data, sizeof data, 100 * ++generation + team->rank);
    /* So that the commit is over when the save returns. */
    raise(SIGUSR1);
    CHECK_OK(bulkhead_should_stop(team, &stop));
    test_region_begin("commit", team->rank);
    bulkhead_save(team);
    test_region_end();
    CHECK_OK(bulkhead_finish(&team));
    return test_finalize();
}
