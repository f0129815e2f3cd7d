/* The calls on reduction operators. */
#include "coll/op/op.h"
#include "coll/engine/memory.h"
#include "comm/p2p/gpu_order.h"
#include "mpi/api/check.h"

static int op_free(struct bh_op *op, MPI_Op *handle)
{
    if (op->predefined)
        return bh_error(MPI_ERR_OP, "%s cannot be freed", op->name);
    bh_op_free(op);
    *handle = MPI_OP_NULL;
    return MPI_SUCCESS;
}

static int reduce_local(const struct bh_buffer *in, const struct bh_buffer *inout, MPI_Op handle)
{
    struct bh_op *op = NULL;
    int error = bh_op_check(handle, inout->type, &op);

    if (error != MPI_SUCCESS)
        return error;
    if (in->base == inout->base && bh_buffer_size(inout) > 0)
        return bh_error(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same buffer");
    bh_op_retain(op);
    bh_datatype_retain(inout->type);
    error = bh_device_await(inout, NULL);
    if (error == MPI_SUCCESS)
        error = bh_memory_reduce(op, inout, in->base, inout->base);
    bh_datatype_release(inout->type);
    bh_op_release(op);
    return error;
}

#include "mpi/object/op.inc"
