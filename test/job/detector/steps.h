/* Steps that the detector's job tests share. All act on test_comm. */
#ifndef BH_TEST_JOB_DETECTOR_STEPS_H
#define BH_TEST_JOB_DETECTOR_STEPS_H

#include "../ulfm/scenario.h"

#include <unistd.h>

/* BULKHEAD_FAILURE_TIMEOUT, as meson.build sets it. */
static const double TIMEOUT = 0.6;

enum {
    MAX_RANKS = 64
};

struct pids {
    int of[MAX_RANKS];
};

static inline struct pids gather_pids(void)
{
    struct pids pids;
    int own = getpid();

    CHECK(test_size <= MAX_RANKS);
    CHECK_OK(MPI_Allgather(&own, 1, MPI_INT, pids.of, 1, MPI_INT, test_comm));
    meet();
    return pids;
}

static inline void check_survivors(int count)
{
    shrink();
    check_usable(test_comm, count);
}

#endif
