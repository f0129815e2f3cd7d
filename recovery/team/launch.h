/* How this process was started, so that a replacement can be started alike. One thread at a time.
 */
#ifndef BH_RECOVERY_TEAM_LAUNCH_H
#define BH_RECOVERY_TEAM_LAUNCH_H

#include "runtime/util/util.h"

#include <limits.h>

/* What sets one rank apart from the others. Sent as bytes. */
struct bh_launch_record {
    uint64_t node;
    int32_t pid;
    int32_t failures; /* of this rank on this node; the team counts them */
    char host[HOST_NAME_MAX + 1];
    bool is_away;        /* the rank now runs on another node */
    char cpus[62];       /* as a list of ranges; empty if that is longer */
    char variables[240]; /* a NAME=value on each line */
};

struct bh_launch_record bh_launch_own_record(void);

/* Ends with NULL. */
char *const *bh_launch_arguments(void);

/* After bh_launch_is_rebuilt: what starts another such process, through the wrapper if there was
 * one. `executable` takes the place of the program's file unless it is NULL; if it cannot, the
 * result is NULL. The caller frees the array alone. */
const char **bh_launch_command(const char *executable);

/* The one that the program started in, or NULL. */
const char *bh_launch_directory(void);

/* Whether the executable's file is no longer the one that runs here. */
bool bh_launch_is_rebuilt(void);

#endif
