/* Reading and writing the fields of a status. */
#include "comm/datatype/signature.h"
#include "comm/request/request.h"
#include "mpi/api/check.h"

static int get_count(const MPI_Status *status, const struct bh_datatype *type, MPI_Count *count)
{
    size_t size = bh_status_import(status).size;

    if (type->size == 0)
        *count = 0;
    else
        *count = size % type->size == 0 ? (MPI_Count)(size / type->size) : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

static int get_elements(const MPI_Status *status, const struct bh_datatype *type, MPI_Count *count)
{
    *count = bh_datatype_elements_in(type, bh_status_import(status).size);
    return MPI_SUCCESS;
}

static int status_set_elements(MPI_Status *status, const struct bh_datatype *type, MPI_Count count)
{
    struct bh_status fields = bh_status_import(status);
    MPI_Count size = count < 0 ? MPI_UNDEFINED : bh_datatype_size_of_elements(type, (size_t)count);

    if (size == MPI_UNDEFINED)
        return bh_error(MPI_ERR_COUNT, "count is negative, or its size overflows");
    fields.size = (size_t)size;
    bh_status_export(&fields, status);
    return MPI_SUCCESS;
}

static int status_set_cancelled(MPI_Status *status, int flag)
{
    struct bh_status fields = bh_status_import(status);

    fields.cancelled = flag != 0;
    bh_status_export(&fields, status);
    return MPI_SUCCESS;
}

#include "mpi/object/status.inc"
