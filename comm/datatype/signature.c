#include "comm/datatype/signature.h"

#include "runtime/util/log.h"

#include <string.h>

/* A position in a signature, counted in two ways. */
enum measure {
    BYTES,
    ELEMENTS
};

static size_t measure_of(const struct bh_datatype *type, enum measure measure)
{
    return measure == BYTES ? type->size : type->elements;
}

static MPI_Count convert_measure(const struct bh_datatype *type, size_t amount, enum measure from,
                                 enum measure to)
{
    MPI_Count result = 0;

    if (type->size == 0)
        return 0;
    for (;;) {
        const struct bh_type_field *member = type->members;
        MPI_Count whole;

        if (__builtin_mul_overflow(amount / measure_of(type, from), measure_of(type, to), &whole) ||
            __builtin_add_overflow(result, whole, &result))
            return MPI_UNDEFINED;
        amount %= measure_of(type, from);
        if (amount == 0)
            return result;
        if (type->elements == 1)
            return MPI_UNDEFINED;
        for (; amount >= member->count * measure_of(member->type, from); member++) {
            amount -= member->count * measure_of(member->type, from);
            if (__builtin_add_overflow(result, member->count * measure_of(member->type, to),
                                       &result))
                return MPI_UNDEFINED;
        }
        type = member->type;
    }
}

MPI_Count bh_datatype_elements_in(const struct bh_datatype *type, size_t size)
{
    return convert_measure(type, size, BYTES, ELEMENTS);
}

MPI_Count bh_datatype_size_of_elements(const struct bh_datatype *type, size_t elements)
{
    return convert_measure(type, elements, ELEMENTS, BYTES);
}

static const struct bh_datatype *element_at(const struct bh_datatype *type, size_t index)
{
    while (!type->predefined || type->elements > 1) {
        const struct bh_type_field *member = type->members;

        if (type->basic != NULL && type->basic != type) {
            type = type->basic;
            continue;
        }
        index %= type->elements;
        for (; index >= member->count * member->type->elements; member++)
            index -= member->count * member->type->elements;
        type = member->type;
    }
    return type;
}

/* Names for the same kind of number, as MPI_INT and MPI_INT32_T, count as one. */
unsigned bh_datatype_digest(struct bh_datatype *type)
{
    uint8_t codes[64];

    type->signature_code = BH_SIGNATURE_ANY;
    for (size_t i = 0; i < sizeof codes; i++) {
        const struct bh_datatype *element = type->size > 0 ? element_at(type, i) : NULL;

        if (element == NULL || element->format <= BH_FORMAT_BYTE)
            return BH_SIGNATURE_ANY;
        codes[i] = (uint8_t)(element->format * 8 + (unsigned)__builtin_ctzl(element->size));
    }
    type->signature_code = memcmp(codes, codes + 1, sizeof codes - 1) == 0
                               ? codes[0]
                               : BH_SIGNATURE_MIXED + bh_hash(0, codes, sizeof codes) %
                                                          (BH_SIGNATURE_CODES - BH_SIGNATURE_MIXED);
    return type->signature_code;
}

enum {
    WIDEST_SCALAR = 16,
    STAGING_BYTES = 4096
};

struct conversion {
    const struct bh_buffer *buffer;
    bool packing;
    size_t offset; /* in the native packed form */
    unsigned char *external;
    const struct bh_datatype *too_wide; /* the type of a value that did not fit */
};

/* Between the host's byte order and the most significant byte first. */
static void reorder(unsigned char *to, const unsigned char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = from[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? size - 1 - i : i];
}

/* The byte with which an external integer extends to its native width. */
static unsigned char padding_of(const struct bh_datatype *type, const unsigned char *external)
{
    return type->format == BH_FORMAT_SIGNED && external[0] >= 0x80 ? 0xff : 0;
}

/* Returns whether the value fits. */
static bool encode(const struct bh_datatype *type, unsigned char *external,
                   const unsigned char *native)
{
    unsigned char wide[WIDEST_SCALAR] = {0};
    size_t excess = type->size - type->external_size;

    if (type->format == BH_FORMAT_LONG_DOUBLE) {
        long double value;
        bh_quad quad;

        memcpy(&value, native, sizeof value);
        quad = value;
        reorder(external, (const unsigned char *)&quad, sizeof quad);
        return true;
    }
    reorder(wide, native, type->size);
    memcpy(external, wide + excess, type->external_size);
    for (size_t i = 0; i < excess; i++)
        if (wide[i] != padding_of(type, external))
            return false;
    return true;
}

static void decode(const struct bh_datatype *type, unsigned char *native,
                   const unsigned char *external)
{
    unsigned char wide[WIDEST_SCALAR];

    if (type->format == BH_FORMAT_LONG_DOUBLE) {
        long double value;
        bh_quad quad = 0;

        reorder((unsigned char *)&quad, external, sizeof quad);
        value = (long double)quad;
        memcpy(native, &value, sizeof value);
        return;
    }
    memset(wide, padding_of(type, external), sizeof wide);
    memcpy(wide + type->size - type->external_size, external, type->external_size);
    reorder(native, wide, type->size);
}

/* Not inlined, which would put the staging area into every frame of the recursion. */
__attribute__((noinline)) static void convert_scalars(struct conversion *conversion,
                                                      const struct bh_datatype *type, size_t count)
{
    unsigned char staging[STAGING_BYTES];

    for (size_t left = count * type->size; left > 0;) {
        size_t size = BH_MIN(left, sizeof staging);

        if (conversion->packing)
            bh_buffer_pack(conversion->buffer, conversion->offset, staging, size);
        for (size_t i = 0; i < size; i += type->size, conversion->external += type->external_size) {
            if (!conversion->packing)
                decode(type, staging + i, conversion->external);
            else if (!encode(type, conversion->external, staging + i))
                conversion->too_wide = type;
        }
        if (!conversion->packing)
            bh_buffer_unpack(conversion->buffer, conversion->offset, staging, size);
        conversion->offset += size;
        left -= size;
    }
}

static void convert(struct conversion *conversion, const struct bh_datatype *type, size_t count)
{
    if (type->size == 0)
        return;
    if (type->basic != NULL && type->basic->member_count == 0) {
        convert_scalars(conversion, type->basic, count * type->elements);
        return;
    }
    for (; count > 0; count--)
        for (size_t i = 0; i < type->member_count; i++)
            convert(conversion, type->members[i].type, type->members[i].count);
}

int bh_buffer_pack_external(const struct bh_buffer *buffer, void *external)
{
    struct conversion conversion = {.buffer = buffer, .packing = true, .external = external};

    convert(&conversion, buffer->type, buffer->count);
    if (conversion.too_wide != NULL)
        return bh_error(MPI_ERR_CONVERSION,
                        "a value of %s does not fit the %zu bytes that it has in external32; use a "
                        "type of fixed width",
                        conversion.too_wide->properties.name, conversion.too_wide->external_size);
    return MPI_SUCCESS;
}

void bh_buffer_unpack_external(const struct bh_buffer *buffer, const void *external)
{
    struct conversion conversion = {.buffer = buffer, .external = (unsigned char *)external};

    convert(&conversion, buffer->type, buffer->count);
}
