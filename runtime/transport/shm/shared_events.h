/* The shared event table of an oversubscribed job on one node: a row for each rank, in the segment
 * of rank 0. Waiting ranks read a failure or a revoke from it, so that the detector's flood, which
 * wakes every service thread, can wait until they have recovered. Each change is one instruction,
 * so a rank may die anywhere. Any thread may call these functions, unless noted. */
#ifndef BH_RUNTIME_TRANSPORT_SHM_SHARED_EVENTS_H
#define BH_RUNTIME_TRANSPORT_SHM_SHARED_EVENTS_H

#include "runtime/proc/peer.h"

#include <sched.h>
#include <stdalign.h>

enum {
    BH_SHARED_EVENTS_ROWS = 256
};

struct bh_shared_events {
    atomic_uint changes; /* to `failure` and `revoked`, counted after each */
    struct bh_shared_events_row {
        /* The context that this rank last revoked here, or 0. */
        alignas(BH_CACHE_LINE) _Atomic(uint64_t) revoked;
        atomic_int failure;         /* 1 + the source that detected it, or 0 */
        atomic_int polls;           /* 1 once it has the table, less one for each sleeping thread */
        atomic_bool launcher_knows; /* see struct bh_failure */

        /* For runtime/progress/steal.c. */
        _Atomic(int64_t) polled_at;
        atomic_int yielder;
        cpu_set_t affinity;
    } rows[BH_SHARED_EVENTS_ROWS];
};

/* NULL if this process has none. */
extern struct bh_shared_events *bh_shared_events BH_HIDDEN;

/* Maps it, if the job is of that kind. `on_change` must call bh_shared_events_read. For start-up.
 */
void bh_shared_events_open(void (*on_change)(void));

void bh_shared_events_poll_table(void);

/* For a thread that waits: calls `on_change` if there is something to read. */
static inline void bh_shared_events_poll(void)
{
    if (bh_shared_events != NULL)
        bh_shared_events_poll_table();
}

/* A thread counts itself, and polls once more, before it sleeps. */
void bh_shared_events_count_sleepers(int change);

/* Declares the failures that are new to this process, and calls `on_revoke` for each such revoke.
 * One thread at a time. */
void bh_shared_events_read(void (*on_revoke)(int rank, uint64_t context));

enum bh_sharing {
    BH_SHARED_FIRST,  /* every living rank will read it when it next waits */
    BH_SHARED_BEFORE, /* it was there, and whoever put it there has seen to the rest */
    BH_NOT_SHARED     /* some rank must be told otherwise */
};

/* Enters the whole failure log. */
enum bh_sharing bh_shared_events_add_failures(void);

/* After the failures. Replaces this rank's last revoke, which some may not have read.
 */
enum bh_sharing bh_shared_events_add_revoke(uint64_t context);

#endif
