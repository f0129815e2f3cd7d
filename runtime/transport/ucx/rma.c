#include "runtime/transport/ucx/rma.h"

#include "runtime/transport/ucx/worker.h"
#include "runtime/util/hash.h"
#include "runtime/util/trace.h"

#include <stdlib.h>
#include <string.h>

/* A peer with which so many endpoints in a row have failed without one success gets a rest, since
 * each failure may have taken the adapter's whole timeout. */
enum {
    FAILURES_BEFORE_REST = 4
};
static const int64_t REST = 30 * BH_SECOND;

/* The members of an operation's private_data. */
enum {
    TARGET,
    REMOTE_KEY
};

struct target {
    const struct bh_peer *peer;
    ucp_ep_h ep;
    int pending;
    bool has_failed; /* no operation starts until the pending ones have ended */
    int failures;
    int64_t rests_until;
    UT_hash_handle hh;
};

static struct {
    const struct bh_ucx_context *context;
    bool (*uses_device)(const struct bh_peer *peer);
    struct bh_ucx_worker worker; /* opened for the first operation */
    struct target *targets;
    int pending;
} rma;

static struct target *find_target(const struct bh_peer *peer)
{
    struct target *target;

    HASH_FIND_PTR(rma.targets, &peer, target);
    return target;
}

static bool rma_reaches(const struct bh_peer *peer)
{
    const struct target *target = find_target(peer);

    return rma.uses_device(peer) &&
           (target == NULL || target->rests_until == 0 || bh_now() >= target->rests_until);
}

static ucs_memory_type_t memory_type_of(const struct bh_region *region)
{
    return region != NULL && region->is_cuda ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
}

static bool rma_map(struct bh_region *region)
{
    const ucp_mem_map_params_t range = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                      UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                        .address = region->base,
                                        .length = region->size,
                                        .memory_type = memory_type_of(region)};
    ucp_mem_h memory;
    size_t size = SIZE_MAX;
    void *key;

    if (bh_ucx.ucp_mem_map(rma.context->handle, &range, &memory) != UCS_OK)
        return false;
    if (bh_ucx.ucp_rkey_pack(rma.context->handle, memory, &key, &size) == UCS_OK) {
        memcpy(region->key.bytes, key, BH_MIN(size, sizeof region->key));
        bh_ucx.ucp_rkey_buffer_release(key);
    }
    if (size <= sizeof region->key)
        region->handle = memory;
    else
        bh_ucx.ucp_mem_unmap(rma.context->handle, memory);
    return region->handle != NULL;
}

static void rma_unmap(struct bh_region *region)
{
    bh_ucx.ucp_mem_unmap(rma.context->handle, region->handle);
}

static void note_failure(struct target *target, ucs_status_t status)
{
    if (target->has_failed)
        return;
    target->has_failed = true;
    bh_debug(BH_LOG_UCX, "rank %d: RDMA with %s has failed: %s", bh_self->rank,
             bh_peer_name(target->peer).text, bh_ucx.ucs_status_string(status));
    if (++target->failures >= FAILURES_BEFORE_REST)
        target->rests_until = bh_now() + REST;
}

static void on_error(void *target, ucp_ep_h ep, ucs_status_t status)
{
    if (((struct target *)target)->ep == ep)
        note_failure(target, status);
}

static void end(struct bh_rdma_op *op, ucs_status_t status)
{
    struct target *target = op->private_data[TARGET];

    if (op->private_data[REMOTE_KEY] != NULL)
        bh_ucx.ucp_rkey_destroy(op->private_data[REMOTE_KEY]);
    target->pending--;
    rma.pending--;
    if (status != UCS_OK) {
        note_failure(target, status);
    } else {
        target->failures = 0;
        target->rests_until = 0;
    }
    bh_rdma_end(op, status == UCS_OK);
}

static void on_done(void *request, ucs_status_t status, void *op)
{
    bh_ucx.ucp_request_free(request);
    end(op, status);
}

static void await(struct bh_rdma_op *op, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result))
        end(op, UCS_PTR_STATUS(result));
}

static ucp_request_param_t calling(ucp_send_nbx_callback_t callback, struct bh_rdma_op *op)
{
    return (ucp_request_param_t){.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.send = callback,
                                 .user_data = op};
}

/* UCX completes a put when its buffer is free. A flush shows that it has arrived. */
static void flush_put(struct bh_rdma_op *op, ucs_status_t status)
{
    const struct target *target = op->private_data[TARGET];
    const ucp_request_param_t parameters = calling(on_done, op);

    if (status != UCS_OK || target->has_failed)
        end(op, status != UCS_OK ? status : UCS_ERR_CANCELED);
    else
        await(op, bh_ucx.ucp_ep_flush_nbx(target->ep, &parameters));
}

static void on_put(void *request, ucs_status_t status, void *op)
{
    bh_ucx.ucp_request_free(request);
    flush_put(op, status);
}

static void post(struct bh_rdma_op *op, ucp_ep_h ep, ucp_rkey_h key)
{
    ucp_request_param_t parameters = calling(op->is_put ? on_put : on_done, op);
    ucs_status_ptr_t result;

    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    parameters.memory_type = memory_type_of(op->region);
    if (op->region != NULL) {
        parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
        parameters.memh = op->region->handle;
    }
    if (!op->is_put) {
        await(op, bh_ucx.ucp_get_nbx(ep, op->local, op->size, op->remote, key, &parameters));
        return;
    }
    result = bh_ucx.ucp_put_nbx(ep, op->local, op->size, op->remote, key, &parameters);
    if (!UCS_PTR_IS_PTR(result))
        flush_put(op, UCS_PTR_STATUS(result));
}

static struct target *target_for(const struct bh_peer *peer)
{
    struct target *target = find_target(peer);

    if (target == NULL) {
        target = bh_alloc(sizeof *target);
        target->peer = peer;
        HASH_ADD_PTR(rma.targets, peer, target);
    }
    if (target->has_failed && target->pending == 0) {
        bh_ucx_disconnect(&target->ep);
        target->has_failed = false;
    }
    return target;
}

static ucs_status_t connect_target(struct target *target)
{
    ucs_status_t status = UCS_OK;

    if (target->has_failed || !rma.uses_device(target->peer))
        return UCS_ERR_CANCELED;
    if (rma.worker.handle == NULL)
        status =
            bh_ucx_worker_open(&rma.worker, rma.context->handle, rma.context->device.lacks_events);
    if (status == UCS_OK && target->ep == NULL)
        status = bh_ucx_connect(&rma.worker, target->peer->address->ucx,
                                (ucp_err_handler_t){on_error, target}, &target->ep);
    return status;
}

static void rma_start(struct bh_rdma_op *op)
{
    struct target *target = target_for(op->peer);
    ucs_status_t status = connect_target(target);
    ucp_rkey_h key = NULL;

    if (status == UCS_OK)
        status = bh_ucx.ucp_ep_rkey_unpack(target->ep, op->key->bytes, &key);
    op->private_data[TARGET] = target;
    op->private_data[REMOTE_KEY] = status == UCS_OK ? key : NULL;
    target->pending++;
    rma.pending++;
    if (status == UCS_OK)
        post(op, target->ep, key);
    else
        end(op, status);
}

static void rma_abort(struct bh_peer *peer)
{
    struct target *target = find_target(peer);

    if (target == NULL || target->ep == NULL)
        return;
    bh_trace(BH_LOG_UCX, "RDMA with %x aborted; %d pending", peer->id, target->pending);
    target->has_failed = true;
    bh_ucx_disconnect(&target->ep);
}

static bool rma_poll(void)
{
    return rma.pending > 0 && bh_ucx.ucp_worker_progress(rma.worker.handle) != 0;
}

bool bh_ucx_rma_arm(void)
{
    return rma.pending == 0 || bh_ucx_worker_arm(&rma.worker, -1);
}

void bh_ucx_rma_init(const struct bh_ucx_context *context,
                     bool (*uses_device)(const struct bh_peer *peer))
{
    static const struct bh_rdma_ops ops = {rma_reaches, rma_map,   rma_unmap,
                                           rma_start,   rma_abort, rma_poll};

    rma.context = context;
    rma.uses_device = uses_device;
    bh_rdma_cuda.is_available = context->why_no_cuda == NULL;
    if (context->why_no_zero_copy == NULL)
        bh_rdma = &ops;
}

void bh_ucx_rma_fini(void)
{
    struct target *target;

    for (target = rma.targets; target != NULL; target = target->hh.next) {
        target->has_failed = true;
        bh_ucx_disconnect(&target->ep);
    }
    while (rma.pending > 0)
        rma_poll();
    bh_ucx_worker_close(&rma.worker);
    bh_rdma_fini();
    target = rma.targets;
    HASH_CLEAR(hh, rma.targets);
    for (struct target *next; target != NULL; target = next) {
        next = target->hh.next;
        free(target);
    }
}
