/* The calls on a communicator that need no other process. They work on a revoked one too. */
#include "gpu/presence.h"
#include "mpi/api/check.h"
#include "mpi/object/output.h"

static int check_intercomm(const struct bh_comm *comm)
{
    if (!bh_comm_is_inter(comm))
        return bh_error(MPI_ERR_COMM, "comm is not an intercommunicator");
    return MPI_SUCCESS;
}

static int compare(const struct bh_comm *a, const struct bh_comm *b)
{
    int local, remote;

    if (a == b)
        return MPI_IDENT;
    local = bh_group_compare(a->group, b->group);
    remote = bh_group_compare(a->remote, b->remote);
    if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        return MPI_UNEQUAL;
    return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

/* MPI_COMM_NULL has a name too. */
static int comm_get_name(const char *call, MPI_Comm handle, char *name, int *resultlen)
{
    struct bh_comm *comm = NULL;
    int error = bh_enter(call);

    if (error == MPI_SUCCESS && handle != MPI_COMM_NULL)
        error = bh_check_comm(handle, &comm);
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(name, "comm_name");
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(resultlen, "resultlen");
    if (error == MPI_SUCCESS)
        *resultlen = bh_copy_text(comm == NULL ? "MPI_COMM_NULL" : comm->properties.name, name,
                                  MPI_MAX_OBJECT_NAME);
    return bh_leave(comm, error);
}

static int comm_set_name(struct bh_comm *comm, const char *name)
{
    bh_comm_registry_lock();
    bh_set_object_name(comm->properties.name, name);
    bh_comm_registry_unlock();
    return MPI_SUCCESS;
}

static int comm_get_info(const struct bh_comm *comm, MPI_Info *info_used)
{
    struct bh_info *info = bh_info_copy(comm->properties.hints);

    bh_info_set(info, "mpi_memory_alloc_kinds", bh_memory_alloc_kinds());
    *info_used = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

static int comm_free(struct bh_comm *comm, MPI_Comm *handle)
{
    if (comm == bh_world || comm == bh_comm_self)
        return bh_leave(comm, bh_error(MPI_ERR_COMM, "a predefined communicator cannot be freed"));
    return bh_leave_freeing(comm, handle, NULL);
}

#include "mpi/object/comm.inc"
