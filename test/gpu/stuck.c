/* A kernel of the application that does not end, as NCCL's with a dead peer. Rank 0 has it. */
#include "device.h"

#include <stdlib.h>

enum {
    SMALL = 64,
    LARGE = 600000
};

enum operation {
    SEND,
    RECEIVE,
    ALLREDUCE,
    BLOCKING_ALLREDUCE,
    REPLACE,
    OPERATIONS
};

static void ping_pong(MPI_Comm comm)
{
    int other = 1 - test_rank;
    void *out = test_alloc_pattern(LARGE, test_rank), *in = test_alloc(LARGE);

    CHECK_OK(MPI_Sendrecv(out, LARGE, MPI_BYTE, other, 1, in, LARGE, MPI_BYTE, other, 1, comm,
                          MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(in, LARGE, other);
    free(out);
    free(in);
}

static MPI_Request start(enum operation operation, void *buffer, int size, MPI_Comm comm)
{
    MPI_Request request;

    if (operation == ALLREDUCE)
        CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, buffer, size, MPI_BYTE, MPI_BXOR, comm, &request));
    else if ((operation == SEND) == (test_rank == 0))
        CHECK_OK(MPI_Isend(buffer, size, MPI_BYTE, 1 - test_rank, 0, comm, &request));
    else
        CHECK_OK(MPI_Irecv(buffer, size, MPI_BYTE, 1 - test_rank, 0, comm, &request));
    return request;
}

static int run(enum operation operation, void *buffer, int size, MPI_Comm comm)
{
    MPI_Request request;
    int is_done;

    if (operation == BLOCKING_ALLREDUCE)
        return MPI_Allreduce(MPI_IN_PLACE, buffer, size, MPI_BYTE, MPI_BXOR, comm);
    if (operation == REPLACE)
        return MPI_Sendrecv_replace(buffer, size, MPI_BYTE, 1, 0, 1, 0, comm, MPI_STATUS_IGNORE);
    request = start(operation, buffer, size, comm);
    ping_pong(test_comm);
    CHECK_OK(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE));
    CHECK(!is_done);
    ping_pong(test_comm);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Each ends while the kernel still runs, leaves its buffer alone, and holds up no other message. */
static void revoke_ends_what_waits(void)
{
    void *buffer = place_alloc_pattern(DEVICE, LARGE, 1), *host = test_alloc_pattern(LARGE, 2);

    device_warm_up();
    if (test_rank == 0)
        device_spin(NULL);
    for (int i = 0; i < 2 * OPERATIONS; i++) {
        enum operation operation = i / 2;
        int size = i % 2 == 0 ? SMALL : LARGE;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Comm comm;

        test_context("operation %d on %d bytes", operation, size);
        CHECK_OK(MPI_Comm_dup(test_comm, &comm));
        CHECK_OK(MPI_Barrier(test_comm));
        if (test_rank == 0) {
            CHECK_CLASS(run(operation, buffer, size, comm), MPIX_ERR_REVOKED);
        } else {
            if (operation <= ALLREDUCE) {
                request = start(operation, host, size, comm);
                ping_pong(test_comm);
                ping_pong(test_comm);
            }
            CHECK_OK(MPIX_Comm_revoke(comm));
            CHECK_CLASS_EITHER(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS,
                               MPIX_ERR_REVOKED);
        }
        CHECK_OK(MPI_Comm_free(&comm));
    }
    if (test_rank == 0)
        device_end_spin();
    CHECK_PLACE_PATTERN(buffer, LARGE, 1);
    place_free(DEVICE, buffer);
    free(host);
}

static void messages_wait_and_keep_their_order(void)
{
    void *first = place_alloc_pattern(DEVICE, SMALL, 0), *second = test_alloc_pattern(SMALL, 2);
    void *source = place_alloc_pattern(DEVICE, SMALL, 1);
    MPI_Request requests[2];

    device_warm_up();
    if (test_rank == 0) {
        device_spin(NULL);
        CU(cuMemcpyAsync, (CUdeviceptr)first, (CUdeviceptr)source, SMALL, NULL);
    }
    requests[0] = start(SEND, first, SMALL, test_comm);
    requests[1] = start(SEND, second, SMALL, test_comm);
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0)
        device_end_spin();
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_PLACE_PATTERN(first, SMALL, 1);
    CHECK_PLACE_PATTERN(second, SMALL, 2);
    place_free(DEVICE, first);
    place_free(DEVICE, source);
    free(second);
}

static void arrived_message_outlives_its_sender(void)
{
    void *buffer = place_alloc_pattern(DEVICE, SMALL, test_rank);
    MPI_Request request;

    device_warm_up();
    if (test_rank == 0)
        device_spin(NULL);
    request = start(RECEIVE, buffer, SMALL, test_comm);
    if (test_rank == 1) {
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        test_die();
    }
    test_await_death(test_comm, 1);
    device_end_spin();
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(buffer, SMALL, 1);
    place_free(DEVICE, buffer);
}

/* Closing the dead rank's imports waits for the kernel, which must hold up nothing. */
static void death_is_survived(void)
{
    void *buffer = place_alloc_pattern(DEVICE, LARGE, test_rank);
    MPI_Request request = start(RECEIVE, buffer, LARGE, test_comm);
    MPI_Comm alone;

    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (test_rank == 0)
        device_spin(NULL);
    request = start(RECEIVE, buffer, LARGE, test_comm);
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 1) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 2, test_comm, MPI_STATUS_IGNORE));
        test_die();
    }
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 1, 2, test_comm));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    device_progress();
    CHECK_OK(MPIX_Comm_shrink(test_comm, &alone));
    CHECK_OK(MPI_Comm_free(&alone));
    device_end_spin();
    PROGRESS_UNTIL(!on_mock() || DRIVER(mock_dead_exporters)() == 0);
    CHECK_PLACE_PATTERN(buffer, LARGE, 1);
    place_free(DEVICE, buffer);
}

/* These need new staging buffers, scratch space and a kernel that has not run before. */
static void other_streams_are_not_awaited(void)
{
    void *buffer = place_alloc_pattern(DEVICE, LARGE, 3), *expected = place_read(buffer, LARGE);
    CUstream stream = NULL;

    device_warm_up();
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    if (test_rank == 0)
        device_spin(stream);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, buffer, SMALL / 2, MPI_SHORT, MPI_MAX, test_comm));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, buffer, LARGE / 8, MPI_INT64_T, MPI_MIN, test_comm));
    if (test_rank == 0)
        device_end_spin();
    CHECK_PLACE_EQUALS(buffer, expected, LARGE);
    CU(cuStreamDestroy, stream);
    place_free(DEVICE, buffer);
    free(expected);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(2, other_streams_are_not_awaited), TEST_CASE_ON(2, revoke_ends_what_waits),
    TEST_CASE_ON(2, messages_wait_and_keep_their_order),
    TEST_CASE_ON(2, arrived_message_outlives_its_sender), TEST_CASE_ON(2, death_is_survived)};

TEST_MAIN_POOL(cases)
