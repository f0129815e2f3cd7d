/* One-sided communication with device memory at the origin, at the target, and at both. */
#include "device.h"

#include <stdlib.h>

enum {
    COUNT = 40000, /* ints: several frames */
    BYTES = COUNT * sizeof(int)
};

static int values[COUNT], spread[2 * COUNT];

/* The origin's buffers are in `place`. The target's ints are every other one of its memory. */
static void access_next(MPI_Win win, MPI_Aint start, void *memory, enum place place)
{
    int to = (test_rank + 1) % test_size, *origin, *result;
    MPI_Datatype strided;

    for (size_t i = 0; i < COUNT; i++) {
        values[i] = (int)i + 1;
        spread[2 * i] = spread[2 * i + 1] = 0;
    }
    origin = place_alloc_copy(place, values, BYTES);
    result = place_alloc_pattern(place, BYTES, 1);
    place_write(memory, spread, sizeof spread);
    CHECK_PLACE_EQUALS(memory, spread, sizeof spread);
    CHECK_OK(MPI_Type_vector(COUNT, 1, 2, MPI_INT, &strided));
    CHECK_OK(MPI_Type_commit(&strided));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Put(origin, COUNT, MPI_INT, to, start, 1, strided, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Get_accumulate(origin, COUNT, MPI_INT, result, COUNT, MPI_INT, to, start, 1,
                                strided, MPI_SUM, win));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK_PLACE_EQUALS(result, values, BYTES);

    /* The first int is 2 now; it becomes 5, and then 6. */
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, win));
    CHECK_OK(MPI_Compare_and_swap(origin + 4, origin + 1, result, MPI_INT, to, start, win));
    CHECK_OK(MPI_Fetch_and_op(origin, result + 1, MPI_INT, to, start, MPI_SUM, win));
    CHECK_OK(MPI_Win_flush(to, win));
    CHECK_PLACE_EQUALS(result, ((int[]){2, 5}), 2 * sizeof(int));
    CHECK_OK(MPI_Get(result, COUNT, MPI_INT, to, start, COUNT, MPI_INT, win));
    CHECK_OK(MPI_Win_unlock(to, win));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    for (size_t i = 0; i < COUNT; i++)
        spread[2 * i] = i == 0 ? 6 : 2 * values[i];
    CHECK_PLACE_EQUALS(result, spread, BYTES);
    CHECK_PLACE_EQUALS(memory, spread, sizeof spread);
    CHECK_OK(MPI_Type_free(&strided));
    place_free(place, origin);
    place_free(place, result);
}

static void device_buffers_on_a_host_window(void)
{
    void *memory;
    MPI_Win win;

    CHECK_OK(MPI_Win_allocate(sizeof spread, 1, MPI_INFO_NULL, test_comm, &memory, &win));
    access_next(win, 0, memory, DEVICE);
    CHECK_OK(MPI_Win_free(&win));
}

static void window_in_device_memory(void)
{
    void *memory = place_alloc(DEVICE, sizeof spread);
    MPI_Win win;

    CHECK_OK(MPI_Win_create(memory, sizeof spread, 1, MPI_INFO_NULL, test_comm, &win));
    access_next(win, 0, memory, HOST);
    access_next(win, 0, memory, DEVICE);
    CHECK_OK(MPI_Win_free(&win));
    place_free(DEVICE, memory);
}

static void attached_device_memory(void)
{
    void *memory = place_alloc(MANAGED, sizeof spread);
    MPI_Aint start;
    MPI_Win win;

    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, test_comm, &win));
    CHECK_OK(MPI_Win_attach(win, memory, sizeof spread));
    CHECK_OK(MPI_Get_address(memory, &start));
    CHECK_OK(MPI_Sendrecv_replace(&start, 1, MPI_AINT, (test_rank + test_size - 1) % test_size, 0,
                                  MPI_ANY_SOURCE, 0, test_comm, MPI_STATUS_IGNORE));
    access_next(win, start, memory, DEVICE);
    CHECK_OK(MPI_Win_free(&win));
    place_free(MANAGED, memory);
}

static const struct test_case cases[] = {TEST_CASE(device_buffers_on_a_host_window),
                                         TEST_CASE(window_in_device_memory),
                                         TEST_CASE(attached_device_memory)};
TEST_MAIN(cases)
