/* kills [COUNT]: again and again, a rank is killed while the ranks of this job read its device
 * memory. After each, their contexts must still work. All use GPU 0. */
#include "device.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_READERS = 8
};

/* Large enough on hardware that a read is under way most of the time. */
static int message_size(void)
{
    return on_mock() ? 1 << 20 : 64 << 20;
}

static _Noreturn void be_victim(void)
{
    void *buffer = place_alloc_pattern(DEVICE, message_size(), 1);
    MPI_Request requests[MAX_READERS];
    MPI_Comm readers;
    int count, number;

    CHECK_OK(MPI_Comm_get_parent(&readers));
    CHECK_OK(MPI_Comm_remote_size(readers, &count));
    CHECK_OK(MPI_Recv(&number, 1, MPI_INT, 0, 0, readers, MPI_STATUS_IGNORE));
    for (bool is_first = true;; is_first = false) {
        for (int i = 0; i < count; i++)
            CHECK_OK(MPI_Isend(buffer, message_size(), MPI_BYTE, i, 0, readers, &requests[i]));
        CHECK_OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
        if (is_first)
            test_signal_after(SIGKILL, 1e-3 + 137e-6 * (number % 50));
    }
}

static void outlive_one(char *program, int number, void *buffer)
{
    int *sum = place_alloc_copy(DEVICE, &number, sizeof number), error, received = 0;
    long imports = on_mock() ? DRIVER(mock_calls)("cuIpcOpenMemHandle") : 0;
    MPI_Comm victim;

    test_context("kill %d", number);
    CHECK_OK(MPI_Comm_spawn(program, (char *[]){"victim", NULL}, 1, MPI_INFO_NULL, 0, test_comm,
                            &victim, MPI_ERRCODES_IGNORE));
    if (test_rank == 0)
        CHECK_OK(MPI_Send(&number, 1, MPI_INT, 0, 0, victim));
    while ((error = MPI_Recv(buffer, message_size(), MPI_BYTE, 0, 0, victim, MPI_STATUS_IGNORE)) ==
           MPI_SUCCESS)
        received++;
    CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    CHECK(received > 0);
    CHECK_MOCK(DRIVER(mock_calls)("cuIpcOpenMemHandle") > imports);
    CU(cuCtxSynchronize, );
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_INT, MPI_SUM, test_comm));
    CHECK_PLACE_EQUALS(sum, &(int){number * test_size}, sizeof number);
    PROGRESS_UNTIL(!on_mock() || DRIVER(mock_dead_exporters)() == 0);
    CHECK_OK(MPI_Comm_free(&victim));
    place_free(DEVICE, sum);
}

int main(int argc, char **argv)
{
    int kills;
    void *buffer;

    test_init(&argc, &argv);
    device_select(0);
    if (argc > 1 && strcmp(argv[1], "victim") == 0)
        be_victim();
    kills = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 3;
    CHECK(kills > 0 && test_size <= MAX_READERS);
    buffer = place_alloc(DEVICE, message_size());
    for (int number = 0; number < kills; number++)
        outlive_one(argv[0], number, buffer);
    if (test_rank == 0)
        printf("every context is usable after %d kills\n", kills);
    place_free(DEVICE, buffer);
    return test_finalize();
}
