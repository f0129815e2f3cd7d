/* Checks every predefined operator's loop, in every instruction set that this processor has,
 * against arithmetic on one element at a time. */
#include "check.h"
#include "coll/op/half.h"
#include "coll/op/kernel.h"
#include "comm/datatype/signature.h"

#include <math.h>
#include <string.h>

enum {
    COUNT = 203, /* whole vectors of any width, and a remainder */
    BYTES = COUNT * 32 + 1
};

static uint64_t state = 1;

/* Integers are widened to 128 bits. The host is little-endian. */
static __int128_t integer_at(const struct bh_datatype *type, const unsigned char *bytes)
{
    __int128_t value = type->format == BH_FORMAT_SIGNED && bytes[type->size - 1] >= 0x80 ? -1 : 0;

    memcpy(&value, bytes, type->size);
    return value;
}

static __uint128_t integer_result(enum bh_operation operation, __int128_t a, __int128_t b)
{
    const __uint128_t results[BH_OP_OTHER] = {
        [BH_OP_SUM] = (__uint128_t)a + (__uint128_t)b,
        [BH_OP_PROD] = (__uint128_t)a * (__uint128_t)b,
        [BH_OP_MIN] = BH_MIN(a, b),
        [BH_OP_MAX] = BH_MAX(a, b),
        [BH_OP_LAND] = a && b,
        [BH_OP_LOR] = a || b,
        [BH_OP_LXOR] = !a != !b,
        [BH_OP_BAND] = a & b,
        [BH_OP_BOR] = a | b,
        [BH_OP_BXOR] = a ^ b,
    };

    return results[operation];
}

/* The numbers of the other types are small integers, whose sums and products are exact in all. */
static void store(const struct bh_datatype *type, unsigned char *bytes, int number)
{
    union {
        __int128_t integer;
        uint16_t half;
        float single;
        double real;
        long double extended;
        bh_quad quad;
    } value = {0};

    if (type->format == BH_FORMAT_SIGNED)
        value.integer = number;
    else if (type->format == BH_FORMAT_BFLOAT)
        value.half = bh_bfloat_of_float((float)number);
    else if (type->format == BH_FORMAT_LONG_DOUBLE)
        value.extended = number;
    else if (type->size == 2)
        value.half = bh_half_of_float((float)number);
    else if (type->size == 4)
        value.single = (float)number;
    else if (type->size == 8)
        value.real = number;
    else
        value.quad = number;
    memcpy(bytes, &value, type->size);
}

struct number {
    int first, second;
};

static struct number small_result(enum bh_operation operation, struct number a, struct number b)
{
    struct number tie = {a.first, BH_MIN(a.second, b.second)};

    if (operation == BH_OP_SUM)
        return (struct number){a.first + b.first, a.second + b.second};
    if (operation == BH_OP_PROD)
        return (struct number){a.first * b.first - a.second * b.second,
                               a.first * b.second + a.second * b.first};
    if (a.first == b.first)
        return tie;
    return (a.first < b.first) == (operation == BH_OP_MIN || operation == BH_OP_MINLOC) ? a : b;
}

static void store_number(const struct bh_datatype *type, unsigned char *bytes, struct number number)
{
    const struct bh_datatype *first = type->member_count > 0 ? type->members[0].type : type;

    store(first, bytes, number.first);
    if (type->member_count > 0)
        store(type->members[1].type, bytes + first->size, number.second);
}

static struct number random_number(const struct bh_datatype *type)
{
    int first = 2 * (int)(test_random(&state) % 8) - 7, second = 1 + (int)(test_random(&state) % 7);

    return (struct number){first, type->member_count > 0 ? second : 0};
}

static void make_element(enum bh_operation operation, const struct bh_datatype *type,
                         unsigned char *left, unsigned char *right, unsigned char *result)
{
    if (type->format <= BH_FORMAT_UNSIGNED) {
        __uint128_t value;

        if (test_random(&state) % 4 != 0)
            test_fill(left, type->size, test_random(&state));
        if (test_random(&state) % 4 != 0)
            test_fill(right, type->size, test_random(&state));
        value = integer_result(operation, integer_at(type, left), integer_at(type, right));
        memcpy(result, &value, type->size);
    } else {
        struct number a = random_number(type), b = random_number(type);

        store_number(type, left, a);
        store_number(type, right, b);
        store_number(type, result, small_result(operation, a, b));
    }
}

/* A long double's padding holds anything. */
static bool same(const struct bh_datatype *type, const unsigned char *a, const unsigned char *b)
{
    long double x, y;

    if (type->member_count > 0)
        return same(type->members[0].type, a, b) &&
               same(type->members[1].type, a + type->members[0].type->size,
                    b + type->members[0].type->size);
    if (type->format != BH_FORMAT_LONG_DOUBLE)
        return memcmp(a, b, type->size) == 0;
    memcpy(&x, a, sizeof x);
    memcpy(&y, b, sizeof y);
    return x == y;
}

/* The output is the left array, the right one, or a third. All lie at odd addresses. */
static void check_kernel(bh_op_kernel *kernel, enum bh_operation operation,
                         const struct bh_datatype *type, int output)
{
    _Alignas(64) unsigned char arrays[3][BYTES + 63] = {0}, expected[BYTES];
    size_t size = COUNT * type->size;

    for (size_t at = 0; at < size; at += type->size)
        make_element(operation, type, arrays[0] + 1 + at, arrays[1] + 1 + at, expected + at);
    arrays[output][1 + size] = 0x5a;
    kernel(arrays[output] + 1, arrays[0] + 1, arrays[1] + 1, COUNT);
    for (size_t at = 0; at < size; at += type->size)
        CHECK(same(type, arrays[output] + 1 + at, expected + at));
    CHECK_EQ(arrays[output][1 + size], 0x5a);
}

static bool is_defined(enum bh_operation operation, enum bh_format format)
{
    static const struct {
        int first, last;
    } operations[] = {
        [BH_FORMAT_TEXT] = {-1, -1},
        [BH_FORMAT_BYTE] = {BH_OP_BAND, BH_OP_BXOR},
        [BH_FORMAT_LOGICAL] = {BH_OP_LAND, BH_OP_LXOR},
        [BH_FORMAT_SIGNED] = {BH_OP_SUM, BH_OP_BXOR},
        [BH_FORMAT_UNSIGNED] = {BH_OP_SUM, BH_OP_BXOR},
        [BH_FORMAT_REAL] = {BH_OP_SUM, BH_OP_MAX},
        [BH_FORMAT_LONG_DOUBLE] = {BH_OP_SUM, BH_OP_MAX},
        [BH_FORMAT_BFLOAT] = {BH_OP_SUM, BH_OP_MAX},
        [BH_FORMAT_COMPLEX] = {BH_OP_SUM, BH_OP_PROD},
        [BH_FORMAT_PAIR] = {BH_OP_MINLOC, BH_OP_MAXLOC},
    };

    return (int)operation >= operations[format].first && (int)operation <= operations[format].last;
}

static void check_type(const struct bh_datatype *type)
{
    for (enum bh_operation operation = 0; operation < BH_OP_OTHER; operation++) {
        for (enum bh_instruction_set set = 0; set <= bh_instruction_set(); set++) {
            bh_op_kernel *kernel = bh_kernel_find(operation, type, set);

            test_context("%s, operation %d, instruction set %d", type->properties.name, operation,
                         set);
            CHECK_EQ(kernel != NULL, is_defined(operation, type->format));
            for (int output = 0; kernel != NULL && output < 3; output++)
                check_kernel(kernel, operation, type, output);
        }
    }
}

static void every_kernel_is_right(void)
{
    for (size_t i = 0; i < BH_NAMED_DATATYPES; i++)
        if (bh_named_datatypes[i] != NULL)
            check_type(bh_named_datatypes[i]);
}

/* Visits every finite value of a format, and the midpoint between it and the next. */
static void check_format(int fraction_bits, int bias, float (*widen)(uint16_t),
                         uint16_t (*narrow)(float))
{
    unsigned infinity = (2U * (unsigned)bias + 1) << fraction_bits;

    for (unsigned bits = 0; bits < infinity; bits++) {
        int exponent = (int)(bits >> fraction_bits);
        double unit = ldexp(1, BH_MAX(exponent, 1) - bias - fraction_bits);
        double value =
            unit * ((bits & ((1U << fraction_bits) - 1)) + ((exponent > 0) << fraction_bits));
        float middle = (float)(value + unit / 2);

        CHECK(widen((uint16_t)bits) == value && widen((uint16_t)(bits | 0x8000)) == -value);
        CHECK_EQ(narrow((float)-value), bits | 0x8000);
        CHECK_EQ(narrow(nextafterf(middle, 0)), bits);
        CHECK_EQ(narrow(middle), bits + bits % 2);
        CHECK_EQ(narrow(nextafterf(middle, INFINITY)), bits + 1);
    }
    CHECK(widen((uint16_t)infinity) == INFINITY && narrow(INFINITY) == infinity);
    CHECK(isnan(widen((uint16_t)(infinity + 1))) && isnan(widen(narrow(NAN))));
}

static void halves_round_to_nearest_even(void)
{
    check_format(10, 15, bh_float_of_half, bh_half_of_float);
    check_format(7, 127, bh_float_of_bfloat, bh_bfloat_of_float);
}

/* The elements are every third int, from two before the base. */
static void subtract(void *in, void *inout, MPI_Count *length, MPI_Datatype *type)
{
    int size;

    CHECK_OK(MPI_Type_size(*type, &size));
    for (MPI_Count i = 0; i < *length; i++)
        ((int *)inout)[3 * i - 2] = ((int *)in)[3 * i - 2] - ((int *)inout)[3 * i - 2];
}

static void user_operator_keeps_its_order_with_any_output(void)
{
    MPI_Datatype shifted, handle;
    struct bh_datatype *type;
    MPI_Op op;

    CHECK_OK(MPI_Type_create_indexed_block(1, 1, (int[]){-2}, MPI_INT, &shifted));
    CHECK_OK(MPI_Type_create_resized(shifted, 0, 3 * sizeof(int), &handle));
    CHECK_OK(MPI_Op_create_c(subtract, 1, &op));
    /* As in a reduction that outlives the application's handle. */
    type = bh_datatype_from_handle(handle);
    bh_datatype_retain(type);
    CHECK_OK(MPI_Type_free(&handle));
    for (int output = 0; output < 3; output++) {
        int arrays[3][4] = {{10, -1, -1, 20}, {1, -1, -1, 2}, {0, -1, -1, 0}};

        bh_op_combine(bh_op_from_handle(op), type, arrays[output] + 2, arrays[0] + 2, arrays[1] + 2,
                      2);
        CHECK(memcmp(arrays[output], (int[]){9, -1, -1, 18}, sizeof arrays[0]) == 0);
        CHECK((output == 0 || arrays[0][0] == 10) && (output == 1 || arrays[1][0] == 1));
    }
    bh_datatype_release(type);
    CHECK_OK(MPI_Type_free(&shifted));
    CHECK_OK(MPI_Op_free(&op));
}

static const struct test_case cases[] = {TEST_CASE(user_operator_keeps_its_order_with_any_output),
                                         TEST_CASE(every_kernel_is_right),
                                         TEST_CASE(halves_round_to_nearest_even)};
TEST_MAIN(cases)
