/* bench [MEBIBYTES]: the reduction kernel beside a device-to-device copy, and an allreduce on
 * device memory beside one that the application stages through pinned host memory. All ranks use
 * GPU 0. A missed goal fails it. */
#include "device.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 9,
    SMALL_CALLS = 20
};

static size_t size = 256 << 20;
static int count;
static bool has_missed;
static float *in, *out, *pinned;
static MPI_Comm on_devices; /* a stream communicator, and so one with bulkhead_buffers=device */
static CUstream stream;

static void copy(void)
{
    CU(cuMemcpyAsync, (CUdeviceptr)out, (CUdeviceptr)in, size, NULL);
    CU(cuStreamSynchronize, NULL);
}

static void reduce(void)
{
    CHECK_OK(MPI_Reduce_local(in, out, count, MPI_FLOAT, MPI_SUM));
}

static void allreduce_by_hand(void)
{
    CU(cuMemcpyDtoH, pinned, (CUdeviceptr)in, size);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, pinned, count, MPI_FLOAT, MPI_SUM, test_comm));
    CU(cuMemcpyHtoD, (CUdeviceptr)out, pinned, size);
    CU(cuStreamSynchronize, NULL);
}

static void allreduce(void)
{
    CHECK_OK(MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, on_devices));
}

static void small_allreduces(void)
{
    for (int i = 0; i < SMALL_CALLS; i++)
        CHECK_OK(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_SUM, on_devices));
}

static void small_allreduces_enqueued(void)
{
    for (int i = 0; i < SMALL_CALLS; i++)
        CHECK_OK(MPIX_Allreduce_enqueue(in, out, 1, MPI_FLOAT, MPI_SUM, on_devices));
    CU(cuStreamSynchronize, stream);
}

static double time_once(void (*work)(void), MPI_Comm comm)
{
    double seconds;

    CHECK_OK(MPI_Barrier(comm));
    seconds = MPI_Wtime();
    work();
    seconds = MPI_Wtime() - seconds;
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm));
    return seconds;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median times of rounds that alternate; the median also drops the first use's set-up. */
static void race(void (*one)(void), void (*other)(void), MPI_Comm comm, double medians[2])
{
    double times[2][ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        times[0][round] = time_once(one, comm);
        times[1][round] = time_once(other, comm);
    }
    for (int i = 0; i < 2; i++) {
        qsort(times[i], ROUNDS, sizeof(double), by_value);
        medians[i] = times[i][ROUNDS / 2];
    }
}

static const char *goal_status(bool is_met)
{
    has_missed |= !is_met && !on_mock();
    return on_mock() ? "the mock's times mean nothing" : is_met ? "met" : "MISSED";
}

int main(int argc, char **argv)
{
    double times[2], ratio;
    MPIX_Stream mpi_stream;

    test_init(&argc, &argv);
    if (argc > 1)
        size = strtoul(argv[1], NULL, 10) << 20;
    CHECK(size > 0 && size <= (size_t)4 << 30);
    count = (int)(size / sizeof(float));
    device_select(0);
    pinned = place_alloc(PINNED, size);
    for (int i = 0; i < count; i++)
        pinned[i] = (float)(i % 1000);
    in = place_alloc(DEVICE, size);
    out = place_alloc(DEVICE, size);
    CU(cuMemcpyHtoD, (CUdeviceptr)in, pinned, size);
    CU(cuCtxSynchronize, );
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    mpi_stream = device_mpi_stream(stream);
    CHECK_OK(MPIX_Stream_comm_create(test_comm, mpi_stream, &on_devices));
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0) {
        /* A copy moves two bytes for each of the result, and a reduction three. */
        race(copy, reduce, MPI_COMM_SELF, times);
        ratio = 3 / times[1] / (2 / times[0]);
        printf("reduction of %zu MiB: %.0f GB/s, %.0f%% of a copy's (goal 85%%: %s)\n", size >> 20,
               3e-9 * (double)size / times[1], 100 * ratio, goal_status(ratio >= 0.85));
    }
    race(allreduce_by_hand, allreduce, test_comm, times);
    CHECK_PLACE_EQUALS(out, pinned, size);
    ratio = times[0] / times[1];
    if (test_rank == 0)
        printf("allreduce of %zu MiB on %d ranks: %.1f ms, %.1f times faster than through the host "
               "(goal 5: %s)\n",
               size >> 20, test_size, 1e3 * times[1], ratio, goal_status(ratio >= 5));
    race(small_allreduces, small_allreduces_enqueued, test_comm, times);
    CHECK_OK(MPIX_Stream_comm_synchronize(on_devices));
    if (test_rank == 0)
        printf("allreduce of one float on %d ranks: %.1f us, or %.1f us enqueued%s\n", test_size,
               1e6 * times[0] / SMALL_CALLS, 1e6 * times[1] / SMALL_CALLS,
               on_mock() ? " (the mock's times mean nothing)" : "");
    CHECK_OK(MPI_Comm_free(&on_devices));
    CHECK_OK(MPIX_Stream_free(&mpi_stream));
    test_finalize();
    return has_missed ? EXIT_FAILURE : EXIT_SUCCESS;
}
