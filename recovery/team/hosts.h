/* The host for each new process. A pure computation. */
#ifndef BH_RECOVERY_TEAM_HOSTS_H
#define BH_RECOVERY_TEAM_HOSTS_H

#include "recovery/team/launch.h"

struct bh_host_chooser {
    const struct bh_launch_record *members; /* those alive, the caller first */
    int member_count;
    const struct bh_launch_record *originals; /* by origin; zeroed where unknown */
    int original_count;
    const char *requested; /* hosts between commas, or empty */
    uint64_t drained;
    bool is_retry;
    bool needs_member; /* the host must have a living member */

    struct bh_known_host *hosts;
    int host_count;
    const char *next_requested;
};

struct bh_host_choice {
    char host[HOST_NAME_MAX + 1];            /* empty: the job has only the caller's */
    int pid;                                 /* of a living member there, or 0 */
    const struct bh_launch_record *original; /* if that ran there */
};

void bh_host_chooser_init(struct bh_host_chooser *chooser);
void bh_host_chooser_fini(struct bh_host_chooser *chooser);

/* A requested host, else the original's, unless that seems gone or keeps failing; else the one with
 * the fewest processes among those that do neither. */
struct bh_host_choice bh_spawn_host_choose(struct bh_host_chooser *chooser, int origin);

#endif
