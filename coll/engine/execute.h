/* The execution of steps, which blocking and stored schedules share. Private to coll/engine.
 * Under the library lock. */
#ifndef BH_COLL_ENGINE_EXECUTE_H
#define BH_COLL_ENGINE_EXECUTE_H

#include "coll/engine/schedule.h"
#include "coll/stats.h"
#include "ft/agree/uniform.h"

void bh_schedule_init(struct bh_schedule *schedule, struct bh_comm *comm, struct bh_op *op,
                      struct bh_step_list *stored_steps);

/* Starts a run; `error` is the result of beginning its scope. */
static inline void bh_schedule_begin(struct bh_schedule *schedule, int error)
{
    schedule->error = error;
    schedule->begun = error == MPI_SUCCESS;
    schedule->truncated = schedule->is_draining = schedule->has_device_error = false;
}

static inline void bh_schedule_reserve_outcome(struct bh_schedule *schedule, bool is_constructor)
{
    struct bh_comm *comm = schedule->comm;

    schedule->uniform = NULL;
    if (bh_unlikely(comm->layers[BH_LAYER_UNIFORM] != NULL))
        schedule->uniform = bh_uniform_reserve(comm, is_constructor);
}

/* Returns false if the schedule must first wait for its request. */
bool bh_step_execute(struct bh_schedule *schedule, const struct bh_step *step);

/* Abandons the subrequests of a run that has failed. Returns false if the schedule must first wait
 * for its request, while they drain. */
bool bh_schedule_abandon(struct bh_schedule *schedule) BH_COLD;

void bh_schedule_describe(const struct bh_schedule *schedule,
                          struct bh_wait_description *description);

/* Ends a run that has no subrequest left. The outcome is that of the schedule request, which stays
 * active while the members agree on a uniform outcome. */
void bh_schedule_end(struct bh_schedule *schedule);

#endif
