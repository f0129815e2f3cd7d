/* This process's place in its team, for reports. Of several teams, the one that has changed last.
 * Any thread. */
#ifndef BH_RAS_AGENT_TEAM_H
#define BH_RAS_AGENT_TEAM_H

#include "ras/model/team.h"

#include <event2/buffer.h>

/* Also records the event of a crash loop. */
void bh_ras_team_publish(const struct bh_ras_team *team);

/* Adds a TEAM record, if there is a team. */
void bh_ras_team_put(struct evbuffer *out);

#endif
