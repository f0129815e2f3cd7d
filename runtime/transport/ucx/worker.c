#include "runtime/transport/ucx/worker.h"

#include "runtime/control/connection.h"
#include "runtime/control/service.h"
#include "runtime/proc/wakeup.h"

#include <poll.h>

/* Between polls of a device that has no events: about what a wake-up costs anyway. */
static const int64_t POLLING_PERIOD = 100 * BH_MICROSECOND;

static void on_event(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *argument BH_UNUSED)
{
    bh_doorbell_ring(bh_own_doorbell);
}

ucs_status_t bh_ucx_worker_open(struct bh_ucx_worker *worker, ucp_context_h context,
                                bool lacks_events)
{
    const ucp_worker_params_t threading = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                           .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h handle;
    ucs_status_t status = bh_ucx.ucp_worker_create(context, &threading, &handle);

    if (status != UCS_OK)
        return status;
    status = bh_ucx.ucp_worker_get_efd(handle, &worker->event_fd);
    if (status != UCS_OK) {
        bh_ucx.ucp_worker_destroy(handle);
        return status;
    }
    worker->handle = handle;
    worker->lacks_events = lacks_events;
    worker->wake_event = event_new(bh_service_base(), worker->event_fd, EV_READ, on_event, NULL);
    bh_connection_require(worker->wake_event != NULL);
    return UCS_OK;
}

void bh_ucx_worker_close(struct bh_ucx_worker *worker)
{
    if (worker->handle == NULL)
        return;
    event_free(worker->wake_event);
    bh_ucx.ucp_worker_destroy(worker->handle);
    worker->handle = NULL;
}

/* The descriptor stays readable after UCX's signals to itself, until it is armed. */
bool bh_ucx_worker_has_events(struct bh_ucx_worker *worker)
{
    return bh_ucx.ucp_worker_arm(worker->handle) != UCS_OK ||
           poll(&(struct pollfd){worker->event_fd, POLLIN}, 1, 0) > 0;
}

bool bh_ucx_worker_arm(struct bh_ucx_worker *worker, int64_t limit)
{
    struct timeval timeout;

    if (worker->lacks_events && (limit < 0 || limit > POLLING_PERIOD))
        limit = POLLING_PERIOD;
    timeout = bh_timeval(limit);
    return bh_ucx.ucp_worker_arm(worker->handle) == UCS_OK &&
           event_add(worker->wake_event, limit >= 0 ? &timeout : NULL) == 0;
}

ucs_status_t bh_ucx_connect(struct bh_ucx_worker *worker, const void *address,
                            ucp_err_handler_t on_error, ucp_ep_h *ep)
{
    const ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                        .address = address,
                                        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                        .err_handler = on_error};
    ucs_status_t status = bh_ucx.ucp_ep_create(worker->handle, &parameters, ep);

    if (status != UCS_OK)
        *ep = NULL;
    return status;
}

void bh_ucx_disconnect(ucp_ep_h *ep)
{
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucp_ep_h handle = *ep;
    ucs_status_ptr_t request;

    if (handle == NULL)
        return;
    *ep = NULL;
    request = bh_ucx.ucp_ep_close_nbx(handle, &force);
    if (UCS_PTR_IS_PTR(request))
        bh_ucx.ucp_request_free(request);
}
