#include "gpu/stream.h"

#include "gpu/driver.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <sched.h>

/* The probe's work takes microseconds, or some time slices on a GPU that ranks share. The polls
 * keep a pause of this process from counting. */
static const int64_t PROBE_TIME = 250 * BH_MILLISECOND;
enum {
    PROBE_POLLS = 100
};

int bh_gpu_signals_get(struct bh_gpu *gpu, struct bh_gpu_buffer **buffer)
{
    int error = bh_gpu_buffer_get_pinned(gpu, sizeof(struct bh_gpu_signals), buffer);

    if (error != MPI_SUCCESS)
        return error;
    bh_gpu_signals_in(*buffer)->reached = 0;
    bh_gpu_signals_in(*buffer)->released = 0;
    bh_gpu_signals_in(*buffer)->passed = 0;
    bh_gpu_stream_waits++;
    return MPI_SUCCESS;
}

void bh_gpu_signals_release(struct bh_gpu_buffer *buffer)
{
    if (!buffer->gpu->is_gone)
        bh_gpu_signals_in(buffer)->released = 1;
    bh_gpu_stream_waits--;
}

void bh_gpu_batch_add(struct bh_gpu_batch *batch, struct bh_gpu_command command)
{
    bh_check(batch->count < BH_GPU_MAX_COMMANDS);
    batch->commands[batch->count++] = command;
}

struct outcome {
    CUresult result;
    const char *call;
};

#define OUTCOME(function, ...) ((struct outcome){bh_cuda.function(__VA_ARGS__), #function})

typedef struct outcome driver_calls(const struct bh_gpu_app_stream *stream, void *argument);

static int without_lock(const struct bh_gpu_app_stream *stream, driver_calls *calls, void *argument)
{
    struct bh_lock_hold hold;
    struct outcome outcome;
    CUstreamCaptureMode mode;
    int error = bh_gpu_check_context(stream->gpu);

    if (error != MPI_SUCCESS)
        return error;
    hold = bh_lock_drop();
    outcome = (struct outcome){bh_cuda_push(stream->gpu->context, &mode), "cuCtxPushCurrent"};
    if (outcome.result == CUDA_SUCCESS) {
        outcome = calls(stream, argument);
        bh_cuda_pop(mode);
    }
    bh_lock_resume(hold);
    return bh_cuda_check(stream->gpu, outcome.result, outcome.call);
}

/* By default a write follows a memory barrier, so the host sees all that went before it. */
static struct outcome issue_one(const struct bh_gpu_app_stream *stream,
                                const struct bh_gpu_command *command)
{
    const struct bh_gpu_packing *job = &command->packing;

    switch (command->kind) {
    case BH_GPU_COPY:
        return OUTCOME(cuMemcpyAsync, command->to, command->from, command->size, stream->handle);
    case BH_GPU_PACK:
        return (struct outcome){
            bh_cuda_launch(stream->gpu->pack, stream->handle, job, job->size / job->unit),
            "cuLaunchKernel"};
    case BH_GPU_SIGNAL:
        return OUTCOME(cuStreamWriteValue32, stream->handle, command->to, 1,
                       CU_STREAM_WRITE_VALUE_DEFAULT);
    default:
        return OUTCOME(cuStreamWaitValue32, stream->handle, command->to, 1,
                       CU_STREAM_WAIT_VALUE_GEQ);
    }
}

static struct outcome issue_all(const struct bh_gpu_app_stream *stream, void *argument)
{
    const struct bh_gpu_batch *batch = argument;
    struct outcome outcome = {CUDA_SUCCESS};

    for (int i = 0; i < batch->count && outcome.result == CUDA_SUCCESS; i++)
        outcome = issue_one(stream, &batch->commands[i]);
    return outcome;
}

int bh_gpu_app_stream_issue(const struct bh_gpu_app_stream *stream,
                            const struct bh_gpu_batch *batch)
{
    return without_lock(stream, issue_all, (void *)batch);
}

static struct outcome ask_capture(const struct bh_gpu_app_stream *stream, void *status)
{
    return OUTCOME(cuStreamIsCapturing, stream->handle, status);
}

int bh_gpu_app_stream_check(const struct bh_gpu_app_stream *stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    int error = without_lock(stream, ask_capture, &status);

    if (error == MPI_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE)
        return bh_error(MPI_ERR_UNSUPPORTED_OPERATION,
                        "the stream is being captured, and a CUDA graph cannot hold MPI calls");
    return error;
}

/* The application may have destroyed its stream by now. */
static struct outcome ask_fault(const struct bh_gpu_app_stream *stream, void *argument BH_UNUSED)
{
    struct outcome outcome = OUTCOME(cuStreamQuery, stream->gpu->streams[BH_GPU_IN]);

    return outcome.result == CUDA_ERROR_NOT_READY ? (struct outcome){CUDA_SUCCESS} : outcome;
}

int bh_gpu_app_stream_fault(const struct bh_gpu_app_stream *stream)
{
    return without_lock(stream, ask_fault, NULL);
}

/* Whether a copy and a kernel run in that stream now. Both write only the sentinel. */
static bool runs_work(struct bh_gpu *gpu, enum bh_gpu_stream own, uintptr_t pinned)
{
    const struct bh_gpu_packing job = {.root = {.offset = pinned, .count = 1, .size = 1},
                                       .packed = gpu->sentinel,
                                       .size = 1,
                                       .unit = 1};
    int64_t deadline = bh_now() + PROBE_TIME;
    bh_gpu_event event = NULL;
    int error = bh_gpu_copy(gpu, own, gpu->sentinel, pinned, 1);

    if (error == MPI_SUCCESS)
        error = bh_gpu_pack(gpu, own, &job);
    if (error == MPI_SUCCESS)
        error = bh_gpu_event_record(gpu, own, &event);
    for (int polls = 0; event != NULL && (polls < PROBE_POLLS || bh_now() < deadline); polls++) {
        error = bh_gpu_event_poll(gpu, &event);
        sched_yield();
    }
    bh_gpu_event_free(gpu, event);
    return error == MPI_SUCCESS && event == NULL;
}

/* Makes the stream wait, with a copy behind the wait, and tries Bulkhead's streams meanwhile. */
static int probe(struct bh_gpu_app_stream *stream)
{
    struct bh_gpu_batch batch = {0};
    struct bh_gpu_signals *signals;
    uintptr_t unused;
    int error = bh_gpu_signals_get(stream->gpu, &stream->probe);

    if (error != MPI_SUCCESS)
        return error;
    signals = bh_gpu_signals_in(stream->probe);
    unused = (uintptr_t)&signals->reached;
    bh_gpu_batch_add(&batch, (struct bh_gpu_command){BH_GPU_AWAIT, (uintptr_t)&signals->released});
    bh_gpu_batch_add(&batch,
                     (struct bh_gpu_command){BH_GPU_COPY, stream->gpu->sentinel, unused, 1});
    bh_gpu_batch_add(&batch, (struct bh_gpu_command){BH_GPU_SIGNAL, (uintptr_t)&signals->passed});
    error = bh_gpu_app_stream_issue(stream, &batch);
    stream->allows_work = error == MPI_SUCCESS;
    for (int own = 0; own < BH_GPU_STREAMS && stream->allows_work; own++)
        stream->allows_work = runs_work(stream->gpu, own, unused);
    bh_gpu_signals_release(stream->probe);
    return error;
}

static int find_gpu(CUstream handle, struct bh_gpu **gpu)
{
    CUcontext context = NULL;
    CUdevice device = 0;
    CUresult result = bh_cuda.cuStreamGetCtx(handle, &context);

    if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_NOT_INITIALIZED)
        return bh_error(MPI_ERR_INFO_VALUE,
                        "this thread has no CUDA context for the stream; call cudaSetDevice first");
    if (result == CUDA_SUCCESS)
        result = bh_cuda.cuCtxPushCurrent(context);
    if (result == CUDA_SUCCESS) {
        result = bh_cuda.cuCtxGetDevice(&device);
        bh_cuda.cuCtxPopCurrent(&context);
    }
    return result == CUDA_SUCCESS ? bh_gpu_of_context(context, device, gpu)
                                  : bh_cuda_check(NULL, result, "cuStreamGetCtx");
}

int bh_gpu_app_stream_open(struct bh_gpu_app_stream *stream, void *handle)
{
    CUmoduleLoadingMode mode = CU_MODULE_LAZY_LOADING;
    int error;

    *stream = (struct bh_gpu_app_stream){.handle = handle != NULL ? handle : CU_STREAM_LEGACY};
    error = find_gpu(stream->handle, &stream->gpu);
    if (error == MPI_SUCCESS && !stream->gpu->has_kernels)
        error = bh_gpu_load_kernels(stream->gpu);
    if (error == MPI_SUCCESS)
        error = bh_gpu_app_stream_check(stream);
    if (error == MPI_SUCCESS)
        error = BH_CUDA_CALL(stream->gpu, cuModuleGetLoadingMode, &mode);
    if (error == MPI_SUCCESS && mode == CU_MODULE_EAGER_LOADING && bh_settings.gpu == BH_GPU_AUTO)
        error = probe(stream);
    if (error == MPI_SUCCESS)
        bh_debug(BH_LOG_GPU, "large operations on stream %p %s", handle,
                 stream->allows_work ? "stay on the device"
                 : stream->probe != NULL
                     ? "go through the host, since it holds up Bulkhead's streams"
                 : mode == CU_MODULE_EAGER_LOADING
                     ? "go through the host, as BULKHEAD_GPU asks"
                     : "go through the host, without CUDA_MODULE_LOADING=EAGER");
    return error;
}
