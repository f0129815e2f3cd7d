#include "coll/call.h"

#include "coll/algorithm/build.h"
#include "coll/engine/stored.h"
#include "coll/nccl/plane.h"
#include "comm/ops/wait.h"
#include "runtime/progress/progress.h"

static void build_intracomm(struct bh_schedule *schedule, const struct bh_team *team,
                            const struct bh_call *call)
{
    const struct bh_buffer *in = &call->send.each, *out = &call->receive.each;
    enum bh_coll_kind kind = call->signature.kind;
    struct bh_slices slices;
    struct bh_buffer own;

    switch (kind) {
    case BH_COLL_BARRIER:
        bh_build_barrier(schedule, team);
        break;
    case BH_COLL_BCAST:
        bh_build_bcast(schedule, team, in, call->root);
        break;
    case BH_COLL_GATHER:
    case BH_COLL_GATHERV:
        bh_build_gather(schedule, team, in, &call->receive, kind == BH_COLL_GATHER, call->root);
        break;
    case BH_COLL_SCATTER:
    case BH_COLL_SCATTERV:
        bh_build_scatter(schedule, team, &call->send, out, kind == BH_COLL_SCATTER, call->root);
        break;
    case BH_COLL_ALLGATHER:
    case BH_COLL_ALLGATHERV:
        bh_build_allgather(schedule, team, in, &call->receive);
        break;
    case BH_COLL_REDUCE:
        bh_build_reduce(schedule, team, in, team->rank == call->root ? out : NULL, call->root);
        break;
    case BH_COLL_ALLREDUCE:
        bh_build_allreduce(schedule, team, in, out);
        break;
    case BH_COLL_REDUCE_SCATTER:
    case BH_COLL_REDUCE_SCATTER_BLOCK:
        slices = bh_slices_of_counts(schedule, &call->send, team->size);
        own = bh_slice(&slices, team->rank);
        own.base = out->base;
        bh_build_reduce_scatter(schedule, team, &slices, &own);
        break;
    case BH_COLL_SCAN:
        bh_build_scan(schedule, team, in, out);
        break;
    case BH_COLL_EXSCAN:
        bh_build_exscan(schedule, team, in, out);
        break;
    default:
        bh_build_alltoall(schedule, team, call->in_place ? NULL : &call->send, &call->receive);
    }
}

static bool is_sum_of_16_bits(const struct bh_call *call)
{
    const struct bh_datatype *type = call->send.each.type;

    return call->op != NULL && call->op->operation == BH_OP_SUM && type->predefined &&
           type->size == 2 && (type->format == BH_FORMAT_REAL || type->format == BH_FORMAT_BFLOAT);
}

/* The same collective, in place on a copy in float32, whose result is rounded once. */
static BH_COLD void build_in_float32(struct bh_schedule *schedule, const struct bh_team *team,
                                     const struct bh_call *call)
{
    enum bh_coll_kind kind = call->signature.kind;
    struct bh_buffer in = call->send.each, sums;
    struct bh_call wide = *call;
    bool receives = call->receive.each.type != NULL && (kind != BH_COLL_EXSCAN || team->rank != 0);

    if (kind == BH_COLL_REDUCE_SCATTER || kind == BH_COLL_REDUCE_SCATTER_BLOCK)
        in.count = bh_blocks_size(&call->send, team->size) / in.type->size;
    sums = (struct bh_buffer){bh_scratch_bytes(schedule, in.count * sizeof(float), &in).base,
                              in.count, bh_datatype_from_handle(MPI_FLOAT)};
    wide.send.each = (struct bh_buffer){sums.base, call->send.each.count, sums.type};
    wide.receive.each =
        (struct bh_buffer){sums.base, receives ? call->receive.each.count : in.count, sums.type};
    bh_step_convert(schedule, &sums, &in);
    build_intracomm(schedule, team, &wide);
    bh_step_wait_all(schedule);
    if (receives)
        bh_step_convert(schedule, &call->receive.each, &wide.receive.each);
}

void bh_call_build(struct bh_schedule *schedule, const struct bh_call *call)
{
    const struct bh_coll_hierarchy *hierarchy = bh_coll_hierarchy_of(schedule->comm);

    schedule->has_busy_senders = bh_coll_kind_has_busy_senders(call->signature.kind);
    if (call->signature.kind >= BH_COLL_NEIGHBOR_ALLGATHER)
        bh_build_neighbor(schedule, hierarchy, call);
    else if (bh_comm_is_inter(schedule->comm))
        bh_build_intercomm(schedule, hierarchy, call);
    else if (bh_unlikely(hierarchy->sums_in_float32) && is_sum_of_16_bits(call))
        build_in_float32(schedule, &hierarchy->local, call);
    else
        build_intracomm(schedule, &hierarchy->local, call);
}

static struct bh_schedule *build_stored(struct bh_comm *comm, const struct bh_call *call)
{
    struct bh_schedule *schedule = bh_stored_schedule_create(comm, call->op);

    bh_call_build(schedule, call);
    return schedule;
}

struct bh_request *bh_call_start(struct bh_comm *comm, const struct bh_call *call)
{
    return bh_stored_schedule_start(build_stored(comm, call), &call->signature, NULL, NULL);
}

struct bh_request *bh_call_init_persistent(struct bh_comm *comm, const struct bh_call *call)
{
    return bh_stored_schedule_init_persistent(build_stored(comm, call), &call->signature);
}

static bool is_derived(const struct bh_datatype *type)
{
    return type != NULL && !type->predefined;
}

static bool uses_what_can_be_freed(const struct bh_call *call)
{
    return is_derived(call->send.each.type) || is_derived(call->receive.each.type) ||
           (call->op != NULL && !call->op->predefined) ||
           call->signature.kind == BH_COLL_ALLTOALLW ||
           call->signature.kind == BH_COLL_NEIGHBOR_ALLTOALLW;
}

static int run_stored(struct bh_comm *comm, const struct bh_call *call)
{
    struct bh_request *request = bh_call_start(comm, call);
    int error = bh_request_wait(request);

    bh_request_destroy(request);
    return error;
}

static BH_INLINE int run_at_once(struct bh_comm *comm, const struct bh_call *call)
{
    struct bh_schedule schedule;

    bh_schedule_open(&schedule, comm, call->op, &call->signature);
    bh_call_build(&schedule, call);
    return bh_schedule_close(&schedule);
}

/* Any thread may advance a stored schedule, also one that holds a lock which the operator needs. */
static int run_reduction(struct bh_comm *comm, const struct bh_call *call)
{
    int error;

    bh_op_retain(call->op);
    bh_datatype_retain(call->send.each.type);
    error = run_at_once(comm, call);
    bh_datatype_release(call->send.each.type);
    bh_op_release(call->op);
    return error;
}

/* Its operator is predefined, and it has at most two datatypes. */
static __attribute__((noinline)) int run_on_nccl(struct bh_nccl_plane *plane, struct bh_comm *comm,
                                                 const struct bh_call *call)
{
    struct bh_datatype *in = call->send.each.type;
    struct bh_datatype *out = call->receive.each.type != NULL ? call->receive.each.type : in;
    struct bh_schedule schedule;
    int error;

    bh_datatype_retain(in);
    bh_datatype_retain(out);
    bh_schedule_open(&schedule, comm, call->op, &call->signature);
    if (!BH_NCCL || !bh_nccl_plane_run(plane, &schedule, call))
        bh_call_build(&schedule, call);
    error = bh_schedule_close(&schedule);
    bh_datatype_release(in);
    bh_datatype_release(out);
    return error;
}

int bh_call_run(struct bh_comm *comm, const struct bh_call *call)
{
    struct bh_nccl_plane *plane;

    if (BH_NCCL && bh_unlikely(bh_nccl_planes != NULL) &&
        (plane = bh_nccl_plane_for(comm, call)) != NULL)
        return run_on_nccl(plane, comm, call);
    /* Another thread may free a datatype or operator meanwhile, so these two retain them. */
    if (bh_unlikely(bh_threaded) && uses_what_can_be_freed(call))
        return call->op != NULL ? run_reduction(comm, call) : run_stored(comm, call);
    return run_at_once(comm, call);
}
