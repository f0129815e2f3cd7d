#include "mpi/api/check.h"

#include "coll/op/op.h"
#include "comm/object/errhandler.h"

void bh_reject_comm(MPI_Comm handle)
{
    bh_error_explain(MPI_ERR_COMM, "comm is %s",
                     handle == MPI_COMM_NULL ? "MPI_COMM_NULL"
                                             : "not a communicator, or was freed");
}

int bh_check_errhandler(MPI_Errhandler handle, struct bh_errhandler **errhandler)
{
    *errhandler = bh_errhandler_from_handle(handle);
    if (*errhandler == NULL)
        return bh_handle_reject(MPI_ERR_ERRHANDLER, "errhandler", handle == MPI_ERRHANDLER_NULL,
                                "error handler");
    return MPI_SUCCESS;
}

static const char *noun_of(enum bh_object_kind kind)
{
    return kind == BH_OBJECT_FILE      ? "files"
           : kind == BH_OBJECT_SESSION ? "sessions"
           : kind == BH_OBJECT_WIN     ? "windows"
                                       : "communicators";
}

int bh_check_errhandler_kind(const struct bh_errhandler *errhandler, enum bh_object_kind kind)
{
    if (errhandler->kind != BH_ERRORS_USER || errhandler->callback.kind == kind)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_ERRHANDLER, "errhandler was created for %s, not for %s",
                    noun_of(errhandler->callback.kind), noun_of(kind));
}

int bh_check_op(MPI_Op handle, struct bh_op **op)
{
    *op = bh_op_from_handle(handle);
    return *op != NULL ? MPI_SUCCESS
                       : bh_handle_reject(MPI_ERR_OP, "op", handle == MPI_OP_NULL, "operator");
}

int bh_check_info(MPI_Info handle, struct bh_info **info)
{
    if (handle == MPI_INFO_NULL)
        return bh_error(MPI_ERR_INFO, "info is MPI_INFO_NULL");
    return bh_info_check(handle, info);
}

int bh_check_buffer_slowly(const void *base, MPI_Count count, MPI_Datatype handle, const char *name,
                           struct bh_datatype **checked)
{
    const struct bh_datatype *type;
    int64_t size;

    /* Applications rely on other libraries taking this. */
    if (count == 0 && handle == MPI_DATATYPE_NULL)
        handle = MPI_BYTE;
    type = *checked = bh_datatype_from_handle(handle);
    if (count < 0)
        return bh_error(MPI_ERR_COUNT, "the count of %s is %lld; it must not be negative", name,
                        (long long)count);
    if (type == NULL)
        return bh_error(MPI_ERR_TYPE, "the datatype of %s is %s", name,
                        handle == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL"
                                                    : "not a datatype, or was freed");
    if (!type->committed)
        return bh_error(MPI_ERR_TYPE, "the datatype of %s is not committed; see MPI_Type_commit",
                        name);
    if (__builtin_mul_overflow(count, type->size, &size))
        return bh_error(MPI_ERR_COUNT, "the count of %s is %lld, which is over 2^63 bytes", name,
                        (long long)count);
    if (base == MPI_IN_PLACE && size > 0)
        return bh_error(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which is not allowed here", name);
    if (base == NULL && size > 0 && type->true_lb == 0)
        return bh_error(MPI_ERR_BUFFER, "%s is NULL, but its count is %lld", name,
                        (long long)count);
    return MPI_SUCCESS;
}
