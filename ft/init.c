#include "ft/init.h"

#include "ft/agree/agree.h"
#include "ft/detector/driver.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"

void bh_ft_init(void)
{
    bh_ft_detector_init();
    bh_agree_init();
}

void bh_ft_fini(void)
{
    bh_ft_detector_fini();
    bh_agree_fini();
}

void bh_ft_finalize(void)
{
    bh_job.phase = BH_JOB_FINALIZE;
    bh_agree_finalize_barrier();
    bh_failure_confirm_handled();
    bh_notify_finalized();
    bh_ft_detector_finalize();
}
