/* Where each rank of the first job runs, from bh_options and the allocation. Main thread. Errors
 * are usage errors, and exit. */
#ifndef BH_CLI_RUN_CONFIG_PLACEMENT_H
#define BH_CLI_RUN_CONFIG_PLACEMENT_H

#include "cli/run/config/allocation.h"

struct bh_rank_placement {
    int host, app;
    int local_rank;
    const char *cpu_list; /* see cli/run/process/binding.h; NULL: the policy decides */
};

struct bh_placement {
    struct bh_allocation allocation;
    struct bh_hosts hosts; /* at least one */
    bool is_in_allocation; /* all of them are */
    int size, universe_size;
    struct bh_rank_placement *ranks;
    char **cpu_lists; /* of the rank file */
};

extern struct bh_placement bh_placement;

/* Fills in the hosts. If none is named, this one is used, with that many slots. */
void bh_placement_choose_hosts(int local_slots);

/* Whether `objects` must be set in each host before the next step. */
bool bh_placement_needs_objects(void);

/* Fills in the rest, and the count of each application that has none. */
void bh_placement_map(void);

/* The list that the options give to that rank of a host, or NULL. */
const char *bh_placement_cpu_list(int local_rank);

#endif
