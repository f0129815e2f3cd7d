/* At -O2 GCC vectorizes only loops that need no remainder. */
#ifndef __clang__
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic")
#endif

#include "coll/op/kernel.h"

#include "coll/op/half.h"
#include "comm/datatype/signature.h"

/* The arrays are the same or disjoint, so no iteration depends on another. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Defines a kernel that stores `expression` of the elements `a` and `b`. */
#define LOOP(attributes, name, type, expression)                                                   \
    attributes static void name(void *out, const void *left, const void *right, size_t count)      \
    {                                                                                              \
        typedef struct __attribute__((packed, may_alias)) {                                        \
            type value;                                                                            \
        } unaligned;                                                                               \
        INDEPENDENT                                                                                \
        for (size_t i = 0; i < count; i++) {                                                       \
            type a = ((const unaligned *)left)[i].value;                                           \
            type b = ((const unaligned *)right)[i].value;                                          \
            ((unaligned *)out)[i].value = (expression);                                            \
        }                                                                                          \
    }

/* Each defines `name`, a kernel for each instruction set. */
#define SCALAR(name, type, expression)                                                             \
    LOOP(, name##_portable, type, expression)                                                      \
    static bh_op_kernel *const name[] = {name##_portable, name##_portable, name##_portable};

#ifdef __x86_64__
#define VECTOR(name, type, expression)                                                             \
    LOOP(, name##_portable, type, expression)                                                      \
    LOOP(__attribute__((target("avx2"))), name##_avx2, type, expression)                           \
    LOOP(__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))), name##_avx512, type,       \
         expression)                                                                               \
    static bh_op_kernel *const name[] = {name##_portable, name##_avx2, name##_avx512};
#else
#define VECTOR SCALAR
#endif

#define ORDER(KERNEL, name, type)                                                                  \
    KERNEL(min_##name, type, b < a ? b : a)                                                        \
    KERNEL(max_##name, type, b > a ? b : a)

/* Signed types share the unsigned arithmetic, which wraps around. `1U *` keeps a narrow product
 * from being promoted to int. */
#define INTEGER(KERNEL, size, signed_type, type)                                                   \
    ORDER(KERNEL, signed##size, signed_type)                                                       \
    ORDER(KERNEL, unsigned##size, type)                                                            \
    KERNEL(sum_##size, type, a + b)                                                                \
    KERNEL(prod_##size, type, (1U * a * b))                                                        \
    KERNEL(land_##size, type, (a != 0) & (b != 0))                                                 \
    KERNEL(lor_##size, type, (a | b) != 0)                                                         \
    KERNEL(lxor_##size, type, (a != 0) ^ (b != 0))                                                 \
    KERNEL(band_##size, type, (a & b))                                                             \
    KERNEL(bor_##size, type, a | b)                                                                \
    KERNEL(bxor_##size, type, a ^ b)

INTEGER(VECTOR, 1, int8_t, uint8_t)
INTEGER(VECTOR, 2, int16_t, uint16_t)
INTEGER(VECTOR, 4, int32_t, uint32_t)
INTEGER(VECTOR, 8, int64_t, uint64_t)
INTEGER(SCALAR, 16, __int128_t, __uint128_t)

/* `load` and `store` convert to and from the type in which the arithmetic is done. */
#define REAL(KERNEL, name, type, load, store)                                                      \
    KERNEL(sum_##name, type, store(load(a) + load(b)))                                             \
    KERNEL(prod_##name, type, store(load(a) * load(b)))                                            \
    KERNEL(min_##name, type, load(b) < load(a) ? b : a)                                            \
    KERNEL(max_##name, type, load(b) > load(a) ? b : a)

REAL(VECTOR, bfloat, uint16_t, bh_float_of_bfloat, bh_bfloat_of_float)
REAL(VECTOR, half, uint16_t, bh_float_of_half, bh_half_of_float)
REAL(SCALAR, long_double, long double, , )
REAL(SCALAR, quad, bh_quad, , )

/* The commonest types are worth the longer code. */
#ifndef __clang__
#pragma GCC push_options
#pragma GCC optimize("unroll-loops")
#endif
REAL(VECTOR, float, float, , )
REAL(VECTOR, double, double, , )
#ifndef __clang__
#pragma GCC pop_options
#endif

/* The product has no wide form, where the compiler would fuse it and so change its last bit. */
#define COMPLEX(name, type, load, store)                                                           \
    struct complex_##name {                                                                        \
        type re, im;                                                                               \
    };                                                                                             \
    static void sum_complex_##name##_any(void *out, const void *left, const void *right,           \
                                         size_t count)                                             \
    {                                                                                              \
        sum_##name[bh_instruction_set()](out, left, right, 2 * count);                             \
    }                                                                                              \
    static bh_op_kernel *const sum_complex_##name[] = {                                            \
        sum_complex_##name##_any, sum_complex_##name##_any, sum_complex_##name##_any};             \
    SCALAR(prod_complex_##name, struct complex_##name,                                             \
           ((struct complex_##name){store(load(a.re) * load(b.re) - load(a.im) * load(b.im)),      \
                                    store(load(a.re) * load(b.im) + load(a.im) * load(b.re))}))

COMPLEX(half, uint16_t, bh_float_of_half, bh_half_of_float)
COMPLEX(float, float, , )
COMPLEX(double, double, , )
COMPLEX(long_double, long double, , )
COMPLEX(quad, bh_quad, , )

/* Of equal values the lower index wins. */
#define PAIR(name, value_type, index_type)                                                         \
    struct __attribute__((packed)) pair_##name {                                                   \
        value_type value;                                                                          \
        index_type index;                                                                          \
    };                                                                                             \
    SCALAR(minloc_##name, struct pair_##name,                                                      \
           b.value < a.value || (b.value == a.value && b.index < a.index) ? b : a)                 \
    SCALAR(maxloc_##name, struct pair_##name,                                                      \
           b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a)

PAIR(float_int, float, int)
PAIR(double_int, double, int)
PAIR(long_double_int, long double, int)
PAIR(short_int, short, int)
PAIR(int_int, int, int)
PAIR(long_int, long, int)
PAIR(float_float, float, float)
PAIR(double_double, double, double)

/* The kernels of one way to read bytes as a number. */
struct kernel_set {
    enum bh_format format;
    size_t size;
    bh_op_kernel *const *kernels[BH_OP_OTHER];
};

#define ARITHMETIC(name) [BH_OP_SUM] = sum_##name, [BH_OP_PROD] = prod_##name
#define EXTREMES(name) [BH_OP_MIN] = min_##name, [BH_OP_MAX] = max_##name
#define LOGIC(size) [BH_OP_LAND] = land_##size, [BH_OP_LOR] = lor_##size, [BH_OP_LXOR] = lxor_##size
#define BITS(size) [BH_OP_BAND] = band_##size, [BH_OP_BOR] = bor_##size, [BH_OP_BXOR] = bxor_##size
#define LOCATIONS(name) [BH_OP_MINLOC] = minloc_##name, [BH_OP_MAXLOC] = maxloc_##name
#define INTEGERS(size)                                                                             \
    {BH_FORMAT_SIGNED, size, {ARITHMETIC(size), EXTREMES(signed##size), LOGIC(size), BITS(size)}}, \
        {BH_FORMAT_UNSIGNED,                                                                       \
         size,                                                                                     \
         {ARITHMETIC(size), EXTREMES(unsigned##size), LOGIC(size), BITS(size)}},                   \
    {                                                                                              \
        BH_FORMAT_LOGICAL, size,                                                                   \
        {                                                                                          \
            LOGIC(size)                                                                            \
        }                                                                                          \
    }

static const struct kernel_set scalars[] = {
    {BH_FORMAT_REAL, 8, {ARITHMETIC(double), EXTREMES(double)}},
    {BH_FORMAT_REAL, 4, {ARITHMETIC(float), EXTREMES(float)}},
    INTEGERS(4),
    INTEGERS(8),
    INTEGERS(1),
    INTEGERS(2),
    INTEGERS(16),
    {BH_FORMAT_BYTE, 1, {BITS(1)}},
    {BH_FORMAT_BFLOAT, 2, {ARITHMETIC(bfloat), EXTREMES(bfloat)}},
    {BH_FORMAT_REAL, 2, {ARITHMETIC(half), EXTREMES(half)}},
    {BH_FORMAT_REAL, 16, {ARITHMETIC(quad), EXTREMES(quad)}},
    {BH_FORMAT_LONG_DOUBLE, sizeof(long double), {ARITHMETIC(long_double), EXTREMES(long_double)}},
    {0},
};

/* A compound type is looked up by the format of its first member, and by its whole size. */
static const struct kernel_set complexes[] = {
    {BH_FORMAT_REAL, 16, {ARITHMETIC(complex_double)}},
    {BH_FORMAT_REAL, 8, {ARITHMETIC(complex_float)}},
    {BH_FORMAT_REAL, 4, {ARITHMETIC(complex_half)}},
    {BH_FORMAT_REAL, 32, {ARITHMETIC(complex_quad)}},
    {BH_FORMAT_LONG_DOUBLE, sizeof(struct complex_long_double), {ARITHMETIC(complex_long_double)}},
    {0},
};

static const struct kernel_set pairs_with_integer[] = {
    {BH_FORMAT_REAL, sizeof(struct pair_double_int), {LOCATIONS(double_int)}},
    {BH_FORMAT_REAL, sizeof(struct pair_float_int), {LOCATIONS(float_int)}},
    {BH_FORMAT_SIGNED, sizeof(struct pair_int_int), {LOCATIONS(int_int)}},
    {BH_FORMAT_SIGNED, sizeof(struct pair_long_int), {LOCATIONS(long_int)}},
    {BH_FORMAT_SIGNED, sizeof(struct pair_short_int), {LOCATIONS(short_int)}},
    {BH_FORMAT_LONG_DOUBLE, sizeof(struct pair_long_double_int), {LOCATIONS(long_double_int)}},
    {0},
};

static const struct kernel_set pairs_of_reals[] = {
    {BH_FORMAT_REAL, sizeof(struct pair_double_double), {LOCATIONS(double_double)}},
    {BH_FORMAT_REAL, sizeof(struct pair_float_float), {LOCATIONS(float_float)}},
    {0},
};

struct bh_kernel_cache bh_kernel_cache;

enum bh_instruction_set bh_instruction_set(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return BH_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return BH_AVX2;
#endif
    return BH_PORTABLE;
}

static const struct kernel_set *kernel_sets_of(const struct bh_datatype *basic)
{
    if (basic->member_count == 0)
        return scalars;
    if (basic->format == BH_FORMAT_COMPLEX)
        return complexes;
    return basic->members[1].type->format == BH_FORMAT_REAL ? pairs_of_reals : pairs_with_integer;
}

bh_op_kernel *bh_kernel_find(enum bh_operation operation, const struct bh_datatype *basic,
                             enum bh_instruction_set set)
{
    enum bh_format format =
        basic->member_count > 0 ? basic->members[0].type->format : basic->format;

    if (operation == BH_OP_OTHER)
        return NULL;
    for (const struct kernel_set *kernel_set = kernel_sets_of(basic); kernel_set->size > 0;
         kernel_set++)
        if (kernel_set->format == format && kernel_set->size == basic->size)
            return kernel_set->kernels[operation] != NULL ? kernel_set->kernels[operation][set]
                                                          : NULL;
    return NULL;
}
