/* MPI_Init, MPI_Finalize and MPI_Abort, and the calls that ask about them. */
#include "ft/abort.h"
#include "mpi/api/check.h"
#include "mpi/startup.h"
#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <pthread.h>
#include <stdio.h>

/* Any thread may ask for these while MPI_Init sets them. */
static struct {
    _Atomic(pthread_t) main_thread;
    atomic_int thread_level;
} state;

static int initialize(const char *call, int required, int *provided)
{
    int level = required >= MPI_THREAD_MULTIPLE     ? MPI_THREAD_MULTIPLE
                : required >= MPI_THREAD_SERIALIZED ? MPI_THREAD_SERIALIZED
                : required >= MPI_THREAD_FUNNELED   ? MPI_THREAD_FUNNELED
                                                    : MPI_THREAD_SINGLE;
    int error = bh_check_pointer(provided, "provided");

    if (!bh_world_model_has_started()) {
        state.main_thread = pthread_self();
        state.thread_level = level;
    }
    if (error == MPI_SUCCESS)
        error = bh_startup_enter(call, BH_MODEL_WORLD, level);
    if (error != MPI_SUCCESS)
        return bh_raise_anytime(call, error);
    *provided = level;
    return bh_leave(NULL, MPI_SUCCESS);
}

static int finalize(const char *call)
{
    int error = bh_enter(call), later;

    if (error == MPI_SUCCESS && (!bh_world_model_has_started() || bh_world_model_has_ended()))
        error = bh_error(MPI_ERR_OTHER, "called without MPI_Init, or twice");
    if (error == MPI_SUCCESS)
        error = bh_attributes_check_idle(bh_comm_attributes(bh_comm_self));
    if (error == MPI_SUCCESS)
        error = bh_attributes_check_idle(bh_comm_attributes(bh_world));
    if (error != MPI_SUCCESS)
        return bh_leave(NULL, error);
    /* Libraries clean up in these delete callbacks, and may still use all of MPI there. */
    error = bh_attributes_purge(bh_comm_attributes(bh_comm_self));
    later = bh_attributes_purge(bh_comm_attributes(bh_world));
    if (error == MPI_SUCCESS)
        error = later;
    /* The handler runs while MPI still works, and may itself finalize. */
    if (error != MPI_SUCCESS) {
        bh_raise(NULL, error);
        bh_enter_locked(call);
    }
    if (!bh_world_model_has_ended())
        bh_startup_release(BH_MODEL_WORLD);
    bh_unlock();
    return error;
}

static int abort_job(int errorcode)
{
    /* No lock, since another thread may be stuck holding it. An exit status has 8 bits, and a code
     * that is not 0 must not come out as 0. */
    int status = errorcode != 0 && (errorcode & 0xff) == 0 ? 1 : errorcode & 0xff;

    fflush(NULL);
    if (bh_settings.launcher == NULL) /* `bulkhead run` says it */
        bh_log("rank %d called MPI_Abort with code %d; ending the job", bh_job.rank, errorcode);
    bh_abort(status);
}

#include "mpi/init.inc"
