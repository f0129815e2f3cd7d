/* A UCX worker, and the event through which the service thread wakes a sleeper for it. Under the
 * library lock. */
#ifndef BH_RUNTIME_TRANSPORT_UCX_WORKER_H
#define BH_RUNTIME_TRANSPORT_UCX_WORKER_H

#include "runtime/transport/ucx/loader.h"

struct bh_ucx_worker {
    ucp_worker_h handle; /* NULL unless it is open */
    int event_fd;
    struct event *wake_event;
    bool lacks_events;
};

ucs_status_t bh_ucx_worker_open(struct bh_ucx_worker *worker, ucp_context_h context,
                                bool lacks_events);
void bh_ucx_worker_close(struct bh_ucx_worker *worker);

/* Whether progress has anything to handle. */
bool bh_ucx_worker_has_events(struct bh_ucx_worker *worker);

/* Has the doorbell ring at its next event, or after `limit` unless that is negative. False if an
 * event is pending. */
bool bh_ucx_worker_arm(struct bh_ucx_worker *worker, int64_t limit);

/* An endpoint in peer error-handling mode. */
ucs_status_t bh_ucx_connect(struct bh_ucx_worker *worker, const void *address,
                            ucp_err_handler_t on_error, ucp_ep_h *ep);

/* By force, which ends its requests. Harmless if `*ep` is NULL, as it is afterwards. */
void bh_ucx_disconnect(ucp_ep_h *ep);

#endif
