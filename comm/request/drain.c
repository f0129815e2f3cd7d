#include "comm/request/drain.h"

#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <sched.h>

static struct {
    struct bh_list operations;
    struct bh_poller poller; /* registered while there are any */
} draining;

static void enforce_deadline(struct bh_drain *drain, int64_t elapsed)
{
    void (*force)(struct bh_drain *) = drain->force;

    if (force != NULL && elapsed >= BH_DRAIN_GRACE) {
        bh_trace(BH_LOG_P2P, "request %x is forced to drain", (intptr_t)drain->request);
        drain->force = NULL;
        force(drain);
    } else if (bh_settings.failure_timeout != 0 && elapsed >= bh_settings.failure_timeout) {
        bh_die("rank %d stops: %s has not ended %gs after its request failed, and could still "
               "touch the buffer; if it was only slow, raise BULKHEAD_FAILURE_TIMEOUT",
               bh_self->rank, drain->what, (double)bh_settings.failure_timeout / BH_SECOND);
    }
}

static bool poll_operations(struct bh_poller *poller)
{
    /* Read first, so that a pause of this process after a poll does not count against it. */
    int64_t now = bh_now();
    struct bh_list unvisited;
    struct bh_list *link;
    bool any = false;

    bh_list_init(&unvisited);
    bh_list_append_all(&unvisited, &draining.operations);
    while ((link = bh_list_pop(&unvisited)) != NULL) {
        struct bh_drain *drain = bh_container_of(link, struct bh_drain, link);
        struct bh_request *request = drain->request;

        if (!drain->poll(drain)) {
            bh_list_append(&draining.operations, link);
            enforce_deadline(drain, now - drain->since);
            continue;
        }
        any = true;
        if (--request->in_flight == 0) {
            bh_trace(BH_LOG_P2P, "request %x has drained, with error %d", (intptr_t)request,
                     request->status.error);
            bh_request_complete(request, request->status.error);
        }
    }
    if (bh_list_is_empty(&draining.operations))
        bh_list_remove(&poller->link);
    return any;
}

void bh_request_drain(struct bh_request *request, struct bh_drain *drain)
{
    bh_assert_locked();
    bh_assert(bh_request_is_pending(request));
    bh_trace(BH_LOG_P2P, "request %x drains", (intptr_t)request);
    request->in_flight = request->state == BH_REQUEST_DRAINING ? request->in_flight + 1 : 1;
    request->state = BH_REQUEST_DRAINING;
    drain->request = request;
    drain->since = bh_now();
    bh_list_append(&draining.operations, &drain->link);
    if (bh_list_is_empty(&draining.poller.link))
        bh_poller_add(&draining.poller);
}

void bh_drain_init(void)
{
    bh_list_init(&draining.operations);
    bh_list_init(&draining.poller.link);
    draining.poller.poll = poll_operations;
}

void bh_drain_fini(void)
{
    /* Not through progress, which could start more work. */
    while (!bh_list_is_empty(&draining.operations))
        if (!poll_operations(&draining.poller))
            sched_yield();
}
