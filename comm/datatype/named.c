/* The named datatypes. They exist from the moment the library is loaded. Fortran's have the sizes
 * that its compilers give them by default. */
#include "comm/datatype/datatype.h"
#include "comm/datatype/flat.h"

#include <limits.h>
#include <stdio.h>

struct scalar {
    MPI_Datatype handle;
    const char *name;
    enum bh_format format;
    size_t size, external_size;
};

/* clang-format off */
#define SCALAR(handle, format, size, external_size) \
    {handle, #handle, BH_FORMAT_##format, size, external_size}
/* clang-format on */

static const struct scalar scalars[] = {
    SCALAR(MPI_BYTE, BYTE, 1, 1),
    SCALAR(MPI_PACKED, TEXT, 1, 1),
    SCALAR(MPI_WCHAR, TEXT, sizeof(wchar_t), 2),
    SCALAR(MPI_C_BOOL, LOGICAL, sizeof(bool), 1),
    SCALAR(MPI_CXX_BOOL, LOGICAL, sizeof(bool), 1),
    /* The standard gives characters no arithmetic, but applications rely on it. */
    {MPI_CHAR, "MPI_CHAR", CHAR_MIN < 0 ? BH_FORMAT_SIGNED : BH_FORMAT_UNSIGNED, 1, 1},
    SCALAR(MPI_CHARACTER, UNSIGNED, 1, 1),
    SCALAR(MPI_SIGNED_CHAR, SIGNED, 1, 1),
    SCALAR(MPI_UNSIGNED_CHAR, UNSIGNED, 1, 1),
    SCALAR(MPI_SHORT, SIGNED, sizeof(short), 2),
    SCALAR(MPI_UNSIGNED_SHORT, UNSIGNED, sizeof(short), 2),
    SCALAR(MPI_INT, SIGNED, sizeof(int), 4),
    SCALAR(MPI_UNSIGNED, UNSIGNED, sizeof(int), 4),
    SCALAR(MPI_LONG, SIGNED, sizeof(long), 4),
    SCALAR(MPI_UNSIGNED_LONG, UNSIGNED, sizeof(long), 4),
    SCALAR(MPI_LONG_LONG, SIGNED, sizeof(long long), 8),
    SCALAR(MPI_UNSIGNED_LONG_LONG, UNSIGNED, sizeof(long long), 8),
    SCALAR(MPI_INT8_T, SIGNED, 1, 1),
    SCALAR(MPI_UINT8_T, UNSIGNED, 1, 1),
    SCALAR(MPI_INT16_T, SIGNED, 2, 2),
    SCALAR(MPI_UINT16_T, UNSIGNED, 2, 2),
    SCALAR(MPI_INT32_T, SIGNED, 4, 4),
    SCALAR(MPI_UINT32_T, UNSIGNED, 4, 4),
    SCALAR(MPI_INT64_T, SIGNED, 8, 8),
    SCALAR(MPI_UINT64_T, UNSIGNED, 8, 8),
    SCALAR(MPI_AINT, SIGNED, sizeof(MPI_Aint), 8),
    SCALAR(MPI_COUNT, SIGNED, sizeof(MPI_Count), 8),
    SCALAR(MPI_OFFSET, SIGNED, sizeof(MPI_Offset), 8),
    SCALAR(MPI_FLOAT, REAL, 4, 4),
    SCALAR(MPI_DOUBLE, REAL, 8, 8),
    SCALAR(MPI_LONG_DOUBLE, LONG_DOUBLE, sizeof(long double), 16),
    SCALAR(MPIX_C_FLOAT16, REAL, 2, 2),
    SCALAR(MPIX_BFLOAT16, BFLOAT, 2, 2),
    SCALAR(MPI_LOGICAL, LOGICAL, 4, 4),
    SCALAR(MPI_LOGICAL1, LOGICAL, 1, 1),
    SCALAR(MPI_LOGICAL2, LOGICAL, 2, 2),
    SCALAR(MPI_LOGICAL4, LOGICAL, 4, 4),
    SCALAR(MPI_LOGICAL8, LOGICAL, 8, 8),
    SCALAR(MPI_LOGICAL16, LOGICAL, 16, 16),
    SCALAR(MPI_INTEGER, SIGNED, 4, 4),
    SCALAR(MPI_INTEGER1, SIGNED, 1, 1),
    SCALAR(MPI_INTEGER2, SIGNED, 2, 2),
    SCALAR(MPI_INTEGER4, SIGNED, 4, 4),
    SCALAR(MPI_INTEGER8, SIGNED, 8, 8),
    SCALAR(MPI_INTEGER16, SIGNED, 16, 16),
    SCALAR(MPI_REAL, REAL, 4, 4),
    SCALAR(MPI_DOUBLE_PRECISION, REAL, 8, 8),
    SCALAR(MPI_REAL2, REAL, 2, 2),
    SCALAR(MPI_REAL4, REAL, 4, 4),
    SCALAR(MPI_REAL8, REAL, 8, 8),
    SCALAR(MPI_REAL16, REAL, 16, 16),
};

/* Two scalars, laid out as a C struct. */
struct compound {
    MPI_Datatype handle;
    const char *name;
    enum bh_format format;
    MPI_Datatype first, second;
};

/* clang-format off */
#define COMPLEX(handle, part) {handle, #handle, BH_FORMAT_COMPLEX, part, part}
#define PAIR(handle, value, index) {handle, #handle, BH_FORMAT_PAIR, value, index}
/* clang-format on */

static const struct compound compounds[] = {
    COMPLEX(MPI_C_COMPLEX, MPI_FLOAT),
    COMPLEX(MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE),
    COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX, MPI_LONG_DOUBLE),
    COMPLEX(MPI_CXX_FLOAT_COMPLEX, MPI_FLOAT),
    COMPLEX(MPI_CXX_DOUBLE_COMPLEX, MPI_DOUBLE),
    COMPLEX(MPI_CXX_LONG_DOUBLE_COMPLEX, MPI_LONG_DOUBLE),
    COMPLEX(MPI_COMPLEX, MPI_REAL),
    COMPLEX(MPI_DOUBLE_COMPLEX, MPI_DOUBLE_PRECISION),
    COMPLEX(MPI_COMPLEX4, MPI_REAL2),
    COMPLEX(MPI_COMPLEX8, MPI_REAL4),
    COMPLEX(MPI_COMPLEX16, MPI_REAL8),
    COMPLEX(MPI_COMPLEX32, MPI_REAL16),
    PAIR(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT),
    PAIR(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT),
    PAIR(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT),
    PAIR(MPI_SHORT_INT, MPI_SHORT, MPI_INT),
    PAIR(MPI_2INT, MPI_INT, MPI_INT),
    PAIR(MPI_LONG_INT, MPI_LONG, MPI_INT),
    PAIR(MPI_2REAL, MPI_REAL, MPI_REAL),
    PAIR(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION),
    PAIR(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER),
};

struct named_type {
    struct bh_datatype type;
    struct bh_type_flat flat;
    struct bh_type_segment segments[2];
    struct bh_type_field members[2];
};

static struct named_type storage[BH_COUNT_OF(scalars) + BH_COUNT_OF(compounds)];
struct bh_datatype *bh_named_datatypes[BH_NAMED_DATATYPES];

static struct bh_datatype *define(struct named_type *named, MPI_Datatype handle, const char *name,
                                  enum bh_format format, size_t size)
{
    struct bh_datatype *type = &named->type;

    named->segments[0] = (struct bh_type_segment){.count = 1, .size = size};
    named->flat = (struct bh_type_flat){
        .references = 1, .size = size, .count = 1, .segments = named->segments};
    type->size = size;
    type->extent = type->true_extent = type->alignment = (MPI_Aint)size;
    type->contiguous = type->committed = type->predefined = true;
    type->object = (struct bh_object){BH_OBJECT_DATATYPE, .handle = handle};
    type->flat = &named->flat;
    type->basic = type;
    type->format = format;
    type->elements = 1;
    snprintf(type->properties.name, sizeof type->properties.name, "%s", name);
    bh_named_datatypes[(uintptr_t)handle - BH_FIRST_NAMED_DATATYPE] = type;
    return type;
}

static void define_compound(struct named_type *named, const struct compound *compound)
{
    struct bh_datatype *first = bh_datatype_from_handle(compound->first);
    struct bh_datatype *second = bh_datatype_from_handle(compound->second);
    struct bh_datatype *type = define(named, compound->handle, compound->name, compound->format,
                                      first->size + second->size);

    named->members[0] = (struct bh_type_field){1, first};
    named->members[1] = (struct bh_type_field){1, second};
    type->members = named->members;
    type->member_count = 2;
    type->elements = compound->format == BH_FORMAT_PAIR ? 2 : 1;
    type->external_size = first->external_size + second->external_size;
    type->alignment = BH_MAX(first->alignment, second->alignment);
    type->extent = 2 * type->alignment;
    type->true_extent = type->alignment + second->extent;
    type->contiguous = first->size == second->size;
    if (first->size < second->size) {
        named->segments[0].size = first->size;
        named->segments[1] = (struct bh_type_segment){
            .offset = second->size, .count = 1, .size = second->size, .start = first->size};
        named->flat.count = 2;
    }
}

/* The priority puts it before a statically linked application's own constructors. */
__attribute__((constructor(101))) static void define_named_types(void)
{
    struct named_type *next = storage;

    for (const struct scalar *scalar = scalars; scalar < scalars + BH_COUNT_OF(scalars); scalar++)
        define(next++, scalar->handle, scalar->name, scalar->format, scalar->size)->external_size =
            scalar->external_size;
    for (size_t i = 0; i < BH_COUNT_OF(compounds); i++)
        define_compound(next++, &compounds[i]);
}
