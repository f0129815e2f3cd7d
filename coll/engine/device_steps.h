/* The steps of a schedule on buffers that may be in device memory. Private to coll/engine; under
 * the library lock, and only if bh_gpu_is_possible().
 *
 * A local step on a device is one launch, whose event progress polls. A small receive that reduces
 * also writes its result to pinned memory, in the same launch, and the sends that follow take it
 * from there: receive, reduce and send are fused. */
#ifndef BH_COLL_ENGINE_DEVICE_STEPS_H
#define BH_COLL_ENGINE_DEVICE_STEPS_H

#include "coll/engine/schedule.h"
#include "comm/p2p/transfer.h"

/* As bh_schedule_fail, with the outcome of a step; any but a failure or a revoke is a device's. */
static inline void bh_schedule_fail_in_step(struct bh_schedule *schedule, int error)
{
    schedule->has_device_error |=
        error != MPI_SUCCESS && !bh_error_is_fault(error) && schedule->error == MPI_SUCCESS;
    bh_schedule_fail(schedule, error);
}

/* As bh_step_execute, for a local step or a wait for the default stream. */
bool bh_device_step_execute(struct bh_schedule *schedule, const struct bh_step *step);

/* Before the start of each receive. */
void bh_device_step_receive(struct bh_schedule *schedule, const struct bh_step *step,
                            struct bh_transfer *transfer);

/* For a schedule with `device`: moves the buffer of a send to the pinned copy, if that holds it. */
bool bh_device_step_use_copy(const struct bh_schedule *schedule, struct bh_buffer *buffer);

/* For a schedule with `device`, when a run has no subrequest left. */
void bh_device_steps_end(struct bh_schedule *schedule);

void bh_device_steps_fini(void);

#endif
