#include "recovery/team/internal.h"

#include "comm/communicator/comm.h"
#include "comm/device/view.h"
#include "dpm/spawn.h"
#include "ft/watchdog.h"
#include "ras/agent/crash.h"
#include "ras/agent/team.h"
#include "runtime/proc/peer.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/worker.h"

#include <bulkhead.h>
#include <stdio.h>
#include <stdlib.h>

int bulkhead_report_crash(const char *summary, const char *details)
{
    if (summary == NULL)
        return bh_error(MPI_ERR_ARG, "summary is NULL");
    bh_ras_crash_report(summary, details != NULL ? details : "");
    return MPI_SUCCESS;
}

void bh_recovery_count_team(int change)
{
    bh_ras_request_add_teams(change);
}

void bh_recovery_forbid_growth(const char *reason)
{
    bh_ras_request_forbid_growth(reason);
}

void bh_recovery_post_request(const struct bh_team_request *request)
{
    bh_ras_request_post(request);
}

bool bh_recovery_has_request(void)
{
    return bh_ras_request_is_waiting();
}

void bh_recovery_take_request(struct bh_team_request *request)
{
    bh_ras_request_take(request);
}

void bh_recovery_publish(const struct bh_ras_team *team)
{
    bh_ras_team_publish(team);
}

void bh_recovery_leave_drained_host(void)
{
    bh_log("%s leaves, because its host is drained", bh_peer_name(bh_self).text);
    fflush(NULL);
    bh_exit(EXIT_SUCCESS);
}

uint64_t bh_recovery_own_node(void)
{
    return bh_self->address->node;
}

void bh_recovery_disarm_watchdog(void)
{
    bh_watchdog_disarm();
}

void bh_recovery_move_revoke_root(MPI_Comm old, MPI_Comm fresh)
{
    bh_lock();
    if (old != MPI_COMM_NULL)
        bh_comm_mark_revoked(bh_comm_from_handle(old));
    if (fresh != MPI_COMM_NULL)
        bh_comm_make_revoke_root(bh_comm_from_handle(fresh));
    bh_unlock();
}

void bh_recovery_clear_revoke_root(MPI_Comm comm)
{
    bh_lock();
    bh_comm_from_handle(comm)->revoke_root = 0;
    bh_unlock();
}

void bh_recovery_sleep(MPI_Comm pool, const int *ranks, int count)
{
    struct bh_waiter waiter = {0};
    const struct bh_comm *comm;
    int failed = 0;

    bh_lock();
    comm = bh_comm_from_handle(pool);
    while (comm != NULL && !bh_comm_is_revoked(comm) && failed < count) {
        if (bh_comm_peer(comm, ranks[failed])->failed)
            failed++;
        else
            bh_wait_step(&waiter);
    }
    bh_unlock();
}

void bh_recovery_mark_joined(void)
{
    bh_spawn_mark_joined();
}

void bh_recovery_exit_unused(int error)
{
    bh_spawn_exit_unused(bh_error_explanation(error));
}

bool bh_recovery_has_early_spawn(bool *ready)
{
    enum bh_early_spawn stage;

    bh_lock();
    stage = bh_spawn_early_poll();
    bh_unlock();
    *ready = stage == BH_EARLY_READY;
    return stage != BH_EARLY_NONE;
}

int bh_recovery_spawn_early(int count, const char *const *commands, char **const *argvs,
                            const int *sizes, const MPI_Info *infos)
{
    int error;

    bh_lock();
    error = bh_spawn_early(&(struct bh_spawn_arguments){count, commands, argvs, sizes, infos});
    bh_unlock();
    return error;
}

void bh_recovery_end_early_spawn(bool adopt)
{
    bh_lock();
    if (adopt)
        bh_spawn_early_adopt();
    else
        bh_spawn_early_cancel();
    bh_unlock();
}

static bool is_in_any_communicator(const struct bh_peer *peer)
{
    for (const struct bh_comm *comm = bh_comm_first(); comm != NULL; comm = bh_comm_next(comm))
        if (bh_comm_includes(comm, peer))
            return true;
    return false;
}

void bh_recovery_ignore_unused_replacements(void)
{
    bh_lock();
    for (int i = 0; i < bh_failure_count(); i++) {
        const struct bh_failure *failure = bh_failure_at(i);

        if (!failure->handled && !is_in_any_communicator(failure->peer))
            bh_failure_mark_handled(failure->peer);
    }
    bh_unlock();
}

int bh_recovery_copy(void *to, void *from, size_t size)
{
    const struct bh_buffer target = bh_buffer_of_bytes(to, size);
    const struct bh_buffer source = bh_buffer_of_bytes(from, size);
    const char *reason;
    int error;

    bh_lock();
    error = bh_buffer_copy_anywhere(&target, &source, size);
    bh_unlock();
    if (error == MPI_SUCCESS)
        return MPI_SUCCESS;
    /* The recovery loop looks at no error, and only this rank knows why. */
    reason = bh_error_explanation(error);
    bh_log("%s cannot copy a buffer of its checkpoint: %s", bh_peer_name(bh_self).text,
           reason != NULL ? reason : "the device has failed");
    return MPI_ERR_OTHER;
}
