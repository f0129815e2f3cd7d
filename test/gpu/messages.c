/* Point-to-point messages and local calls on device memory. Even ranks send to the next odd one;
 * ranks 0 and 1 share a GPU. Fragments are 64 KiB. */
#include "device.h"

#include <dlfcn.h>
#include <mpi-ext.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGE = 700001
};

static int partner(void)
{
    return test_rank ^ 1;
}

static bool sends(void)
{
    return test_rank % 2 == 0;
}

/* Leaves a guard byte on each side, which also makes the buffer misaligned. */
static void pass(enum place from, enum place to, int size)
{
    enum place place = sends() ? from : to;
    char *expected = test_alloc_pattern((size_t)size + 2, 1), *buffer;

    test_context("%d bytes from place %d to place %d", size, from, to);
    if (sends())
        test_fill(expected + 1, (size_t)size, (uint64_t)size);
    buffer = place_alloc_copy(place, expected, (size_t)size + 2);
    test_fill(expected + 1, (size_t)size, (uint64_t)size);
    if (sends())
        CHECK_OK(MPI_Send(buffer + 1, size, MPI_BYTE, partner(), 0, test_comm));
    else
        CHECK_OK(MPI_Recv(buffer + 1, size, MPI_BYTE, partner(), 0, test_comm, MPI_STATUS_IGNORE));
    CHECK_PLACE_EQUALS(buffer, expected, (size_t)size + 2);
    place_free(place, buffer);
    free(expected);
}

/* It must be first: other cases load the driver. */
static void driver_comes_late_and_stays_unused(void)
{
    void *other_library = dlopen("libresolv.so.2", RTLD_LAZY);

    /* The last library that was loaded is the one that Bulkhead watches. */
    CHECK(other_library != NULL);
    pass(HOST, HOST, 8);
    CHECK_EQ(dlclose(other_library), 0);
    pass(HOST, HOST, 8);
    CHECK(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == NULL || !on_mock());
    CHECK(on_mock() || DRIVER(cuInit) != NULL);
    pass(HOST, HOST, LARGE);
    CHECK_MOCK(DRIVER(mock_calls)("cuInit") == 0);
    CU(cuInit, 0);
    pass(DEVICE, HOST, LARGE);
    pass(DEVICE, HOST, 8);
    CHECK_MOCK(DRIVER(mock_active_contexts)() == sends());
}

static void every_pair_of_places(void)
{
    for (enum place from = 0; from < PLACES; from++)
        for (enum place to = 0; to < PLACES; to++) {
            pass(from, to, 24);
            pass(from, to, 300000);
        }
}

static void sizes_around_the_fragments(void)
{
    static const int sizes[] = {0,      1,      8191,   8192,   8193, 65536,
                                131073, 262144, 327680, 327681, LARGE};

    for (size_t i = 0; i < TEST_COUNT_OF(sizes); i++) {
        pass(DEVICE, DEVICE, sizes[i]);
        pass(HOST, DEVICE, sizes[i]);
        pass(DEVICE, HOST, sizes[i]);
    }
}

static void handles_are_opened_once(void)
{
    long opened;

    if (!on_mock())
        return;
    pass(DEVICE, DEVICE, LARGE);
    opened = DRIVER(mock_calls)("cuIpcOpenMemHandle");
    CHECK_EQ(opened > 0, !sends() && device_expects_ipc());
    pass(DEVICE, DEVICE, LARGE);
    pass(POOLED, MANAGED, LARGE);
    CHECK_EQ(DRIVER(mock_calls)("cuIpcOpenMemHandle"), opened);
}

static void one_address_changes_its_kind(void)
{
    static const enum place kinds[] = {DEVICE, PINNED, DEVICE, MANAGED, POOLED};
    void *first = NULL;

    for (size_t i = 0; i < TEST_COUNT_OF(kinds); i++) {
        void *buffer = place_alloc_pattern(kinds[i], LARGE, sends() ? i : 99);

        first = first != NULL ? first : buffer;
        CHECK_MOCK(buffer == first);
        if (sends())
            CHECK_OK(MPI_Send(buffer, LARGE, MPI_BYTE, partner(), 0, test_comm));
        else
            CHECK_OK(MPI_Recv(buffer, LARGE, MPI_BYTE, partner(), 0, test_comm, MPI_STATUS_IGNORE));
        CHECK_PLACE_PATTERN(buffer, LARGE, i);
        place_free(kinds[i], buffer);
    }
}

/* With every rank, itself and those on other GPUs included. */
static void many_at_once(void)
{
    enum {
        EACH = 3,
        SIZE = 270000
    };
    int count = EACH * test_size;
    char *out = place_alloc(DEVICE, (size_t)count * SIZE),
         *in = place_alloc(DEVICE, (size_t)count * SIZE);
    MPI_Request *requests = test_alloc(2 * (size_t)count * sizeof *requests);

    for (int i = 0; i < count; i++) {
        place_fill(out + i * SIZE, SIZE, test_rank * 100 + i % EACH);
        CHECK_OK(MPI_Isend(out + i * SIZE, SIZE, MPI_BYTE, i / EACH, 0, test_comm, &requests[i]));
    }
    for (int i = 0; i < count; i++)
        CHECK_OK(MPI_Irecv(in + i * SIZE, SIZE, MPI_BYTE, i / EACH, MPI_ANY_TAG, test_comm,
                           &requests[count + i]));
    CHECK_OK(MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE));
    CHECK_MOCK(DRIVER(mock_pending_work)() == 0);
    for (int i = 0; i < count; i++)
        CHECK_PLACE_PATTERN(in + i * SIZE, SIZE, i / EACH * 100 + i % EACH);
    place_free(DEVICE, out);
    place_free(DEVICE, in);
    free(requests);
}

static void other_modes(void)
{
    char *buffer = place_alloc_pattern(DEVICE, LARGE, test_rank);
    MPI_Request request;
    MPI_Message message;
    void *detached;
    int size;

    CHECK_OK(MPI_Sendrecv_replace(buffer, LARGE, MPI_BYTE, partner(), 0, partner(), 0, test_comm,
                                  MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(buffer, LARGE, partner());

    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Bsend(buffer, LARGE, MPI_BYTE, partner(), 1, test_comm));
    CHECK_OK(MPI_Mprobe(partner(), 1, test_comm, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Mrecv(buffer, LARGE, MPI_BYTE, &message, MPI_STATUS_IGNORE));
    CHECK_PLACE_PATTERN(buffer, LARGE, test_rank);
    CHECK_OK(MPI_Buffer_detach(&detached, &size));

    CHECK_OK(sends() ? MPI_Ssend_init(buffer, 100, MPI_BYTE, partner(), 2, test_comm, &request)
                     : MPI_Recv_init(buffer, 100, MPI_BYTE, partner(), 2, test_comm, &request));
    for (int round = 0; round < 3; round++) {
        place_fill(buffer, 100, sends() ? round : 99);
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_PLACE_PATTERN(buffer, 100, round);
    }
    CHECK_OK(MPI_Request_free(&request));
    place_free(DEVICE, buffer);
}

static void truncation(void)
{
    for (int size = 100; size < LARGE; size += LARGE / 2) {
        char *buffer = place_alloc_pattern(DEVICE, (size_t)size, sends() ? 1 : 2);
        char *expected = test_alloc_pattern((size_t)size, 2);

        test_fill(expected, (size_t)size / 2, 1);
        if (sends()) {
            CHECK_OK(MPI_Send(buffer, size, MPI_BYTE, partner(), 0, test_comm));
        } else {
            CHECK_CLASS(
                MPI_Recv(buffer, size / 2, MPI_BYTE, partner(), 0, test_comm, MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE);
            CHECK_PLACE_EQUALS(buffer, expected, (size_t)size);
        }
        place_free(DEVICE, buffer);
        free(expected);
    }
}

/* Nested, with gaps, and with blocks that are multiples of `unit` bytes. */
static MPI_Datatype random_type(uint64_t *state, int unit, int depth)
{
    MPI_Datatype inner, type;
    int lengths[4], places[4], count = 1 + (int)(test_random(state) % 4), end = 0;

    if (depth == 0) {
        CHECK_OK(MPI_Type_contiguous(unit, MPI_BYTE, &type));
        return type;
    }
    inner = random_type(state, unit, depth - 1);
    for (int i = count - 1; i >= 0; i--) {
        lengths[i] = 1 + (int)(test_random(state) % 3);
        places[i] = end + (int)(test_random(state) % 3);
        end = places[i] + lengths[i];
    }
    if (test_random(state) % 2 == 0)
        CHECK_OK(MPI_Type_indexed(count, lengths, places, inner, &type));
    else
        CHECK_OK(MPI_Type_vector(count, lengths[0], lengths[0] + 1, inner, &type));
    CHECK_OK(MPI_Type_free(&inner));
    return type;
}

/* The host's packing is the reference. */
static void pass_typed(MPI_Datatype type, int bytes, enum place place)
{
    MPI_Aint lb, extent;
    int size, count, position = 0;

    CHECK_OK(MPI_Type_size(type, &size));
    CHECK_OK(MPI_Type_get_extent(type, &lb, &extent));
    count = bytes / size + 1;
    size *= count;

    size_t span = (size_t)(lb + count * extent);
    char *source = test_alloc_pattern(span, 1), *expected = test_alloc_pattern(span, 2);
    char *packed = test_alloc((size_t)size), *out = place_alloc_copy(DEVICE, source, span);
    char *in = place_alloc_copy(DEVICE, expected, span), *stream = place_alloc(place, (size_t)size);

    CHECK_OK(MPI_Pack(source, count, type, packed, size, &position, test_comm));
    CHECK_OK(MPI_Unpack(packed, size, &(int){0}, expected, count, type, test_comm));
    CHECK_OK(MPI_Sendrecv(out, count, type, partner(), 0, in, count, type, partner(), 0, test_comm,
                          MPI_STATUS_IGNORE));
    CHECK_PLACE_EQUALS(in, expected, span);

    place_fill(in, span, 2);
    CHECK_OK(MPI_Pack(out, count, type, stream, size, &(int){0}, test_comm));
    CHECK_PLACE_EQUALS(stream, packed, (size_t)size);
    CHECK_OK(MPI_Unpack(stream, size, &(int){0}, in, count, type, test_comm));
    CHECK_PLACE_EQUALS(in, expected, span);
    place_free(DEVICE, out);
    place_free(DEVICE, in);
    place_free(place, stream);
    free(source);
    free(expected);
    free(packed);
}

static void derived_datatypes(void)
{
    uint64_t state = 5;

    for (int i = 0; i < 30; i++) {
        MPI_Datatype type = random_type(&state, 1 << i % 5, 1 + i % 3);

        test_context("datatype %d", i);
        CHECK_OK(MPI_Type_commit(&type));
        pass_typed(type, i % 4 == 0 ? 270000 : 3000, i % 2 == 0 ? DEVICE : HOST);
        CHECK_OK(MPI_Type_free(&type));
    }
}

static MPI_Datatype two_ints_at(const void *first, const void *second)
{
    MPI_Aint addresses[2] = {(MPI_Aint)first, (MPI_Aint)second};
    MPI_Datatype type;

    CHECK_OK(MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

static void absolute_addresses(void)
{
    int *one = place_alloc_copy(DEVICE, &(int){1}, 4),
        *two = place_alloc_copy(DEVICE, &(int){2}, 4);
    int got[2] = {0};
    MPI_Datatype apart = two_ints_at(two, one), mixed = two_ints_at(one, got);

    CHECK_OK(MPI_Sendrecv(MPI_BOTTOM, 1, apart, partner(), 0, got, 2, MPI_INT, partner(), 0,
                          test_comm, MPI_STATUS_IGNORE));
    CHECK(got[0] == 2 && got[1] == 1);
    CHECK_CLASS(MPI_Send(MPI_BOTTOM, 1, mixed, partner(), 0, test_comm), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Type_free(&apart));
    CHECK_OK(MPI_Type_free(&mixed));
    place_free(DEVICE, one);
    place_free(DEVICE, two);
}

static void external32(void)
{
    int *number = place_alloc_copy(DEVICE, &(int){0x01020304}, 4);
    char *bytes = place_alloc(DEVICE, 4);

    CHECK_OK(MPI_Pack_external("external32", number, 1, MPI_INT, bytes, 4, &(MPI_Aint){0}));
    CHECK_PLACE_EQUALS(bytes, "\1\2\3\4", 4);
    place_write(bytes, "\0\0\1\2", 4);
    CHECK_OK(MPI_Unpack_external("external32", bytes, 4, &(MPI_Aint){0}, number, 1, MPI_INT));
    CHECK_PLACE_EQUALS(number, &(int){0x102}, 4);
    place_free(DEVICE, number);
    place_free(DEVICE, bytes);
}

static void *swap_without_context(void *buffers)
{
    CUcontext current;

    CHECK_OK(MPI_Sendrecv(((void **)buffers)[0], LARGE, MPI_BYTE, partner(), 0,
                          ((void **)buffers)[1], LARGE, MPI_BYTE, partner(), 0, test_comm,
                          MPI_STATUS_IGNORE));
    CU(cuCtxGetCurrent, &current);
    CHECK(current == NULL);
    return NULL;
}

static void any_thread_and_any_gpu(void)
{
    void *buffers[2] = {place_alloc_pattern(POOLED, LARGE, test_rank)};
    pthread_t thread;

    device_select(test_rank / 2 + 1);
    buffers[1] = place_alloc(DEVICE, LARGE);
    CHECK_EQ(pthread_create(&thread, NULL, swap_without_context, buffers), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_PLACE_PATTERN(buffers[1], LARGE, partner());
    CHECK_OK(MPI_Pack(buffers[0], LARGE, MPI_BYTE, buffers[1], LARGE, &(int){0}, test_comm));
    CHECK_PLACE_PATTERN(buffers[1], LARGE, test_rank);
    place_free(DEVICE, buffers[1]);
    device_select(test_rank / 2);
    place_free(POOLED, buffers[0]);
}

static void device_reset(void)
{
    CUdevice device;

    pass(DEVICE, DEVICE, LARGE);
    CU(cuCtxGetDevice, &device);
    CU(cuDevicePrimaryCtxReset, device);
    device_select(test_rank / 2);
    pass(DEVICE, DEVICE, LARGE);
    pass(DEVICE, DEVICE, 8);
}

static void support_is_announced(void)
{
    char kinds[64];
    MPI_Info info;
    int found;

    CHECK_EQ(MPIX_CUDA_AWARE_SUPPORT, 1);
    CHECK_EQ(MPIX_Query_cuda_support(), 1);
    CHECK_OK(MPI_Comm_get_info(test_comm, &info));
    CHECK_OK(
        MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &(int){sizeof kinds}, kinds, &found));
    CHECK(found && strcmp(kinds, "mpi,system,cuda") == 0);
    CHECK_OK(MPI_Info_free(&info));
}

static void run(const struct test_case *chosen)
{
    chosen->run();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {TEST_CASE(driver_comes_late_and_stays_unused),
                                             TEST_CASE(handles_are_opened_once),
                                             TEST_CASE(every_pair_of_places),
                                             TEST_CASE(sizes_around_the_fragments),
                                             TEST_CASE(one_address_changes_its_kind),
                                             TEST_CASE(many_at_once),
                                             TEST_CASE(other_modes),
                                             TEST_CASE(truncation),
                                             TEST_CASE(derived_datatypes),
                                             TEST_CASE(absolute_addresses),
                                             TEST_CASE(external32),
                                             TEST_CASE(any_thread_and_any_gpu),
                                             TEST_CASE(device_reset),
                                             TEST_CASE(support_is_announced)};

    test_init(&argc, &argv);
    test_run_cases(argc, argv, cases, TEST_COUNT_OF(cases), run);
    test_finalize();
    if (on_mock() && (DRIVER(mock_open_handles)() != 0 || DRIVER(mock_open_imports)() != 0))
        FAIL("MPI_Finalize left streams, events, modules or imports open");
    return 0;
}
