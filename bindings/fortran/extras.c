/* Procedures of Fortran's alone, and those that MPI-3 removed but old programs still call. */
#include "bindings/fortran/descriptor.h"
#include "bindings/fortran/fortran.h"

/* Begins the definition of a procedure, under both of its names. */
#define PUBLIC(name, ...)                                                                          \
    static void name(__VA_ARGS__);                                                                 \
    ALIAS(name, mpi_##name##_);                                                                    \
    ALIAS(name, pmpi_##name##_);                                                                   \
    static void name(__VA_ARGS__)

/* The call itself is what keeps the compiler from holding the variable in a register. */
PUBLIC(f_sync_reg, void *buffer __attribute__((unused)))
{
}

#ifdef BH_MPICH
ALIAS(f_sync_reg, mpi_f_sync_reg_f08ts_);
#else
ALIAS(f_sync_reg, MPI_F_sync_reg_f08ts);

static void size_of(const void *descriptor, int *size, int *error)
{
    struct bh_array array;

    bh_array_read(&array, descriptor);
    *size = (int)array.element_size;
    if (error != NULL)
        *error = MPI_SUCCESS;
}
ALIAS(size_of, bulkhead_sizeof);
#endif

#ifdef BH_MPICH
/* libmpi.so.12 does all this. */
#define bh_set_handler_with_self MPI_Comm_set_errhandler
#define bh_markers_create_struct MPI_Type_create_struct
#define bh_markers_get_name MPI_Type_get_name
#else
#define LIBRARY(name) name
#include "bindings/common/markers.h"
#include "bindings/common/world_handler.h"
#endif

int bh_fortran_type_create_struct(int count, const int lengths[], const MPI_Aint displacements[],
                                  const MPI_Datatype types[], MPI_Datatype *type)
{
    return bh_markers_create_struct(count, lengths, displacements, types, type);
}

int bh_fortran_type_get_name(MPI_Datatype type, char *name, int *length)
{
    return bh_markers_get_name(type, name, length);
}

int bh_fortran_comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
    return bh_set_handler_with_self(comm, errhandler);
}

/* An address is cut to a default integer. Programs take differences, which survive that. */
PUBLIC(address, void *location, int *address, int *error)
{
    MPI_Aint wide = 0;

    *error = MPI_Get_address(location, &wide);
    *address = (int)wide;
}

PUBLIC(errhandler_create, void *function, int *errhandler, int *error)
{
    MPI_Errhandler handle = MPI_ERRHANDLER_NULL;

    *error = MPI_Comm_create_errhandler(function, &handle);
    *errhandler = PMPI_Errhandler_toint(handle);
}

PUBLIC(errhandler_get, const int *comm, int *errhandler, int *error)
{
    MPI_Errhandler handle = MPI_ERRHANDLER_NULL;

    *error = MPI_Comm_get_errhandler(PMPI_Comm_fromint(*comm), &handle);
    *errhandler = PMPI_Errhandler_toint(handle);
}

PUBLIC(errhandler_set, const int *comm, const int *errhandler, int *error)
{
    *error =
        bh_set_handler_with_self(PMPI_Comm_fromint(*comm), PMPI_Errhandler_fromint(*errhandler));
}

#define BOUND(name, value)                                                                         \
    PUBLIC(name, const int *type, int *result, int *error)                                         \
    {                                                                                              \
        MPI_Aint lower = 0, extent = 0;                                                            \
                                                                                                   \
        *error = MPI_Type_get_extent(PMPI_Type_fromint(*type), &lower, &extent);                   \
        *result = (int)(value);                                                                    \
    }

BOUND(type_extent, extent)
BOUND(type_lb, lower)
BOUND(type_ub, lower + extent)

PUBLIC(type_hvector, const int *count, const int *length, const int *stride, const int *old,
       int *type, int *error)
{
    MPI_Datatype handle = MPI_DATATYPE_NULL;

    *error = MPI_Type_create_hvector(*count, *length, *stride, PMPI_Type_fromint(*old), &handle);
    *type = PMPI_Type_toint(handle);
}

static MPI_Aint *widen(const int *numbers, int count)
{
    MPI_Aint *wide = bh_binding_alloc(count > 0 ? (size_t)count : 0, sizeof *wide);

    for (int i = 0; i < count; i++)
        wide[i] = numbers[i];
    return wide;
}

/* Generated. */
void pmpi_type_create_hindexed_(int *, int *, MPI_Aint *, int *, int *, int *);
void pmpi_type_create_struct_(int *, int *, MPI_Aint *, int *, int *, int *);

#define WITH_DISPLACEMENTS(name)                                                                   \
    PUBLIC(type_##name, int *count, int *lengths, const int *displacements, int *old, int *type,   \
           int *error)                                                                             \
    {                                                                                              \
        MPI_Aint *wide = widen(displacements, *count);                                             \
                                                                                                   \
        pmpi_type_create_##name##_(count, lengths, wide, old, type, error);                        \
        free(wide);                                                                                \
    }

WITH_DISPLACEMENTS(hindexed)
WITH_DISPLACEMENTS(struct)
