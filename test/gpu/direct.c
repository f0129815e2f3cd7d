/* GPUDirect RDMA on the mock adapter. Fragments are 256 KiB, and GPU 1 needs its writes flushed. */
#include "device.h"
#include "gpu/gpu.h"
#include "mock/adapter.h"
#include "runtime/transport/rdma.h"
#include "runtime/transport/ucx/context.h"
#include "runtime/util/settings.h"

#include <string.h>

enum {
    FRAGMENT = 256 << 10,
    FRAGMENTS = 8,
    SIZE = FRAGMENTS * FRAGMENT,
    COUNT = SIZE / sizeof(int)
};

/* Rank 0 sends to rank 1. Returns the reads that this rank has made. */
static long pass(enum place from, enum place to, size_t size)
{
    static uint64_t seed;
    enum place place = test_rank == 0 ? from : to;
    long before = mock_adapter.reads;
    char *buffer;

    seed++;
    CHECK_OK(MPI_Bcast(&seed, 1, MPI_UINT64_T, 0, test_comm));
    buffer = place_alloc_pattern(place, size, test_rank == 0 ? seed : 0);
    if (test_rank == 0)
        CHECK_OK(MPI_Send(buffer, (int)size, MPI_BYTE, 1, 0, test_comm));
    else
        CHECK_OK(MPI_Recv(buffer, (int)size, MPI_BYTE, 0, 0, test_comm, MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(buffer, size, seed);
    place_free(place, buffer);
    return mock_adapter.reads - before;
}

static void long_messages_between_devices_are_read(void)
{
    for (int device = 0; device < 2; device++) {
        long flushes = DRIVER(mock_calls)("cuFlushGPUDirectRDMAWrites");

        device_select(device);
        CHECK_EQ(pass(DEVICE, DEVICE, SIZE), test_rank * FRAGMENTS);
        CHECK_EQ(DRIVER(mock_calls)("cuFlushGPUDirectRDMAWrites") - flushes,
                 device * test_rank * FRAGMENTS);
    }
    CHECK_EQ(pass(POOLED, MANAGED, FRAGMENT + 1), test_rank * 2);
    CHECK_EQ(pass(DEVICE, DEVICE, FRAGMENT - 1), 0);
    CHECK_EQ(pass(HOST, DEVICE, SIZE), 0);
    CHECK_EQ(pass(DEVICE, HOST, SIZE), 0);
    for (int i = 0; i < 6; i++)
        pass(DEVICE, DEVICE, SIZE);
    CHECK_EQ(mock_adapter.registrations, mock_adapter.registered);
    CHECK(mock_adapter.registered < 3L * FRAGMENTS);
}

static void a_reset_drops_the_registrations(void)
{
    long before = mock_adapter.registered;

    device_select(1);
    CU(cuDevicePrimaryCtxReset, 1);
    device_select(1);
    before += mock_adapter.registrations - mock_adapter.registered;
    CHECK_EQ(pass(DEVICE, DEVICE, SIZE), test_rank * FRAGMENTS);
    CHECK(mock_adapter.registrations > before &&
          mock_adapter.registered < mock_adapter.registrations);
}

static void unpacked_and_truncated(void)
{
    int *values = test_alloc(2 * (size_t)SIZE), *buffer;
    long before = mock_adapter.reads;
    MPI_Datatype gaps;

    for (int i = 0; i < 2 * COUNT && test_rank == 0; i++)
        values[i] = i;
    buffer = place_alloc_copy(DEVICE, values, 2 * (size_t)SIZE);
    CHECK_OK(MPI_Type_vector(COUNT / 256 - 1, 256, 512, MPI_INT, &gaps));
    CHECK_OK(MPI_Type_commit(&gaps));
    if (test_rank == 0)
        CHECK_OK(MPI_Send(buffer, COUNT, MPI_INT, 1, 0, test_comm));
    else
        CHECK_CLASS(MPI_Recv(buffer, 1, gaps, 0, 0, test_comm, MPI_STATUS_IGNORE),
                    MPI_ERR_TRUNCATE);
    for (int i = 0; i < COUNT - 256 && test_rank == 1; i++)
        values[i / 256 * 512 + i % 256] = i;
    CHECK_PLACE_EQUALS(buffer, values, 2 * (size_t)SIZE);
    CHECK_EQ(mock_adapter.reads - before, test_rank * FRAGMENTS);
    CHECK_OK(MPI_Type_free(&gaps));
    place_free(DEVICE, buffer);
    free(values);
}

/* In place, so that a fragment that is reduced twice shows. */
static int sum(void)
{
    int *values = test_alloc(SIZE), *buffer, error;

    for (int i = 0; i < COUNT; i++)
        values[i] = test_rank + i;
    buffer = place_alloc_copy(DEVICE, values, SIZE);
    error = MPI_Allreduce(MPI_IN_PLACE, buffer, COUNT, MPI_INT, MPI_SUM, test_comm);
    for (int i = 0; i < COUNT; i++)
        values[i] = test_size * i + test_size * (test_size - 1) / 2;
    if (error == MPI_SUCCESS)
        CHECK_PLACE_EQUALS(buffer, values, SIZE);
    place_free(DEVICE, buffer);
    free(values);
    return error;
}

static void shrink_and_go_on(void)
{
    MPI_Comm old = test_comm, survivors;
    long before;

    CHECK_OK(MPIX_Comm_shrink(old, &survivors));
    CHECK_OK(MPI_Comm_free(&old));
    test_use_comm(survivors);
    PROGRESS_UNTIL(mock_adapter.pending == 0);
    before = mock_adapter.reads;
    CHECK_OK(sum());
    CHECK(mock_adapter.reads > before || test_size == 1);
}

/* Rank 1 gets reads that do not end, and then rank 0 does `end`. */
static void interrupt(void (*end)(void), int expected)
{
    char *buffer = place_alloc_pattern(DEVICE, SIZE, (uint64_t)test_rank);
    MPI_Request request;

    mock_adapter.is_stalled = true;
    if (test_rank == 0) {
        CHECK_OK(MPI_Isend(buffer, SIZE, MPI_BYTE, 1, 0, test_comm, &request));
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, test_comm, MPI_STATUS_IGNORE));
        end();
    } else {
        CHECK_OK(MPI_Irecv(buffer, SIZE, MPI_BYTE, 0, 0, test_comm, &request));
        PROGRESS_UNTIL(mock_adapter.pending == 4);
        CHECK_CLASS_EITHER(MPI_Send(NULL, 0, MPI_BYTE, 0, 1, test_comm), MPI_SUCCESS, expected);
    }
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), expected);
    mock_adapter.is_stalled = false;
    shrink_and_go_on();
    CHECK_PLACE_PATTERN(buffer, SIZE, test_size == 1 ? 1 : (uint64_t)test_rank);
    place_free(DEVICE, buffer);
}

static void revoke_comm(void)
{
    CHECK_OK(MPIX_Comm_revoke(test_comm));
}

static void a_revoke_does_not_wait_for_reads(void)
{
    interrupt(revoke_comm, MPIX_ERR_REVOKED);
}

static void the_sender_dies_while_it_is_read(void)
{
    interrupt(test_die, MPIX_ERR_PROC_FAILED);
}

static void a_reader_dies_in_an_allreduce(void)
{
    if (test_rank == 1) {
        test_expect_death();
        mock_adapter.fatal_read = mock_adapter.reads + 2;
    }
    CHECK_CLASS(sum(), MPIX_ERR_PROC_FAILED);
    shrink_and_go_on();
}

static void a_stuck_kernel_holds_up_no_read(void)
{
    char *buffer = place_alloc_pattern(DEVICE, SIZE, (uint64_t)test_rank);
    long before = mock_adapter.reads;
    CUstream stream = NULL;

    device_warm_up();
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CU(cuStreamSynchronize, NULL);
    device_spin(stream);
    CHECK_OK(MPI_Bcast(buffer, SIZE, MPI_BYTE, 0, test_comm));
    device_end_spin();
    CU(cuStreamSynchronize, stream);
    CU(cuStreamDestroy, stream);
    CHECK(test_rank == 0 || mock_adapter.reads > before);
    CHECK_PLACE_PATTERN(buffer, SIZE, 0);
    place_free(DEVICE, buffer);
}

/* As when ranks that do not answer hold the others. */
static void few_staging_buffers_are_left(void)
{
    for (int rank = 0; rank < 2; rank++) {
        for (int left = 2; left >= 0; left -= 2) {
            struct bh_gpu_buffer *held = NULL, *buffer;
            void *memory = place_alloc(DEVICE, 1);
            struct bh_gpu *gpu;

            CHECK_OK(bh_gpu_locate((uintptr_t)memory, &gpu));
            for (int i = left; i < BH_GPU_MAX_EXPORTABLE && test_rank == rank; i++) {
                CHECK((buffer = bh_gpu_buffer_get_exportable(gpu)) != NULL);
                bh_gpu_buffers_add(&held, buffer);
            }
            CHECK_OK(sum());
            pass(DEVICE, DEVICE, SIZE);
            bh_gpu_buffers_put(&held);
            place_free(DEVICE, memory);
        }
    }
}

static void a_failed_read_costs_only_time(void)
{
    mock_adapter.failing_read = test_rank == 1 ? mock_adapter.reads + 2 : 0;
    CHECK_OK(sum());
    CHECK(mock_adapter.reads >= mock_adapter.failing_read);
    CHECK_EQ(pass(DEVICE, DEVICE, SIZE), 0);
}

/* So that the next case has a pair of ranks that has not failed. */
static void make_way(void)
{
    test_die();
}

static void memory_that_cannot_be_registered_is_staged(void)
{
    for (int device = 0; device < 2; device++) {
        CU(cuDevicePrimaryCtxReset, device);
        device_select(device);
        mock_adapter.cannot_register = test_rank == device;
        CHECK_EQ(pass(DEVICE, DEVICE, SIZE), 0);
    }
}

/* What UCX is asked for, and what is made of its answers. */

static struct bh_ucx_library real;
static const char *version;
static char transports[64];
static uint64_t memory_types;

static const char *get_version(void)
{
    return version;
}

static ucs_status_t modify(ucp_config_t *config, const char *key, const char *value)
{
    if (strcmp(key, "TLS") == 0 && transports[0] == '\0')
        snprintf(transports, sizeof transports, "%s", value);
    return strcmp(key, "PROTO_EMULATION_ENABLE") == 0
               ? UCS_OK
               : real.ucp_config_modify(config, key, strcmp(key, "TLS") == 0 ? "tcp" : value);
}

static ucs_status_t query(ucp_context_h context BH_UNUSED, ucp_context_attr_t *attributes)
{
    attributes->memory_types = memory_types;
    return UCS_OK;
}

static void check_obstacle(int ports, const char *expected)
{
    struct bh_ucx_context context;

    transports[0] = '\0';
    CHECK_OK(bh_ucx_context_open(&context, &(struct bh_data_device){"lo", ports}, 2));
    if (expected == NULL ? context.why_no_cuda != NULL
                         : context.why_no_cuda == NULL || !strstr(context.why_no_cuda, expected))
        FAIL("the obstacle is `%s`", context.why_no_cuda != NULL ? context.why_no_cuda : "none");
    bh_ucx_context_close(&context);
}

static void what_is_missing_is_named(void)
{
    real = bh_ucx;
    bh_ucx.ucp_get_version_string = get_version;
    bh_ucx.ucp_config_modify = modify;
    bh_ucx.ucp_context_query = query;
    bh_settings.zero_copy = BH_ZERO_COPY_ALWAYS;
    version = "1.21.0";
    check_obstacle(0, "RDMA port");
    check_obstacle(1, "before MPI_Init");
    CHECK(strcmp(transports, "rc") == 0);
    bh_rdma_cuda.has_context = true;
    check_obstacle(1, "CUDA module");
    CHECK(strcmp(transports, "rc,cuda_copy") == 0);
    memory_types = UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    check_obstacle(1, NULL);
    bh_settings.gpu_direct = BH_GPU_DIRECT_OFF;
    check_obstacle(1, "BULKHEAD_GPU_DIRECT");
    bh_settings.gpu_direct = BH_GPU_DIRECT_ON;
    version = "1.20.0";
    check_obstacle(1, "1.21");
    CHECK(strcmp(transports, "rc") == 0);
    bh_ucx = real;
}

static void install_the_adapter(void)
{
    mock_adapter_install();
    device_select(0);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(1, what_is_missing_is_named),
    TEST_CASE(install_the_adapter),
    TEST_CASE_ON(2, long_messages_between_devices_are_read),
    TEST_CASE_ON(2, a_reset_drops_the_registrations),
    TEST_CASE_ON(2, unpacked_and_truncated),
    TEST_CASE_ON(2, a_stuck_kernel_holds_up_no_read),
    TEST_CASE_ON(2, few_staging_buffers_are_left),
    TEST_CASE_ON(2, a_revoke_does_not_wait_for_reads),
    TEST_CASE_ON(3, a_reader_dies_in_an_allreduce),
    TEST_CASE_ON(2, the_sender_dies_while_it_is_read),
    TEST_CASE_ON(2, a_failed_read_costs_only_time),
    TEST_CASE_ON(1, make_way),
    TEST_CASE_ON(2, memory_that_cannot_be_registered_is_staged)};
TEST_MAIN_POOL(cases)
