#include "device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bool has_selected;

void *device_symbol(const char *name)
{
    static void *library;

    if (library == NULL)
        library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == NULL)
        FAIL("%s", dlerror());
    return dlsym(library, name);
}

void device_select(int ordinal)
{
    CUcontext context = NULL;
    CUdevice device = 0;
    int count = 1;

    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGet, &device, ordinal % count);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
    has_selected = true;
}

static bool is_set_to(const char *name, const char *value)
{
    const char *actual = getenv(name);

    return actual != NULL && strcmp(actual, value) == 0;
}

bool device_expects_ipc(void)
{
    return !is_set_to("BULKHEAD_TRANSPORT", "ucx") && !is_set_to("BULKHEAD_GPU", "staged");
}

void *place_alloc(enum place place, size_t size)
{
    CUdeviceptr address = 0;
    void *pinned = NULL;
    int rank;

    if (place == HOST)
        return test_alloc(size);
    CHECK_OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
    if (!has_selected)
        device_select(rank / 2);
    size += size == 0;
    if (place == PINNED) {
        CU(cuMemHostAlloc, &pinned, size, 0);
        return pinned;
    }
    if (place == DEVICE)
        CU(cuMemAlloc, &address, size);
    else if (place == MANAGED)
        CU(cuMemAllocManaged, &address, size, CU_MEM_ATTACH_GLOBAL);
    else
        CU(cuMemAllocAsync, &address, size, NULL);
    return (void *)address;
}

void place_free(enum place place, void *memory)
{
    if (place == HOST) {
        free(memory);
        return;
    }
    CU(cuStreamSynchronize, NULL);
    if (place == PINNED)
        CU(cuMemFreeHost, memory);
    else
        CU(cuMemFree, (CUdeviceptr)memory);
}

static bool is_on_device(const void *memory)
{
    CUpointer_attribute key = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *value = &type;

    return has_selected &&
           DRIVER(cuPointerGetAttributes)(1, &key, &value, (CUdeviceptr)memory) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_DEVICE;
}

void place_write(void *to, const void *from, size_t size)
{
    if (size > 0 && is_on_device(to))
        CU(cuMemcpyHtoD, (CUdeviceptr)to, from, size);
    else if (size > 0)
        memcpy(to, from, size);
}

void *place_read(const void *from, size_t size)
{
    void *copy = test_alloc(size);

    if (size > 0 && is_on_device(from))
        CU(cuMemcpyDtoH, copy, (CUdeviceptr)from, size);
    else if (size > 0)
        memcpy(copy, from, size);
    return copy;
}

void *place_alloc_copy(enum place place, const void *from, size_t size)
{
    void *memory = place_alloc(place, size);

    place_write(memory, from, size);
    return memory;
}

void place_fill(void *memory, size_t size, uint64_t seed)
{
    void *pattern = test_alloc_pattern(size, seed);

    place_write(memory, pattern, size);
    free(pattern);
}

void *place_alloc_pattern(enum place place, size_t size, uint64_t seed)
{
    void *memory = place_alloc(place, size);

    place_fill(memory, size, seed);
    return memory;
}

void place_check_equals(const void *memory, const void *expected, size_t size, const char *file,
                        int line)
{
    unsigned char *actual = place_read(memory, size);
    const unsigned char *wanted = expected;

    if (memcmp(actual, wanted, size) != 0)
        for (size_t i = 0; i < size; i++)
            if (actual[i] != wanted[i])
                test_fail(file, line, "byte %zu of %zu is %#x, not %#x", i, size, actual[i],
                          wanted[i]);
    free(actual);
}

void place_check_pattern(const void *memory, size_t size, uint64_t seed, const char *file, int line)
{
    void *actual = place_read(memory, size);

    test_check_pattern(actual, size, seed, file, line);
    free(actual);
}

void device_progress(void)
{
    CHECK_OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE));
    test_sleep(100e-6);
}

void device_warm_up(void)
{
    int *numbers = place_alloc_copy(DEVICE, (int[]){1, 2}, 2 * sizeof *numbers);

    CHECK_OK(MPI_Reduce_local(numbers, numbers + 1, 1, MPI_INT, MPI_SUM));
    place_free(DEVICE, numbers);
}

static struct {
    CUfunction kernel;
    unsigned *flag;
    CUstream stream;
} spin;

void device_spin(CUstream stream)
{
    static const char source[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                                 ".visible .entry spin(.param .u64 flag)\n{\n"
                                 "    .reg .pred p;\n    .reg .u32 word;\n    .reg .u64 at;\n"
                                 "    ld.param.u64 at, [flag];\n"
                                 "again:\n    ld.volatile.u32 word, [at];\n"
                                 "    setp.eq.u32 p, word, 0;\n    @p bra again;\n    ret;\n}\n";
    CUmodule module = NULL;

    if (spin.kernel == NULL) {
        spin.flag = place_alloc(PINNED, sizeof *spin.flag);
        CU(cuModuleLoadData, &module, source);
        CU(cuModuleGetFunction, &spin.kernel, module, "spin");
    }
    __atomic_store_n(spin.flag, 0, __ATOMIC_SEQ_CST);
    spin.stream = stream;
    CU(cuLaunchKernel, spin.kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){(void *)&spin.flag},
       NULL);
}

void device_end_spin(void)
{
    __atomic_store_n(spin.flag, 1, __ATOMIC_SEQ_CST);
    CU(cuStreamSynchronize, spin.stream);
}

MPIX_Stream device_mpi_stream(CUstream stream)
{
    MPIX_Stream made;
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "type", "cudaStream_t"));
    CHECK_OK(MPIX_Info_set_hex(info, "value", (void *)&stream, sizeof(CUstream)));
    CHECK_OK(MPIX_Stream_create(info, &made));
    CHECK_OK(MPI_Info_free(&info));
    return made;
}

void device_break(void)
{
    static const char source[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                                 ".visible .entry crash()\n{\n    trap;\n}\n";
    CUmodule module = NULL;
    CUfunction kernel = NULL;

    CU(cuModuleLoadData, &module, source);
    CU(cuModuleGetFunction, &kernel, module, "crash");
    CU(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}
