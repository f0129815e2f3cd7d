/* What the collectives and the constructors share. A collective's six entry points (blocking,
 * nonblocking and persistent, each with int and with large counts) call one function that checks
 * the arguments and describes the call. Under the library lock. */
#ifndef BH_MPI_COLL_BINDING_H
#define BH_MPI_COLL_BINDING_H

#include "coll/call.h"
#include "coll/stream/enqueue.h"
#include "comm/datatype/signature.h"
#include "mpi/api/check.h"

/* One of the application's arrays of counts or displacements, whichever its width. */
#define BH_COUNT_ARRAY(array) ((struct bh_count_array){(array), sizeof *(array) == sizeof(int64_t)})

static inline void bh_call_init(struct bh_call *call, enum bh_coll_kind kind)
{
    call->signature = (struct bh_coll_signature){kind, BH_COLL_NONE, BH_COLL_NONE};
    call->root = 0;
    call->in_place = false;
    call->op = NULL;
    call->send.each.type = call->receive.each.type = NULL;
}

/* Notes `buffer` as one whose size and type all ranks must agree on. */
static inline void bh_call_sign(struct bh_call *call, const struct bh_comm *comm,
                                const struct bh_buffer *buffer)
{
    if (bh_comm_is_inter(comm))
        return;
    call->signature.size = (int64_t)bh_buffer_size(buffer);
    call->signature.type_code = (uint16_t)bh_datatype_signature_code(buffer->type);
}

/* What a rank does in a rooted collective. The root of an intracommunicator does both. */
struct bh_role {
    bool is_root, is_leaf;
};

void bh_reject_root(const struct bh_comm *comm, int root) BH_COLD;

static inline int bh_check_root(struct bh_call *call, const struct bh_comm *comm, int root,
                                struct bh_role *role)
{
    bool is_rank = root >= 0 && root < comm->remote->size;

    call->root = root;
    *role = (struct bh_role){root == MPI_ROOT, is_rank};
    if (bh_comm_is_inter(comm) && (is_rank || root == MPI_ROOT || root == MPI_PROC_NULL))
        return MPI_SUCCESS;
    call->signature.root = root;
    role->is_root = root == comm->rank;
    return is_rank ? MPI_SUCCESS : (bh_reject_root(comm, root), MPI_ERR_ROOT);
}

/* Elsewhere MPI_IN_PLACE is rejected like any bad buffer. */
static inline bool bh_is_in_place(const struct bh_comm *comm, const void *buffer)
{
    return buffer == MPI_IN_PLACE && !bh_comm_is_inter(comm);
}

static inline int bh_check_rank_below(int rank, int size, const char *name)
{
    if (rank >= 0 && rank < size)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_RANK, "%s is %d; it must be from 0 to %d", name, rank, size - 1);
}

/* Rejects an intercommunicator. */
int bh_check_intracomm(const struct bh_comm *comm);

/* Hands the result of a constructor to the application, and leaves. `handle` may be NULL. */
int bh_leave_constructor(struct bh_comm *parent, int error, struct bh_comm *made, MPI_Info info,
                         MPI_Comm *handle);

#endif
