#include "coll/nccl/translate.h"

#include "coll/device/reduce.h"
#include "comm/p2p/protocol.h"

/* An allgather's own block stands for all: with MPI_IN_PLACE it is one of them. */
bool bh_nccl_suits(const struct bh_comm *comm, const struct bh_call *call)
{
    size_t blocks = 1, size;

    switch (call->signature.kind) {
    case BH_COLL_ALLGATHER:
    case BH_COLL_REDUCE_SCATTER_BLOCK:
        blocks = (size_t)comm->size;
        break;
    case BH_COLL_BCAST:
    case BH_COLL_REDUCE:
    case BH_COLL_ALLREDUCE:
        break;
    default:
        return false;
    }
    size = blocks * bh_buffer_size(&call->send.each);
    return size > 0 && size >= (size_t)bh_settings.nccl_threshold &&
           (call->op == NULL || call->op->operation <= BH_OP_MAX);
}

/* NULL unless `blocks` like this one are one aligned range on a GPU. */
static struct bh_gpu *locate(struct bh_buffer block, size_t blocks, size_t alignment,
                             void **address)
{
    struct bh_gpu *gpu;

    if (!block.type->contiguous)
        return NULL;
    block.count *= blocks;
    *address = bh_buffer_contiguous(&block, 0);
    return (uintptr_t)*address % alignment == 0 && bh_device_locate(&block, &gpu) == MPI_SUCCESS
               ? gpu
               : NULL;
}

struct bh_gpu *bh_nccl_translate(struct bh_comm *comm, const struct bh_call *call,
                                 struct bh_nccl_collective *collective)
{
    const struct bh_buffer *in = &call->send.each, *out = &call->receive.each;
    enum bh_coll_kind kind = call->signature.kind;
    bool gathers = kind == BH_COLL_ALLGATHER, scatters = kind == BH_COLL_REDUCE_SCATTER_BLOCK;
    struct bh_gpu_reducer reducer = {.element = BH_GPU_uint8, .operation = BH_GPU_SUM, .size = 1};
    void *send = NULL, *receive = NULL;
    struct bh_gpu *gpu;

    if (!bh_gpu_is_possible() ||
        (call->op != NULL && (!bh_device_find_reducer(call->op, in->type->basic, &reducer) ||
                              !bh_nccl_can_reduce(&reducer))))
        return NULL;
    /* NCCL rounds to 16 bits at every step. */
    if (reducer.size == 2 && reducer.operation == BH_GPU_SUM &&
        bh_coll_hierarchy_of(comm)->sums_in_float32)
        return NULL;
    gpu = locate(*in, scatters ? (size_t)comm->size : 1, reducer.size, &send);
    if (out->type != NULL &&
        (bh_buffer_size(out) != bh_buffer_size(in) ||
         locate(*out, gathers ? (size_t)comm->size : 1, reducer.size, &receive) != gpu))
        return NULL;
    /* In place, MPI wants the result at the start of the buffer, and NCCL at the rank's block. */
    if (scatters && send == receive)
        return NULL;
    *collective = (struct bh_nccl_collective){.kind = gathers    ? BH_NCCL_ALLGATHER
                                                      : scatters ? BH_NCCL_REDUCE_SCATTER
                                                      : kind == BH_COLL_BCAST  ? BH_NCCL_BROADCAST
                                                      : kind == BH_COLL_REDUCE ? BH_NCCL_REDUCE
                                                                               : BH_NCCL_ALLREDUCE,
                                              .send = send,
                                              .receive = kind == BH_COLL_BCAST ? send : receive,
                                              .count = bh_buffer_size(in) / reducer.size,
                                              .element = reducer.element,
                                              .operation = reducer.operation,
                                              .root = call->root};
    return gpu;
}
