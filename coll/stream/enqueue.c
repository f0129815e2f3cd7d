#include "coll/stream/enqueue.h"

#include "coll/engine/stored.h"
#include "coll/stream/queue.h"
#include "comm/ops/wait.h"
#include "comm/ops/wait_state.h"
#include "runtime/util/log.h"

enum {
    /* Up to here two copies over PCIe cost less than the launches of the steps on a device. */
    MAX_ALWAYS_STAGED = 256 << 10
};

/* How an operation uses a buffer: the first bytes of its packed form. */
struct use {
    struct bh_buffer buffer;
    size_t read, written;
};

static struct bh_enqueued *operation_of(const struct bh_request *request)
{
    return bh_container_of(request, struct bh_enqueued, request);
}

static void destroy(struct bh_request *request)
{
    operation_of(request)->is_held = false;
    bh_comm_release(request->comm);
}

/* MPI_Wait and MPI_Test leave the stream its part too. */
static void finalize(struct bh_request *request)
{
    int error = bh_enqueued_await(operation_of(request), MPI_STATUSES_IGNORE, 0);

    if (request->status.error == MPI_SUCCESS)
        request->status.error = error;
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    const struct bh_request *inner = operation_of(request)->inner;

    if (inner == NULL || !bh_request_is_pending(inner))
        return;
    if (inner->transfer != NULL)
        bh_wait_describe_transfer(description, inner->transfer);
    else if (inner->ops->describe != NULL)
        inner->ops->describe(inner, description);
}

static const struct bh_request_ops enqueued_ops = {
    .destroy = destroy, .finalize = finalize, .describe = describe};

bool bh_request_is_enqueued(const struct bh_request *request)
{
    return request->ops == &enqueued_ops;
}

static int unreported_error(struct bh_comm *comm)
{
    int error = bh_stream_comm_of(comm)->error;

    if (error == MPI_SUCCESS)
        return MPI_SUCCESS;
    if (bh_error_is_fault(error))
        return bh_comm_explain(comm, error, NULL);
    return bh_error(error, "an operation that was enqueued on this communicator ended with %s",
                    bh_error_text(error));
}

static int check_uses(const struct bh_mpi_stream *stream, const struct use *uses, size_t *size)
{
    for (int i = 0; i < BH_ENQUEUED_BUFFERS && uses[i].buffer.type != NULL; i++) {
        struct bh_gpu *gpu;
        int error = bh_device_locate(&uses[i].buffer, &gpu);

        if (error != MPI_SUCCESS)
            return error;
        if (gpu != NULL && gpu != stream->cuda.gpu)
            return bh_error(MPI_ERR_BUFFER, "a buffer is on another GPU than the stream of comm, "
                                            "or in another context");
        *size += gpu != NULL ? bh_buffer_size(&uses[i].buffer) : 0;
    }
    return MPI_SUCCESS;
}

/* Makes an operation, which is held with a reference to `comm`, unless the call is wrong. Moves the
 * buffers that it stages; after an error of that the operation must still be submitted. */
static int prepare(struct bh_comm *comm, struct use *uses, struct bh_enqueued **made)
{
    const struct bh_stream_comm *layer = bh_stream_comm_of(comm);
    struct bh_enqueued *operation;
    size_t size = 0;
    int error;

    if (layer == NULL || layer->stream == NULL || layer->stream->cuda.gpu == NULL)
        return bh_error(MPI_ERR_COMM, "comm has no CUDA stream; give MPIX_Stream_create one, and "
                                      "use the result in MPIX_Stream_comm_create");
    error = check_uses(layer->stream, uses, &size);
    if (error == MPI_SUCCESS)
        error = bh_gpu_app_stream_check(&layer->stream->cuda);
    if (error != MPI_SUCCESS)
        return error;
    bh_mpi_stream_make_room(layer->stream, size);
    operation = *made = bh_enqueued_create(comm, &enqueued_ops);
    bh_comm_retain(comm);
    operation->size = size;
    operation->order = size > MAX_ALWAYS_STAGED && layer->stream->cuda.allows_work
                           ? BH_GPU_ORDERED
                           : BH_GPU_HOST_ONLY;
    for (int i = 0; i < BH_ENQUEUED_BUFFERS && error == MPI_SUCCESS; i++)
        if (operation->order == BH_GPU_HOST_ONLY && uses[i].buffer.type != NULL)
            error = bh_staging_open(&operation->stagings[i], &uses[i].buffer, uses[i].read,
                                    uses[i].written);
    return error;
}

/* Lets go of the operation. */
static int await(struct bh_enqueued *operation, MPI_Status *statuses, int index)
{
    struct bh_comm *comm = operation->request.comm;
    int error = bh_enqueued_await(operation, statuses, index);

    if (error == MPI_SUCCESS)
        error = unreported_error(comm);
    destroy(&operation->request);
    return error;
}

static int submit(struct bh_enqueued *operation, int error, MPI_Status *status,
                  MPI_Request *request)
{
    error = bh_enqueued_submit(operation, error);
    if (error != MPI_SUCCESS)
        destroy(&operation->request);
    else if (request != NULL)
        *request = bh_request_to_handle(&operation->request);
    else
        error = await(operation, status, 0);
    return error;
}

/* A receive's buffer is read too, since the message may be shorter, or never come. */
int bh_enqueue_p2p(const struct bh_envelope *envelope, MPI_Status *status, MPI_Request *request)
{
    size_t size = bh_buffer_size(&envelope->buffer);
    struct use uses[BH_ENQUEUED_BUFFERS] = {
        {envelope->buffer, size, envelope->mode == BH_MODE_RECEIVE ? size : 0}};
    struct bh_envelope moved = *envelope;
    struct bh_enqueued *operation = NULL;
    int error;

    if (envelope->member == MPI_PROC_NULL)
        uses[0].buffer.count = 0;
    error = prepare(envelope->comm, uses, &operation);
    if (operation == NULL)
        return error;
    moved.buffer = uses[0].buffer;
    if (error == MPI_SUCCESS)
        operation->inner = bh_p2p_request_create(&moved, true);
    return submit(operation, error, status, request);
}

static struct use use_of(const struct bh_blocks *side, int blocks, bool reads, bool writes)
{
    struct use use = {bh_elements(&side->each, 0, side->each.count * (size_t)blocks)};

    use.read = reads ? bh_buffer_size(&use.buffer) : 0;
    use.written = writes ? bh_buffer_size(&use.buffer) : 0;
    return use;
}

/* The sides of a call in place are one buffer, the first use. Returns whether it is. */
static bool find_uses(const struct bh_comm *comm, const struct bh_call *call, struct use *uses)
{
    enum bh_coll_kind kind = call->signature.kind;
    const struct bh_blocks *send = &call->send, *receive = &call->receive;
    int peers = comm->remote->size;
    bool is_root = call->root == (bh_comm_is_inter(comm) ? MPI_ROOT : comm->rank);

    if (kind == BH_COLL_BCAST) {
        if (send->each.type != NULL)
            uses[0] = use_of(send, 1, is_root, !is_root);
        return false;
    }
    if (kind == BH_COLL_ALLGATHER || kind == BH_COLL_ALLTOALL) {
        bool in_place = call->in_place || (kind == BH_COLL_ALLGATHER && !bh_comm_is_inter(comm) &&
                                           send->each.base == bh_block(receive, comm->rank).base);

        uses[in_place ? 0 : 1] = use_of(receive, peers, in_place, true);
        if (!in_place)
            uses[0] = use_of(send, kind == BH_COLL_ALLTOALL ? peers : 1, true, false);
        return in_place;
    }
    uses[0] = use_of(send, kind == BH_COLL_ALLREDUCE ? 1 : comm->size, true, false);
    if (send->each.base == receive->each.base)
        uses[0].written = bh_buffer_size(&receive->each);
    else
        uses[1] = use_of(receive, 1, false, true);
    return send->each.base == receive->each.base;
}

int bh_enqueue_collective(struct bh_comm *comm, const struct bh_call *call)
{
    struct use uses[BH_ENQUEUED_BUFFERS] = {0};
    struct bh_enqueued *operation = NULL;
    struct bh_call moved = *call;
    bool in_place = find_uses(comm, call, uses);
    uintptr_t base = (uintptr_t)uses[0].buffer.base;
    int error;

    if (call->op != NULL && !call->op->predefined)
        return bh_error(MPI_ERR_OP, "op is user-defined, and only a thread of the application may "
                                    "run it; use a predefined one, or MPI_Allreduce");
    error = prepare(comm, uses, &operation);
    if (operation == NULL)
        return error;
    if (call->send.each.type != NULL)
        moved.send.each.base =
            bh_displace(uses[0].buffer.base, (MPI_Aint)((uintptr_t)call->send.each.base - base));
    moved.receive.each.base = uses[in_place ? 0 : 1].buffer.base;
    if (error == MPI_SUCCESS) {
        bh_gpu_order = operation->order;
        operation->inner = bh_call_init_persistent(comm, &moved);
        bh_gpu_order = BH_GPU_AFTER_DEFAULT_STREAM;
    }
    return submit(operation, error, MPI_STATUS_IGNORE, NULL);
}

int bh_enqueue_wait(struct bh_request *request, MPI_Status *statuses, int index)
{
    bh_handle_retire(&request->object);
    return await(operation_of(request), statuses, index);
}

int bh_stream_comm_synchronize(struct bh_comm *comm)
{
    int error;

    bh_stream_comm_wait(comm);
    error = unreported_error(comm);
    bh_stream_comm_of(comm)->error = MPI_SUCCESS;
    return error;
}

void bh_enqueue_fini(void)
{
    bh_stream_queue_fini();
}
