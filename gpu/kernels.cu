/* The kernels. None waits for anything, so none can hang on a dead peer. Threads do not cooperate
 * either, which lets the tests compile this file for the host and run them one after another.
 *
 * The arithmetic is that of coll/op/kernel.c, bit for bit, because a rank with host buffers and one
 * with device buffers may compute the same element. So build without fused multiply-add. */
#include "gpu/kernels.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <string.h>

namespace
{

__device__ inline uint64_t first_index()
{
    return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline uint64_t grid_size()
{
    return (uint64_t)gridDim.x * blockDim.x;
}

/* A kind of element has a type `Stored`, and combines two of those. */

template <typename T> struct Integer {
    using Stored = T;

    static __device__ T combine(bh_gpu_operation operation, T a, T b)
    {
        switch (operation) {
        case BH_GPU_SUM:
            return (T)((uint64_t)a + (uint64_t)b);
        case BH_GPU_PROD:
            return (T)((uint64_t)a * (uint64_t)b);
        case BH_GPU_MIN:
            return b < a ? b : a;
        case BH_GPU_MAX:
            return b > a ? b : a;
        case BH_GPU_LAND:
            return a != 0 && b != 0;
        case BH_GPU_LOR:
            return (a | b) != 0;
        case BH_GPU_LXOR:
            return (a != 0) != (b != 0);
        case BH_GPU_BAND:
            return a & b;
        case BH_GPU_BOR:
            return a | b;
        default:
            return a ^ b;
        }
    }
};

/* `Exact` is the type in which the arithmetic is done; the conversions round to the nearest. */
template <typename T, typename Exact> struct Real {
    using Stored = T;

    static __device__ T combine(bh_gpu_operation operation, T a, T b)
    {
        switch (operation) {
        case BH_GPU_SUM:
            return T(Exact(a) + Exact(b));
        case BH_GPU_PROD:
            return T(Exact(a) * Exact(b));
        case BH_GPU_MIN:
            return Exact(b) < Exact(a) ? b : a;
        default:
            return Exact(b) > Exact(a) ? b : a;
        }
    }
};

template <typename T, typename Exact> struct Complex {
    struct Stored {
        T re, im;
    };

    static __device__ Stored combine(bh_gpu_operation operation, Stored a, Stored b)
    {
        if (operation == BH_GPU_SUM)
            return {T(Exact(a.re) + Exact(b.re)), T(Exact(a.im) + Exact(b.im))};
        return {T(Exact(a.re) * Exact(b.re) - Exact(a.im) * Exact(b.im)),
                T(Exact(a.re) * Exact(b.im) + Exact(a.im) * Exact(b.re))};
    }
};

template <typename Value, typename Index> struct Pair {
    struct Stored {
        unsigned char value[sizeof(Value)], index[sizeof(Index)];
    };

    template <typename T> static __device__ T read(const unsigned char *bytes)
    {
        T number;

        memcpy(&number, bytes, sizeof number);
        return number;
    }

    /* Of equal values the lower index wins. */
    static __device__ Stored combine(bh_gpu_operation operation, Stored a, Stored b)
    {
        Value x = read<Value>(a.value), y = read<Value>(b.value);
        bool beats = operation == BH_GPU_MINLOC ? y < x : y > x;

        return beats || (y == x && read<Index>(b.index) < read<Index>(a.index)) ? b : a;
    }
};

template <typename Kind> __device__ inline uint4 combine_wide(bh_gpu_operation op, uint4 a, uint4 b)
{
    constexpr int lanes = sizeof(uint4) / sizeof(typename Kind::Stored);
    typename Kind::Stored x[lanes], y[lanes];

    memcpy((void *)x, &a, sizeof x);
    memcpy((void *)y, &b, sizeof y);
#pragma unroll
    for (int lane = 0; lane < lanes; lane++)
        x[lane] = Kind::combine(op, x[lane], y[lane]);
    memcpy(&a, x, sizeof x);
    return a;
}

template <typename T>
__device__ inline void store(const bh_gpu_reduction &job, uint64_t i, T result)
{
    ((T *)job.out)[i] = result;
    if (job.copy != 0)
        ((T *)job.copy)[i] = result;
}

template <typename Kind> __device__ inline void reduce(const bh_gpu_reduction &job)
{
    using T = typename Kind::Stored;
    constexpr uint64_t lanes = sizeof(uint4) / sizeof(T);
    bool is_wide = sizeof(uint4) % sizeof(T) == 0 &&
                   (job.out | job.copy | job.left | job.right) % sizeof(uint4) == 0;
    uint64_t vectors = is_wide ? job.count / lanes : 0;

#pragma unroll 1
    for (uint64_t i = first_index(); i < vectors; i += grid_size())
        store(job, i,
              combine_wide<Kind>(job.operation, ((const uint4 *)job.left)[i],
                                 ((const uint4 *)job.right)[i]));
#pragma unroll 1
    for (uint64_t i = vectors * lanes + first_index(); i < job.count; i += grid_size())
        store(job, i,
              Kind::combine(job.operation, ((const T *)job.left)[i], ((const T *)job.right)[i]));
}

template <typename T> __device__ inline void convert(const bh_gpu_conversion &job)
{
    for (uint64_t i = first_index(); i < job.count; i += grid_size())
        if (job.narrows)
            ((T *)job.narrow)[i] = T(((const float *)job.wide)[i]);
        else
            ((float *)job.wide)[i] = float(((const T *)job.narrow)[i]);
}

namespace kinds
{
using int8 = Integer<int8_t>;
using int16 = Integer<int16_t>;
using int32 = Integer<int32_t>;
using int64 = Integer<int64_t>;
using uint8 = Integer<uint8_t>;
using uint16 = Integer<uint16_t>;
using uint32 = Integer<uint32_t>;
using uint64 = Integer<uint64_t>;
using bfloat16 = Real<__nv_bfloat16, float>;
using float16 = Real<__half, float>;
using float32 = Real<float, float>;
using float64 = Real<double, double>;
using complex16 = Complex<__half, float>;
using complex32 = Complex<float, float>;
using complex64 = Complex<double, double>;
using int16_int32 = Pair<int16_t, int32_t>;
using int32_int32 = Pair<int32_t, int32_t>;
using int64_int32 = Pair<int64_t, int32_t>;
using float32_int32 = Pair<float, int32_t>;
using float64_int32 = Pair<double, int32_t>;
using float32_float32 = Pair<float, float>;
using float64_float64 = Pair<double, double>;
} // namespace kinds

/* The address of byte `offset` of the packed form. */
__device__ inline uint64_t address_of(const bh_gpu_packing &job, uint64_t offset)
{
    const bh_gpu_node *table = (const bh_gpu_node *)job.table;
    bh_gpu_node node = job.root;

    for (uint64_t address = 0;;) {
        uint64_t repetition = offset / node.size;
        uint32_t low = node.first, high = low + node.children;

        address += node.offset + repetition * node.stride;
        offset -= repetition * node.size;
        if (node.children == 0)
            return address + offset;
        while (high - low > 1) {
            uint32_t middle = low + (high - low) / 2;

            if (table[middle].start <= offset)
                low = middle;
            else
                high = middle;
        }
        node = table[low];
        offset -= node.start;
    }
}

template <typename Unit> __device__ inline void move(uint64_t to, uint64_t from)
{
    *(Unit *)to = *(const Unit *)from;
}

} // namespace

#define REDUCE_KERNEL(name)                                                                        \
    extern "C" __global__ void bh_reduce_##name(bh_gpu_reduction job)                              \
    {                                                                                              \
        reduce<kinds::name>(job);                                                                  \
    }
BH_GPU_ELEMENTS(REDUCE_KERNEL)

extern "C" __global__ void bh_convert(bh_gpu_conversion job)
{
    if (job.element == BH_GPU_float16)
        convert<__half>(job);
    else
        convert<__nv_bfloat16>(job);
}

extern "C" __global__ void bh_pack(bh_gpu_packing job)
{
    for (uint64_t at = first_index() * job.unit; at < job.size; at += grid_size() * job.unit) {
        uint64_t data = address_of(job, job.offset + at), packed = job.packed + at;
        uint64_t to = job.unpacks ? data : packed, from = job.unpacks ? packed : data;

        if (job.unit == 16)
            move<uint4>(to, from);
        else if (job.unit == 8)
            move<uint64_t>(to, from);
        else if (job.unit == 4)
            move<uint32_t>(to, from);
        else if (job.unit == 2)
            move<uint16_t>(to, from);
        else
            move<uint8_t>(to, from);
    }
}
