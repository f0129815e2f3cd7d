/* Conversions between float32 and the 16-bit types. Declared in coll/op/op.h. */
#include "coll/op/half.h"
#include "coll/op/op.h"

#include <string.h>

void bh_convert_floats(const struct bh_buffer *to, const struct bh_buffer *from)
{
    bool narrows = to->type->size < from->type->size;
    bool is_bfloat = (narrows ? to : from)->type->format == BH_FORMAT_BFLOAT;
    char *wide = (narrows ? from : to)->base, *narrow = (narrows ? to : from)->base;
    uint16_t bits;
    float number;

    for (size_t i = 0; narrows && i < to->count; i++) {
        memcpy(&number, wide + i * sizeof number, sizeof number);
        bits = is_bfloat ? bh_bfloat_of_float(number) : bh_half_of_float(number);
        memcpy(narrow + i * sizeof bits, &bits, sizeof bits);
    }
    for (size_t i = 0; !narrows && i < to->count; i++) {
        memcpy(&bits, narrow + i * sizeof bits, sizeof bits);
        number = is_bfloat ? bh_float_of_bfloat(bits) : bh_float_of_half(bits);
        memcpy(wide + i * sizeof number, &number, sizeof number);
    }
}
