/* Which member of the pool gets which rank in a repair. A pure computation, with the same result at
 * every member. */
#ifndef BH_RECOVERY_TEAM_ASSIGNMENT_H
#define BH_RECOVERY_TEAM_ASSIGNMENT_H

#include "runtime/util/util.h"

/* An origin is a rank number of the team at its start. A spare has none. */
enum {
    BH_NO_ORIGIN = -1
};

struct bh_pool_member {
    int origin;
    uint64_t node;
};

struct bh_team_change {
    int added;        /* ranks, which take the lowest origins that are free */
    uint64_t drained; /* a node whose members give up their ranks, or 0 */
};

struct bh_assignment {
    int width;       /* the old ranks and the added ones */
    int *origins;    /* of each of those, ascending */
    int *pool_ranks; /* of each of those, or BH_NO_ORIGIN for a vacancy */
    bool *is_owed;   /* it was added or drained, and has not failed */
    int vacancies, spares;
    int *lost, lost_count; /* the old origins whose process has failed or is drained */
    int failed_count;
    uint64_t drained;
    int *wanted, wanted_count;
};

/* Survivors keep their origins, and the first spares take the vacant ones. */
struct bh_assignment bh_assignment_create(const int *origins, int size,
                                          const struct bh_pool_member *members, int member_count,
                                          const struct bh_team_change *change);

/* Lists the origins to spawn for: the vacancies that are owed, the others if it `respawns`, and
 * BH_NO_ORIGIN until there are that many `spares`. */
void bh_assignment_list_wanted(struct bh_assignment *assignment, bool respawns, int spares);

void bh_assignment_destroy(struct bh_assignment *assignment);

#endif
