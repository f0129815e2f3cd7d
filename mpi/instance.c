#include "mpi/instance.h"

#include "coll/init.h"
#include "coll/stream/enqueue.h"
#include "comm/init.h"
#include "comm/p2p/protocol.h"
#include "dpm/init.h"
#include "dpm/spawn.h"
#include "ft/detector/driver.h"
#include "ft/init.h"
#include "gpu/gpu.h"
#include "ras/init.h"
#include "rma/init.h"
#include "runtime/init.h"
#include "runtime/proc/job.h"
#include "runtime/progress/thread.h"
#include "runtime/util/assert.h"
#include "runtime/util/settings.h"
#include "runtime/util/worker.h"

#include <stdlib.h>

struct stage {
    int (*try_init)(void); /* in place of `init`, if it can fail */
    void (*init)(void);
    void (*fini)(void);
};

int bh_instance_references;

static void init_gpu(void)
{
    if (bh_gpu_is_possible())
        bh_gpu_init();
}

static void fini_gpu(void)
{
    if (BH_CUDA)
        bh_gpu_fini();
}

static int init_runtime(void)
{
    static const struct bh_runtime_callbacks callbacks = {
        bh_p2p_on_frame, bh_ft_detector_on_transport_error, bh_ft_detector_on_control_loss};

    return bh_runtime_init(&callbacks);
}

static void connect_parents(void)
{
    if (bh_spawn_connect_parents())
        return;
    bh_instance_release();
    bh_exit(EXIT_SUCCESS);
}

/* Start-up runs down this table, and shut-down up. */
static const struct stage stages[] = {
    {.try_init = bh_settings_load},
    /* The choice of a network device follows the GPU. */
    {.init = init_gpu, .fini = fini_gpu},
    {.try_init = init_runtime, .fini = bh_runtime_fini},
    {.init = bh_comm_layer_init, .fini = bh_comm_layer_fini},
    /* These observe communicators, and so precede the first one. The service thread uses their
     * state until it stops. */
    {.init = bh_coll_init, .fini = bh_coll_fini},
    {.init = bh_stream_comms_init, .fini = bh_stream_comms_fini},
    {.init = bh_ft_init, .fini = bh_ft_fini},
    {.init = bh_dpm_init, .fini = bh_dpm_fini},
    {.fini = bh_runtime_leave},
    {.init = bh_comm_world_init, .fini = bh_comm_world_fini},
    {.init = bh_rma_init, .fini = bh_rma_fini},
    {.try_init = bh_ras_init, .fini = bh_ras_fini},
    /* All handlers are set, so other processes may be heard. */
    {.init = bh_control_start, .fini = bh_ft_finalize},
    {.try_init = bh_runtime_prove_paths},
    {.try_init = bh_ras_await_files},
    {.init = connect_parents},
    {.fini = bh_ras_note_finalizing},
    {.try_init = bh_progress_thread_init, .fini = bh_progress_thread_fini},
    {.fini = bh_enqueue_fini},
};

int bh_instance_acquire(void)
{
    int error = MPI_SUCCESS;

    if (bh_instance_references++ > 0)
        return MPI_SUCCESS;
    bh_check(bh_job.phase == BH_JOB_UNINITIALIZED);
    bh_job.phase = BH_JOB_INIT;
    for (size_t i = 0; i < BH_COUNT_OF(stages) && error == MPI_SUCCESS; i++) {
        if (stages[i].try_init != NULL)
            error = stages[i].try_init();
        else if (stages[i].init != NULL)
            stages[i].init();
    }
    if (error == MPI_SUCCESS)
        bh_job.phase = BH_JOB_RUNNING;
    return error;
}

void bh_instance_release(void)
{
    bh_check(bh_instance_exists());
    /* The application's operators may still call MPI while the ranks wait for each other. */
    if (bh_instance_references == 1) {
        for (size_t i = BH_COUNT_OF(stages); i-- > 0;)
            if (stages[i].fini != NULL)
                stages[i].fini();
        bh_job.phase = BH_JOB_FINALIZED;
    }
    bh_instance_references--;
}
