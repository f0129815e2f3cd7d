/* Bulkhead's own kernels, compiled for the host. A misaligned access traps, as on a device. */
#include "grid.h"

#include "gpu/kernels.cu"

namespace
{

template <void kernel(bh_gpu_reduction), typename Kind>
void run_reduce(const void *argument, unsigned blocks, unsigned threads)
{
    const auto &job = *static_cast<const bh_gpu_reduction *>(argument);
    const uint64_t arrays[] = {job.out, job.left, job.right};

    for (uint64_t array : arrays)
        mock_check_range(mock_running, array, job.count * sizeof(typename Kind::Stored), false);
    if (job.copy != 0)
        mock_check_range(mock_running, job.copy, job.count * sizeof(typename Kind::Stored), false);
    run_grid(blocks, threads, [&] { kernel(job); });
}

void run_convert(const void *argument, unsigned blocks, unsigned threads)
{
    const auto &job = *static_cast<const bh_gpu_conversion *>(argument);

    mock_check_range(mock_running, job.wide, job.count * sizeof(float), false);
    mock_check_range(mock_running, job.narrow, job.count * sizeof(uint16_t), false);
    run_grid(blocks, threads, [&] { bh_convert(job); });
}

void run_pack(const void *argument, unsigned blocks, unsigned threads)
{
    const auto &job = *static_cast<const bh_gpu_packing *>(argument);

    mock_check_range(mock_running, job.packed, job.size, false);
    if (job.root.children > 0)
        mock_check_range(mock_running, job.table, sizeof(bh_gpu_node), false);
    mock_check_range(mock_running, address_of(job, job.offset), job.unit, false);
    run_grid(blocks, threads, [&] { bh_pack(job); });
}

#define REDUCE_ENTRY(name)                                                                         \
    {"bh_reduce_" #name, sizeof(bh_gpu_reduction), run_reduce<bh_reduce_##name, kinds::name>},

CUfunc_st kernels[] = {{"crash", 0, nullptr},
                       {"spin", sizeof(CUdeviceptr), nullptr},
                       {"bh_convert", sizeof(bh_gpu_conversion), run_convert},
                       {"bh_pack", sizeof(bh_gpu_packing), run_pack},
                       BH_GPU_ELEMENTS(REDUCE_ENTRY)};

} // namespace

CUfunction mock_find_kernel(const char *name)
{
    for (CUfunc_st &kernel : kernels)
        if (strcmp(kernel.name, name) == 0)
            return &kernel;
    return nullptr;
}
