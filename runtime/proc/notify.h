/* Notifications to `bulkhead run`, which needs them for a truthful exit status. Under any other
 * launcher these do nothing. Any thread may call them; each has reached the launcher's socket when
 * it returns, and none waits for the launcher to read it. */
#ifndef BH_RUNTIME_PROC_NOTIFY_H
#define BH_RUNTIME_PROC_NOTIFY_H

#include "runtime/proc/peer.h"

/* MPI_Init has begun in the process `self`. */
void bh_notify_started(bh_peer_id self);

void bh_notify_finalized(void);
void bh_notify_abort(int status);

/* The application has handled the failure of `failed`. */
void bh_notify_handled(bh_peer_id failed);

/* The failure of `failed` met a fatal error handler. Called before bh_notify_abort, it makes that
 * process's exit status the job's. */
void bh_notify_fatal_failure(bh_peer_id failed);

/* `evicted`, which may be this process, is out of the job although it may still run. The launcher
 * logs that, with `reason`, and kills it. */
void bh_notify_evicted(bh_peer_id evicted, const char *reason);

/* Also in a signal handler. False if there is no launcher, or it has no room. */
bool bh_notify_crash(const void *record, size_t size);

/* One thread at a time. Events have a connection of their own, and are dropped when that is full.
 */
void bh_notify_events(uint16_t salt, const void *events, size_t size);
void bh_notify_events_end(void);

/* Whether `bulkhead run` has started this process through a proxy, as it does on several hosts. */
bool bh_notify_has_proxy(void);

/* Sends BH_NOTIFY_SPAWN. Returns a non-blocking socket for the answers, which the caller closes, or
 * -1 with errno. */
int bh_notify_spawn(const void *records, size_t size);

#endif
