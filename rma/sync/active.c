/* Active-target synchronization: fences, and post, start, complete and wait. */
#include "coll/algorithm/build.h"
#include "coll/algorithm/hierarchy.h"
#include "rma/sync/sync.h"
#include "runtime/util/log.h"

#include <stdlib.h>

int bh_win_barrier(struct bh_win *win, enum bh_coll_kind kind)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    struct bh_schedule schedule;

    bh_schedule_open(&schedule, win->comm, NULL, &signature);
    bh_build_barrier(&schedule, &bh_coll_hierarchy_of(win->comm)->local);
    return bh_schedule_close(&schedule);
}

/* A rank enters the barrier only once its accesses are complete. So a fence that succeeds has all
 * ranks' accesses behind it, whoever has died since. */
int bh_win_fence(struct bh_win *win, int assertion)
{
    int error = bh_win_check_can_open(win, BH_EPOCH_FENCE);

    if (error == MPI_SUCCESS && win->posted != NULL)
        error = bh_error(MPI_ERR_RMA_SYNC, "an exposure epoch is open; call MPI_Win_wait first");
    if (error != MPI_SUCCESS)
        return error;
    win->generation++;
    if (!bh_list_is_empty(&win->unconfirmed))
        error = bh_win_flush_all(win, BH_COMPLETE_AT_TARGET);
    error = bh_win_later_error(error, bh_win_barrier(win, BH_COLL_WIN_FENCE));
    bh_win_set_epoch(win, (assertion & MPI_MODE_NOSUCCEED) != 0 ? BH_EPOCH_NONE : BH_EPOCH_FENCE);
    win->fault_is_known |= bh_error_is_fault(error);
    return error;
}

/* The window's ranks of the group's members. */
static int translate(struct bh_win *win, struct bh_group *group, int **ranks)
{
    int *found = bh_realloc(NULL, (size_t)(group->size + 1) * sizeof *found);

    for (int i = 0; i < group->size; i++) {
        found[i] = bh_group_rank_of(win->comm->group, bh_group_peer(group, i));
        if (found[i] == MPI_UNDEFINED) {
            free(found);
            return bh_error(MPI_ERR_GROUP, "rank %d of group is not in the window's group", i);
        }
    }
    *ranks = found;
    return MPI_SUCCESS;
}

static int check_not_revoked(struct bh_win *win)
{
    bh_progress_check();
    return bh_win_check_reachable(win, bh_win_own(win));
}

static bool signals_directly(const struct bh_win *win, const struct bh_win_target *target)
{
    return win->shares_memory && target->control != NULL;
}

/* To a reachable rank. Only a message can need confirming. */
static void send_signal(struct bh_win *win, struct bh_win_target *to, enum bh_win_signal signal,
                        bool confirms)
{
    struct bh_win_control *own = bh_win_own(win)->control;

    if (signals_directly(win, to)) {
        bh_win_signals_of(win, own, to->slot)->counts[signal]++;
        bh_rma_lock_wake(win, own);
    } else {
        bh_rma_channel_signal(bh_rma_channel_to(win, to),
                              signal == BH_WIN_POSTED ? BH_SIGNAL_POST : BH_SIGNAL_COMPLETE,
                              confirms);
    }
}

/* Whether one has come that is not matched yet. A wait that may go to sleep asks to be woken. */
static bool has_signal(const struct bh_win *win, struct bh_win_target *from,
                       enum bh_win_signal signal, const struct bh_win_wait *wait)
{
    unsigned count = from->signals[signal];
    bool is_closed;

    if (!signals_directly(win, from))
        return (int)count > 0;
    if (wait != NULL && wait->blocking.waiter.idle_since != 0)
        bh_rma_lock_watch(from->control, win->slot);
    is_closed = from->control->is_closed; /* first, since it may signal and then close */
    count += bh_win_signals_of(win, from->control, win->slot)->counts[signal];
    from->is_gone |= is_closed && (int)count <= 0;
    return (int)count > 0;
}

int bh_win_post(struct bh_win *win, struct bh_group *group, int assertion)
{
    int error = check_not_revoked(win);

    if (error == MPI_SUCCESS && win->posted != NULL)
        error = bh_error(MPI_ERR_RMA_SYNC, "an exposure epoch is open; call MPI_Win_wait first");
    if (error == MPI_SUCCESS)
        error = translate(win, group, &win->posted);
    if (error != MPI_SUCCESS)
        return error;
    win->posted_count = group->size;
    for (int i = 0; i < group->size && (assertion & MPI_MODE_NOCHECK) == 0; i++) {
        struct bh_win_target *origin = &win->targets[win->posted[i]];

        if (bh_win_fault(win, origin) == MPI_SUCCESS)
            send_signal(win, origin, BH_WIN_POSTED, false);
    }
    return MPI_SUCCESS;
}

static bool awaits_post(struct bh_win *win, struct bh_win_target *target,
                        const struct bh_win_wait *wait)
{
    return !has_signal(win, target, BH_WIN_POSTED, wait) &&
           bh_win_fault(win, target) == MPI_SUCCESS;
}

static void describe_start(const struct bh_win_wait *wait, struct bh_wait_description *description)
{
    for (int i = 0; i < wait->win->started_count; i++)
        if (awaits_post(wait->win, &wait->win->targets[wait->win->started[i]], NULL))
            bh_win_wait_name(description, wait->win, wait->win->started[i], BH_WIN_SYNCHRONIZES);
}

static void await_posts(struct bh_win *win)
{
    struct bh_win_wait wait;

    bh_win_wait_begin(&wait, win, NULL, describe_start);
    for (int i = 0; i < win->started_count; i++)
        while (awaits_post(win, &win->targets[win->started[i]], &wait))
            bh_win_wait_step(&wait);
    bh_win_wait_end(&wait);
    for (int i = 0; i < win->started_count; i++)
        win->targets[win->started[i]].signals[BH_WIN_POSTED]--;
}

static void end_start(struct bh_win *win)
{
    for (int i = 0; i < win->started_count; i++)
        win->targets[win->started[i]].is_open = false;
    free(win->started);
    win->started = NULL;
    bh_win_set_epoch(win, BH_EPOCH_NONE);
}

/* While one target lives it waits for MPI_Win_complete, so the epoch must open. */
int bh_win_start(struct bh_win *win, struct bh_group *group, int assertion)
{
    int error = check_not_revoked(win), reachable = 0;

    if (error == MPI_SUCCESS)
        error = bh_win_check_can_open(win, BH_EPOCH_START);
    if (error == MPI_SUCCESS)
        error = translate(win, group, &win->started);
    if (error != MPI_SUCCESS)
        return error;
    win->started_count = group->size;
    bh_win_set_epoch(win, BH_EPOCH_START);
    if ((assertion & MPI_MODE_NOCHECK) == 0)
        await_posts(win);
    for (int i = 0; i < win->started_count; i++) {
        struct bh_win_target *target = &win->targets[win->started[i]];

        target->is_open = true;
        reachable += bh_win_fault(win, target) == MPI_SUCCESS;
    }
    if (reachable > 0 || win->started_count == 0)
        return MPI_SUCCESS;
    error = bh_win_check_reachable(win, &win->targets[win->started[0]]);
    end_start(win);
    win->opening_has_failed = true;
    return error;
}

/* The signal follows the accesses, so these need no confirmation, unless only the target can tell
 * whether they are in range. A target that dies once it has the signal does not fail the call. */
int bh_win_complete(struct bh_win *win)
{
    bool confirms = win->flavor == MPI_WIN_FLAVOR_DYNAMIC;
    int error = MPI_SUCCESS, signaled = 0;

    if (win->started == NULL)
        return bh_win_reject_no_epoch(win, NULL, "MPI_Win_start");
    error = check_not_revoked(win);
    for (int i = 0; i < win->started_count; i++) {
        struct bh_win_target *target = &win->targets[win->started[i]];
        int fault = bh_win_check_reachable(win, target);

        target->is_open = false;
        target->used_in = 0;
        error = bh_win_later_error(error, fault);
        if (fault == MPI_SUCCESS)
            send_signal(win, target, BH_WIN_COMPLETED, confirms);
        if (fault == MPI_SUCCESS && !signals_directly(win, target))
            win->started[signaled++] = win->started[i];
    }
    for (int i = 0; i < signaled; i++)
        error = bh_win_later_error(
            error, bh_win_await_channel(win->targets[win->started[i]].channel,
                                        confirms ? BH_COMPLETE_AT_TARGET : BH_COMPLETE_LOCALLY));
    end_start(win);
    return error;
}

static void describe_wait(const struct bh_win_wait *wait, struct bh_wait_description *description)
{
    for (int i = 0; i < wait->win->posted_count; i++)
        if (!has_signal(wait->win, &wait->win->targets[wait->win->posted[i]], BH_WIN_COMPLETED,
                        NULL))
            bh_win_wait_name(description, wait->win, wait->win->posted[i], BH_WIN_SYNCHRONIZES);
}

/* Whether all origins have completed, or one never will, which sets `error`. Those before `*first`
 * are known to have. */
static bool exposure_is_over(struct bh_win *win, const struct bh_win_wait *wait, int *first,
                             int *error)
{
    while (*first < win->posted_count &&
           has_signal(win, &win->targets[win->posted[*first]], BH_WIN_COMPLETED, wait))
        ++*first;
    *error = bh_win_check_reachable(win, bh_win_own(win));
    if (bh_comm_failed_count(win->comm) > 0)
        for (int i = *first; i < win->posted_count && *error == MPI_SUCCESS; i++)
            if (!has_signal(win, &win->targets[win->posted[i]], BH_WIN_COMPLETED, NULL))
                *error = bh_win_check_reachable(win, &win->targets[win->posted[i]]);
    return *first == win->posted_count || *error != MPI_SUCCESS;
}

int bh_win_wait(struct bh_win *win, int *flag)
{
    struct bh_win_wait wait;
    int first = 0, error = MPI_SUCCESS;

    if (win->posted == NULL)
        return bh_win_reject_no_epoch(win, NULL, "MPI_Win_post");
    if (flag != NULL) {
        bh_progress_test();
        *flag = exposure_is_over(win, NULL, &first, &error);
        if (!*flag)
            return MPI_SUCCESS;
    } else {
        bh_win_wait_begin(&wait, win, NULL, describe_wait);
        while (!exposure_is_over(win, &wait, &first, &error))
            bh_win_wait_step(&wait);
        bh_win_wait_end(&wait);
    }
    /* After a fault this leaves debts, which the living origins' late signals pay. */
    for (int i = 0; i < win->posted_count; i++)
        win->targets[win->posted[i]].signals[BH_WIN_COMPLETED]--;
    free(win->posted);
    win->posted = NULL;
    return error;
}
