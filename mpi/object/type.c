/* Committing, freeing, naming and asking about datatypes. */
#include "comm/datatype/contents.h"
#include "mpi/api/check.h"
#include "mpi/object/output.h"

#include <string.h>

static int type_free(struct bh_datatype *type, MPI_Datatype *handle)
{
    int error = bh_datatype_free(type);

    if (error == MPI_SUCCESS)
        *handle = MPI_DATATYPE_NULL;
    return error;
}

_Static_assert(_Generic((MPI_Count)0, MPI_Aint : 1, default : 0),
               "the large-count forms assume 64-bit addresses");

static int type_get_extent(const struct bh_datatype *type, MPI_Aint *lb, MPI_Aint *extent)
{
    *lb = type->lb;
    *extent = type->extent;
    return MPI_SUCCESS;
}

static int type_get_true_extent(const struct bh_datatype *type, MPI_Aint *lb, MPI_Aint *extent)
{
    *lb = type->true_lb;
    *extent = type->true_extent;
    return MPI_SUCCESS;
}

/* The arrays of MPI_Type_get_contents: one for each kind of number, then the types. */
enum {
    TYPES = BH_TYPE_ARGUMENT_KINDS,
    ARRAYS
};

/* `lengths` starts as zeros. */
static void measure_contents(const struct bh_datatype *type, MPI_Count lengths[ARRAYS])
{
    if (type->contents == NULL)
        return;
    for (const struct bh_type_argument *argument = type->contents->arguments;
         argument->name != NULL; argument++)
        lengths[argument->kind] += argument->length;
    lengths[TYPES] = type->predefined ? 0 : (MPI_Count)type->member_count;
}

static int check_int_form(const struct bh_datatype *type)
{
    MPI_Count lengths[ARRAYS] = {0};

    measure_contents(type, lengths);
    if (lengths[BH_LARGE_COUNTS] > 0)
        return bh_error(
            MPI_ERR_TYPE,
            "datatype comes from a large-count constructor; use the _c form of this call");
    return MPI_SUCCESS;
}

static int type_get_envelope(const struct bh_datatype *type, MPI_Count *integers,
                             MPI_Count *addresses, MPI_Count *large_counts, MPI_Count *datatypes,
                             int *combiner)
{
    MPI_Count lengths[ARRAYS] = {0};

    measure_contents(type, lengths);
    *integers = lengths[BH_INTEGERS];
    *addresses = lengths[BH_ADDRESSES];
    *large_counts = lengths[BH_LARGE_COUNTS];
    *datatypes = lengths[TYPES];
    *combiner = type->contents != NULL ? type->contents->combiner : MPI_COMBINER_NAMED;
    return MPI_SUCCESS;
}

static int type_get_contents(const struct bh_datatype *type, MPI_Count max_integers,
                             MPI_Count max_addresses, MPI_Count max_large_counts,
                             MPI_Count max_datatypes, int *integers, MPI_Aint *addresses,
                             MPI_Count *large_counts, MPI_Datatype *datatypes)
{
    static const char *const names[ARRAYS] = {"integers", "addresses", "large_counts", "datatypes"};
    const MPI_Count room[ARRAYS] = {max_integers, max_addresses, max_large_counts, max_datatypes};
    void *arrays[ARRAYS] = {integers, addresses, large_counts, (void *)datatypes};
    MPI_Count lengths[ARRAYS] = {0};

    measure_contents(type, lengths);
    if (type->contents == NULL)
        return bh_error(MPI_ERR_TYPE, "a named datatype has no contents");
    for (int i = 0; i < ARRAYS; i++)
        if (lengths[i] > 0 && (room[i] < lengths[i] || arrays[i] == NULL))
            return bh_error(MPI_ERR_ARG, "the array of %s needs %lld entries", names[i],
                            (long long)lengths[i]);
    for (const struct bh_type_argument *argument = type->contents->arguments;
         argument->name != NULL; argument++)
        if (argument->length > 0)
            arrays[argument->kind] =
                mempcpy(arrays[argument->kind], argument->values, bh_type_argument_size(argument));
    for (MPI_Count i = 0; i < lengths[TYPES]; i++) {
        bh_datatype_retain(type->members[i].type);
        datatypes[i] = bh_datatype_to_handle(type->members[i].type);
    }
    return MPI_SUCCESS;
}

/* MPI_DATATYPE_NULL has a name too. */
static int check_named(MPI_Datatype handle)
{
    struct bh_datatype *type;

    return handle == MPI_DATATYPE_NULL ? MPI_SUCCESS : bh_datatype_check(handle, "datatype", &type);
}

static int type_get_name(MPI_Datatype handle, char *name, int *resultlen)
{
    const struct bh_datatype *type = bh_datatype_from_handle(handle);

    *resultlen = bh_copy_text(type == NULL ? "MPI_DATATYPE_NULL" : type->properties.name, name,
                              MPI_MAX_OBJECT_NAME);
    return MPI_SUCCESS;
}

static int type_match_size(int typeclass, int size, MPI_Datatype *datatype)
{
    static const struct {
        int typeclass;
        MPI_Datatype types[6];
    } classes[] = {
        {MPI_TYPECLASS_INTEGER,
         {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16}},
        {MPIX_TYPECLASS_LOGICAL,
         {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8, MPI_LOGICAL16}},
        {MPI_TYPECLASS_REAL, {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}},
        {MPI_TYPECLASS_COMPLEX, {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32}},
    };

    for (size_t i = 0; i < BH_COUNT_OF(classes); i++) {
        for (const MPI_Datatype *type = classes[i].types; *type != NULL; type++) {
            if (classes[i].typeclass == typeclass &&
                bh_datatype_from_handle(*type)->extent == size) {
                *datatype = *type;
                return MPI_SUCCESS;
            }
        }
    }
    return bh_error(MPI_ERR_ARG, "typeclass %d has no type of %d bytes", typeclass, size);
}

static MPI_Datatype find_pair(const struct bh_datatype *value, const struct bh_datatype *index)
{
    for (size_t i = 0; i < BH_NAMED_DATATYPES; i++) {
        const struct bh_datatype *type = bh_named_datatypes[i];

        if (type != NULL && type->format == BH_FORMAT_PAIR && type->members[0].type == value &&
            type->members[1].type == index)
            return type->object.handle;
    }
    return MPI_DATATYPE_NULL;
}

static MPI_Aint aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

static MPI_Aint aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}

#include "mpi/object/type.inc"
