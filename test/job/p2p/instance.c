/* The instance lives until its last reference is gone. This links the library's internals. */
#include "mpi/instance.h"

#include "check.h"

int main(int argc, char **argv)
{
    int sum = 0, is_finalized;

    test_init(&argc, &argv);
    CHECK(bh_instance_acquire() == MPI_SUCCESS);
    test_finalize();
    MPI_Finalized(&is_finalized);
    CHECK(is_finalized && bh_instance_exists());
    CHECK(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS);
    CHECK(sum == 3);
    bh_instance_release();
    MPI_Finalized(&is_finalized);
    CHECK(is_finalized && !bh_instance_exists());
    return 0;
}
