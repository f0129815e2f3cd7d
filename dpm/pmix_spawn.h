/* Asks the launcher, through PMIx, to start another job. Under the library lock. */
#ifndef BH_DPM_PMIX_SPAWN_H
#define BH_DPM_PMIX_SPAWN_H

#include "runtime/util/util.h"

/* All but `command` and `size` may be NULL. */
struct bh_spawn_app {
    const char *command;
    char *const *arguments; /* without the command; ends with NULL */
    int size;
    const char *directory;   /* default: this process's */
    const char *path;        /* directories, between colons, in which to look for the command */
    const char *host;        /* left to the launcher */
    const char *environment; /* NAME=value lines */
    const char *initial_errhandler;
};

/* The new processes get this one's settings, and `parent` as BULKHEAD_PARENT. Under a proxy
 * `watch` is set, as by bh_proxy_spawn, and `job` is still to come. */
int bh_pmix_spawn(const struct bh_spawn_app *specs, int count, const char *parent, uint32_t *job,
                  int *watch);

#endif
