/* An abort ends every rank, wherever it is, with no help from the launcher and no word of a
 * failure.
 */
#include "steps.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    /* The launcher then does not hear of the abort. */
    unsetenv("BULKHEAD_LAUNCHER");
    test_init(&argc, &argv);
    meet();
    if (test_rank == 3)
        MPI_Abort(test_comm, 5);
    if (test_rank % 2 == 0)
        test_await_own_death();

    int error = MPI_Recv(NULL, 0, MPI_INT, 3, 0, test_comm, MPI_STATUS_IGNORE);
    FAIL("the receive ended with %d, as if the aborting rank had died", error);
}
