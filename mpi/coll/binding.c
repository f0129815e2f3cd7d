#include "mpi/coll/binding.h"

void bh_reject_root(const struct bh_comm *comm, int root)
{
    bh_error_explain(MPI_ERR_ROOT, "root is %d; it must be from 0 to %d%s", root,
                     comm->remote->size - 1,
                     bh_comm_is_inter(comm) ? ", MPI_ROOT or MPI_PROC_NULL" : "");
}

int bh_check_intracomm(const struct bh_comm *comm)
{
    if (bh_comm_is_inter(comm))
        return bh_error(MPI_ERR_COMM, "comm is an intercommunicator; merge it first");
    return MPI_SUCCESS;
}

int bh_leave_constructor(struct bh_comm *parent, int error, struct bh_comm *made, MPI_Info info,
                         MPI_Comm *handle)
{
    struct bh_info *hints = NULL;

    if (made != NULL && bh_info_check(info, &hints) == MPI_SUCCESS && hints != NULL)
        bh_comm_add_hints(made, hints);
    if (handle != NULL)
        *handle = made != NULL ? made->object.handle : MPI_COMM_NULL;
    return bh_leave(parent, error);
}
