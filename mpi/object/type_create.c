/* The constructors of datatypes. The entry point records its arguments as the type's contents. */
#include "comm/datatype/contents.h"
#include "mpi/api/check.h"

static int inherit(struct bh_datatype *duplicate)
{
    struct bh_datatype *original = duplicate->members[0].type;

    duplicate->committed = original->committed;
    return bh_attributes_copy(bh_datatype_attributes(duplicate), bh_datatype_attributes(original));
}

static int construct(const struct bh_type_contents *contents, const MPI_Datatype *old,
                     MPI_Datatype *newtype)
{
    struct bh_datatype *type = NULL;
    int error = bh_datatype_create(contents, old, &type);

    if (error != MPI_SUCCESS)
        return error;
    *newtype = bh_datatype_to_handle(type);
    if (contents->combiner == MPI_COMBINER_DUP)
        error = inherit(type);
    if (error != MPI_SUCCESS) {
        bh_datatype_free(type);
        *newtype = MPI_DATATYPE_NULL;
    }
    return error;
}

/* Fortran's kinds, narrowest first: decimal digits of precision, and of range. */
static const struct kind {
    int combiner, precision, range;
    MPI_Datatype type;
} kinds[] = {
    {MPI_COMBINER_F90_INTEGER, 0, 2, MPI_INTEGER1},
    {MPI_COMBINER_F90_INTEGER, 0, 4, MPI_INTEGER2},
    {MPI_COMBINER_F90_INTEGER, 0, 9, MPI_INTEGER4},
    {MPI_COMBINER_F90_INTEGER, 0, 18, MPI_INTEGER8},
    {MPI_COMBINER_F90_INTEGER, 0, 38, MPI_INTEGER16},
    {MPI_COMBINER_F90_REAL, 6, 37, MPI_REAL4},
    {MPI_COMBINER_F90_REAL, 15, 307, MPI_REAL8},
    {MPI_COMBINER_F90_REAL, 18, 4931, MPI_LONG_DOUBLE},
    {MPI_COMBINER_F90_REAL, 33, 4931, MPI_REAL16},
    {MPI_COMBINER_F90_COMPLEX, 6, 37, MPI_COMPLEX8},
    {MPI_COMBINER_F90_COMPLEX, 15, 307, MPI_COMPLEX16},
    {MPI_COMBINER_F90_COMPLEX, 18, 4931, MPI_C_LONG_DOUBLE_COMPLEX},
    {MPI_COMBINER_F90_COMPLEX, 33, 4931, MPI_COMPLEX32},
};

static int find_kind(const struct bh_type_contents *contents, int precision, int range,
                     MPI_Datatype *newtype)
{
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return bh_error(MPI_ERR_ARG, "neither a precision nor a range is given");
    for (const struct kind *kind = kinds; kind < kinds + BH_COUNT_OF(kinds); kind++) {
        if (kind->combiner == contents->combiner && precision <= kind->precision &&
            range <= kind->range) {
            *newtype =
                bh_datatype_of_kind(contents, bh_datatype_from_handle(kind->type))->object.handle;
            return MPI_SUCCESS;
        }
    }
    return bh_error(MPI_ERR_ARG, "no Fortran kind has that much precision and range");
}

#include "mpi/object/type_create.inc"
