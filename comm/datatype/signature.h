/* What follows from a type's sequence of basic types alone: counts of elements, and the external32
 * representation. Under the library lock. */
#ifndef BH_COMM_DATATYPE_SIGNATURE_H
#define BH_COMM_DATATYPE_SIGNATURE_H

#include "comm/datatype/datatype.h"

/* IEEE binary128, which is MPI_REAL16. */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 bh_quad;
#else
typedef long double bh_quad;
#endif

/* The basic elements in `size` packed bytes, or MPI_UNDEFINED if those end inside one. */
MPI_Count bh_datatype_elements_in(const struct bh_datatype *type, size_t size);

/* The packed bytes of the first `elements` basic elements, or MPI_UNDEFINED on overflow. */
MPI_Count bh_datatype_size_of_elements(const struct bh_datatype *type, size_t elements);

/* A digest of the first elements of the type's signature, repeated as often as it takes. Buffers
 * that match have equal codes, whatever their counts, unless one is BH_SIGNATURE_ANY. Below
 * BH_SIGNATURE_MIXED a code is the format of all elements, times 8, plus log2 of their size. */
enum {
    BH_SIGNATURE_ANY = 1, /* has bytes, characters or packed data, or no data */
    BH_SIGNATURE_MIXED = 128,
    BH_SIGNATURE_CODES = 4096
};

unsigned bh_datatype_digest(struct bh_datatype *type) BH_COLD;

static inline unsigned bh_datatype_signature_code(struct bh_datatype *type)
{
    return bh_likely(type->signature_code != 0) ? type->signature_code : bh_datatype_digest(type);
}

/* The external form has `count * type->external_size` bytes. Packing returns MPI_ERR_CONVERSION,
 * with a message, for an integer that is too wide for it. */
int bh_buffer_pack_external(const struct bh_buffer *buffer, void *external);
void bh_buffer_unpack_external(const struct bh_buffer *buffer, const void *external);

#endif
