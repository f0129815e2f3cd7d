/* Devices, contexts, and the checks and injected faults of every call. */
#include "mock.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEVICES = 2,
    MAX_FUNCTIONS = 128,
    MAX_DEPTH = 8
};

struct function {
    char name[48];
    long calls;
    int successes, failures, signal;
    CUresult result;
};

CUresult mock_sticky_error;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct function functions[MAX_FUNCTIONS];
static struct CUctx_st contexts[DEVICES];
static bool is_started;
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

static struct function *function_named(const char *name)
{
    char bare[sizeof functions->name];
    struct function *function = functions;

    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(name, "_"), name);
    while (function->name[0] != '\0' && strcmp(function->name, bare) != 0)
        function++;
    mock_require(function < functions + MAX_FUNCTIONS - 1, "MAX_FUNCTIONS is large enough");
    memcpy(function->name, bare, sizeof bare);
    return function;
}

static void arm(const char *name, int successes, int failures, CUresult result, int signal)
{
    struct function *function;

    pthread_mutex_lock(&lock);
    function = function_named(name);
    function->successes = successes;
    function->failures = failures;
    function->result = result;
    function->signal = signal;
    pthread_mutex_unlock(&lock);
}

void mock_fail(const char *function, int successes, int failures, CUresult result)
{
    arm(function, successes, failures, result, 0);
}

void mock_raise(const char *function, int successes, int signal)
{
    arm(function, successes, 1, CUDA_SUCCESS, signal);
}

long mock_calls(const char *function)
{
    long calls;

    pthread_mutex_lock(&lock);
    calls = function_named(function)->calls;
    pthread_mutex_unlock(&lock);
    return calls;
}

long mock_active_contexts(void)
{
    return contexts[0].is_active + contexts[1].is_active;
}

CUresult mock_enter(const char *name, enum mock_need need)
{
    struct function *function;

    pthread_mutex_lock(&lock);
    function = function_named(name);
    function->calls++;
    if (need == MOCK_NOTHING)
        return CUDA_SUCCESS;
    if (!is_started)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (need == MOCK_CONTEXT && (mock_current() == NULL || !mock_current()->is_active))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (mock_breaks_capture(function->name))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (mock_sticky_error != CUDA_SUCCESS || function->failures == 0)
        return mock_sticky_error;
    if (function->successes > 0) {
        function->successes--;
        return CUDA_SUCCESS;
    }
    function->failures--;
    if (function->signal != 0)
        raise(function->signal);
    return function->result;
}

CUresult mock_leave(CUresult result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

void mock_pause(bool keeps_lock)
{
    if (!keeps_lock)
        pthread_mutex_unlock(&lock);
    usleep(100);
    if (!keeps_lock)
        pthread_mutex_lock(&lock);
}

CUcontext mock_current(void)
{
    return depth > 0 ? stack[depth - 1] : NULL;
}

CUcontext mock_context_of(CUdevice device)
{
    mock_require(device >= 0 && device < DEVICES, "the device exists");
    return &contexts[device];
}

CUdevice mock_device_of(CUcontext context)
{
    return (CUdevice)(context - contexts);
}

CUresult cuInit(unsigned flags)
{
    MOCK_CALL(MOCK_NOTHING, (is_started = flags == 0, CUDA_SUCCESS));
}

CUresult cuDriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_LAUNCH_FAILED   ? "CUDA_ERROR_LAUNCH_FAILED"
            : error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
                                                : NULL;
    return *name != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    MOCK_CALL(MOCK_STARTED, (*count = DEVICES, CUDA_SUCCESS));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    MOCK_CALL(MOCK_STARTED, (*device = mock_device_of(mock_context_of(ordinal)), CUDA_SUCCESS));
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    MOCK_CALL(MOCK_STARTED, (snprintf(name, size, "Mock %d", device), CUDA_SUCCESS));
}

CUresult cuDeviceGetPCIBusId(char *bus_id, int size, CUdevice device)
{
    MOCK_CALL(MOCK_STARTED,
              (snprintf(bus_id, size, "0000:%02X:00.0", 0x1b + 0x80 * device), CUDA_SUCCESS));
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute key, CUdevice device)
{
    mock_context_of(device);
    if (key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = 9;
    else if (key == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING)
        *value = device == 0 ? CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER : 0;
    else if (key == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)
        *value = device == 0 || getenv("MOCK_LACKS_RDMA") == NULL;
    else
        *value = key == CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED ||
                 key == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED ||
                 key == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS;
    MOCK_CALL(MOCK_STARTED, CUDA_SUCCESS);
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target,
                                    CUflushGPUDirectRDMAWritesScope scope)
{
    mock_require(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX &&
                     scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER,
                 "the mock knows the flush");
    MOCK_CALL(MOCK_CONTEXT, CUDA_SUCCESS);
}

static CUresult retain(CUcontext context)
{
    context->retains++;
    context->is_active = true;
    return CUDA_SUCCESS;
}

static CUresult reset(CUcontext context)
{
    mock_finish_work();
    mock_free_handles_of(context);
    mock_free_memory_of(context);
    context->is_active = false;
    return CUDA_SUCCESS;
}

static CUresult release(CUcontext context)
{
    mock_require(context->retains > 0, "a context is released as often as it was retained");
    return --context->retains == 0 ? reset(context) : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    MOCK_CALL(MOCK_STARTED, retain(*context = mock_context_of(device)));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    MOCK_CALL(MOCK_STARTED, release(mock_context_of(device)));
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    MOCK_CALL(MOCK_STARTED, reset(mock_context_of(device)));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
    *flags = 0;
    MOCK_CALL(MOCK_STARTED, (*is_active = mock_context_of(device)->is_active, CUDA_SUCCESS));
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    mock_require(depth < MAX_DEPTH, "every push of a context has its pop");
    mock_require(context != NULL && context->is_active, "a destroyed context is not used");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    mock_require(depth > 0, "every pop of a context has its push");
    *context = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    depth -= depth > 0;
    return context != NULL ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = mock_current();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    MOCK_CALL(MOCK_CONTEXT, (*device = mock_device_of(mock_current()), CUDA_SUCCESS));
}
