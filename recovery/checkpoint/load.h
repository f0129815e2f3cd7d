/* Loading a durable checkpoint as the latest in memory, from which a restore then reads. */
#ifndef BH_RECOVERY_CHECKPOINT_LOAD_H
#define BH_RECOVERY_CHECKPOINT_LOAD_H

#include "recovery/team/team.h"

/* Collective, and ends in a vote, whose result it returns. Takes the newest that is whole; without
 * one, memory stays as it is. */
int bh_checkpoint_load(struct bh_team_state *state, bool *is_loaded);

#endif
