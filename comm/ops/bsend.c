#include "comm/ops/bsend.h"

#include "comm/device/view.h"
#include "comm/ops/wait.h"
#include "comm/ops/wait_state.h"
#include "comm/p2p/gpu_order.h"
#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>

/* A copy being sent, or a flush that waits for the copies before it. */
struct item {
    struct bh_list link;
    struct pool *pool;
    bool is_flush;
    size_t charge;
    struct bh_transfer transfer; /* of a flush, only the request */
    unsigned char data[];
};

/* What a message counts for beyond its size. Less than MPI_BSEND_OVERHEAD, since a program with the
 * MPICH ABI has sized its buffer by MPICH's value. */
enum {
    OVERHEAD = 96
};

struct pool {
    bool attached;
    void *buffer;
    size_t size, used;
    struct bh_list items;
};

static struct pool process_pool;

static struct pool *pool_of(struct bh_comm *comm)
{
    struct pool *pool = comm == NULL ? &process_pool : comm->layers[BH_LAYER_SEND_BUFFER];

    if (pool == NULL) {
        pool = comm->layers[BH_LAYER_SEND_BUFFER] = bh_alloc(sizeof *pool);
        bh_list_init(&pool->items);
    }
    return pool;
}

static void on_destroyed(struct bh_comm *comm)
{
    free(comm->layers[BH_LAYER_SEND_BUFFER]);
}

void bh_bsend_init(void)
{
    process_pool = (struct pool){0};
    bh_list_init(&process_pool.items);
    bh_comm_observe(&(struct bh_comm_observer){.destroyed = on_destroyed});
}

int bh_bsend_attach(struct bh_comm *comm, void *buffer, size_t size)
{
    struct pool *pool = pool_of(comm);

    if (pool->attached)
        return bh_error(MPI_ERR_BUFFER, "a buffer is already attached; detach it first");
    pool->attached = true;
    pool->buffer = buffer;
    pool->size = buffer == MPI_BUFFER_AUTOMATIC ? 0 : size;
    return MPI_SUCCESS;
}

static void complete_flushes(struct pool *pool)
{
    while (!bh_list_is_empty(&pool->items)) {
        struct item *first = bh_container_of(pool->items.next, struct item, link);

        if (!first->is_flush)
            break;
        bh_list_remove(&first->link);
        bh_request_complete(&first->transfer.request, MPI_SUCCESS);
    }
}

static void destroy(struct bh_request *request)
{
    bh_comm_release(request->comm);
    free(bh_container_of(request, struct item, transfer.request));
}

/* A flush waits for the sends before it, of which the oldest say enough. */
static void describe_flush(const struct bh_request *request,
                           struct bh_wait_description *description)
{
    const struct item *flush = bh_container_of(request, struct item, transfer.request);
    int left = 4 * BH_WAIT_STATE_MAX_DEPENDENCIES;

    for (const struct bh_list *link = flush->pool->items.next; link != &flush->link && left-- > 0;
         link = link->next) {
        const struct item *item = bh_container_of(link, struct item, link);

        if (!item->is_flush)
            bh_wait_describe_transfer(description, &item->transfer);
    }
}

static const struct bh_request_ops flush_ops = {.destroy = destroy, .describe = describe_flush};

struct bh_request *bh_bsend_flush(struct bh_comm *comm)
{
    struct item *item = bh_alloc(sizeof *item);
    struct pool *pool = pool_of(comm);

    item->pool = pool;
    item->is_flush = true;
    bh_request_init(&item->transfer.request, &flush_ops, comm != NULL ? comm : bh_comm_self);
    bh_comm_retain(item->transfer.request.comm);
    bh_list_append(&pool->items, &item->link);
    complete_flushes(pool);
    return &item->transfer.request;
}

void bh_bsend_detach(struct bh_comm *comm, void **buffer, size_t *size)
{
    struct bh_request *flush = bh_bsend_flush(comm);
    struct pool *pool = pool_of(comm);

    bh_request_wait(flush);
    *buffer = pool->buffer;
    *size = pool->size;
    pool->attached = false;
    pool->buffer = NULL;
    pool->size = 0;
    destroy(flush);
}

/* The send has already succeeded for the application, so a failure has nowhere to go. */
static void on_sent(struct bh_request *request)
{
    struct item *item = bh_container_of(request, struct item, transfer.request);

    item->pool->used -= item->charge;
    bh_list_remove(&item->link);
    complete_flushes(item->pool);
    destroy(request);
}

static bool has_room(const struct pool *pool, size_t charge)
{
    return pool->buffer == MPI_BUFFER_AUTOMATIC || charge <= pool->size - pool->used;
}

static int send_copy(const struct bh_transfer *original)
{
    struct bh_comm *comm = original->request.comm;
    struct pool *own = comm->layers[BH_LAYER_SEND_BUFFER];
    struct pool *pool = own != NULL && own->attached ? own : &process_pool;
    size_t size = bh_buffer_size(&original->buffer), charge = size + OVERHEAD;
    struct bh_buffer copy;
    struct item *item;
    int error;

    if (!has_room(pool, charge))
        bh_progress_test();
    if (!has_room(pool, charge))
        return bh_error(MPI_ERR_BUFFER,
                        "the message needs %zu bytes of the attached buffer, which has %zu free; "
                        "see MPI_Buffer_attach",
                        charge, pool->size - pool->used);
    item = malloc(sizeof *item + size);
    if (item == NULL)
        return bh_error(MPI_ERR_NO_MEM, "cannot allocate %zu bytes for a copy of buf: %s", size,
                        bh_explain_errno(ENOMEM));
    copy = bh_buffer_of_bytes(item->data, size);
    error = bh_buffer_copy_anywhere(&copy, &original->buffer, size);
    if (error != MPI_SUCCESS) {
        free(item);
        return error;
    }
    item->pool = pool;
    item->is_flush = false;
    item->charge = charge;
    pool->used += charge;
    bh_list_append(&pool->items, &item->link);
    bh_transfer_init(&item->transfer, comm, &copy, original->member, original->tag);
    item->transfer.request.on_complete = on_sent;
    bh_comm_retain(comm);
    bh_send_start(&item->transfer);
    return MPI_SUCCESS;
}

void bh_bsend_start(struct bh_transfer *transfer)
{
    const struct bh_comm *comm = transfer->request.comm;
    int error;

    /* Nothing needs a copy that ends at once, whichever way. */
    if (transfer->member == MPI_PROC_NULL || bh_comm_is_revoked(comm) ||
        bh_comm_peer(comm, transfer->member)->failed) {
        bh_send_start(transfer);
        return;
    }
    bh_transfer_reset(transfer, false);
    error = bh_device_await(&transfer->buffer, transfer->request.comm);
    bh_request_complete(&transfer->request, error != MPI_SUCCESS ? error : send_copy(transfer));
}
