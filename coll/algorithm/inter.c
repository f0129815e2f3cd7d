/* Collectives on an intercommunicator. Data that is the same for a whole group crosses once,
 * through that group's rank 0; blocks that differ by rank cross directly. */
#include "coll/algorithm/circulant.h"
#include "coll/call.h"

/* Reduces the local group's inputs at its rank 0, and starts to send the result to the remote
 * group. */
static void reduce_and_send(struct bh_schedule *schedule, const struct bh_coll_hierarchy *hierarchy,
                            const struct bh_buffer *in, int to)
{
    struct bh_buffer sum;

    if (hierarchy->local.rank != 0) {
        bh_build_reduce(schedule, &hierarchy->local, in, NULL, 0);
        return;
    }
    sum = bh_scratch_like(schedule, in);
    bh_build_reduce(schedule, &hierarchy->local, in, &sum, 0);
    bh_step_send(schedule, &sum, &hierarchy->remote, to);
}

static void receive_at_leader(struct bh_schedule *schedule,
                              const struct bh_coll_hierarchy *hierarchy,
                              const struct bh_buffer *buffer, int from)
{
    if (hierarchy->local.rank == 0)
        bh_step_receive(schedule, buffer, &hierarchy->remote, from);
    bh_step_wait_all(schedule);
}

static void build_at_root(struct bh_schedule *schedule, const struct bh_team *remote,
                          const struct bh_call *call)
{
    enum bh_coll_kind kind = call->signature.kind;
    bool gathers = kind == BH_COLL_GATHER || kind == BH_COLL_GATHERV;

    if (kind == BH_COLL_BCAST) {
        bh_step_send(schedule, &call->send.each, remote, 0);
    } else if (kind == BH_COLL_REDUCE) {
        bh_step_receive(schedule, &call->receive.each, remote, 0);
    } else {
        for (int rank = 0; rank < remote->size; rank++) {
            struct bh_buffer block = bh_block(gathers ? &call->receive : &call->send, rank);

            (gathers ? bh_step_receive : bh_step_send)(schedule, &block, remote, rank);
        }
    }
}

static void build_reduce_scatter(struct bh_schedule *schedule,
                                 const struct bh_coll_hierarchy *hierarchy,
                                 const struct bh_call *call)
{
    struct bh_slices slices = bh_slices_of_counts(schedule, &call->send, hierarchy->local.size);
    struct bh_buffer own = bh_slice(&slices, hierarchy->local.rank);

    own.base = call->receive.each.base;
    reduce_and_send(schedule, hierarchy, &slices.whole, 0);
    if (hierarchy->local.rank == 0)
        slices.whole = bh_scratch_like(schedule, &slices.whole);
    receive_at_leader(schedule, hierarchy, &slices.whole, 0);
    bh_slices_scatter(schedule, &hierarchy->local, &slices, &own, 0);
}

void bh_build_intercomm(struct bh_schedule *schedule, const struct bh_coll_hierarchy *hierarchy,
                        const struct bh_call *call)
{
    const struct bh_buffer *in = &call->send.each, *out = &call->receive.each;
    enum bh_coll_kind kind = call->signature.kind;

    if (call->root == MPI_PROC_NULL)
        return;
    if (call->root == MPI_ROOT) {
        build_at_root(schedule, &hierarchy->remote, call);
        return;
    }
    switch (kind) {
    case BH_COLL_BARRIER:
        bh_build_barrier(schedule, &hierarchy->everyone);
        break;
    case BH_COLL_BCAST:
        receive_at_leader(schedule, hierarchy, in, call->root);
        bh_build_bcast(schedule, &hierarchy->local, in, 0);
        break;
    case BH_COLL_GATHER:
    case BH_COLL_GATHERV:
        bh_step_send(schedule, in, &hierarchy->remote, call->root);
        break;
    case BH_COLL_SCATTER:
    case BH_COLL_SCATTERV:
        bh_step_receive(schedule, out, &hierarchy->remote, call->root);
        break;
    case BH_COLL_REDUCE:
        reduce_and_send(schedule, hierarchy, in, call->root);
        break;
    case BH_COLL_ALLREDUCE:
        reduce_and_send(schedule, hierarchy, in, 0);
        receive_at_leader(schedule, hierarchy, out, 0);
        bh_build_bcast(schedule, &hierarchy->local, out, 0);
        break;
    case BH_COLL_REDUCE_SCATTER:
    case BH_COLL_REDUCE_SCATTER_BLOCK:
        build_reduce_scatter(schedule, hierarchy, call);
        break;
    default:
        bh_build_exchange(schedule, &hierarchy->remote, &call->send, &call->receive,
                          kind == BH_COLL_ALLGATHER || kind == BH_COLL_ALLGATHERV,
                          hierarchy->local.rank % hierarchy->remote.size);
    }
}
