/* What the kernels and the C code that launches them agree on. Each kernel takes one of the structs
 * below, by value. Addresses and strides are unsigned and wrap around. */
#ifndef BH_GPU_KERNELS_H
#define BH_GPU_KERNELS_H

#include <stdint.h>

/* Each has a kernel bh_reduce_NAME. */
#define BH_GPU_ELEMENTS(X)                                                                         \
    X(int8)                                                                                        \
    X(int16)                                                                                       \
    X(int32)                                                                                       \
    X(int64)                                                                                       \
    X(uint8)                                                                                       \
    X(uint16)                                                                                      \
    X(uint32)                                                                                      \
    X(uint64)                                                                                      \
    X(bfloat16)                                                                                    \
    X(float16)                                                                                     \
    X(float32)                                                                                     \
    X(float64)                                                                                     \
    X(complex16)                                                                                   \
    X(complex32)                                                                                   \
    X(complex64)                                                                                   \
    X(int16_int32)                                                                                 \
    X(int32_int32)                                                                                 \
    X(int64_int32)                                                                                 \
    X(float32_int32)                                                                               \
    X(float64_int32)                                                                               \
    X(float32_float32)                                                                             \
    X(float64_float64)

#define BH_GPU_ENUMERATOR(name) BH_GPU_##name,
enum bh_gpu_element {
    BH_GPU_ELEMENTS(BH_GPU_ENUMERATOR) BH_GPU_ELEMENT_COUNT
};

enum bh_gpu_operation {
    BH_GPU_SUM,
    BH_GPU_PROD,
    BH_GPU_MIN,
    BH_GPU_MAX,
    BH_GPU_LAND,
    BH_GPU_LOR,
    BH_GPU_LXOR,
    BH_GPU_BAND,
    BH_GPU_BOR,
    BH_GPU_BXOR,
    BH_GPU_MINLOC,
    BH_GPU_MAXLOC
};

enum {
    BH_GPU_WIDE_BYTES = 16 /* of the widest load */
};

/* out = left op right, on packed elements; `out` may be either operand. An array is aligned like
 * the numbers in it; one of pairs need not be. Unless `copy` is 0 the result also goes there. */
struct bh_gpu_reduction {
    uint64_t out, copy, left, right, count;
    enum bh_gpu_operation operation;
};

/* For bh_convert: between arrays of float32 and of a 16-bit `element`, rounding to the nearest. */
struct bh_gpu_conversion {
    uint64_t wide, narrow, count;
    enum bh_gpu_element element;
    uint32_t narrows;
};

/* `count` repetitions of `size` bytes of data: a contiguous block, or with `children` those nodes
 * of the table, from `first`. `start` counts the bytes of data in the siblings before it. */
struct bh_gpu_node {
    uint64_t offset, stride, count, size, start;
    uint32_t first, children;
};

/* For bh_pack: moves bytes [offset, offset + size) of the data of `root` to or from `packed`.
 * `unit` is a power of two up to BH_GPU_WIDE_BYTES that divides every address and size. */
struct bh_gpu_packing {
    struct bh_gpu_node root; /* its offset is an address */
    uint64_t table;
    uint64_t packed, offset, size;
    uint32_t unit, unpacks;
};

#endif
