/* A team whose ranks each protect one private buffer. */
#ifndef BH_TEST_JOB_RECOVERY_FIXTURE_H
#define BH_TEST_JOB_RECOVERY_FIXTURE_H

#include "check.h"

#include <bulkhead.h>
#include <string.h>

enum {
    BYTES = 100000,
    PRIVATE = 7,
    SHARED = 8
};

static bulkhead_team *team;
static unsigned char own[BYTES];

/* False for a spare that was never needed. */
static inline bool start(struct bulkhead_options options)
{
    CHECK_OK(bulkhead_start(test_comm, &options, &team));
    if (team != NULL)
        CHECK_OK(bulkhead_protect(team, PRIVATE, own, sizeof own));
    return team != NULL;
}

static inline void save_generation(int generation)
{
    test_fill(own, sizeof own, 100 * generation + team->origin);
    CHECK_OK(bulkhead_save(team));
    memset(own, 0, sizeof own);
}

static inline void restore_generation(int generation)
{
    int found;

    CHECK_OK(bulkhead_restore(team, &found));
    CHECK(found);
    CHECK_PATTERN(own, sizeof own, 100 * generation + team->origin);
}

/* The ranks whose origins are set in the mask die; the others find out. */
static inline void lose(unsigned failing)
{
    if ((failing >> team->origin & 1) != 0)
        test_die();
    CHECK_CLASS(bulkhead_commit(team, true), MPIX_ERR_PROC_FAILED);
}

#endif
