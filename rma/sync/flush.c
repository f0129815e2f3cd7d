/* Completes accesses. */
#include "rma/sync/sync.h"

#include <stdlib.h>

/* What a call waits for. Other threads may issue more meanwhile. */
struct goal {
    struct bh_rma_channel *channel;
    uint64_t sent, confirmed;
};

static struct goal goal_of(struct bh_rma_channel *channel, enum bh_completion completion)
{
    return (struct goal){channel, channel->issued,
                         completion == BH_COMPLETE_LOCALLY ? channel->last_fetch
                                                           : channel->last_access};
}

static bool is_reached(const struct goal *goal)
{
    const struct bh_rma_channel *channel = goal->channel;

    return channel->confirmed >= goal->sent ||
           (channel->confirmed >= goal->confirmed && channel->sent >= goal->sent &&
            bh_endpoint_is_flushed(channel->queue->endpoint));
}

static int await(const struct goal *goal)
{
    struct bh_rma_channel *channel = goal->channel;
    struct bh_win_target *target = channel->target;
    struct bh_win *win = channel->win;
    struct bh_win_wait wait;
    int error = MPI_SUCCESS;

    bh_win_wait_begin(&wait, win, target, NULL);
    while (!is_reached(goal) && (error = bh_win_fault(win, target)) == MPI_SUCCESS)
        bh_win_wait_step(&wait);
    bh_win_wait_end(&wait);
    bh_endpoint_copy_all_references(channel->queue->endpoint);
    if (error != MPI_SUCCESS)
        bh_rma_channel_fail(channel, error);
    if (error != MPI_SUCCESS || channel->confirmed >= channel->last_access)
        bh_list_remove(&channel->unconfirmed_link);
    if (error == MPI_SUCCESS)
        error = target->error;
    target->error = MPI_SUCCESS;
    return error == MPI_SUCCESS ? MPI_SUCCESS : bh_win_explain(win, target, error);
}

int bh_win_await_channel(struct bh_rma_channel *channel, enum bh_completion completion)
{
    struct goal goal = goal_of(channel, completion);

    return await(&goal);
}

static struct goal ask(struct bh_rma_channel *channel, enum bh_completion completion)
{
    if (bh_win_fault(channel->win, channel->target) == MPI_SUCCESS)
        bh_rma_channel_signal(channel, BH_SIGNAL_NONE, completion == BH_COMPLETE_AT_TARGET);
    return goal_of(channel, completion);
}

int bh_win_flush_channel(struct bh_rma_channel *channel, enum bh_completion completion)
{
    struct goal goal = ask(channel, completion);

    return await(&goal);
}

/* Asks all before it waits for any. */
static int flush_channels(struct bh_win *win, enum bh_completion completion)
{
    struct goal few[16], *goals = few;
    size_t count = 0;
    int error = MPI_SUCCESS;

    bh_list_for_each (link, &win->unconfirmed)
        count++;
    if (count > BH_COUNT_OF(few))
        goals = bh_realloc(NULL, count * sizeof *goals);
    count = 0;
    bh_list_for_each (link, &win->unconfirmed)
        goals[count++] =
            ask(bh_container_of(link, struct bh_rma_channel, unconfirmed_link), completion);
    for (size_t i = 0; i < count; i++)
        error = bh_win_later_error(error, await(&goals[i]));
    if (goals != few)
        free(goals);
    return error;
}

static BH_COLD int check_used_targets(struct bh_win *win, uint64_t generation)
{
    if (bh_comm_is_revoked(win->comm))
        return bh_win_explain(win, NULL, MPIX_ERR_REVOKED);
    for (int i = 0; i < bh_failures_processed; i++) {
        int rank = bh_group_rank_of(win->comm->group, bh_failure_at(i)->peer);

        if (rank != MPI_UNDEFINED && win->targets[rank].used_in >= generation)
            return bh_win_explain(win, &win->targets[rank], MPIX_ERR_PROC_FAILED);
    }
    return MPI_SUCCESS;
}

int bh_win_flush_all(struct bh_win *win, enum bh_completion completion)
{
    uint64_t generation = win->generation;
    int error = MPI_SUCCESS;

    if (completion == BH_COMPLETE_AT_TARGET) {
        atomic_thread_fence(memory_order_seq_cst); /* as in bh_win_complete_stores */
        win->generation++;
    }
    if (bh_list_is_empty(&win->unconfirmed))
        bh_win_progress(win);
    else
        error = flush_channels(win, completion);
    if (bh_unlikely(bh_comm_is_revoked(win->comm) || bh_comm_failed_count(win->comm) > 0))
        error = bh_win_later_error(error, check_used_targets(win, generation));
    return error;
}
