/* Spawns under `bulkhead run` on several hosts. The request goes through this rank's proxy to the
 * launcher, which starts the new job as it did the first. So it needs no PMIx server, and works
 * after a node has crashed and inside Slurm. Under the library lock. */
#ifndef BH_DPM_PROXY_SPAWN_H
#define BH_DPM_PROXY_SPAWN_H

#include "runtime/util/util.h"

#include <pmix.h>

/* `initial_errhandler` may be NULL. On success `watch` gets a socket for the calls below, which
 * the caller closes. */
int bh_proxy_spawn(const pmix_app_t *apps, size_t count, const char *initial_errhandler,
                   int *watch);

/* The launcher's answer, once. Without `may_wait` it is MPI_ERR_PENDING until that has come. */
int bh_proxy_spawn_answer(int watch, bool may_wait, uint32_t *job);

/* After that: whether all processes of that job have ended. False for a `watch` of -1. */
bool bh_proxy_spawn_has_ended(int watch);

#endif
