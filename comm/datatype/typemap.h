/* A type map under construction: its flattened type, size and bounds, with overflow noted on the
 * way. Under the library lock. */
#ifndef BH_COMM_DATATYPE_TYPEMAP_H
#define BH_COMM_DATATYPE_TYPEMAP_H

#include "comm/datatype/datatype.h"

struct bh_bounds {
    bool set;
    MPI_Aint low, high;
};

/* All zeros is the empty type map. */
struct bh_typemap {
    struct bh_type_flat *flat;
    MPI_Aint size, alignment;
    struct bh_bounds data;
    struct bh_bounds padded;  /* the data, with the padding of each part */
    struct bh_bounds markers; /* from resizing; where there are any, they are the type's bounds */
    bool overflowed;
};

/* It borrows the type's flattened type. */
struct bh_typemap bh_typemap_of(const struct bh_datatype *type);

/* Appends `count` copies of `part`, `stride` bytes apart. */
void bh_typemap_add(struct bh_typemap *map, MPI_Count offset, MPI_Count count, MPI_Count stride,
                    const struct bh_typemap *part);

/* Replaces the type map by `count` copies of itself. */
void bh_typemap_repeat(struct bh_typemap *map, MPI_Count offset, MPI_Count count, MPI_Count stride);

void bh_typemap_resize(struct bh_typemap *map, MPI_Count lb, MPI_Count extent);

/* a * b; an overflow sets `overflowed`. */
MPI_Aint bh_typemap_multiply(struct bh_typemap *map, MPI_Count a, MPI_Count b);

/* Gives `type` the flattened type, size and bounds, which are valid unless the type map has then
 * overflowed.
 */
void bh_typemap_finish(struct bh_typemap *map, struct bh_datatype *type);

#endif
