/* Questions about the ABI, and handles as integers. Fortran's types are built in with the sizes
 * that compilers give them by default, so there is nothing that a binding may set. */
#define BULKHEAD_NO_CONVERSION_MACROS
#include "mpi/api/check.h"

#include <stdio.h>
#include <string.h>

static int abi_get_version(int *major, int *minor)
{
    *major = MPI_ABI_VERSION;
    *minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}

static int abi_get_info(MPI_Info *handle)
{
    struct bh_info *info = bh_info_create();

    bh_info_set_number(info, "mpi_aint_size", sizeof(MPI_Aint));
    bh_info_set_number(info, "mpi_count_size", sizeof(MPI_Count));
    bh_info_set_number(info, "mpi_offset_size", sizeof(MPI_Offset));
    *handle = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

static int abi_get_fortran_info(MPI_Info *handle)
{
    static const char *const optional[] = {
        "logical1", "logical2", "logical4",  "logical8",  "logical16",     "integer1", "integer2",
        "integer4", "integer8", "integer16", "real2",     "real4",         "real8",    "real16",
        "complex4", "complex8", "complex16", "complex32", "double_complex"};
    struct bh_info *info = bh_info_create();

    bh_info_set_number(info, "mpi_logical_size", bh_datatype_from_handle(MPI_LOGICAL)->extent);
    bh_info_set_number(info, "mpi_integer_size", bh_datatype_from_handle(MPI_INTEGER)->extent);
    bh_info_set_number(info, "mpi_real_size", bh_datatype_from_handle(MPI_REAL)->extent);
    bh_info_set_number(info, "mpi_double_precision_size",
                       bh_datatype_from_handle(MPI_DOUBLE_PRECISION)->extent);
    for (size_t i = 0; i < BH_COUNT_OF(optional); i++) {
        char key[MPI_MAX_INFO_KEY];

        snprintf(key, sizeof key, "mpi_%s_supported", optional[i]);
        bh_info_set(info, key, "true");
    }
    *handle = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

static int check_booleans(int size, const void *logical_true, const void *logical_false)
{
    if (size < 1 || size > 16 || (size & (size - 1)) != 0)
        return bh_error(MPI_ERR_ARG, "logical_size must be 1, 2, 4, 8 or 16");
    if (logical_true == NULL || logical_false == NULL)
        return bh_error(MPI_ERR_ARG, "logical_true or logical_false is NULL");
    return MPI_SUCCESS;
}

static int abi_get_fortran_booleans(int size, unsigned char *logical_true, void *logical_false,
                                    int *is_set)
{
    memset(logical_false, 0, (size_t)size);
    memset(logical_true, 0, (size_t)size);
    logical_true[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
    *is_set = 1;
    return MPI_SUCCESS;
}

static int reject_setting(void)
{
    return bh_error(MPI_ERR_ABI, "Fortran's sizes and logical values are built in");
}

/* The Fortran library sets these when it is loaded. */
MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

static int copy_status(const void *from, void *to)
{
    if (from == NULL || to == NULL)
        return bh_error(MPI_ERR_ARG, "a status is NULL, or MPI_STATUS_IGNORE");
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

#include "mpi/object/abi.inc"
