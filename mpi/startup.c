#include "mpi/startup.h"

#include "comm/object/errhandler.h"
#include "ft/abort.h"
#include "ft/watchdog.h"
#include "io/init.h"
#include "mpi/dpm/name_service.h"
#include "mpi/entry.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    pthread_mutex_t mutex; /* there is no library lock yet that could order two start-ups */
    atomic_bool world_has_started, world_has_ended;
    /* Under the library lock. */
    pid_t keeper; /* the process that keeps a reference for later sessions, or 0 */
} state = {PTHREAD_MUTEX_INITIALIZER};

static void release(void)
{
    if (bh_instance_references == 1) {
        bh_name_service_fini();
        bh_io_fini();
    }
    bh_instance_release();
    if (!bh_instance_exists())
        bh_entry_fini();
}

/* Leaving waits for the other ranks, which a process that exits with an error must not do: they may
 * be waiting for it. They see it fail instead, as they do if a session is never finalized. */
static void at_exit(int status, void *unused BH_UNUSED)
{
    if (status != 0 || state.keeper != getpid())
        return;
    bh_enter_locked("MPI_Session_finalize");
    release();
    bh_unlock();
}

static void start(const char *call)
{
    int error = bh_instance_acquire();

    /* Half a runtime is of no use to the application, whatever its error handler. */
    if (error != MPI_SUCCESS) {
        const char *explanation = bh_error_explanation(error);

        bh_log("%s: %s", call, explanation != NULL ? explanation : "start-up failed");
        bh_abort(1);
    }
}

static int acquire(const char *call, enum bh_model model, int level)
{
    bool is_first = !bh_instance_exists();

    if (model == BH_MODEL_WORLD && state.world_has_started)
        return bh_error(MPI_ERR_OTHER, "MPI can be initialized only once");
    if (is_first && bh_job.phase != BH_JOB_UNINITIALIZED)
        return bh_error(MPI_ERR_OTHER, "this process has left its job; start the first session "
                                       "before MPI_Finalize");
    start(call);
    if (is_first)
        bh_io_init();
    if (model == BH_MODEL_SESSIONS && state.keeper == 0) {
        bh_instance_acquire();
        state.keeper = getpid();
        on_exit(at_exit, NULL);
    }
    bh_lock_set_threaded(bh_threaded || level == MPI_THREAD_MULTIPLE);
    bh_entry_init();
    if (is_first && bh_errhandler_initial()->kind != BH_ERRORS_RETURN)
        bh_watchdog_init();
    if (model == BH_MODEL_WORLD)
        state.world_has_started = true;
    return MPI_SUCCESS;
}

int bh_startup_enter(const char *call, enum bh_model model, int level)
{
    int error;

    pthread_mutex_lock(&state.mutex);
    bh_enter_locked(call);
    error = acquire(call, model, level);
    if (error != MPI_SUCCESS)
        bh_unlock();
    pthread_mutex_unlock(&state.mutex);
    return error;
}

void bh_startup_release(enum bh_model model)
{
    release();
    if (model == BH_MODEL_WORLD)
        state.world_has_ended = true;
}

bool bh_world_model_has_started(void)
{
    return state.world_has_started;
}

bool bh_world_model_has_ended(void)
{
    return state.world_has_ended;
}
