/* Long waits in a window that must succeed although rank 1 is in MPI_Finalize, after a death. */
#include "ulfm/scenario.h"

#include <stdlib.h>

enum {
    BYTES = 8 << 20,
    GETS = 100
};

static void lock(MPI_Win window, int target)
{
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window));
    CHECK_OK(MPI_Put("", 1, MPI_CHAR, target, 0, 1, MPI_CHAR, window));
    CHECK_OK(MPI_Win_flush(target, window));
}

static void serve_for(double seconds)
{
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end; test_sleep(0.002))
        CHECK_OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE));
}

/* Rank 0 waits behind rank 2, and for a while still takes rank 1 for the holder. */
static void lock_passes_on(MPI_Win window)
{
    static const double holds[] = {0, 0.53, 0.6};

    if (test_rank == 1)
        lock(window, 2);
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0)
        serve_for(0.05);
    if (test_rank != 1)
        lock(window, 2);
    serve_for(holds[test_rank]);
    CHECK_OK(MPI_Win_unlock(2, window));
}

static void finalizing_target_serves(MPI_Win window)
{
    char *bytes = test_alloc(BYTES);

    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window));
    for (int i = 0; i < GETS; i++)
        CHECK_OK(MPI_Get(bytes, BYTES, MPI_CHAR, 1, 0, BYTES, MPI_CHAR, window));
    CHECK_OK(MPI_Win_unlock(1, window));
    CHECK_PATTERN(bytes, BYTES, 1);
    free(bytes);
}

int main(int argc, char **argv)
{
    static char memory[BYTES];
    MPI_Comm survivors;
    MPI_Win window;

    test_init(&argc, &argv);
    lose(3);
    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    test_use_comm(survivors);
    test_fill(memory, BYTES, test_rank);
    CHECK_OK(MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, test_comm, &window));
    CHECK_OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    lock_passes_on(window);
    if (test_rank == 0)
        finalizing_target_serves(window);
    return test_finalize();
}
