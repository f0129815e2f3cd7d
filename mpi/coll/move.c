/* The collectives that move data without reducing it. */
#include "coll/topology/topology.h"
#include "mpi/coll/binding.h"

/* One side of a call, unchecked. */
struct side {
    const void *base;
    enum {
        FORM_REGULAR,
        FORM_VARYING,
        FORM_TYPED
    } form;
    MPI_Count count;
    MPI_Datatype type;
    struct bh_count_array counts, displacements;
    const MPI_Datatype *types;
};

#define EACH(buffer, n, datatype) (&(struct side){(buffer), FORM_REGULAR, (n), (datatype)})
#define VARYING(buffer, counts, displs, datatype)                                                  \
    (&(struct side){(buffer), FORM_VARYING, 0, (datatype), BH_COUNT_ARRAY(counts),                 \
                    BH_COUNT_ARRAY(displs)})
#define TYPED(buffer, counts, displs, datatypes)                                                   \
    (&(struct side){(buffer), FORM_TYPED, 0, MPI_BYTE, BH_COUNT_ARRAY(counts),                     \
                    BH_COUNT_ARRAY(displs), (datatypes)})

static int check_irregular(const struct side *side, int count, const char *name,
                           struct bh_blocks *blocks)
{
    static const int none[1];
    struct bh_buffer block;
    int error = bh_check_buffer(side->base, 0, side->type, name, &blocks->each);

    blocks->counts = count > 0 ? side->counts : BH_COUNT_ARRAY(none);
    blocks->displacements = side->displacements;
    blocks->types = side->types;
    if (error != MPI_SUCCESS || count == 0)
        return error;
    if (side->counts.values == NULL || side->displacements.values == NULL ||
        (side->form == FORM_TYPED && side->types == NULL))
        return bh_error(MPI_ERR_ARG, "the counts, displacements or datatypes of %s are NULL", name);
    for (int i = 0; i < count && error == MPI_SUCCESS; i++) {
        int64_t elements = bh_count_at(side->counts, i);
        /* With MPI_BOTTOM a displacement may be the address. */
        const void *base = side->base != NULL
                               ? side->base
                               : bh_displace(NULL, bh_count_at(side->displacements, i));

        if (elements != 0)
            error = bh_check_buffer(base == MPI_IN_PLACE ? NULL : base, elements,
                                    side->form == FORM_TYPED ? side->types[i] : side->type, name,
                                    &block);
    }
    return error;
}

/* Checks a side of `count` blocks. */
static BH_INLINE int check_side(const struct side *side, int count, const char *name,
                                struct bh_blocks *blocks)
{
    if (side->form != FORM_REGULAR)
        return check_irregular(side, count, name, blocks);
    blocks->counts.values = NULL;
    return bh_check_buffer(side->base, count > 0 ? side->count : BH_MIN(side->count, 0), side->type,
                           name, &blocks->each);
}

/* Checks a rank's single block, which with MPI_IN_PLACE lies among `all`. */
static inline int check_own(const struct bh_comm *comm, const struct side *side, const char *name,
                            const struct bh_blocks *all, struct bh_blocks *own)
{
    if (all == NULL || !bh_is_in_place(comm, side->base))
        return check_side(side, 1, name, own);
    own->each = bh_block(all, comm->rank);
    return MPI_SUCCESS;
}

static int describe_barrier(struct bh_call *call, struct bh_comm *comm BH_UNUSED)
{
    bh_call_init(call, BH_COLL_BARRIER);
    return MPI_SUCCESS;
}

static int describe_bcast(struct bh_call *call, struct bh_comm *comm, void *buffer, MPI_Count count,
                          MPI_Datatype type, int root)
{
    struct bh_role role;
    int error;

    bh_call_init(call, BH_COLL_BCAST);
    error = bh_check_root(call, comm, root, &role);
    if (error != MPI_SUCCESS || root == MPI_PROC_NULL)
        return error;
    error = bh_check_buffer(buffer, count, type, "buffer", &call->send.each);
    if (error == MPI_SUCCESS)
        bh_call_sign(call, comm, &call->send.each);
    return error;
}

static BH_INLINE int describe_rooted(struct bh_call *call, struct bh_comm *comm,
                                     enum bh_coll_kind kind, const struct side *send,
                                     const struct side *receive, int root)
{
    bool gathers = kind == BH_COLL_GATHER || kind == BH_COLL_GATHERV;
    struct bh_blocks *all = gathers ? &call->receive : &call->send;
    struct bh_blocks *own = gathers ? &call->send : &call->receive;
    struct bh_role role;
    int error;

    bh_call_init(call, kind);
    error = bh_check_root(call, comm, root, &role);
    if (error == MPI_SUCCESS && role.is_root)
        error = check_side(gathers ? receive : send, comm->remote->size,
                           gathers ? "recvbuf" : "sendbuf", all);
    if (error != MPI_SUCCESS || !role.is_leaf)
        return error;
    error = check_own(comm, gathers ? send : receive, gathers ? "sendbuf" : "recvbuf",
                      role.is_root ? all : NULL, own);
    if (error == MPI_SUCCESS && (kind == BH_COLL_GATHER || kind == BH_COLL_SCATTER))
        bh_call_sign(call, comm, role.is_root ? &all->each : &own->each);
    return error;
}

static int describe_allgather(struct bh_call *call, struct bh_comm *comm, enum bh_coll_kind kind,
                              const struct side *send, const struct side *receive)
{
    int error;

    bh_call_init(call, kind);
    error = check_side(receive, comm->remote->size, "recvbuf", &call->receive);
    if (error == MPI_SUCCESS)
        error = check_own(comm, send, "sendbuf", &call->receive, &call->send);
    if (error == MPI_SUCCESS && kind == BH_COLL_ALLGATHER)
        bh_call_sign(call, comm, &call->receive.each);
    return error;
}

static int describe_alltoall(struct bh_call *call, struct bh_comm *comm, enum bh_coll_kind kind,
                             const struct side *send, const struct side *receive)
{
    int error;

    bh_call_init(call, kind);
    error = check_side(receive, comm->remote->size, "recvbuf", &call->receive);
    call->in_place = bh_is_in_place(comm, send->base);
    if (error == MPI_SUCCESS && !call->in_place)
        error = check_side(send, comm->remote->size, "sendbuf", &call->send);
    if (error != MPI_SUCCESS || kind != BH_COLL_ALLTOALL)
        return error;
    if (send->base == receive->base && send->type == receive->type && send->count > 0 &&
        bh_buffer_size(&call->receive.each) > 0)
        return bh_error(MPI_ERR_BUFFER, "sendbuf is recvbuf; pass MPI_IN_PLACE as sendbuf");
    bh_call_sign(call, comm, &call->receive.each);
    return MPI_SUCCESS;
}

static int describe_neighbors(struct bh_call *call, struct bh_comm *comm, enum bh_coll_kind kind,
                              const struct side *send, const struct side *receive)
{
    const struct bh_virtual_topology *topology = bh_virtual_topology_of(comm);
    int error;

    bh_call_init(call, kind);
    if (topology == NULL)
        return bh_error(MPI_ERR_TOPOLOGY, "comm has no topology; give it one with "
                                          "MPI_Cart_create or MPI_Dist_graph_create_adjacent");
    error = check_side(send, topology->out.count, "sendbuf", &call->send);
    if (error == MPI_SUCCESS)
        error = check_side(receive, topology->in.count, "recvbuf", &call->receive);
    return error;
}

#include "mpi/coll/move.inc"
