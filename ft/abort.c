#include "ft/abort.h"

#include "ft/detector/driver.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/util/worker.h"

static atomic_int failures_before;

int bh_abort_prior_failures(void)
{
    return failures_before;
}

void bh_abort(int status)
{
    int failures = bh_failure_count(), phase = atomic_exchange(&bh_job.phase, BH_JOB_ABORT);
    bool in_job = phase != BH_JOB_FINALIZED;

    if (phase != BH_JOB_ABORT)
        failures_before = failures;
    bh_notify_abort(status);
    if (in_job)
        bh_ft_broadcast_abort(status);
    bh_exit(status);
}
