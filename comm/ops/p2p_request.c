#include "comm/ops/p2p_request.h"

#include "comm/ops/bsend.h"
#include "comm/ops/wait.h"
#include "comm/p2p/unexpected.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <stdlib.h>

/* Destroyed requests are kept for reuse, up to a window's worth. */
enum {
    MAX_FREE = 1024,
    /* Moving less takes no longer than waking the progress thread. */
    WORTH_A_THREAD = 16 << 10
};

struct p2p_request {
    struct bh_transfer transfer;
    enum bh_mode mode;
    struct p2p_request *next_free;
};

static struct {
    struct p2p_request *first;
    int count;
} free_list;

static inline void init(struct bh_transfer *transfer, const struct bh_envelope *envelope)
{
    bh_transfer_init(transfer, envelope->comm, &envelope->buffer, envelope->member, envelope->tag);
    transfer->synchronous = envelope->mode == BH_MODE_SYNCHRONOUS;
}

static inline void start_transfer(struct bh_transfer *transfer, enum bh_mode mode)
{
    if (mode == BH_MODE_RECEIVE)
        bh_receive_start(transfer);
    else if (bh_likely(mode != BH_MODE_BUFFERED))
        bh_send_start(transfer);
    else
        bh_bsend_start(transfer);
}

int bh_p2p_run_transfer(const struct bh_envelope *envelope, MPI_Status *status)
{
    struct bh_transfer transfer;
    int error;

    init(&transfer, envelope);
    transfer.is_attended = true;
    /* Another thread may free the type while this one waits. */
    bh_datatype_retain(transfer.buffer.type);
    start_transfer(&transfer, envelope->mode);
    error = bh_request_wait(&transfer.request);
    bh_datatype_release(transfer.buffer.type);
    bh_status_export(&transfer.request.status, status);
    return error;
}

static struct p2p_request *p2p_of(struct bh_request *request)
{
    return bh_container_of(request, struct p2p_request, transfer.request);
}

static BH_INLINE struct p2p_request *take(void)
{
    struct p2p_request *p2p = free_list.first;

    if (bh_unlikely(p2p == NULL))
        return bh_alloc(sizeof *p2p);
    free_list.first = p2p->next_free;
    free_list.count--;
    return p2p;
}

static void give_back(struct bh_request *request)
{
    struct p2p_request *p2p = p2p_of(request);

    bh_comm_release(request->comm);
    if (free_list.count == MAX_FREE) {
        free(p2p);
        return;
    }
    p2p->next_free = free_list.first;
    free_list.first = p2p;
    free_list.count++;
}

static void destroy(struct bh_request *request)
{
    bh_datatype_release(request->transfer->buffer.type);
    give_back(request);
}

static BH_INLINE void start_as(struct bh_request *request, enum bh_mode mode)
{
    start_transfer(request->transfer, mode);
    if (bh_unlikely(bh_locking) && bh_request_is_pending(request) &&
        bh_buffer_size(&request->transfer->buffer) > WORTH_A_THREAD)
        bh_progress_expect();
}

static void start(struct bh_request *request)
{
    start_as(request, p2p_of(request)->mode);
}

static int cancel(struct bh_request *request)
{
    bh_transfer_cancel(request->transfer);
    return MPI_SUCCESS;
}

static BH_INLINE struct bh_request *allocate(const struct bh_envelope *envelope)
{
    static const struct bh_request_ops ops = {destroy, start, cancel};
    struct p2p_request *p2p = take();

    init(&p2p->transfer, envelope);
    p2p->transfer.request.ops = &ops;
    p2p->mode = envelope->mode;
    bh_datatype_retain(envelope->buffer.type);
    bh_comm_retain(envelope->comm);
    return &p2p->transfer.request;
}

static BH_INLINE struct bh_request *allocate_and_start(const struct bh_envelope *envelope)
{
    struct bh_request *request = allocate(envelope);

    bh_progress_check();
    start_as(request, envelope->mode);
    return request;
}

struct bh_request *bh_p2p_request_create(const struct bh_envelope *envelope, bool persistent)
{
    struct bh_request *request;

    if (!persistent)
        return allocate_and_start(envelope);
    request = allocate(envelope);
    request->persistent = true;
    request->state = BH_REQUEST_INACTIVE;
    return request;
}

struct bh_request *bh_p2p_start_receive(struct bh_comm *comm, void *base, size_t count,
                                        struct bh_datatype *type, int member, int tag)
{
    return allocate_and_start(
        &(struct bh_envelope){comm, {base, count, type}, member, tag, BH_MODE_RECEIVE});
}

/* Only now does a send that has gone at once need its transfer. */
static int cancel_sent(struct bh_request *request)
{
    struct bh_transfer *transfer = &p2p_of(request)->transfer;

    if (request->transfer == NULL) {
        const struct bh_buffer nothing = bh_buffer_of_bytes(NULL, 0);
        uint64_t number = transfer->eager_number;

        bh_transfer_attach(transfer, &nothing, transfer->member, transfer->tag);
        bh_transfer_clear(transfer, false);
        transfer->peer = bh_comm_peer(request->comm, transfer->member);
        transfer->eager_number = number;
    }
    return cancel(request);
}

struct bh_request *bh_p2p_start_send(struct bh_comm *comm, void *base, size_t count,
                                     struct bh_datatype *type, int member, int tag)
{
    static const struct bh_request_ops ops = {give_back, NULL, cancel_sent};
    const struct bh_buffer buffer = {base, count, type};
    struct bh_transfer *transfer;
    struct bh_peer *peer;

    bh_progress_check();
    peer = bh_send_try(comm, &buffer, member, tag, NULL);
    if (peer == NULL)
        return bh_p2p_request_create(
            &(struct bh_envelope){comm, buffer, member, tag, BH_MODE_STANDARD}, false);
    transfer = &take()->transfer;
    bh_request_init(&transfer->request, &ops, comm);
    transfer->request.state = BH_REQUEST_COMPLETE;
    transfer->member = member;
    transfer->tag = tag;
    transfer->eager_number = peer->send_queue->eager_sent;
    bh_comm_retain(comm);
    return &transfer->request;
}

struct bh_request *bh_p2p_receive_claimed(const struct bh_buffer *buffer,
                                          struct bh_message *message)
{
    struct bh_status status = bh_message_status(message);
    struct bh_request *request = allocate(
        &(struct bh_envelope){message->comm, *buffer, status.source, status.tag, BH_MODE_RECEIVE});

    bh_progress_check();
    bh_receive_start_claimed(request->transfer, message);
    return request;
}

void bh_p2p_request_fini(void)
{
    for (; free_list.first != NULL; free_list.count--) {
        struct p2p_request *p2p = free_list.first;

        free_list.first = p2p->next_free;
        free(p2p);
    }
}
