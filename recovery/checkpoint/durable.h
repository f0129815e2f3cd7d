/* Which checkpoints of a team go to disk, and when they are committed there. Without a directory
 * for checkpoints these calls do nothing. */
#ifndef BH_RECOVERY_CHECKPOINT_DURABLE_H
#define BH_RECOVERY_CHECKPOINT_DURABLE_H

#include "recovery/checkpoint/checkpoint.h"
#include "recovery/team/team.h"

/* What becomes of a save. Equal at all ranks. */
struct bh_durable_plan {
    bool is_written;
    bool is_urgent;  /* the team stops, so the save waits for the commit */
    int exit_signal; /* not 0: the application does not know of the stop, so the save ends the job
                      */
    int64_t serial;
};

static inline bool bh_team_is_durable(const struct bh_team_state *state)
{
    return state->config.disk.directory[0] != '\0';
}

/* Collective, and returns a fault. */
int bh_durable_plan(struct bh_team_state *state, struct bh_durable_plan *plan);

/* Starts to write this rank's part of a checkpoint, which is packed. */
void bh_durable_write(struct bh_team_state *state, const struct bh_checkpoint *checkpoint,
                      const struct bh_durable_plan *plan);

/* Collective, and returns a fault. Waits until the latest write is committed, or has failed. */
int bh_durable_flush(struct bh_team_state *state);

/* How long a write takes. */
int64_t bh_durable_cost(const struct bh_store *store);

/* The same in two steps, around the team's shut-down. The second also frees its state. */
void bh_durable_await_own_file(struct bh_store *store);
void bh_durable_fini(struct bh_store *store);

/* Young's and Daly's optimum for writes of that `cost`, after `failures` in `runtime`. */
int64_t bh_durable_interval(int64_t cost, int64_t runtime, int64_t failures);

#endif
