/* What a rank of a team of bulkhead.h says of it; also a record of the wire form. Any thread. */
#ifndef BH_RAS_MODEL_TEAM_H
#define BH_RAS_MODEL_TEAM_H

#include "runtime/util/util.h"

enum {
    /* Failures without progress in between. One is bad luck, and two may have one cause. */
    BH_RAS_CRASH_LOOP = 3
};

struct bh_ras_team {
    int64_t
        saved_at;   /* the wall time of the latest checkpoint that this process has part in, or 0 */
    int32_t origin; /* of this rank; negative for a spare */
    int32_t size;   /* 0: it is in no team */
    int32_t spares, repairs;
    int32_t crashes;     /* repairs after a failure since the team last made progress */
    int32_t lost_origin; /* the first that the latest repair found dead; or negative */
};

#endif
