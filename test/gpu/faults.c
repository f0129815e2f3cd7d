/* Calls of the driver that fail, on the mock only. Rank 0 sends to rank 1. Fragments are 64 KiB. */
#include "device.h"

#include <bulkhead.h>
#include <string.h>

enum {
    SIZE = 600000,
    ALWAYS = 1 << 30
};

struct outcome {
    int send, receive;
};

static char *program;

/* A reset makes Bulkhead start afresh, without staging buffers, imports or kernels. */
static void reset_device(void)
{
    CHECK_OK(MPI_Barrier(test_comm));
    device_select(0);
    CU(cuDevicePrimaryCtxReset, 0);
    device_select(0);
    CHECK_OK(MPI_Barrier(test_comm));
}

static struct outcome pass(int rank, const char *function, int successes, int failures,
                           CUresult result)
{
    void *buffer = place_alloc_pattern(DEVICE, SIZE, test_rank);
    struct outcome outcome;
    int error;

    test_context("%s fails at rank %d after %d calls", function, rank, successes);
    CU(cuCtxSynchronize, );
    if (test_rank == rank)
        DRIVER(mock_fail)(function, successes, failures, result);
    error = test_rank == 0 ? MPI_Send(buffer, SIZE, MPI_BYTE, 1, 0, test_comm)
                           : MPI_Recv(buffer, SIZE, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE);
    DRIVER(mock_fail)(function, 0, 0, CUDA_SUCCESS);
    CHECK_EQ(DRIVER(mock_pending_work)(), 0);
    if (error == MPI_SUCCESS)
        CHECK_PLACE_PATTERN(buffer, SIZE, 0);
    place_free(DEVICE, buffer);
    CHECK_OK(MPI_Error_class(error, &error));
    CHECK_OK(MPI_Allgather(&error, 1, MPI_INT, &outcome, 1, MPI_INT, test_comm));
    return outcome;
}

static void expect(struct outcome outcome, int send, int receive)
{
    CHECK_EQ(outcome.send, send);
    CHECK_EQ(outcome.receive, receive);
}

static void ipc_falls_back_to_host_staging(void)
{
    for (int successes = 0; successes < 4; successes++) {
        reset_device();
        expect(pass(1, "cuIpcOpenMemHandle", successes, ALWAYS, CUDA_ERROR_MAP_FAILED), 0, 0);
        reset_device();
        expect(pass(0, "cuIpcGetMemHandle", successes, ALWAYS, CUDA_ERROR_NOT_SUPPORTED), 0, 0);
        reset_device();
        expect(pass(0, "cuMemAlloc", 1 + successes, ALWAYS, CUDA_ERROR_OUT_OF_MEMORY), 0, 0);
    }
}

static void errors_end_both_sides(void)
{
    static const char *const functions[] = {"cuMemcpyAsync", "cuEventRecord"};

    for (size_t i = 0; i < TEST_COUNT_OF(functions); i++)
        for (int successes = 0; successes < 4; successes += 3) {
            expect(pass(0, functions[i], successes, 1, CUDA_ERROR_UNKNOWN), MPI_ERR_OTHER,
                   MPI_ERR_OTHER);
            expect(pass(1, functions[i], successes, 1, CUDA_ERROR_UNKNOWN), 0, MPI_ERR_OTHER);
            expect(pass(0, functions[i], 0, 0, CUDA_SUCCESS), 0, 0);
        }
    expect(pass(0, "cuEventQuery", 9, 1, CUDA_ERROR_UNKNOWN), MPI_ERR_OTHER, MPI_ERR_OTHER);
    expect(pass(1, "cuEventQuery", 9, 1, CUDA_ERROR_UNKNOWN), 0, MPI_ERR_OTHER);
}

static void first_use_fails(void)
{
    reset_device();
    expect(pass(0, "cuEventCreate", 3, 1, CUDA_ERROR_UNKNOWN), MPI_ERR_OTHER, MPI_ERR_OTHER);
    reset_device();
    expect(pass(1, "cuStreamCreateWithPriority", 1, 1, CUDA_ERROR_OUT_OF_MEMORY), 0,
           MPI_ERR_NO_MEM);
    CHECK_EQ(DRIVER(mock_open_handles)(), test_rank == 0 ? 3 : 0);
    expect(pass(1, "cuStreamCreateWithPriority", 0, 0, CUDA_SUCCESS), 0, 0);
}

static void full_device_still_reduces(void)
{
    int *buffer = place_alloc_copy(DEVICE, &(int){3}, sizeof *buffer);

    CHECK_OK(MPI_Bcast(buffer, 1, MPI_INT, 0, test_comm));
    DRIVER(mock_fail)("cuMemAlloc", 0, ALWAYS, CUDA_ERROR_OUT_OF_MEMORY);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_PROD, test_comm));
    DRIVER(mock_fail)("cuMemAlloc", 0, 0, CUDA_SUCCESS);
    CHECK_PLACE_EQUALS(buffer, &(int){9}, sizeof *buffer);
    place_free(DEVICE, buffer);
}

static void kernels_do_not_load(void)
{
    int *buffer;

    reset_device();
    buffer = place_alloc_copy(DEVICE, (int[]){2, 3}, 2 * sizeof *buffer);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    DRIVER(mock_fail)("cuModuleLoadData", 0, 2, CUDA_ERROR_NO_BINARY_FOR_GPU);
    CHECK_CLASS(MPI_Reduce_local(buffer, buffer + 1, 1, MPI_INT, MPI_SUM), MPI_ERR_OTHER);
    CHECK_OK(MPI_Reduce_local(buffer, buffer + 1, 1, MPI_INT, MPI_SUM));
    CHECK_PLACE_EQUALS(buffer + 1, &(int){5}, sizeof *buffer);
    place_free(DEVICE, buffer);
}

/* Rank 1 neither revokes nor leaves, and rank 0 waits for its message. */
static void error_in_a_collective_releases_the_others(void)
{
    static const char *const functions[] = {"cuMemcpyAsync", "cuLaunchKernel", "cuEventRecord"};
    void *buffer = place_alloc_pattern(DEVICE, SIZE, 0);

    CU(cuCtxSynchronize, );
    for (size_t i = 0; i < 2 * TEST_COUNT_OF(functions); i++) {
        int count = i % 2 == 0 ? 1 : SIZE / 4, error;
        MPI_Comm comm;

        test_context("%s fails, with %d elements", functions[i / 2], count);
        CHECK_OK(MPI_Comm_dup(test_comm, &comm));
        CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
        DRIVER(mock_fail)(functions[i / 2], 0, test_rank == 1, CUDA_ERROR_UNKNOWN);
        error = MPI_Allreduce(MPI_IN_PLACE, buffer, count, MPI_INT, MPI_BXOR, comm);
        if (test_rank == 1)
            CHECK_CLASS_EITHER(error, MPI_ERR_OTHER, MPIX_ERR_REVOKED);
        test_await_revoke(comm);
        CHECK_EQ(DRIVER(mock_pending_work)(), 0);
        CHECK_OK(MPI_Comm_free(&comm));
    }
    place_free(DEVICE, buffer);
}

static int with_failing_copies(int (*call)(bulkhead_team *team), bulkhead_team *team)
{
    int error;

    DRIVER(mock_fail)("cuMemcpyAsync", 1, test_rank == 1 ? ALWAYS : 0, CUDA_ERROR_UNKNOWN);
    error = call(team);
    DRIVER(mock_fail)("cuMemcpyAsync", 0, 0, CUDA_SUCCESS);
    return error;
}

static int restore(bulkhead_team *team)
{
    return bulkhead_restore(team, &(int){0});
}

static void checkpoint_outlives_failed_copies(void)
{
    char *buffer = place_alloc_pattern(DEVICE, SIZE, 1);
    bulkhead_team *team;

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL));
    CHECK_OK(bulkhead_start(test_comm, NULL, &team));
    CHECK_OK(bulkhead_protect(team, 0, buffer, SIZE / 2));
    CHECK_OK(bulkhead_protect(team, 1, buffer + SIZE / 2, SIZE / 2));
    CHECK_OK(bulkhead_save(team));
    place_fill(buffer, SIZE, 2);
    CHECK_CLASS(with_failing_copies(bulkhead_save, team), MPI_ERR_OTHER);
    CHECK_OK(bulkhead_repair(team));
    CHECK_CLASS(with_failing_copies(restore, team), MPI_ERR_OTHER);
    CHECK_OK(bulkhead_repair(team));
    CHECK_OK(restore(team));
    CHECK_PLACE_PATTERN(buffer, SIZE, 1);
    CHECK_OK(bulkhead_finish(&team));
    place_free(DEVICE, buffer);
}

/* As in exit(), the context goes while its process lives. Both IPC reads have begun, but not
 * run. */
static void exporter_loses_its_context(void)
{
    enum {
        SMALL = 100000
    };
    void *buffer;
    MPI_Request request;
    int done;

    if (!device_expects_ipc())
        return;
    reset_device();
    buffer = place_alloc_pattern(DEVICE, SMALL, test_rank);
    CU(cuCtxSynchronize, );
    if (test_rank == 0) {
        CHECK_OK(MPI_Issend(buffer, SMALL, MPI_BYTE, 1, 0, test_comm, &request));
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, test_comm, MPI_STATUS_IGNORE));
        CU(cuDevicePrimaryCtxReset, 0);
    } else {
        DRIVER(mock_fail)("cuEventQuery", 0, ALWAYS, CUDA_ERROR_NOT_READY);
        CHECK_OK(MPI_Irecv(buffer, SMALL, MPI_BYTE, 0, 0, test_comm, &request));
        while (DRIVER(mock_open_imports)() < 2)
            CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 1, test_comm));
        while (DRIVER(mock_dead_exporters)() < 2)
            test_sleep(1e-3);
        DRIVER(mock_fail)("cuEventQuery", 0, 0, CUDA_SUCCESS);
    }
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER);
    reset_device();
}

static void reset_leaves_no_stale_imports(void)
{
    reset_device();
    for (int round = 0; round < 3; round++) {
        expect(pass(0, "cuInit", 0, 0, CUDA_SUCCESS), 0, 0);
        PROGRESS_UNTIL(DRIVER(mock_dead_exporters)() == 0);
        CHECK_OK(MPI_Barrier(test_comm));
        if (test_rank == 0) {
            CU(cuDevicePrimaryCtxReset, 0);
            device_select(0);
        }
    }
}

static void imports_of_a_finished_job_are_closed(void)
{
    char *arguments[] = {"worker", NULL};
    MPI_Comm worker;
    void *buffer;
    int found;

    reset_device();
    buffer = place_alloc(DEVICE, SIZE);
    CHECK_OK(MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, test_comm, &worker,
                            MPI_ERRCODES_IGNORE));
    if (test_rank == 0)
        CHECK_OK(MPI_Recv(buffer, SIZE, MPI_BYTE, 0, 0, worker, MPI_STATUS_IGNORE));
    CHECK_EQ(DRIVER(mock_open_imports)() > 0, test_rank == 0 && device_expects_ipc());
    CHECK_OK(MPI_Comm_disconnect(&worker));
    while (DRIVER(mock_open_imports)() > 0)
        CHECK_OK(MPI_Iprobe(0, 0, test_comm, &found, MPI_STATUS_IGNORE));
    place_free(DEVICE, buffer);
}

static int be_worker(int argc, char **argv)
{
    MPI_Comm parents;
    void *buffer;

    test_init(&argc, &argv);
    buffer = place_alloc_pattern(DEVICE, SIZE, 0);
    CHECK_OK(MPI_Comm_get_parent(&parents));
    CHECK_OK(MPI_Send(buffer, SIZE, MPI_BYTE, 0, 0, parents));
    CHECK_OK(MPI_Comm_disconnect(&parents));
    place_free(DEVICE, buffer);
    return test_finalize();
}

static int pack_from(const void *buffer)
{
    char packed;

    return MPI_Pack(buffer, 1, MPI_BYTE, &packed, 1, &(int){0}, test_comm);
}

static void device_memory_is_not_taken_for_host_memory(void)
{
    void *managed = place_alloc(MANAGED, 1), *pinned = place_alloc(PINNED, 1);
    CUdeviceptr closed = 0;

    CU(mock_allocate_gpu_only, &closed, 1);
    CHECK_CLASS(pack_from((void *)closed), MPI_ERR_BUFFER);
    DRIVER(mock_fail)("cuPointerGetAttributes", 0, ALWAYS, CUDA_ERROR_UNKNOWN);
    CHECK_CLASS(pack_from(managed), MPI_ERR_OTHER);
    CHECK_OK(pack_from(pinned));
    DRIVER(mock_fail)("cuPointerGetAttributes", 0, 0, CUDA_SUCCESS);
    CU(cuMemFree, closed);
    place_free(MANAGED, managed);
    place_free(PINNED, pinned);
}

/* Many programs reset the device just before MPI_Finalize. */
static void reset_with_a_request_outmockg(void)
{
    int *buffer = place_alloc(DEVICE, sizeof *buffer);
    MPI_Request request;

    CHECK_OK(MPI_Allreduce_init(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_SUM, test_comm, MPI_INFO_NULL,
                                &request));
    CU(cuDevicePrimaryCtxReset, 0);
    CHECK_OK(MPI_Request_free(&request));
}

static const struct test_case cases[] = {TEST_CASE(ipc_falls_back_to_host_staging),
                                         TEST_CASE(errors_end_both_sides),
                                         TEST_CASE(first_use_fails),
                                         TEST_CASE(error_in_a_collective_releases_the_others),
                                         TEST_CASE(full_device_still_reduces),
                                         TEST_CASE(kernels_do_not_load),
                                         TEST_CASE(device_memory_is_not_taken_for_host_memory),
                                         TEST_CASE(reset_leaves_no_stale_imports),
                                         TEST_CASE(imports_of_a_finished_job_are_closed),
                                         TEST_CASE(exporter_loses_its_context),
                                         TEST_CASE(checkpoint_outlives_failed_copies),
                                         TEST_CASE(reset_with_a_request_outmockg)};

int main(int argc, char **argv)
{
    program = argv[0];
    if (argc == 2 && strcmp(argv[1], "worker") == 0)
        return be_worker(argc, argv);
    return test_main(argc, argv, cases, TEST_COUNT_OF(cases));
}
