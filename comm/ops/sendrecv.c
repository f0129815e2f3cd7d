/* A send and a receive as one request. Declared in comm/ops/p2p_request.h. */
#include "comm/device/view.h"
#include "comm/ops/p2p_request.h"
#include "comm/ops/wait.h"
#include "comm/p2p/gpu_order.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>

struct sendrecv {
    struct bh_request request;
    struct bh_transfer send, receive;
    int unfinished;
    void *copy; /* of what is sent, when the receive replaces it */
};

static void finish_part(struct sendrecv *sendrecv, struct bh_transfer *other)
{
    struct bh_transfer *decisive = &sendrecv->receive;

    /* The request stands for the part that is still pending, and in the end for the failed one. */
    sendrecv->request.transfer = other;
    if (--sendrecv->unfinished > 0)
        return;
    if (decisive->request.status.error == MPI_SUCCESS ||
        sendrecv->send.request.status.error == MPIX_ERR_REVOKED)
        decisive = &sendrecv->send;
    sendrecv->request.transfer = decisive;
    sendrecv->request.status = sendrecv->receive.request.status;
    bh_request_complete(&sendrecv->request, decisive->request.status.error);
}

static void on_sent(struct bh_request *request)
{
    struct sendrecv *sendrecv = bh_container_of(request, struct sendrecv, send.request);

    finish_part(sendrecv, &sendrecv->receive);
}

static void on_received(struct bh_request *request)
{
    struct sendrecv *sendrecv = bh_container_of(request, struct sendrecv, receive.request);

    finish_part(sendrecv, &sendrecv->send);
}

static int begin(struct sendrecv *sendrecv, const struct bh_request_ops *ops,
                 const struct bh_envelope *send, const struct bh_envelope *receive, bool replace)
{
    struct bh_buffer sent = send->buffer;
    size_t size = bh_buffer_size(&sent);

    sendrecv->copy = NULL;
    if (replace && size > 0 && send->member != MPI_PROC_NULL && receive->member != MPI_PROC_NULL) {
        int error = bh_device_await(&send->buffer, send->comm);

        if (error != MPI_SUCCESS)
            return error;
        sendrecv->copy = malloc(size);
        if (sendrecv->copy == NULL)
            return bh_error(MPI_ERR_NO_MEM, "cannot allocate %zu bytes for a copy of buf: %s", size,
                            bh_explain_errno(ENOMEM));
        sent = bh_buffer_of_bytes(sendrecv->copy, size);
        error = bh_buffer_copy_anywhere(&sent, &send->buffer, size);
        if (error != MPI_SUCCESS) {
            free(sendrecv->copy);
            return error;
        }
    }
    bh_request_init(&sendrecv->request, ops, send->comm);
    bh_transfer_init(&sendrecv->send, send->comm, &sent, send->member, send->tag);
    bh_transfer_init(&sendrecv->receive, send->comm, &receive->buffer, receive->member,
                     receive->tag);
    sendrecv->request.transfer = &sendrecv->receive;
    sendrecv->send.request.on_complete = on_sent;
    sendrecv->receive.request.on_complete = on_received;
    sendrecv->send.is_attended = ops == NULL;
    sendrecv->send.is_busy = true;
    sendrecv->unfinished = 2;
    bh_datatype_retain(sent.type);
    bh_datatype_retain(receive->buffer.type);
    bh_progress_check();
    bh_send_start(&sendrecv->send);
    bh_receive_start(&sendrecv->receive);
    return MPI_SUCCESS;
}

static void end(struct sendrecv *sendrecv)
{
    bh_datatype_release(sendrecv->send.buffer.type);
    bh_datatype_release(sendrecv->receive.buffer.type);
    free(sendrecv->copy);
}

int bh_sendrecv_run(const struct bh_envelope *send, const struct bh_envelope *receive, bool replace,
                    MPI_Status *status)
{
    struct sendrecv sendrecv;
    int error;

    bh_progress_check();
    if (bh_send_try(send->comm, &send->buffer, send->member, send->tag, NULL) != NULL)
        return bh_p2p_run(receive, status);
    error = begin(&sendrecv, NULL, send, receive, replace);
    if (error != MPI_SUCCESS)
        return error;
    error = bh_request_wait(&sendrecv.request);
    bh_status_export(&sendrecv.request.status, status);
    end(&sendrecv);
    return error;
}

static void destroy(struct bh_request *request)
{
    struct sendrecv *sendrecv = bh_container_of(request, struct sendrecv, request);

    end(sendrecv);
    bh_comm_release(request->comm);
    free(sendrecv);
}

static int cancel(struct bh_request *request)
{
    struct sendrecv *sendrecv = bh_container_of(request, struct sendrecv, request);

    bh_transfer_cancel(&sendrecv->receive);
    /* The status is that of the receive. */
    if (sendrecv->receive.request.status.cancelled)
        bh_transfer_cancel(&sendrecv->send);
    return MPI_SUCCESS;
}

int bh_sendrecv_create(const struct bh_envelope *send, const struct bh_envelope *receive,
                       bool replace, struct bh_request **request)
{
    static const struct bh_request_ops ops = {.destroy = destroy, .cancel = cancel};
    struct sendrecv *sendrecv = bh_alloc(sizeof *sendrecv);
    int error = begin(sendrecv, &ops, send, receive, replace);

    if (error != MPI_SUCCESS) {
        free(sendrecv);
        return error;
    }
    bh_comm_retain(send->comm);
    *request = &sendrecv->request;
    return MPI_SUCCESS;
}
