/* An operator's request to a team, from the status socket until the team's next save. A process
 * holds one at a time. Any thread. */
#ifndef BH_RAS_SERVER_REQUEST_H
#define BH_RAS_SERVER_REQUEST_H

#include "runtime/util/util.h"

#define BH_RAS_NO_TEAM "it is in no team of bulkhead.h"

enum {
    BH_MAX_GROWTH = 65536
};

/* Sent as bytes. */
struct bh_team_request {
    int ranks, spares; /* to add */
    bool is_drain;
    char hosts[512]; /* between commas: for the new processes, or the one to drain */
};

/* Counts the teams in which this process has a rank. */
void bh_ras_request_add_teams(int change);

/* Why a team cannot take more ranks, or NULL. The text must last. */
void bh_ras_request_forbid_growth(const char *reason);

/* Returns why it is refused, or NULL. */
const char *bh_ras_request_post(const struct bh_team_request *request);

bool bh_ras_request_is_waiting(void);

/* Zeroes `request` if there is none. */
void bh_ras_request_take(struct bh_team_request *request);

#endif
