/* As much of the CUDA runtime as the example needs, on the mock. The build turns each
 * `kernel<<<blocks, threads>>>(...)` into `launch(kernel, blocks, threads)(...)`. */
#ifndef BH_TEST_GPU_MOCK_RUNTIME_CUDA_RUNTIME_H
#define BH_TEST_GPU_MOCK_RUNTIME_CUDA_RUNTIME_H

#include "../grid.h"

#include <driver_types.h>
#include <vector>

template <typename Kernel> auto launch(Kernel kernel, unsigned blocks, unsigned threads)
{
    return [=](auto... arguments) {
        auto body = [&] { run_grid(blocks, threads, [&] { kernel(arguments...); }); };

        mock_run([](void *state) { (*static_cast<decltype(body) *>(state))(); }, &body);
    };
}

inline cudaError_t runtime_error(CUresult result)
{
    return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorUnknown;
}

inline const char *cudaGetErrorString(cudaError_t)
{
    return "the mock refused a call";
}

inline cudaError_t cudaGetDeviceCount(int *count)
{
    cuInit(0);
    return runtime_error(cuDeviceGetCount(count));
}

inline cudaError_t cudaSetDevice(int device)
{
    CUcontext context;
    CUresult result = cuDevicePrimaryCtxRetain(&context, device);

    return runtime_error(result != CUDA_SUCCESS ? result : cuCtxSetCurrent(context));
}

inline cudaError_t cudaMalloc(void **memory, size_t size)
{
    CUdeviceptr address = 0;
    CUresult result = cuMemAlloc(&address, size);

    *memory = (void *)address;
    return runtime_error(result);
}

inline cudaError_t cudaMemset(void *memory, int value, size_t size)
{
    return runtime_error(
        cuMemcpyHtoD((CUdeviceptr)memory, std::vector<char>(size, (char)value).data(), size));
}

inline cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind)
{
    mock_require(kind == cudaMemcpyDeviceToHost, "the mock knows the kind of copy");
    return runtime_error(cuMemcpyDtoH(to, (CUdeviceptr)from, size));
}

inline cudaError_t cudaDeviceSynchronize()
{
    return runtime_error(cuCtxSynchronize());
}

#endif
