/* Derived datatypes are made from their contents: the constructor's arguments, as the application
 * passed them. The type keeps a copy for MPI_Type_get_contents. Under the library lock. */
#ifndef BH_COMM_DATATYPE_CONTENTS_H
#define BH_COMM_DATATYPE_CONTENTS_H

#include "comm/datatype/typemap.h"

/* An argument's C type also decides in which array MPI_Type_get_contents returns it. */
enum bh_type_argument_kind {
    BH_INTEGERS,
    BH_ADDRESSES,
    BH_LARGE_COUNTS,
    BH_TYPE_ARGUMENT_KINDS
};

/* One argument: a number, or an array of them. */
struct bh_type_argument {
    const char *name; /* NULL after the last argument */
    enum bh_type_argument_kind kind;
    const void *values;
    MPI_Count length;
};

enum {
    BH_MAX_TYPE_ARGUMENTS = 8,
    /* Packing and freeing recurse, so this bounds their use of the stack. */
    BH_MAX_DATATYPE_DEPTH = 2048,
    BH_MAX_DIMENSIONS = 64
};

struct bh_type_contents {
    int combiner;
    struct bh_type_argument arguments[BH_MAX_TYPE_ARGUMENTS + 1]; /* in the order of the call */
};

static inline MPI_Count bh_type_argument_at(const struct bh_type_argument *numbers, MPI_Count index)
{
    if (numbers->kind == BH_INTEGERS)
        return ((const int *)numbers->values)[index];
    if (numbers->kind == BH_ADDRESSES)
        return ((const MPI_Aint *)numbers->values)[index];
    return ((const MPI_Count *)numbers->values)[index];
}

static inline size_t bh_type_argument_size(const struct bh_type_argument *numbers)
{
    static const size_t sizes[] = {sizeof(int), sizeof(MPI_Aint), sizeof(MPI_Count)};

    return (size_t)numbers->length * sizes[numbers->kind];
}

/* Checks the contents and makes the type. `old` is one handle, or for a struct one for each block.
 * The caller owns the one reference. */
int bh_datatype_create(const struct bh_type_contents *contents, const MPI_Datatype *old,
                       struct bh_datatype **type);

/* Hand one reference to the application, and take one back. The last that the application gives
 * back runs the delete callbacks of the attributes, and stays the application's if one fails. */
MPI_Datatype bh_datatype_to_handle(struct bh_datatype *type);
int bh_datatype_free(struct bh_datatype *type);

/* The predefined type for the contents of MPI_Type_create_f90_*, which behaves as `named`. Equal
 * contents get the same type. */
struct bh_datatype *bh_datatype_of_kind(const struct bh_type_contents *contents,
                                        struct bh_datatype *named);

/* Turn `map`, one element of `extent` bytes, into the part of an array of them that the contents
 * select. */
int bh_typemap_subarray(struct bh_typemap *map, MPI_Aint extent,
                        const struct bh_type_contents *contents);
int bh_typemap_darray(struct bh_typemap *map, MPI_Aint extent,
                      const struct bh_type_contents *contents);

#endif
