/* Process failures and revokes while device memory is on its way. Fragments are 64 KiB. */
#include "device.h"

#include <signal.h>
#include <stdlib.h>

enum {
    SIZE = 2 << 20,
    COUNT = SIZE / sizeof(int)
};

/* On the mock the failure comes at the caller's `step`th fragment from now, unless TEST_DEATHS is
 * set; else by a timer, at whatever instruction. */
static void die_in_a_while(int step)
{
    test_expect_death();
    if (on_mock() && getenv("TEST_DEATHS") == NULL)
        DRIVER(mock_raise)("cuEventRecord", step, SIGKILL);
    else
        test_signal_after(SIGKILL, 0.01 + 0.003 * step);
}

static void check_idle(void)
{
    CHECK_MOCK(DRIVER(mock_pending_work)() == 0);
}

static long imports(void)
{
    return on_mock() ? DRIVER(mock_open_imports)() : 0;
}

static void shrink(void)
{
    MPI_Comm old = test_comm, survivors;

    CHECK_OK(MPIX_Comm_shrink(old, &survivors));
    CHECK_OK(MPI_Comm_free(&old));
    test_use_comm(survivors);
}

static void fill_with(int *buffer, int value)
{
    int *values = test_alloc(SIZE);

    for (int i = 0; i < COUNT; i++)
        values[i] = value + i;
    place_write(buffer, values, SIZE);
    free(values);
}

static int sum_checked(int *buffer, int round)
{
    int *values, error;

    fill_with(buffer, round + test_rank);
    error = MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, MPI_INT, MPI_SUM, test_comm);
    if (error != MPI_SUCCESS)
        return error;
    values = place_read(buffer, SIZE);
    for (int i = 0; i < COUNT; i++)
        if (values[i] != test_size * (round + i) + test_size * (test_size - 1) / 2)
            FAIL("element %d of round %d is %d", i, round, values[i]);
    free(values);
    return MPI_SUCCESS;
}

/* Rank 0 sends to rank 1 until one of them is dead. */
static void send_until_failure(int failing_rank)
{
    void *buffer = place_alloc(DEVICE, SIZE);
    long imports_before = imports();
    int error = MPI_SUCCESS;

    if (test_rank == failing_rank)
        die_in_a_while(40);
    for (int round = 0; error == MPI_SUCCESS; round++) {
        if (test_rank == 0) {
            place_fill(buffer, SIZE, round);
            error = MPI_Send(buffer, SIZE, MPI_BYTE, 1, 0, test_comm);
        } else {
            error = MPI_Recv(buffer, SIZE, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE);
        }
        if (test_rank == 1 && error == MPI_SUCCESS)
            CHECK_PLACE_PATTERN(buffer, SIZE, round);
    }
    CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    CU(cuStreamSynchronize, NULL);
    check_idle();
    PROGRESS_UNTIL(imports() <= imports_before);
    place_free(DEVICE, buffer);
}

static void sender_dies(void)
{
    send_until_failure(0);
}

static void receiver_dies(void)
{
    send_until_failure(1);
}

/* The exporter dies when the whole message has been exported, and its reads have started but not
 * run. */
static void exporter_dies_before_the_read_has_run(void)
{
    enum {
        SMALL = 100000
    };
    void *buffer;
    MPI_Request request;
    int done = 0;

    if (!on_mock() || !device_expects_ipc())
        return;
    buffer = place_alloc_pattern(DEVICE, SMALL, test_rank);
    CU(cuCtxSynchronize, );
    if (test_rank == 0) {
        CHECK_OK(MPI_Issend(buffer, SMALL, MPI_BYTE, 1, 0, test_comm, &request));
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, test_comm, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        CHECK(!done);
        test_die();
    }
    DRIVER(mock_fail)("cuEventQuery", 0, 1 << 30, CUDA_ERROR_NOT_READY);
    CHECK_OK(MPI_Irecv(buffer, SMALL, MPI_BYTE, 0, 0, test_comm, &request));
    while (DRIVER(mock_pending_work)() < 2)
        CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 1, test_comm));
    /* Outside MPI, so that the reads finish before the failure is processed. */
    while (DRIVER(mock_dead_exporters)() == 0)
        test_sleep(1e-3);
    DRIVER(mock_fail)("cuEventQuery", 0, 0, CUDA_SUCCESS);
    CU(cuCtxSynchronize, );
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    PROGRESS_UNTIL(DRIVER(mock_dead_exporters)() == 0);
    place_free(DEVICE, buffer);
}

static void completed_send_outlives_its_sender(void)
{
    void *buffer = place_alloc_pattern(DEVICE, SIZE, test_rank);

    if (test_rank == 0) {
        CHECK_OK(MPI_Send(buffer, SIZE, MPI_BYTE, 1, 0, test_comm));
        test_die();
    }
    CHECK_OK(MPI_Recv(buffer, SIZE, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(buffer, SIZE, 0);
    test_await_death(test_comm, 0);
    place_free(DEVICE, buffer);
}

static void failures_in_an_allreduce(void)
{
    int *buffer = place_alloc(DEVICE, SIZE), round = 0, error;

    while (test_size > 2) {
        if (test_rank == test_size % 3)
            die_in_a_while(11 * test_size);
        while ((error = sum_checked(buffer, round++)) == MPI_SUCCESS)
            continue;
        CHECK_CLASS_EITHER(error, MPIX_ERR_PROC_FAILED, MPIX_ERR_REVOKED);
        CU(cuStreamSynchronize, NULL);
        check_idle();
        CHECK_OK(MPIX_Comm_revoke(test_comm));
        shrink();
        round = 0;
        CHECK_OK(sum_checked(buffer, round));
        CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    }
    place_free(DEVICE, buffer);
}

/* More rounds than there are exportable buffers, so that one that is never released would show. */
static void revokes_in_a_transfer(void)
{
    void *out = place_alloc_pattern(DEVICE, SIZE, test_rank), *in = place_alloc(DEVICE, SIZE);
    int other = 1 - test_rank;
    long allocations = on_mock() ? DRIVER(mock_calls)("cuMemAlloc") : 0;

    CU(cuStreamSynchronize, NULL);
    for (int round = 0; round < 40; round++) {
        MPI_Request requests[2];
        int done = 0;

        CHECK_OK(MPI_Irecv(in, SIZE, MPI_BYTE, other, 0, test_comm, &requests[0]));
        CHECK_OK(MPI_Isend(out, SIZE, MPI_BYTE, other, 0, test_comm, &requests[1]));
        for (int i = 0; test_rank == round % 2 && i < round && !done; i++)
            MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
        if (test_rank == round % 2)
            CHECK_OK(MPIX_Comm_revoke(test_comm));
        for (int i = 0; i < 2; i++)
            CHECK_CLASS_EITHER(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_SUCCESS,
                               MPIX_ERR_REVOKED);
        check_idle();
        shrink();
    }
    CHECK_OK(MPI_Sendrecv(out, SIZE, MPI_BYTE, other, 0, in, SIZE, MPI_BYTE, other, 0, test_comm,
                          MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(in, SIZE, other);
    /* Four staging buffers for each direction, and the context's sentinel allocation. */
    CHECK_MOCK(DRIVER(mock_calls)("cuMemAlloc") <= allocations + 9);
    place_free(DEVICE, out);
    place_free(DEVICE, in);
}

/* The rank with the broken GPU still has MPI on host memory, and leaves; the others go on. */
static void sticky_error(void)
{
    int *buffer = place_alloc(DEVICE, SIZE), error, total = 0;

    CHECK_OK(sum_checked(buffer, 0));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 1) {
        device_break();
        error = MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, MPI_INT, MPI_SUM, test_comm);
        /* A peer that hears of it first may revoke. */
        CHECK_CLASS_EITHER(error, MPI_ERR_OTHER, MPIX_ERR_REVOKED);
        CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
        CHECK_CLASS(MPI_Send(buffer, 1, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_OTHER);
    } else {
        CHECK_CLASS_EITHER(sum_checked(buffer, 1), MPIX_ERR_REVOKED, MPI_ERR_OTHER);
    }
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    shrink();
    CHECK_OK(MPI_Allreduce(&(int){1}, &total, 1, MPI_INT, MPI_SUM, test_comm));
    CHECK_EQ(total, 3);
    if (test_rank == 1)
        test_die();
    test_await_death(test_comm, 1);
    shrink();
    CHECK_OK(sum_checked(buffer, 2));
    place_free(DEVICE, buffer);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(2, revokes_in_a_transfer),
    TEST_CASE_ON(4, failures_in_an_allreduce),
    TEST_CASE_ON(3, sticky_error),
    TEST_CASE_ON(2, sender_dies),
    TEST_CASE_ON(2, receiver_dies),
    TEST_CASE_ON(2, completed_send_outlives_its_sender),
    TEST_CASE_ON(2, exporter_dies_before_the_read_has_run),
};

TEST_MAIN_POOL(cases)
