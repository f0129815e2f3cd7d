/* The stream-ordered calls, on four ranks. Ranks 0 and 1 keep large operations on the device. Rank
 * 2 loads kernels lazily, and rank 3 has one hardware queue, so those two must go through the host.
 */
#include "device.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL = 5,
    LARGE = 70000, /* ints */
    RANKS = 4,
    LAZY_RANK = 2,
    ONE_QUEUE_RANK = 3
};

static CUstream cuda_stream;
static MPIX_Stream stream;
static MPI_Comm comm;
static int world_rank;

static void open_comm(void)
{
    CHECK_OK(MPIX_Stream_comm_create(test_comm, stream, &comm));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
}

/* No MPI call helps. */
static void run_stream(void)
{
    CU(cuStreamSynchronize, cuda_stream);
}

static void *ready_pattern(enum place place, size_t size, uint64_t seed)
{
    void *memory = place_alloc_pattern(place, size, seed);

    CU(cuStreamSynchronize, NULL);
    return memory;
}

enum kind {
    ALLREDUCE,
    BCAST,
    ALLGATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    KINDS
};

static int collective(enum kind kind, const void *in, void *out, int count, MPI_Datatype type,
                      bool enqueues)
{
    MPI_Comm on = enqueues ? comm : test_comm;

    switch (kind) {
    case ALLREDUCE:
        return (enqueues ? MPIX_Allreduce_enqueue : MPI_Allreduce)(in, out, count, type, MPI_BXOR,
                                                                   on);
    case BCAST:
        return (enqueues ? MPIX_Bcast_enqueue : MPI_Bcast)(out, count, type, 1, on);
    case ALLGATHER:
        return (enqueues ? MPIX_Allgather_enqueue : MPI_Allgather)(in, count, type, out, count,
                                                                   type, on);
    case REDUCE_SCATTER:
        return (enqueues ? MPIX_Reduce_scatter_block_enqueue
                         : MPI_Reduce_scatter_block)(in, out, count, type, MPI_MAX, on);
    default:
        return (enqueues ? MPIX_Alltoall_enqueue : MPI_Alltoall)(in, count, type, out, count, type,
                                                                 on);
    }
}

/* The input arrives only in the stream, behind a kernel that ends after the call has returned. */
static void compare(enum kind kind, int count, MPI_Datatype type, bool in_place)
{
    MPI_Aint extent;
    size_t size;
    void *sources[2], *buffers[2], *in, *out;

    test_context("collective %d of %d elements, in place %d", kind, count, in_place);
    CHECK_OK(MPI_Type_get_extent(type, &(MPI_Aint){0}, &extent));
    size = (size_t)extent * (size_t)count * (kind <= BCAST ? 1 : RANKS);
    in = test_alloc_pattern(size, test_rank);
    out = test_alloc_pattern(size, RANKS + test_rank);
    CHECK_OK(collective(kind, in_place ? MPI_IN_PLACE : in, out, count, type, false));
    for (int i = 0; i < 2; i++) {
        sources[i] = ready_pattern(DEVICE, size, i * RANKS + test_rank);
        buffers[i] = place_alloc(DEVICE, size);
    }
    device_spin(cuda_stream);
    for (int i = 0; i < 2; i++)
        CU(cuMemcpyAsync, (CUdeviceptr)buffers[i], (CUdeviceptr)sources[i], size, cuda_stream);
    CHECK_OK(collective(kind, in_place ? MPI_IN_PLACE : buffers[0], buffers[1], count, type, true));
    CU(cuMemcpyAsync, (CUdeviceptr)sources[1], (CUdeviceptr)buffers[1], size, cuda_stream);
    device_end_spin();
    /* In place, a reduce-scatter leaves the rest undefined. */
    CHECK_PLACE_EQUALS(sources[1], out, kind == REDUCE_SCATTER && in_place ? size / RANKS : size);
    for (int i = 0; i < 2; i++) {
        place_free(DEVICE, sources[i]);
        place_free(DEVICE, buffers[i]);
    }
    free(in);
    free(out);
}

static void collectives_follow_the_stream(void)
{
    MPI_Datatype gaps;

    CHECK_OK(MPI_Type_indexed(3, (int[]){1, 2, 1}, (int[]){0, 2, 7}, MPI_INT, &gaps));
    CHECK_OK(MPI_Type_commit(&gaps));
    for (enum kind kind = 0; kind < KINDS; kind++) {
        int large = kind <= BCAST ? LARGE : LARGE / RANKS;

        compare(kind, 0, MPI_INT, false);
        compare(kind, SMALL, MPI_INT, false);
        compare(kind, SMALL, MPI_INT, true);
        compare(kind, SMALL, gaps, kind % 2 == 0);
        compare(kind, large, MPI_INT, kind % 2 == 0);
    }
    compare(ALLREDUCE, LARGE / 4, gaps, false);
    CHECK_OK(MPI_Type_free(&gaps));
    CHECK_OK(MPIX_Stream_comm_synchronize(comm));
}

static void large_operations_stay_on_the_device_where_that_is_safe(void)
{
    void *buffer = ready_pattern(DEVICE, LARGE * sizeof(int), 0);
    long launches = on_mock() ? DRIVER(mock_calls)("cuLaunchKernel") : 0;

    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, buffer, LARGE, MPI_INT, MPI_MIN, comm));
    run_stream();
    CHECK_MOCK((DRIVER(mock_calls)("cuLaunchKernel") > launches) == (world_rank < LAZY_RANK));
    CHECK_PLACE_PATTERN(buffer, LARGE * sizeof(int), 0);
    place_free(DEVICE, buffer);
}

static void check_status(const MPI_Status *status, int source, int tag, int count)
{
    int received;

    CHECK_OK(MPI_Get_count(status, MPI_INT, &received));
    CHECK_EQ(status->MPI_SOURCE, source);
    CHECK_EQ(status->MPI_TAG, tag);
    CHECK_EQ(received, count);
}

/* The message is one element short, which must leave the last alone. */
static void pass_around(enum place place, int count, bool waits_on_host)
{
    size_t size = (size_t)count * sizeof(int);
    int next = (test_rank + 1) % test_size, previous = (test_rank + test_size - 1) % test_size;
    int *out = ready_pattern(place, size, test_rank), *in = ready_pattern(place, size, 9);
    int *expected = test_alloc_pattern(size, 9);
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[3];

    test_context("%d elements in place %d", count, place);
    test_fill(expected, size - sizeof(int), previous);
    CHECK_OK(
        MPIX_Irecv_enqueue(in, count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[2]));
    CHECK_OK(MPIX_Isend_enqueue(out, count - 1, MPI_INT, next, 7, comm, &requests[0]));
    CHECK_OK((waits_on_host ? MPI_Waitall : MPIX_Waitall_enqueue)(3, requests, statuses));
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
    run_stream();
    check_status(&statuses[2], previous, 7, count - 1);
    CHECK_PLACE_EQUALS(in, expected, size);
    place_free(place, out);
    place_free(place, in);
    free(expected);
}

static void messages_pass_around_a_ring(void)
{
    for (enum place place = HOST; place <= MANAGED; place++) {
        pass_around(place, SMALL, false);
        pass_around(place, LARGE, false);
    }
    pass_around(DEVICE, SMALL, true);
    pass_around(DEVICE, LARGE, true);
}

static void messages_keep_their_order(void)
{
    enum {
        MESSAGES = 50
    };
    int *numbers = ready_pattern(DEVICE, MESSAGES * sizeof(int), test_rank), other = test_rank ^ 1;
    MPI_Status status, from_nobody;

    for (int i = 0; i < MESSAGES; i++)
        if (test_rank < other)
            CHECK_OK(MPIX_Send_enqueue(numbers + i, 1, MPI_INT, other, 3, comm));
        else
            CHECK_OK(MPIX_Recv_enqueue_c(numbers + i, 1, MPI_INT, other, 3, comm, &status));
    CHECK_OK(MPIX_Recv_enqueue(numbers, 1, MPI_INT, MPI_PROC_NULL, 3, comm, &from_nobody));
    run_stream();
    check_status(&from_nobody, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    if (test_rank > other)
        check_status(&status, other, 3, 1);
    CHECK_PLACE_PATTERN(numbers, MESSAGES * sizeof(int), test_rank & ~1);
    place_free(DEVICE, numbers);
}

/* Loading waits for the stream, and meanwhile lets no other thread into the driver. */
static void lazy_loading_is_no_deadlock(void)
{
    void *buffer = ready_pattern(DEVICE, LARGE * sizeof(int), 0);
    CUmodule module = NULL;

    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, buffer, LARGE, MPI_INT, MPI_BOR, comm));
    if (world_rank == LAZY_RANK) {
        CU(cuModuleLoadData, &module,
           ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry crash()\n{\n ret;\n}\n");
        CU(cuModuleGetFunction, &(CUfunction){NULL}, module, "crash");
        CU(cuModuleUnload, module);
    }
    run_stream();
    CHECK_PLACE_PATTERN(buffer, LARGE * sizeof(int), 0);
    place_free(DEVICE, buffer);
}

/* The probe cannot see these: streams that wait for the operation, in every hardware queue. */
static void other_streams_may_wait_for_it(void)
{
    void *buffer = ready_pattern(DEVICE, LARGE * sizeof(int), 0), *copy = place_alloc(DEVICE, 64);
    CUstream others[64];
    CUevent event = NULL;

    CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    for (size_t i = 0; i < TEST_COUNT_OF(others); i++)
        CU(cuStreamCreate, &others[i], CU_STREAM_NON_BLOCKING);
    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, buffer, LARGE, MPI_INT, MPI_BOR, comm));
    CU(cuEventRecord, event, cuda_stream);
    for (size_t i = 0; i < TEST_COUNT_OF(others) && !on_mock(); i++) {
        CU(cuStreamWaitEvent, others[i], event, 0);
        CU(cuMemcpyAsync, (CUdeviceptr)copy + i, (CUdeviceptr)buffer + i, 1, others[i]);
    }
    CU(cuCtxSynchronize, );
    CHECK_PLACE_PATTERN(on_mock() ? buffer : copy, 64, 0);
    for (size_t i = 0; i < TEST_COUNT_OF(others); i++)
        CU(cuStreamDestroy, others[i]);
    CU(cuEventDestroy, event);
    place_free(DEVICE, buffer);
    place_free(DEVICE, copy);
}

static void never_called(void *in, void *inout, int *count, MPI_Datatype *type)
{
    FAIL("the operator was called with %p, %p, %p, %p", in, inout, (void *)count, (void *)type);
}

static void wrong_calls_are_rejected(void)
{
    MPIX_Stream other = MPIX_STREAM_NULL, stale;
    MPI_Request request;
    MPI_Comm plain;
    MPI_Info info;
    MPI_Op op;
    int number = 0;

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    CHECK_OK(MPIX_Comm_get_stream(comm, 0, &other));
    CHECK(other == stream);
    CHECK_CLASS(MPIX_Send_enqueue(&number, 1, MPI_INT, 0, 0, test_comm), MPI_ERR_COMM);
    CHECK_CLASS(MPIX_Send_enqueue(&number, 1, MPI_INT, RANKS, 0, comm), MPI_ERR_RANK);
    CHECK_OK(MPI_Op_create(never_called, 1, &op));
    CHECK_CLASS(MPIX_Allreduce_enqueue(MPI_IN_PLACE, &number, 1, MPI_INT, op, comm), MPI_ERR_OP);
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Irecv(&number, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request));
    CHECK_CLASS(MPIX_Wait_enqueue(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "type", "hipStream_t"));
    CHECK_CLASS(MPIX_Stream_create(info, &other), MPI_ERR_INFO_VALUE);
    CHECK_OK(MPI_Info_set(info, "type", "cudaStream_t"));
    CHECK_OK(MPIX_Info_set_hex(info, "value", &number, sizeof number));
    CHECK_CLASS(MPIX_Stream_create(info, &other), MPI_ERR_INFO_VALUE);
    CHECK_OK(MPI_Info_free(&info));

    CHECK_OK(MPIX_Stream_create(MPI_INFO_NULL, &other));
    CHECK_OK(MPIX_Stream_comm_create(test_comm, other, &plain));
    CHECK_CLASS(MPIX_Bcast_enqueue(&number, 1, MPI_INT, 0, plain), MPI_ERR_COMM);
    CHECK_OK(MPI_Barrier(plain));
    stale = other;
    CHECK_OK(MPIX_Stream_free(&other));
    CHECK(other == MPIX_STREAM_NULL);
    CHECK_CLASS(MPIX_Stream_free(&stale), MPI_ERR_ARG);
    CHECK_OK(MPI_Comm_free(&plain));
}

static void one_error_reaches_all_in_the_agreement(void)
{
    int *numbers = ready_pattern(DEVICE, 2 * sizeof(int), 0), flag = 1;

    if (test_rank == 0)
        CHECK_OK(MPIX_Send_enqueue(numbers, 2, MPI_INT, 1, 0, comm));
    if (test_rank == 1)
        CHECK_CLASS_EITHER(MPIX_Recv_enqueue(numbers, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE),
                           MPI_SUCCESS, MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPIX_Comm_agree(comm, &flag), MPI_ERR_TRUNCATE);
    CHECK_EQ(flag, 0);
    CHECK_OK(MPIX_Comm_agree(comm, &flag));
    run_stream();
    place_free(DEVICE, numbers);
}

/* Rank 0 never reaches the operations, and the others wait in them. */
static void revoke_releases_every_stream(void)
{
    void *buffer = ready_pattern(DEVICE, LARGE * sizeof(int), 0);
    MPI_Status status;

    if (test_rank == 0)
        device_spin(cuda_stream);
    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, buffer, LARGE, MPI_INT, MPI_SUM, comm));
    CHECK_OK(MPIX_Recv_enqueue(buffer, SMALL, MPI_INT, MPI_ANY_SOURCE, 0, comm, &status));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(comm));
    if (test_rank != 0)
        run_stream();
    CHECK_CLASS(MPIX_Stream_comm_synchronize(comm), MPIX_ERR_REVOKED);
    CHECK_CLASS(status.MPI_ERROR, MPIX_ERR_REVOKED);
    CHECK_OK(MPIX_Stream_comm_synchronize(comm));
    if (test_rank == 0)
        device_end_spin();
    run_stream();
    place_free(DEVICE, buffer);
}

static void communicator_may_be_freed_at_once(void)
{
    int *number = place_alloc_copy(DEVICE, &(int){2}, sizeof *number);

    CU(cuStreamSynchronize, NULL);
    device_spin(cuda_stream);
    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, number, 1, MPI_INT, MPI_SUM, comm));
    CHECK_OK(MPI_Comm_free(&comm));
    device_end_spin();
    CHECK_PLACE_EQUALS(number, &(int){2 * RANKS}, sizeof *number);
    place_free(DEVICE, number);
}

static void shrink(void)
{
    MPI_Comm old = test_comm, survivors;

    CHECK_OK(MPIX_Comm_shrink(old, &survivors));
    CHECK_OK(MPI_Comm_free(&comm));
    if (old != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&old));
    test_use_comm(survivors);
    open_comm();
}

/* A training step. Whenever the agreement succeeds, the sums must be right. */
static int step(const int *ones, int *sums)
{
    int error, *values;

    MPIX_Allreduce_enqueue(ones, sums, LARGE, MPI_INT, MPI_SUM, comm);
    MPIX_Allreduce_enqueue(MPI_IN_PLACE, sums, SMALL, MPI_INT, MPI_MAX, comm);
    run_stream();
    error = MPIX_Comm_agree(comm, &(int){1});
    values = place_read(sums, LARGE * sizeof(int));
    for (int i = 0; i < LARGE && error == MPI_SUCCESS; i++)
        CHECK_EQ(values[i], test_size);
    free(values);
    place_fill(sums, LARGE * sizeof(int), 0);
    CU(cuStreamSynchronize, NULL);
    return error;
}

/* First a rank that goes through the host dies, and then one that does not. */
static void training_survives_deaths(void)
{
    int *values = test_alloc(LARGE * sizeof(int)), *ones, *sums, error;

    for (int i = 0; i < LARGE; i++)
        values[i] = 1;
    ones = place_alloc_copy(DEVICE, values, LARGE * sizeof(int));
    sums = ready_pattern(DEVICE, LARGE * sizeof(int), 0);
    for (int victim = ONE_QUEUE_RANK; victim > 0; victim -= 2) {
        CHECK_OK(step(ones, sums));
        CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
        if (world_rank == victim)
            test_signal_after(SIGKILL, 0.02);
        while ((error = step(ones, sums)) == MPI_SUCCESS)
            continue;
        CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
        MPIX_Recv_enqueue(sums, SMALL, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
        run_stream();
        CHECK_CLASS(MPIX_Stream_comm_synchronize(comm), MPIX_ERR_PROC_FAILED);
        shrink();
    }
    CHECK_OK(step(ones, sums));
    place_free(DEVICE, ones);
    place_free(DEVICE, sums);
    free(values);
}

/* The stream of the broken device never reaches the operation. */
static void sticky_error_releases_the_others(void)
{
    int *number = ready_pattern(DEVICE, sizeof *number, 0);

    if (test_rank == 1)
        device_spin(cuda_stream);
    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, number, 1, MPI_INT, MPI_SUM, comm));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 1 && on_mock())
        DRIVER(mock_fail)("cuStreamQuery", 0, 1, CUDA_ERROR_LAUNCH_FAILED);
    else if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(comm));
    CHECK_CLASS(MPIX_Stream_comm_synchronize(comm),
                test_rank == 1 && on_mock() ? MPI_ERR_OTHER : MPIX_ERR_REVOKED);
    if (test_rank == 1)
        device_end_spin();
    run_stream();
    place_free(DEVICE, number);
}

/* The size is new, so the pools grow during the capture. */
static void capture_stays_valid(void)
{
    size_t size = 3 * sizeof(int[LARGE]);
    void *out = ready_pattern(DEVICE, size, test_rank), *in = ready_pattern(DEVICE, size, RANKS);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CUgraph graph = NULL;

    CU(cuStreamBeginCapture, cuda_stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK_CLASS(MPIX_Bcast_enqueue(in, 1, MPI_INT, 0, comm), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_OK(MPI_Sendrecv(out, (int)size, MPI_BYTE, test_rank ^ 1, 0, in, (int)size, MPI_BYTE,
                          test_rank ^ 1, 0, test_comm, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, out, (int)size, MPI_BYTE, MPI_BXOR, test_comm));
    CU(cuStreamEndCapture, cuda_stream, &graph);
    CU(cuGraphDestroy, graph);
    CU(cuThreadExchangeStreamCaptureMode, &mode);
    CHECK_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK_PLACE_PATTERN(in, size, test_rank ^ 1);
    place_free(DEVICE, in);
    place_free(DEVICE, out);
}

static void run(const struct test_case *each)
{
    open_comm();
    each->run();
    if (comm != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&comm));
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        TEST_CASE(collectives_follow_the_stream),
        TEST_CASE(large_operations_stay_on_the_device_where_that_is_safe),
        TEST_CASE(messages_pass_around_a_ring),
        TEST_CASE(messages_keep_their_order),
        TEST_CASE(lazy_loading_is_no_deadlock),
        TEST_CASE(other_streams_may_wait_for_it),
        TEST_CASE(wrong_calls_are_rejected),
        TEST_CASE(capture_stays_valid),
        TEST_CASE(one_error_reaches_all_in_the_agreement),
        TEST_CASE(revoke_releases_every_stream),
        TEST_CASE(communicator_may_be_freed_at_once),
        TEST_CASE(training_survives_deaths),
        TEST_CASE(sticky_error_releases_the_others)};
    const char *rank = getenv("BULKHEAD_RANK");

    world_rank = rank != NULL ? (int)strtol(rank, NULL, 10) : 0;
    setenv("CUDA_MODULE_LOADING", world_rank == LAZY_RANK ? "LAZY" : "EAGER", 1);
    if (world_rank == ONE_QUEUE_RANK)
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    unsetenv("TEST_THREADS");
    test_init(&argc, &argv);
    CHECK_EQ(test_size, RANKS);
    device_warm_up();
    CU(cuStreamCreate, &cuda_stream, CU_STREAM_NON_BLOCKING);
    device_spin(cuda_stream);
    device_end_spin();
    stream = device_mpi_stream(cuda_stream);
    test_run_cases(argc, argv, cases, TEST_COUNT_OF(cases), run);
    CHECK_OK(MPIX_Stream_free(&stream));
    return test_finalize();
}
