/* The failure log: every process failure known here, in order of discovery. It is append-only, and
 * any thread may declare and read. The lock holder processes an entry during progress, after it has
 * received what the failed process had already sent, so its view trails the log. */
#ifndef BH_RUNTIME_PROC_FAILURE_H
#define BH_RUNTIME_PROC_FAILURE_H

#include "runtime/proc/peer.h"

/* For this long after a death the survivors need their cores, so work that can wait does. */
#define BH_RECOVERY_TIME (5 * BH_MILLISECOND)

/* How the failure was first detected, by any process. */
enum bh_detection_source {
    BH_DETECTED_BY_LIVENESS,   /* the kernel released its liveness futex */
    BH_DETECTED_BY_CONNECTION, /* its control connection was closed or refused by its kernel */
    BH_DETECTED_BY_TRANSPORT,  /* its shared segment is gone */
    BH_DETECTED_BY_LAUNCHER,   /* a PMIx event */
    BH_DETECTED_BY_FENCING,    /* it fell silent, and a neighbor on its node killed it */
    BH_DETECTED_BY_SILENCE,    /* it fell silent, and a quorum evicted it; it may still run */
    BH_DETECTED_INDIRECTLY,    /* a peer's agreement or collective named it, but not the source */
    BH_DETECTION_SOURCES
};

struct bh_failure {
    struct bh_peer *peer;
    _Atomic(enum bh_detection_source) detected_by; /* any other replaces an indirect one */
    int64_t wall_time;
    atomic_bool handled; /* returned to the application as an error, acknowledged or shrunk away */
    /* NULL, or shared with other ranks: one of them has told the launcher that it is handled. */
    atomic_bool *_Atomic launcher_knows;
};

/* Appends the failure unless it is logged or the peer has finalized; returns whether it did. The
 * peer must not be this process. Wakes the lock holder and calls the listeners. */
bool bh_failure_declare(struct bh_peer *peer, enum bh_detection_source detected_by);

int bh_failure_count(void);
const struct bh_failure *bh_failure_at(int index);

/* `listener` runs on the declaring thread, whichever that is, for each entry added from now on.
 * It must only wake its own thread, which then reads the log. Register during start-up. */
void bh_failure_listen(void (*listener)(void));

/* Notes that the application has handled the failure, and notifies the launcher once. */
void bh_failure_mark_handled(const struct bh_peer *peer);

/* Before a rank finalizes: the launcher may have ignored the rank that told it, as evicted. */
void bh_failure_confirm_handled(void);

/* The rest is under the library lock. */

/* The number of processed entries: those whose peer has `failed` set. */
extern int bh_failures_processed BH_HIDDEN;

/* `hook` runs for each entry as it is processed, in the order of registration. A layer that
 * starts again may register the same hook again, which changes nothing. */
void bh_failure_on_processed(void (*hook)(struct bh_peer *peer));

/* For bh_progress_failures. */
void bh_failure_run_hooks(struct bh_peer *peer);

#endif
