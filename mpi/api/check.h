/* The standard checks of arguments; kinds.py says which kind of parameter gets which. Each returns
 * an error class, with a message that names the argument. Under the library lock, except those of
 * pointers, info objects and error handlers. */
#ifndef BH_MPI_API_CHECK_H
#define BH_MPI_API_CHECK_H

#include "comm/datatype/datatype.h"
#include "mpi/entry.h"

#include <limits.h>

#define BH_TAG_UB INT32_MAX

struct bh_op;

static inline int bh_check_pointer(const void *pointer, const char *name)
{
    return pointer != NULL ? MPI_SUCCESS : bh_error(MPI_ERR_ARG, "%s is NULL", name);
}

void bh_reject_comm(MPI_Comm handle) BH_COLD;

static inline int bh_check_comm(MPI_Comm handle, struct bh_comm **comm)
{
    *comm = bh_comm_from_handle(handle);
    return bh_likely(*comm != NULL) ? MPI_SUCCESS : (bh_reject_comm(handle), MPI_ERR_COMM);
}

int bh_check_errhandler(MPI_Errhandler handle, struct bh_errhandler **errhandler);

/* Rejects a handler that the application made for another kind of object. */
int bh_check_errhandler_kind(const struct bh_errhandler *errhandler, enum bh_object_kind kind);

int bh_check_op(MPI_Op handle, struct bh_op **op);

/* Unlike bh_info_check, it rejects MPI_INFO_NULL. */
int bh_check_info(MPI_Info handle, struct bh_info **info);

static inline int bh_check_rank(const struct bh_comm *comm, int rank, bool receiving)
{
    if (bh_unlikely((unsigned)rank >= (unsigned)comm->remote->size && rank != MPI_PROC_NULL &&
                    !(receiving && rank == MPI_ANY_SOURCE)))
        return bh_error(MPI_ERR_RANK, "%s is %d, but the ranks are 0 to %d",
                        receiving ? "source" : "dest", rank, comm->remote->size - 1);
    return MPI_SUCCESS;
}

static inline int bh_check_tag(int tag, bool receiving)
{
    if (bh_unlikely(tag < 0 && !(receiving && tag == MPI_ANY_TAG)))
        return bh_error(MPI_ERR_TAG, "tag is %d; it must be from 0 to %d%s", tag, BH_TAG_UB,
                        receiving ? ", or MPI_ANY_TAG" : "");
    return MPI_SUCCESS;
}

/* Checks the count, that the type is live and committed, and that only an empty buffer or one with
 * absolute addresses is at NULL. MPI_IN_PLACE is rejected. `name` is the buffer's, as "sendbuf". */
int bh_check_buffer_slowly(const void *base, MPI_Count count, MPI_Datatype type, const char *name,
                           struct bh_datatype **checked);

/* Sets `buffer`, and returns whether it is one of the usual kind, which needs no further check. */
static BH_INLINE bool bh_buffer_is_plain(const void *base, MPI_Count count, MPI_Datatype type,
                                         struct bh_buffer *buffer)
{
    *buffer = (struct bh_buffer){(void *)base, (size_t)count, bh_datatype_from_handle(type)};
    return buffer->type != NULL && buffer->type->predefined && count >= 0 && count <= INT32_MAX &&
           (uintptr_t)base > (uintptr_t)MPI_IN_PLACE;
}

static BH_INLINE int bh_check_buffer(const void *base, MPI_Count count, MPI_Datatype type,
                                     const char *name, struct bh_buffer *buffer)
{
    struct bh_datatype *checked; /* so that `buffer` can stay in registers */
    int error;

    if (bh_likely(bh_buffer_is_plain(base, count, type, buffer)))
        return MPI_SUCCESS;
    error = bh_check_buffer_slowly(base, count, type, name, &checked);
    buffer->type = checked;
    return error;
}

/* An output of a call's int form: a value that does not fit becomes MPI_UNDEFINED. */
static inline int bh_narrow_count(MPI_Count value)
{
    return value > INT_MAX ? MPI_UNDEFINED : (int)value;
}

#endif
