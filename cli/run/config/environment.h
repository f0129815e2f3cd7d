/* Which variables a rank gets from the launcher. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_ENVIRONMENT_H
#define BH_CLI_RUN_CONFIG_ENVIRONMENT_H

#include "cli/run/config/options.h"

/* Those of the launcher that the options let through, and the application's own. On another host
 * they add to what is set there. The caller frees the result. */
char **bh_environment_of(const struct bh_app *app, bool is_remote);

/* Whether the options hold back any of the launcher's variables from some application. */
bool bh_environment_is_restricted(void);

/* A rank's place in its job and on its host. */
struct bh_rank_numbers {
    int32_t rank, size, local_rank;
    int32_t local_size;         /* of the first job; a spawned rank may lie beyond */
    int32_t app, universe_size; /* -1: PMIx knows */
};

/* Sets the variables that tell wrapper scripts these numbers, under the names of all launchers.
 * Those of Bulkhead's that are in `chosen` stay: a replacement takes its original's. */
void bh_environment_add_numbers(char ***environment, const struct bh_rank_numbers *numbers,
                                char *const *chosen);

#endif
