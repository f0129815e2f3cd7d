/* Events, and all other ways to learn that work has run. None blocks in the driver. Declared in
 * gpu/gpu.h. */
#include "gpu/driver.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <mpi.h>
#include <sched.h>

int bh_gpu_stream_waits;

static int record(struct bh_gpu *gpu, CUstream stream, bh_gpu_event *event)
{
    CUevent handle = *event;
    int error = MPI_SUCCESS;

    if (handle == NULL && gpu->spare_event_count > 0)
        handle = gpu->spare_events[--gpu->spare_event_count];
    if (handle == NULL)
        error = BH_CUDA_CALL(gpu, cuEventCreate, &handle, CU_EVENT_DISABLE_TIMING);
    if (error != MPI_SUCCESS)
        return error;
    error = BH_CUDA_CALL(gpu, cuEventRecord, handle, stream);
    if (error != MPI_SUCCESS)
        bh_gpu_event_free(gpu, handle);
    *event = error == MPI_SUCCESS ? handle : NULL;
    return error;
}

int bh_gpu_event_record(struct bh_gpu *gpu, enum bh_gpu_stream stream, bh_gpu_event *event)
{
    return record(gpu, gpu->streams[stream], event);
}

/* Of the event, or without one of the stream. */
static int query(struct bh_gpu *gpu, CUevent event, CUstream stream, bool *has_run)
{
    CUresult result;

    *has_run = false;
    if (!bh_cuda_enter(gpu))
        return bh_cuda_reject(gpu);
    result = event != NULL ? bh_cuda.cuEventQuery(event) : bh_cuda.cuStreamQuery(stream);
    *has_run = result == CUDA_SUCCESS;
    return bh_cuda_leave(gpu, result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result,
                         event != NULL ? "cuEventQuery" : "cuStreamQuery");
}

int bh_gpu_event_test(struct bh_gpu *gpu, bh_gpu_event event, bool *is_complete)
{
    return query(gpu, event, NULL, is_complete);
}

void bh_gpu_event_free(struct bh_gpu *gpu, bh_gpu_event event)
{
    if (event == NULL || gpu->is_gone)
        return;
    if (gpu->spare_event_count < BH_GPU_MAX_SPARE_EVENTS)
        gpu->spare_events[gpu->spare_event_count++] = event;
    else
        BH_CUDA_CALL(gpu, cuEventDestroy, event);
}

int bh_gpu_event_poll(struct bh_gpu *gpu, bh_gpu_event *event)
{
    bool is_complete = false;
    int error = *event != NULL ? bh_gpu_event_test(gpu, *event, &is_complete) : MPI_SUCCESS;

    if (is_complete || error != MPI_SUCCESS) {
        bh_gpu_event_free(gpu, *event);
        *event = NULL;
    }
    return error;
}

/* An event there would also wait for the application's blocking streams, so it asks first. */
int bh_gpu_record_default_stream(struct bh_gpu *gpu, bh_gpu_event *event)
{
    bool is_idle = bh_gpu_order != BH_GPU_AFTER_DEFAULT_STREAM;
    int error = is_idle ? MPI_SUCCESS : query(gpu, NULL, CU_STREAM_LEGACY, &is_idle);

    return is_idle || error != MPI_SUCCESS ? error : record(gpu, CU_STREAM_LEGACY, event);
}

bool bh_gpu_is_idle(struct bh_gpu *gpu, enum bh_gpu_stream stream)
{
    bool is_idle;

    return query(gpu, NULL, gpu->streams[stream], &is_idle) != MPI_SUCCESS || is_idle;
}

/* Gives way, and returns whether this thread has kept progress from a failure, a revoke or a
 * waiting stream for the failure timeout. Zero `since` first. */
static bool is_overdue(int64_t *since)
{
    sched_yield();
    if (!bh_wakeup_pending && bh_gpu_stream_waits == 0)
        return false;
    if (*since == 0)
        *since = bh_now();
    return bh_settings.failure_timeout != 0 && bh_now() - *since >= bh_settings.failure_timeout;
}

int bh_gpu_drain(struct bh_gpu *gpu, enum bh_gpu_stream stream, int error)
{
    bool is_idle, is_last = false;
    int64_t since = 0;
    int outcome;

    while ((outcome = query(gpu, NULL, gpu->streams[stream], &is_idle)) == MPI_SUCCESS &&
           !is_idle) {
        if (is_last)
            bh_die("rank %d stops: work on the GPU has held up its messages for %gs, and could "
                   "still touch the buffer; if it was only slow, raise BULKHEAD_FAILURE_TIMEOUT",
                   bh_self->rank, (double)bh_settings.failure_timeout / BH_SECOND);
        is_last = is_overdue(&since);
    }
    return error != MPI_SUCCESS ? error : outcome;
}

int bh_gpu_await_default_stream(struct bh_gpu *gpu)
{
    bh_gpu_event event = NULL;
    bool is_last = false;
    int64_t since = 0;
    int error = bh_gpu_record_default_stream(gpu, &event);

    while (error == MPI_SUCCESS && event != NULL && !is_last) {
        is_last = is_overdue(&since);
        error = bh_gpu_event_poll(gpu, &event);
    }
    if (event == NULL)
        return error;
    bh_gpu_event_free(gpu, event);
    return bh_error(MPI_ERR_OTHER,
                    "the work in the default stream of GPU %d has held up this rank's messages for "
                    "%gs; if it is only slow, synchronize with it before the call",
                    gpu->ordinal, (double)bh_settings.failure_timeout / BH_SECOND);
}
