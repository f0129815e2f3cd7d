/* NVIDIA's driver, and what Bulkhead keeps in each of the application's contexts. Private to gpu/.
 * Under the library lock. */
#ifndef BH_GPU_DRIVER_H
#define BH_GPU_DRIVER_H

#include "gpu/gpu.h"

#include <cuda.h>

#define BH_CUDA_LIBRARY "libcuda.so.1"

#define BH_CUDA_FUNCTIONS(X)                                                                       \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxGetStreamPriorityRange)                                                                 \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuDevicePrimaryCtxRelease)                                                                   \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventQuery)                                                                                \
    X(cuEventRecord)                                                                               \
    X(cuFlushGPUDirectRDMAWrites)                                                                  \
    X(cuGetErrorName)                                                                              \
    X(cuInit)                                                                                      \
    X(cuIpcCloseMemHandle)                                                                         \
    X(cuIpcGetMemHandle)                                                                           \
    X(cuIpcOpenMemHandle)                                                                          \
    X(cuLaunchKernel)                                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeHost)                                                                               \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemcpyAsync)                                                                               \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetLoadingMode)                                                                      \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuPointerGetAttributes)                                                                      \
    X(cuStreamCreateWithPriority)                                                                  \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamGetCtx)                                                                              \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamQuery)                                                                               \
    X(cuStreamWaitValue32)                                                                         \
    X(cuStreamWriteValue32)                                                                        \
    X(cuThreadExchangeStreamCaptureMode)

/* cuda.h turns each name into that of the version which it declares, here and in every call. */
#define BH_CUDA_MEMBER(name) __typeof__(name) *name;
struct bh_cuda {
    BH_CUDA_FUNCTIONS(BH_CUDA_MEMBER)
};

extern struct bh_cuda bh_cuda BH_HIDDEN;

/* Fills bh_cuda. Returns the name of a function that the library lacks, or NULL. */
const char *bh_cuda_bind(void *library);

const char *bh_cuda_error_name(CUresult result);

/* Turns a result into an error class with a message. `gpu` may be NULL. */
int bh_cuda_check(struct bh_gpu *gpu, CUresult result, const char *call);

/* Any thread: makes the context current, and keeps the thread's calls out of the application's
 * capture of a CUDA graph. Pop only after a success, with the `mode` that the push has given. */
CUresult bh_cuda_push(CUcontext context, CUstreamCaptureMode *mode);
void bh_cuda_pop(CUstreamCaptureMode mode);

/* Calls a function of the driver in the context of `gpu`, and leaves the thread's own as it was. */
#define BH_CUDA_CALL(gpu, function, ...)                                                           \
    (bh_cuda_enter(gpu) ? bh_cuda_leave(gpu, bh_cuda.function(__VA_ARGS__), #function)             \
                        : bh_cuda_reject(gpu))
bool bh_cuda_enter(struct bh_gpu *gpu);
int bh_cuda_leave(struct bh_gpu *gpu, CUresult result, const char *call);
int bh_cuda_reject(struct bh_gpu *gpu);

enum {
    BH_GPU_MAX_SPARE_EVENTS = 256
};

/* Entries are never freed, since buffers and transfers may outlast their context. */
struct bh_gpu {
    struct bh_gpu *next;
    CUcontext context;
    int ordinal;
    bool is_gone;         /* the application has destroyed the context, and all that was in it */
    CUresult push_result; /* of the last bh_cuda_enter */
    CUstreamCaptureMode capture_mode; /* of the thread, before that */
    CUresult fault;                   /* the sticky error, if any */

    /* A new context can have the handle of a destroyed one; but buffer ids are never reused, so
     * this allocation tells the two apart. */
    CUdeviceptr sentinel;
    unsigned long long sentinel_id;

    CUstream streams[BH_GPU_STREAMS];
    CUmodule module;
    CUfunction pack, convert, reduce[BH_GPU_ELEMENT_COUNT];
    bool has_kernels;
    CUevent spare_events[BH_GPU_MAX_SPARE_EVENTS];
    int spare_event_count;

    struct bh_list idle[BH_GPU_BUFFER_KINDS]; /* the least recently used first */
    size_t idle_bytes[BH_GPU_BUFFER_KINDS];
    struct bh_gpu_buffer *exportable[BH_GPU_MAX_EXPORTABLE];
    int exportable_count;
    bool cannot_export;
    struct bh_list imports;
};

/* context.c */

/* The list of all contexts that were ever used, gone or not. */
struct bh_gpu *bh_gpu_first(void);

/* The entry of a context, which is made, with its streams and kernels, at its first use. */
int bh_gpu_of_context(CUcontext context, int ordinal, struct bh_gpu **gpu);

/* Frees the streams, events, module and sentinel, and sets `is_gone`. Any thread, if no other uses
 * the entry. */
void bh_gpu_close(struct bh_gpu *gpu);

/* work.c */

/* Loading a kernel may wait for all work on the device, so all are loaded at once, and early. */
int bh_gpu_load_kernels(struct bh_gpu *gpu);

/* Any thread, in the kernel's context. */
CUresult bh_cuda_launch(CUfunction kernel, CUstream stream, const void *job, size_t threads);

/* buffer.c and import.c: these empty the pools, and retire what is in them. */

void bh_gpu_drop_buffers(struct bh_gpu *gpu);
void bh_gpu_drop_imports(struct bh_gpu *gpu);

/* retire.c: freeing may wait for all work on the device, so a worker thread does it. */

enum bh_gpu_memory {
    BH_GPU_DEVICE_MEMORY,
    BH_GPU_PINNED_MEMORY,
    BH_GPU_IMPORTED_MEMORY /* freed after the work that is in BH_GPU_IN */
};

/* How many waits Bulkhead has put in the application's streams, and not yet released. Nothing is
 * freed meanwhile, since that could wait for them while it keeps other threads out of the driver.
 */
extern int bh_gpu_stream_waits BH_HIDDEN;

/* It does not call the driver. */
void bh_gpu_retire(struct bh_gpu *gpu, enum bh_gpu_memory kind, uintptr_t address);

/* Frees what it can without a long wait, as progress does. Returns whether that was all. */
bool bh_gpu_free_retired(void);

/* Frees the rest and closes all contexts, unless the device stays busy. */
void bh_gpu_retire_fini(void);

#endif
