/* Start-up and shut-down of runtime/. Once in a process, since leaving a job cannot be undone. */
#ifndef BH_RUNTIME_INIT_H
#define BH_RUNTIME_INIT_H

#include "runtime/control/control.h"
#include "runtime/transport/frame.h"

struct bh_runtime_callbacks {
    /* Under the library lock. */
    bh_frame_handler *receive;
    /* Under the library lock, when the data connection to a peer is past repair. That is no proof
     * of a failure; but until one of the two is evicted, their traffic stands still. */
    void (*transport_error)(struct bh_peer *peer);
    /* On the service thread. A lack of descriptors or memory here is never a loss. */
    void (*control_loss)(struct bh_peer *peer, enum bh_control_loss loss);
};

/* Joins the job: starts the service thread, the control listener and the transports, and fills the
 * peer table. Ranks that failed meanwhile are in the failure log. */
int bh_runtime_init(const struct bh_runtime_callbacks *callbacks);

/* After bh_control_start. Tries UCX with a few other ranks, and falls back to TCP if it must. */
int bh_runtime_prove_paths(void);

/* Closes the transports and connections, and stops the service thread. No callback runs after it.
 */
void bh_runtime_leave(void);

void bh_runtime_fini(void);

#endif
