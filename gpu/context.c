/* From a pointer to its context. Bulkhead works only in contexts that the application has made, and
 * holds no reference to them. Declared in gpu/gpu.h. */
#include "gpu/driver.h"
#include "gpu/health.h"
#include "runtime/proc/status.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <fcntl.h>
#include <glob.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static struct {
    struct bh_gpu *first;
} contexts;

_Thread_local enum bh_gpu_order bh_gpu_order;

struct pointer {
    CUcontext context;
    unsigned type, is_managed;
    int ordinal;
    unsigned long long id;
};

/* For a pointer that it does not know, the driver succeeds and gives zeroes. */
static CUresult inspect(uintptr_t address, struct pointer *pointer)
{
    CUpointer_attribute keys[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                  CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                  CU_POINTER_ATTRIBUTE_BUFFER_ID};
    void *values[] = {&pointer->context, &pointer->type, &pointer->is_managed, &pointer->ordinal,
                      &pointer->id};

    *pointer = (struct pointer){0};
    return bh_cuda.cuPointerGetAttributes(BH_COUNT_OF(keys), keys, values, address);
}

/* The answers of a driver that has not been started, has been shut down, or has no context. */
static bool means_unknown(CUresult result)
{
    return result == CUDA_ERROR_NOT_INITIALIZED || result == CUDA_ERROR_DEINITIALIZED ||
           result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_INVALID_VALUE ||
           result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY;
}

struct bh_gpu *bh_gpu_first(void)
{
    return contexts.first;
}

bool bh_gpu_exists(struct bh_gpu *gpu)
{
    struct pointer sentinel;
    CUresult result;

    if (gpu->is_gone)
        return false;
    result = inspect(gpu->sentinel, &sentinel);
    if (result == CUDA_SUCCESS ? sentinel.type != 0 && sentinel.id == gpu->sentinel_id
                               : !means_unknown(result))
        return true;
    bh_trace(BH_LOG_GPU, "the application has destroyed its context on GPU %d", gpu->ordinal);
    gpu->is_gone = true;
    return false;
}

int bh_gpu_check_context(struct bh_gpu *gpu)
{
    struct pointer sentinel;

    if (!bh_gpu_exists(gpu))
        return bh_error(MPI_ERR_OTHER, "the context on GPU %d was destroyed in mid-transfer",
                        gpu->ordinal);
    return bh_cuda_check(gpu, inspect(gpu->sentinel, &sentinel), "cuPointerGetAttributes");
}

/* nvidia-smi numbers the GPUs by their PCI addresses, which name these directories. */
static int index_on_node(const char *bus_id)
{
    glob_t directories;
    int index = -1;

    if (glob("/proc/driver/nvidia/gpus/*", 0, NULL, &directories) != 0)
        return -1;
    for (size_t i = 0; i < directories.gl_pathc; i++)
        if (strcasecmp(strrchr(directories.gl_pathv[i], '/') + 1, bus_id) == 0)
            index = (int)i;
    globfree(&directories);
    return index;
}

/* `ordinal` is that of a context which is not listed yet. */
static void update_status(int ordinal)
{
    struct bh_gpu_status status = bh_process_status_read().gpu;
    char bus_id[32] = "";
    CUdevice device;

    for (const struct bh_gpu *known = contexts.first; known != NULL; known = known->next)
        if (known->ordinal == ordinal)
            return;
    if (bh_cuda.cuDeviceGet(&device, ordinal) == CUDA_SUCCESS &&
        bh_cuda.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device) == CUDA_SUCCESS)
        bh_gpu_health_watch(ordinal, bus_id);
    if (status.count++ == 0) {
        status.cuda_index = ordinal;
        status.nvml_index = index_on_node(bus_id);
        bh_cuda.cuDriverGetVersion(&status.cuda_version);
    }
    bh_process_status_set_gpu(&status);
}

void bh_gpu_close(struct bh_gpu *gpu)
{
    for (int i = 0; i < BH_GPU_STREAMS; i++)
        if (gpu->streams[i] != NULL)
            BH_CUDA_CALL(gpu, cuStreamDestroy, gpu->streams[i]);
    for (int i = 0; i < gpu->spare_event_count; i++)
        BH_CUDA_CALL(gpu, cuEventDestroy, gpu->spare_events[i]);
    if (gpu->module != NULL)
        BH_CUDA_CALL(gpu, cuModuleUnload, gpu->module);
    if (gpu->sentinel != 0)
        BH_CUDA_CALL(gpu, cuMemFree, gpu->sentinel);
    gpu->is_gone = true;
}

/* The streams have the highest priority, so that their kernels go before the application's waiting
 * blocks. Copies work without the kernels, so a launch reports the error of loading them. */
static int create_resources(struct bh_gpu *gpu)
{
    struct pointer sentinel = {0};
    CUdeviceptr address = 0;
    int lowest = 0, highest = 0;
    int error = BH_CUDA_CALL(gpu, cuMemAlloc, &address, 1);

    if (error != MPI_SUCCESS)
        return error;
    gpu->sentinel = address;
    error = bh_cuda_check(gpu, inspect(address, &sentinel), "cuPointerGetAttributes");
    gpu->sentinel_id = sentinel.id;
    if (error == MPI_SUCCESS)
        error = BH_CUDA_CALL(gpu, cuCtxGetStreamPriorityRange, &lowest, &highest);
    for (int i = 0; i < BH_GPU_STREAMS && error == MPI_SUCCESS; i++) {
        CUstream stream = NULL;

        error =
            BH_CUDA_CALL(gpu, cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, highest);
        gpu->streams[i] = error == MPI_SUCCESS ? stream : NULL;
    }
    if (error == MPI_SUCCESS)
        bh_gpu_load_kernels(gpu);
    return error;
}

static int add_context(CUcontext context, int ordinal, struct bh_gpu **added)
{
    struct bh_gpu *gpu = bh_alloc(sizeof *gpu);
    int error;

    gpu->context = context;
    gpu->ordinal = ordinal;
    for (int kind = 0; kind < BH_GPU_BUFFER_KINDS; kind++)
        bh_list_init(&gpu->idle[kind]);
    bh_list_init(&gpu->imports);
    update_status(ordinal);
    error = create_resources(gpu);
    if (error != MPI_SUCCESS) {
        bh_gpu_close(gpu);
        free(gpu);
        return error;
    }
    bh_trace(BH_LOG_GPU, "first use of a context on GPU %d", ordinal);
    gpu->next = contexts.first;
    contexts.first = gpu;
    *added = gpu;
    return MPI_SUCCESS;
}

int bh_gpu_of_context(CUcontext context, int ordinal, struct bh_gpu **gpu)
{
    for (struct bh_gpu *known = contexts.first; known != NULL; known = known->next) {
        if (known->context == context && bh_gpu_exists(known)) {
            *gpu = known->fault == CUDA_SUCCESS ? known : NULL;
            return bh_cuda_check(known, known->fault, "");
        }
    }
    return add_context(context, ordinal, gpu);
}

/* Memory from a pool or from cuMemMap belongs to a device, not to a context. Retaining the primary
 * context would create it if it were not active. */
static int context_on(int ordinal, CUcontext *context)
{
    CUdevice device, current;
    unsigned flags;
    int is_active = 0;
    int error = bh_cuda_check(NULL, bh_cuda.cuDeviceGet(&device, ordinal), "cuDeviceGet");

    if (error != MPI_SUCCESS)
        return error;
    if (bh_cuda.cuDevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS &&
        is_active) {
        error = bh_cuda_check(NULL, bh_cuda.cuDevicePrimaryCtxRetain(context, device),
                              "cuDevicePrimaryCtxRetain");
        if (error == MPI_SUCCESS)
            bh_cuda.cuDevicePrimaryCtxRelease(device);
        return error;
    }
    if (bh_cuda.cuCtxGetDevice(&current) == CUDA_SUCCESS && current == device)
        return bh_cuda_check(NULL, bh_cuda.cuCtxGetCurrent(context), "cuCtxGetCurrent");
    return bh_error(MPI_ERR_BUFFER,
                    "the buffer is on GPU %d, where this thread has no context; call "
                    "cudaSetDevice(%d) first",
                    ordinal, ordinal);
}

/* The kernel answers EFAULT where a load would end the process. */
static bool host_can_read(uintptr_t address)
{
    int ends[2];
    bool can;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    can = write(ends[1], (const void *)address, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return can;
}

/* The host can read managed memory, but its pages may be on a failed device. */
static bool is_mapped_as_managed(uintptr_t address)
{
    FILE *maps = fopen("/proc/thread-self/maps", "re");
    char *line = NULL, *end;
    size_t capacity = 0;
    bool is_managed = false;

    if (maps == NULL)
        return false;
    while (getline(&line, &capacity, maps) > 0 && strtoull(line, &end, 16) <= address)
        is_managed =
            address < strtoull(end + 1, NULL, 16) && strstr(line, "/dev/nvidia-uvm") != NULL;
    free(line);
    fclose(maps);
    return is_managed;
}

int bh_gpu_locate(uintptr_t address, struct bh_gpu **gpu)
{
    struct pointer pointer;
    CUresult result;
    int error = MPI_SUCCESS;

    bh_assert_locked();
    *gpu = NULL;
    if (bh_gpu_order == BH_GPU_HOST_ONLY || !bh_gpu_is_present())
        return MPI_SUCCESS;
    result = inspect(address, &pointer);
    /* Any call may fail after a sticky error, and host buffers have to keep working. */
    if (result != CUDA_SUCCESS)
        return means_unknown(result) || (host_can_read(address) && !is_mapped_as_managed(address))
                   ? MPI_SUCCESS
                   : bh_cuda_check(NULL, result, "cuPointerGetAttributes");
    /* Host memory without a context is from cuMemCreate or a pool, and may be mapped for GPUs only.
     */
    if (pointer.type == CU_MEMORYTYPE_HOST && pointer.context == NULL && !pointer.is_managed &&
        !host_can_read(address))
        return bh_error(MPI_ERR_BUFFER, "the buffer is host memory that the host may not access; "
                                        "allow that with cuMemSetAccess");
    if (pointer.type != CU_MEMORYTYPE_DEVICE && !pointer.is_managed)
        return MPI_SUCCESS;
    if (pointer.context == NULL)
        error = context_on(pointer.ordinal, &pointer.context);
    return error != MPI_SUCCESS ? error : bh_gpu_of_context(pointer.context, pointer.ordinal, gpu);
}
