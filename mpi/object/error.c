/* Error handlers, classes, codes and strings. */
#include "mpi/object/error.h"

#include "comm/object/errhandler.h"
#include "ft/watchdog.h"
#include "mpi/api/check.h"
#include "mpi/object/output.h"

int bh_object_set_errhandler(struct bh_comm *comm, struct bh_errhandler *errhandler)
{
    int error = bh_check_errhandler_kind(
        errhandler, comm->owner.kind != BH_OBJECT_NONE ? comm->owner.kind : BH_OBJECT_COMM);

    if (error != MPI_SUCCESS)
        return error;
    bh_set_errhandler(comm, errhandler);
    if (errhandler->kind == BH_ERRORS_RETURN || errhandler->kind == BH_ERRORS_USER)
        bh_watchdog_disarm();
    return MPI_SUCCESS;
}

int bh_object_get_errhandler(const struct bh_comm *comm, MPI_Errhandler *handle)
{
    *handle = bh_errhandler_to_handle(bh_errhandler_retain(comm->properties.errhandler));
    return MPI_SUCCESS;
}

int bh_object_call_errhandler(struct bh_comm *comm, int errorcode)
{
    bh_raise(comm, errorcode);
    return MPI_SUCCESS;
}

#define CREATE_ERRHANDLER(kind, member, function)                                                  \
    bh_errhandler_to_handle(                                                                       \
        bh_errhandler_create((struct bh_error_callback){kind, .member = (function)}))

static int errhandler_free(struct bh_errhandler *errhandler, MPI_Errhandler *handle)
{
    bh_errhandler_free(errhandler);
    *handle = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}

static int check_code(int code)
{
    return bh_error_class(code) >= 0 ? MPI_SUCCESS
                                     : bh_error(MPI_ERR_ARG, "%d is not an error code", code);
}

static int error_string(int code, char *string, int *resultlen)
{
    char text[MPI_MAX_ERROR_STRING];

    bh_describe_error(code, text);
    *resultlen = bh_copy_text(text, string, sizeof text);
    return MPI_SUCCESS;
}

#include "mpi/object/error.inc"
