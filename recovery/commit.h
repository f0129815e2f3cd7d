/* What follows the start of a team, and each repair. */
#ifndef BH_RECOVERY_COMMIT_H
#define BH_RECOVERY_COMMIT_H

#include "recovery/team/team.h"

/* Collective. Renews the copies of the checkpoint. A failure leaves the team in need of a repair,
 * as one just afterwards would. */
void bh_recovery_resume(struct bh_team_state *state);

#endif
