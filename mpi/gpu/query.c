/* Whether buffers may be in device memory. */
#include "gpu/presence.h"
#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <mpi.h>

/* Applications ask before MPI_Init too, which will report a bad setting. */
static int query_cuda_support(void)
{
    if (bh_job.phase == BH_JOB_UNINITIALIZED)
        bh_settings_load();
    return bh_gpu_is_enabled();
}

#include "mpi/gpu/query.inc"
