/* The collectives that reduce. */
#include "mpi/coll/binding.h"

/* Checks the buffers that this rank uses, of `count` elements each, and the operator. */
static inline int check_operands(struct bh_call *call, const struct bh_comm *comm,
                                 const void *sendbuf, void *recvbuf, MPI_Count count,
                                 MPI_Datatype type, MPI_Op op, struct bh_role role)
{
    struct bh_buffer *in = &call->send.each, *out = &call->receive.each;
    int error = MPI_SUCCESS;

    if (role.is_root)
        error = bh_check_buffer(recvbuf, count, type, "recvbuf", out);
    if (error != MPI_SUCCESS)
        return error;
    if (role.is_root && (!role.is_leaf || bh_is_in_place(comm, sendbuf)))
        *in = bh_buffer_value(out);
    else
        error = bh_check_buffer(sendbuf, count, type, "sendbuf", in);
    if (error != MPI_SUCCESS)
        return error;
    bh_call_sign(call, comm, in);
    error = bh_op_check(op, in->type, &call->op);
    if (error == MPI_SUCCESS && !bh_comm_is_inter(comm))
        call->signature.operation = (uint8_t)(call->op->operation + 1);
    return error;
}

static int describe_reduce(struct bh_call *call, struct bh_comm *comm, const void *sendbuf,
                           void *recvbuf, MPI_Count count, MPI_Datatype type, MPI_Op op, int root)
{
    struct bh_role role;
    int error;

    bh_call_init(call, BH_COLL_REDUCE);
    error = bh_check_root(call, comm, root, &role);
    if (error != MPI_SUCCESS || root == MPI_PROC_NULL)
        return error;
    return check_operands(call, comm, sendbuf, recvbuf, count, type, op, role);
}

static int describe_unrooted(struct bh_call *call, struct bh_comm *comm, enum bh_coll_kind kind,
                             const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype type,
                             MPI_Op op)
{
    /* Rank 0 gets nothing from an exclusive scan. */
    bool receives = kind != BH_COLL_EXSCAN || comm->rank != 0 || sendbuf == MPI_IN_PLACE;
    int error = kind == BH_COLL_ALLREDUCE ? MPI_SUCCESS : bh_check_intracomm(comm);

    bh_call_init(call, kind);
    if (error != MPI_SUCCESS)
        return error;
    return check_operands(call, comm, sendbuf, recvbuf, count, type, op,
                          (struct bh_role){receives, true});
}

/* With `counts` NULL every rank gets `count` elements. */
static int describe_scattered(struct bh_call *call, struct bh_comm *comm, const void *sendbuf,
                              void *recvbuf, MPI_Count count, const struct bh_count_array *counts,
                              MPI_Datatype type, MPI_Op op)
{
    bool in_place = bh_is_in_place(comm, sendbuf);
    MPI_Count total = 0;
    int error = counts != NULL ? bh_check_pointer(counts->values, "recvcounts") : MPI_SUCCESS;

    bh_call_init(call, counts != NULL ? BH_COLL_REDUCE_SCATTER : BH_COLL_REDUCE_SCATTER_BLOCK);
    for (int rank = 0; rank < comm->size && error == MPI_SUCCESS; rank++) {
        MPI_Count share = counts != NULL ? bh_count_at(*counts, rank) : count;

        if (share < 0 || __builtin_add_overflow(total, share, &total))
            error = bh_error(MPI_ERR_COUNT, "the count for rank %d is %lld, which is %s", rank,
                             (long long)share, share < 0 ? "negative" : "too large");
    }
    if (error != MPI_SUCCESS)
        return error;
    if (counts != NULL)
        count = bh_count_at(*counts, comm->rank);
    error = bh_check_buffer(recvbuf, count, type, "recvbuf", &call->receive.each);
    if (error == MPI_SUCCESS)
        error = check_operands(call, comm, in_place ? recvbuf : sendbuf, NULL, total, type, op,
                               (struct bh_role){false, true});
    call->send.each.count = (size_t)count;
    call->send.counts = counts != NULL ? *counts : (struct bh_count_array){NULL};
    return error;
}

#include "mpi/coll/reduce.inc"
