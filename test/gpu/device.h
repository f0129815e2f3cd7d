/* Support for the GPU job tests. The same programs run on the mock and on real hardware: they use
 * whichever libcuda.so.1 the dynamic linker finds, and load it only after MPI_Init. */
#ifndef BH_TEST_GPU_DEVICE_H
#define BH_TEST_GPU_DEVICE_H

#include "check.h"
#include "mock/mock.h"

/* Loads the driver if need be. NULL if it lacks the function. */
void *device_symbol(const char *name);

#define DEVICE_QUOTE(name) #name
#define DRIVER(function) ((__typeof__(function) *)device_symbol(DEVICE_QUOTE(function)))
#define CU(function, ...) CHECK_EQ(DRIVER(function)(__VA_ARGS__), CUDA_SUCCESS)

static inline bool on_mock(void)
{
    return DRIVER(mock_calls) != NULL;
}

/* A check that only the mock can make. */
#define CHECK_MOCK(condition) CHECK(!on_mock() || (condition))

/* Makes the primary context of GPU `ordinal`, modulo their number, current. */
void device_select(int ordinal);

/* Whether messages between device buffers should go by CUDA IPC. */
bool device_expects_ipc(void);

enum place {
    HOST,
    DEVICE,
    PINNED,
    MANAGED,
    POOLED,
    PLACES
};

/* The first use selects a GPU; two ranks in turn share each. */
void *place_alloc(enum place place, size_t size);
void place_free(enum place place, void *memory);

/* These take memory of any place. A write may still be under way when it returns. */
void place_write(void *to, const void *from, size_t size);
void *place_read(const void *from, size_t size); /* the caller frees it */
void *place_alloc_copy(enum place place, const void *from, size_t size);
void place_fill(void *memory, size_t size, uint64_t seed);
void *place_alloc_pattern(enum place place, size_t size, uint64_t seed);

#define CHECK_PLACE_PATTERN(memory, size, seed)                                                    \
    place_check_pattern(memory, size, seed, __FILE__, __LINE__)
#define CHECK_PLACE_EQUALS(memory, expected, size)                                                 \
    place_check_equals(memory, expected, size, __FILE__, __LINE__)
void place_check_pattern(const void *memory, size_t size, uint64_t seed, const char *file,
                         int line);
void place_check_equals(const void *memory, const void *expected, size_t size, const char *file,
                        int line);

/* Has Bulkhead load its kernels, which it does at its first use of a context. */
void device_warm_up(void);

/* Launches a kernel that runs until device_end_spin; one at a time. The first call loads it. */
void device_spin(CUstream stream);
void device_end_spin(void);

MPIX_Stream device_mpi_stream(CUstream stream);

/* Runs progress until the condition holds. */
#define PROGRESS_UNTIL(condition)                                                                  \
    while (!(condition))                                                                           \
    device_progress()
void device_progress(void);

/* Runs a kernel that traps, which leaves the process with a sticky error. */
void device_break(void);

#endif
