/* Copies and kernels. Declared in gpu/gpu.h. */
#include "gpu/driver.h"

#include <mpi.h>

enum {
    THREADS_PER_BLOCK = 256,
    /* Far more than any device runs at once; beyond it each thread handles several elements. */
    MAX_BLOCKS = 1 << 16
};

/* kernels.cu as a fat binary. */
extern const unsigned long long bh_gpu_image[];

int bh_gpu_copy(struct bh_gpu *gpu, enum bh_gpu_stream stream, uintptr_t to, uintptr_t from,
                size_t size)
{
    return BH_CUDA_CALL(gpu, cuMemcpyAsync, to, from, size, gpu->streams[stream]);
}

#define KERNEL_NAME(name) "bh_reduce_" #name,

/* With lazy loading, it is cuModuleGetFunction that loads a kernel. */
int bh_gpu_load_kernels(struct bh_gpu *gpu)
{
    static const char *const names[] = {BH_GPU_ELEMENTS(KERNEL_NAME)};
    CUmodule module = gpu->module;
    int error = MPI_SUCCESS;

    if (module == NULL)
        error = BH_CUDA_CALL(gpu, cuModuleLoadData, &module, bh_gpu_image);
    if (error != MPI_SUCCESS)
        return error;
    gpu->module = module;
    error = BH_CUDA_CALL(gpu, cuModuleGetFunction, &gpu->pack, module, "bh_pack");
    if (error == MPI_SUCCESS)
        error = BH_CUDA_CALL(gpu, cuModuleGetFunction, &gpu->convert, module, "bh_convert");
    for (int i = 0; i < BH_GPU_ELEMENT_COUNT && error == MPI_SUCCESS; i++)
        error = BH_CUDA_CALL(gpu, cuModuleGetFunction, &gpu->reduce[i], module, names[i]);
    gpu->has_kernels = error == MPI_SUCCESS;
    return error;
}

CUresult bh_cuda_launch(CUfunction kernel, CUstream stream, const void *job, size_t threads)
{
    unsigned blocks = (unsigned)BH_MIN(threads / THREADS_PER_BLOCK + 1, MAX_BLOCKS);
    void *arguments[] = {(void *)job};

    return bh_cuda.cuLaunchKernel(kernel, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, stream,
                                  arguments, NULL);
}

static int launch(struct bh_gpu *gpu, enum bh_gpu_stream stream, const CUfunction *kernel,
                  const void *job, size_t threads)
{
    int error = gpu->has_kernels ? MPI_SUCCESS : bh_gpu_load_kernels(gpu);

    if (error != MPI_SUCCESS)
        return error;
    if (!bh_cuda_enter(gpu))
        return bh_cuda_reject(gpu);
    return bh_cuda_leave(gpu, bh_cuda_launch(*kernel, gpu->streams[stream], job, threads),
                         "cuLaunchKernel");
}

int bh_gpu_pack(struct bh_gpu *gpu, enum bh_gpu_stream stream, const struct bh_gpu_packing *job)
{
    return launch(gpu, stream, &gpu->pack, job, job->size / job->unit);
}

int bh_gpu_reduce(struct bh_gpu *gpu, const struct bh_gpu_reducer *reducer, uintptr_t out,
                  uintptr_t copy, uintptr_t left, uintptr_t right, size_t size)
{
    const struct bh_gpu_reduction job = {
        out, copy, left, right, size / reducer->size, reducer->operation};

    return launch(gpu, BH_GPU_IN, &gpu->reduce[reducer->element], &job, size / BH_GPU_WIDE_BYTES);
}

int bh_gpu_convert(struct bh_gpu *gpu, const struct bh_gpu_conversion *job)
{
    return launch(gpu, BH_GPU_IN, &gpu->convert, job, job->count);
}
