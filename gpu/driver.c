#include "gpu/driver.h"

#include "runtime/proc/status.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <dlfcn.h>
#include <mpi.h>

struct bh_cuda bh_cuda;

#define QUOTE(name) #name
#define SYMBOL(name) {QUOTE(name), (void **)&bh_cuda.name},

const char *bh_cuda_bind(void *library)
{
    static const struct {
        const char *name;
        void **function;
    } symbols[] = {BH_CUDA_FUNCTIONS(SYMBOL)};

    for (size_t i = 0; i < BH_COUNT_OF(symbols); i++) {
        *symbols[i].function = dlsym(library, symbols[i].name);
        if (*symbols[i].function == NULL)
            return symbols[i].name;
    }
    return NULL;
}

const char *bh_cuda_error_name(CUresult result)
{
    const char *name = NULL;

    bh_cuda.cuGetErrorName(result, &name);
    return name != NULL ? name : "an unknown CUDA error";
}

/* A sticky error fails all later work in the process: those that cuda.h lists, and hardware
 * faults. */
static bool is_sticky(CUresult result)
{
    switch (result) {
#if CUDA_VERSION >= 12080
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
#endif
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

static BH_COLD int explain(struct bh_gpu *gpu, CUresult result, const char *call)
{
    const char *name = bh_cuda_error_name(result);

    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return bh_error(MPI_ERR_NO_MEM,
                        "%s failed with %s; free some memory, or lower BULKHEAD_GPU_PIECE", call,
                        name);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return bh_error(MPI_ERR_OTHER,
                        "%s failed with %s; the kernels need compute capability 8.0 and a driver "
                        "for CUDA %d.%d",
                        call, name, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    if (!is_sticky(result))
        return bh_error(MPI_ERR_OTHER, "%s failed with %s", call, name);
    bh_trace(BH_LOG_GPU, "sticky error %d", result);
    if (gpu != NULL)
        gpu->fault = result;
    bh_process_status_record_error(MPI_ERR_OTHER, "its GPU is unusable after %s", name);
    return bh_error(MPI_ERR_OTHER,
                    "the GPU is unusable after %s, which any kernel of this process may have "
                    "caused; exit, and the other ranks can shrink",
                    name);
}

int bh_cuda_check(struct bh_gpu *gpu, CUresult result, const char *call)
{
    return result == CUDA_SUCCESS ? MPI_SUCCESS : explain(gpu, result, call);
}

/* While any thread captures a graph in the global mode, which is PyTorch's default, an allocation
 * or the query of an event by a thread that has not opted out fails, and invalidates the capture.
 */
CUresult bh_cuda_push(CUcontext context, CUstreamCaptureMode *mode)
{
    CUresult result = bh_cuda.cuCtxPushCurrent(context);

    *mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (result == CUDA_SUCCESS)
        bh_cuda.cuThreadExchangeStreamCaptureMode(mode);
    return result;
}

void bh_cuda_pop(CUstreamCaptureMode mode)
{
    CUcontext popped;

    bh_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    bh_cuda.cuCtxPopCurrent(&popped);
}

bool bh_cuda_enter(struct bh_gpu *gpu)
{
    gpu->push_result = gpu->is_gone ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                    : bh_cuda_push(gpu->context, &gpu->capture_mode);
    return gpu->push_result == CUDA_SUCCESS;
}

int bh_cuda_reject(struct bh_gpu *gpu)
{
    return explain(gpu, gpu->push_result, "cuCtxPushCurrent");
}

int bh_cuda_leave(struct bh_gpu *gpu, CUresult result, const char *call)
{
    bh_cuda_pop(gpu->capture_mode);
    return bh_cuda_check(gpu, result, call);
}
