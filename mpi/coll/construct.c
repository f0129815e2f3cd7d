/* The collective constructors of communicators, but for those of topologies. */
#include "coll/construct/construct.h"
#include "mpi/coll/binding.h"

/* Unlike the other constructors, it returns the handle before the communicator is complete. */
static int start_dup(const char *call, MPI_Comm handle, MPI_Info info, MPI_Comm *newcomm,
                     MPI_Request *request)
{
    struct bh_comm *comm = NULL;
    struct bh_info *hints = NULL;
    int error = bh_enter(call);

    if (error == MPI_SUCCESS)
        error = bh_check_comm(handle, &comm);
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(newcomm, "newcomm");
    if (error == MPI_SUCCESS)
        error = bh_info_check(info, &hints);
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(request, "request");
    if (error != MPI_SUCCESS)
        return bh_leave_constructor(comm, error, NULL, info, newcomm);
    *request = bh_request_to_handle(bh_construct_idup(comm, hints, newcomm));
    return bh_leave(comm, MPI_SUCCESS);
}

static int comm_split(struct bh_comm *comm, int color, int key, struct bh_comm **made)
{
    if (color < 0 && color != MPI_UNDEFINED)
        return bh_error(MPI_ERR_ARG, "color is %d; use MPI_UNDEFINED, or 0 or more", color);
    return bh_construct_split(comm, BH_COLL_COMM_SPLIT, color, key, made);
}

static int comm_split_type(struct bh_comm *comm, int split_type, int key, struct bh_info *hints,
                           struct bh_comm **made)
{
    if (split_type != MPI_UNDEFINED &&
        (split_type < MPI_COMM_TYPE_SHARED || split_type > MPI_COMM_TYPE_RESOURCE_GUIDED))
        return bh_error(MPI_ERR_ARG, "split_type is %d; use MPI_UNDEFINED or an MPI_COMM_TYPE_*",
                        split_type);
    return bh_construct_split_type(comm, split_type, key, hints, made);
}

static int check_subgroup(const struct bh_comm *comm, const struct bh_group *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (bh_group_rank_of_index(comm->group, bh_group_index(group, rank)) == MPI_UNDEFINED)
            return bh_error(MPI_ERR_GROUP, "rank %d of group is not in the group of comm", rank);
    return MPI_SUCCESS;
}

static int check_tag(int tag)
{
    return tag >= 0 ? MPI_SUCCESS : bh_error(MPI_ERR_TAG, "tag is %d; it must be 0 or more", tag);
}

static int check_remote_leader(const struct bh_comm *local, MPI_Comm handle, int leader, int tag,
                               struct bh_p2p_leader_exchange *exchange)
{
    struct bh_comm *comm = bh_comm_from_handle(handle);
    int error;

    if (comm == NULL)
        return bh_error(MPI_ERR_COMM, "peer_comm is MPI_COMM_NULL, freed, or no communicator");
    error = bh_check_rank_below(leader, comm->remote->size, "remote_leader");
    if (error == MPI_SUCCESS && bh_comm_includes(local, bh_comm_peer(comm, leader)))
        error = bh_error(MPI_ERR_RANK, "remote_leader is %d, which is in the local group", leader);
    *exchange = bh_p2p_leader_exchange_to(comm, leader, tag);
    return error != MPI_SUCCESS ? error : check_tag(tag);
}

static int intercomm_create(struct bh_comm *comm, int local_leader, MPI_Comm peer_comm,
                            int remote_leader, int tag, struct bh_comm **made)
{
    struct bh_p2p_leader_exchange exchange = {0};
    int error = bh_check_rank_below(local_leader, comm->size, "local_leader");

    if (error != MPI_SUCCESS)
        return error;
    /* Only the leader has these arguments, so their error travels to the rest of its group. */
    if (comm->rank == local_leader)
        exchange.bridge.error = check_remote_leader(comm, peer_comm, remote_leader, tag, &exchange);
    return bh_construct_intercomm(comm, local_leader, &exchange.bridge, made);
}

static int intercomm_merge(struct bh_comm *comm, int high, struct bh_comm **made)
{
    if (!bh_comm_is_inter(comm))
        return bh_error(MPI_ERR_COMM, "intercomm is an intracommunicator");
    return bh_construct_merge(comm, high != 0, made);
}

#include "mpi/coll/construct.inc"
