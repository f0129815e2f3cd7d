/* The capture of a stream into a graph: one at a time, in the global mode, and of no work. */
#include "mock.h"

#include <string.h>

CUstream mock_captured;

static bool is_invalid;
static _Thread_local CUstreamCaptureMode thread_mode;

bool mock_breaks_capture(const char *function)
{
    static const char *const unsafe[] = {
        "cuEventQuery",       "cuStreamQuery",       "cuMemAlloc",
        "cuMemHostAlloc",     "cuMemFree",           "cuMemFreeHost",
        "cuIpcOpenMemHandle", "cuIpcCloseMemHandle", NULL};

    if (mock_captured == NULL || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    for (const char *const *name = unsafe; *name != NULL; name++) {
        if (strcmp(function, *name) == 0) {
            is_invalid = true;
            return true;
        }
    }
    return false;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = thread_mode;

    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream stream, CUstreamCaptureMode mode)
{
    mock_require(mock_captured == NULL && mode == CU_STREAM_CAPTURE_MODE_GLOBAL,
                 "the mock knows the form of the capture");
    mock_captured = stream;
    is_invalid = false;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    MOCK_CALL(MOCK_CONTEXT, begin(stream, mode));
}

static CUresult end(CUstream stream)
{
    mock_require(stream == mock_captured, "a capture ends in its own stream");
    mock_captured = NULL;
    return is_invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    *graph = NULL;
    MOCK_CALL(MOCK_CONTEXT, end(stream));
}

CUresult cuGraphDestroy(CUgraph graph)
{
    (void)graph;
    MOCK_CALL(MOCK_CONTEXT, CUDA_SUCCESS);
}
