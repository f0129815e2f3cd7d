/* The draining state. A device or a network adapter cannot let go of a buffer at once, so a request
 * that fails with such operations in flight keeps its error, and completes when the last of them
 * has ended. Under the library lock.
 *
 * The time is bounded. The protocol cancels what it can before it begins to drain; an operation
 * that outlasts BH_DRAIN_GRACE is forced; and after the failure timeout this process exits. So no
 * call hangs, and no buffer is touched after its call has returned. */
#ifndef BH_COMM_REQUEST_DRAIN_H
#define BH_COMM_REQUEST_DRAIN_H

#include "comm/request/request.h"

/* Many round trips, and half of the shortest failure timeout. */
#define BH_DRAIN_GRACE (5 * BH_MILLISECOND)

/* One operation in flight. Its protocol owns it, and sets the first three members. */
struct bh_drain {
    const char *what; /* "a copy on the GPU", for the message of the exit */
    /* Returns whether the operation has ended, and may then have freed the drain. */
    bool (*poll)(struct bh_drain *drain);
    /* Optional, and called once: closes an endpoint by force, or invalidates a key. */
    void (*force)(struct bh_drain *drain);

    struct bh_list link;
    struct bh_request *request;
    int64_t since;
};

void bh_drain_init(void);

/* Waits for all operations that drain. */
void bh_drain_fini(void);

/* Keeps the request from completing until the operation has ended. bh_request_end must follow. */
void bh_request_drain(struct bh_request *request, struct bh_drain *drain);

/* Completes the request with `error`: now, or when it has drained. */
static inline void bh_request_end(struct bh_request *request, int error)
{
    if (bh_likely(request->state != BH_REQUEST_DRAINING))
        bh_request_complete(request, error);
    else
        request->status.error = error;
}

#endif
