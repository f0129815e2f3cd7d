#include "ft/watchdog.h"

#include "ft/abort.h"
#include "runtime/control/service.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/util/log.h"

#include <event2/event.h>
#include <mpi.h>

/* A fast rank may die before a slow one has come to set its handler, just after MPI_Init. */
static const struct timeval GRACE = {2, 0};

static struct {
    atomic_bool is_disarmed;
} watchdog;

void bh_watchdog_disarm(void)
{
    watchdog.is_disarmed = true;
}

void bh_abort_unhandled_failure(const struct bh_peer *failed, int status)
{
    bh_log("rank %d: the error handler ends the job; to survive this, set MPI_ERRORS_RETURN on the "
           "communicator and recover with MPIX_Comm_revoke and MPIX_Comm_shrink",
           bh_job.rank);
    if (failed != NULL)
        bh_notify_fatal_failure(failed->id);
    bh_abort(status);
}

static const struct bh_peer *first_unhandled(void)
{
    for (int i = 0; i < bh_failure_count(); i++) {
        const struct bh_failure *failure = bh_failure_at(i);

        if (failure->peer->index < bh_job.size && !failure->handled)
            return failure->peer;
    }
    return NULL;
}

static void after_grace(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    const struct bh_peer *failed = first_unhandled();

    if (watchdog.is_disarmed || failed == NULL || bh_job.phase != BH_JOB_RUNNING)
        return;
    bh_log("rank %d: %s has died", bh_job.rank, bh_peer_name(failed).text);
    bh_abort_unhandled_failure(failed, MPIX_ERR_PROC_FAILED);
}

static void begin_grace(const void *unused BH_UNUSED, size_t size BH_UNUSED)
{
    event_base_once(bh_service_base(), -1, EV_TIMEOUT, after_grace, NULL, &GRACE);
}

static void on_failure(void)
{
    if (!watchdog.is_disarmed && first_unhandled() != NULL)
        bh_service_post(begin_grace, NULL, 0);
}

void bh_watchdog_init(void)
{
    bh_failure_listen(on_failure);
    on_failure();
}
