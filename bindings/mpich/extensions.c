/* What MPICH's library exports beyond the standard: calls that MPI-3 removed, extensions, and the
 * private symbols of its mpi.h and of its Fortran library. A client of the MPICH ABI. */
#include "bindings/common/intern.h"
#include "bindings/common/support.h"

/* Begins the definition of a call, under both of its names. */
#define PUBLIC(name, ...)                                                                          \
    BULKHEAD_PUBLIC int P##name(__VA_ARGS__);                                                      \
    BULKHEAD_PUBLIC int name(__VA_ARGS__) __attribute__((weak, alias("P" #name)));                 \
    int P##name(__VA_ARGS__)

#define UNUSED __attribute__((unused))

/* Applications read these, so they can have the standard ABI's values. */
#undef MPI_UNWEIGHTED
#undef MPI_WEIGHTS_EMPTY
#undef MPI_T_PVAR_ALL_HANDLES
BULKHEAD_PUBLIC int *const MPI_UNWEIGHTED = (int *)10, *const MPI_WEIGHTS_EMPTY = (int *)11;
BULKHEAD_PUBLIC void *const MPI_T_PVAR_ALL_HANDLES = (void *)1;

BULKHEAD_PUBLIC int MPIR_fortran_true = 1, MPIR_fortran_false = 0;
BULKHEAD_PUBLIC MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;

PUBLIC(MPI_Address, void *location, MPI_Aint *address)
{
    return PMPI_Get_address(location, address);
}

PUBLIC(MPI_Errhandler_create, MPI_Comm_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return PMPI_Comm_create_errhandler(function, errhandler);
}

PUBLIC(MPI_Errhandler_get, MPI_Comm comm, MPI_Errhandler *errhandler)
{
    return PMPI_Comm_get_errhandler(comm, errhandler);
}

PUBLIC(MPI_Errhandler_set, MPI_Comm comm, MPI_Errhandler errhandler)
{
    return PMPI_Comm_set_errhandler(comm, errhandler);
}

PUBLIC(MPI_Type_extent, MPI_Datatype type, MPI_Aint *extent)
{
    return PMPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

PUBLIC(MPI_Type_lb, MPI_Datatype type, MPI_Aint *bound)
{
    return PMPI_Type_get_extent(type, bound, &(MPI_Aint){0});
}

PUBLIC(MPI_Type_ub, MPI_Datatype type, MPI_Aint *bound)
{
    MPI_Aint extent = 0;
    int error = PMPI_Type_get_extent(type, bound, &extent);

    if (error == MPI_SUCCESS)
        *bound += extent;
    return error;
}

PUBLIC(MPI_Type_hvector, int count, int length, MPI_Aint stride, MPI_Datatype old,
       MPI_Datatype *type)
{
    return PMPI_Type_create_hvector(count, length, stride, old, type);
}

PUBLIC(MPI_Type_hindexed, int count, const int lengths[], const MPI_Aint displacements[],
       MPI_Datatype old, MPI_Datatype *type)
{
    return PMPI_Type_create_hindexed(count, lengths, displacements, old, type);
}

PUBLIC(MPI_Type_struct, int count, const int lengths[], const MPI_Aint displacements[],
       const MPI_Datatype types[], MPI_Datatype *type)
{
    return PMPI_Type_create_struct(count, lengths, displacements, types, type);
}

PUBLIC(MPIX_Query_hip_support, void)
{
    return 0;
}

PUBLIC(MPIX_Query_ze_support, void)
{
    return 0;
}

/* Type 0 is MPIX_GPU_SUPPORT_CUDA. */
PUBLIC(MPIX_GPU_query_support, int type, int *is_supported)
{
    *is_supported = type == 0 && PMPIX_Query_cuda_support();
    return MPI_SUCCESS;
}

PUBLIC(MPIX_Comm_test_threadcomm, MPI_Comm comm UNUSED, int *flag)
{
    *flag = 0;
    return MPI_SUCCESS;
}

PUBLIC(MPIX_Request_is_complete, MPI_Request request)
{
    int flag = 0;

    PMPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

#define MISSING(name)                                                                              \
    PUBLIC(name, void)                                                                             \
    {                                                                                              \
        return bh_binding_raise(bh_binding_error(MPI_ERR_UNSUPPORTED_OPERATION,                    \
                                                 "Bulkhead does not implement " #name));           \
    }
#include "bindings/mpich/missing.inc"

/* MPI_COMM_DUP_FN and its like. */
PUBLIC(MPIR_Dup_fn, int handle UNUSED, int keyval UNUSED, void *state UNUSED, void *in, void **out,
       int *flag)
{
    *out = in;
    *flag = 1;
    return MPI_SUCCESS;
}

/* `is_integer` is MPICH's MPIR_Attr_type, which is 0 for a pointer. */
#define ATTRIBUTE_CALLS(Owner)                                                                     \
    PUBLIC(MPII_##Owner##_set_attr, int handle, int key, void *value, int is_integer)              \
    {                                                                                              \
        return PMPI_##Owner##_set_attr(                                                            \
            handle, key, is_integer ? bh_attribute_from_fortran((intptr_t)value) : value);         \
    }                                                                                              \
    PUBLIC(MPII_##Owner##_get_attr, int handle, int key, void **value, int *flag, int is_integer)  \
    {                                                                                              \
        int error = PMPI_##Owner##_get_attr(handle, key, (void *)value, flag);                     \
                                                                                                   \
        if (error == MPI_SUCCESS && *flag && is_integer)                                           \
            *value = (void *)bh_attribute_to_fortran(*value);                                      \
        return error;                                                                              \
    }

ATTRIBUTE_CALLS(Comm)
ATTRIBUTE_CALLS(Type)
ATTRIBUTE_CALLS(Win)
