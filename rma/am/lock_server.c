/* This rank's lock, on behalf of the origins on other nodes. They are served in order of arrival,
 * and the first of them competes with the ranks of this node. */
#include "rma/am/wire.h"

/* Each answer wakes the rank that waits, which then spins for a while. */
static const int64_t QUERY_INTERVAL = 250 * BH_MILLISECOND;

static void send_message(struct bh_win *win, struct bh_peer *to, enum bh_rma_lock_message kind,
                         const void *bytes, size_t size)
{
    bh_am_send(to, BH_AM_RMA_LOCK, win->comm->context, kind, bytes, size);
}

static bool try_for(struct bh_win *win, const struct bh_rma_channel *channel)
{
    return bh_rma_lock_try(win, bh_win_own(win)->control, bh_win_rank_of(win, channel->target),
                           win->local_count, channel->wanted, channel->overtakes);
}

static void grant_all_possible(struct bh_win *win)
{
    struct bh_win_control *control = bh_win_own(win)->control;

    while (!bh_list_is_empty(&win->lock_queue)) {
        struct bh_rma_channel *first =
            bh_container_of(win->lock_queue.next, struct bh_rma_channel, queue_link);
        struct bh_dead_holders dead;

        if (!try_for(win, first)) {
            bh_rma_lock_watch(control, win->local_count);
            if (!try_for(win, first))
                return;
        }
        bh_list_remove(&first->queue_link);
        first->granted = first->wanted;
        win->remote_readers += first->granted == BH_LOCK_SHARED;
        dead = bh_rma_lock_dead_holders(control);
        send_message(win, first->target->peer, BH_RMA_LOCK_GRANT, &dead, sizeof dead);
    }
}

void bh_rma_serve_lock(struct bh_win *win, struct bh_win_target *origin, enum bh_rma_signal signal)
{
    struct bh_rma_channel *channel = bh_rma_channel_to(win, origin);

    bh_assert(channel->granted == BH_LOCK_NONE && bh_list_is_empty(&channel->queue_link));
    channel->wanted = signal == BH_SIGNAL_LOCK_EXCLUSIVE ? BH_LOCK_EXCLUSIVE : BH_LOCK_SHARED;
    /* MPI_Win_lock_all takes these locks in any order, so behind waiting writers two ranks could
     * each wait for the other's epoch to end. */
    channel->overtakes = signal == BH_SIGNAL_LOCK_LAZILY;
    bh_list_append(channel->overtakes ? win->lock_queue.next : &win->lock_queue,
                   &channel->queue_link);
    grant_all_possible(win);
}

void bh_rma_serve_unlock(struct bh_win *win, struct bh_win_target *origin)
{
    enum bh_lock_mode mode = origin->channel->granted;

    bh_assert(mode != BH_LOCK_NONE);
    origin->channel->granted = BH_LOCK_NONE;
    if (mode == BH_LOCK_EXCLUSIVE || --win->remote_readers == 0)
        bh_rma_lock_release(win, bh_win_own(win)->control, win->local_count, mode);
    grant_all_possible(win);
}

void bh_rma_serve_failure(struct bh_win *win, struct bh_win_target *origin)
{
    struct bh_rma_channel *channel = origin->channel;

    if (channel != NULL)
        bh_list_remove(&channel->queue_link);
    bh_rma_lock_recover(win, bh_win_own(win));
    if (channel != NULL && channel->granted == BH_LOCK_SHARED) {
        bh_win_own(win)->control->dead_reader = (unsigned)bh_win_rank_of(win, origin) + 1;
        bh_rma_serve_unlock(win, origin);
    }
    grant_all_possible(win);
}

void bh_rma_serve_close(struct bh_win *win)
{
    struct bh_list *link;

    while ((link = bh_list_pop(&win->lock_queue)) != NULL)
        bh_rma_reply_error(bh_container_of(link, struct bh_rma_channel, queue_link)->target->peer,
                           win->comm->context, BH_RMA_GONE);
}

/* For a thread that waits for a lock itself, the message has done its job by arriving. */
void bh_rma_on_wake(struct bh_peer *from BH_UNUSED, uint64_t context, uint64_t number BH_UNUSED,
                    const void *bytes BH_UNUSED, size_t size BH_UNUSED)
{
    struct bh_win *win = bh_win_find(context);

    if (win != NULL)
        grant_all_possible(win);
}

static struct bh_lock_holders own_holders(struct bh_win *win)
{
    struct bh_lock_holders holders = bh_rma_lock_holders(win, bh_win_own(win)->control);

    for (int rank = 0; rank < win->size && holders.count < BH_LOCK_MAX_NAMED; rank++) {
        const struct bh_rma_channel *channel = win->targets[rank].channel;

        if (channel != NULL && channel->granted == BH_LOCK_SHARED)
            holders.ranks[holders.count++] = rank;
    }
    return holders;
}

struct bh_lock_holders bh_rma_query_holders(struct bh_win *win, struct bh_win_target *target)
{
    struct bh_rma_channel *channel;

    if (target == bh_win_own(win))
        return own_holders(win);
    if (win->local_count == win->size)
        return bh_rma_lock_holders(win, target->control);
    channel = bh_rma_channel_to(win, target);
    if (bh_now() - channel->queried_at >= QUERY_INTERVAL) {
        channel->queried_at = bh_now();
        send_message(win, target->peer, BH_RMA_LOCK_QUERY, &channel->queried_at,
                     sizeof channel->queried_at);
    }
    return channel->holders;
}

void bh_rma_on_lock(struct bh_peer *from, uint64_t context, uint64_t number, const void *bytes,
                    size_t size)
{
    struct bh_win *win = bh_win_find(context);
    struct bh_win_target *sender;
    struct bh_lock_holders holders;

    if (win == NULL)
        return;
    sender = &win->targets[bh_group_rank_of(win->comm->group, from)];
    if (number == BH_RMA_LOCK_QUERY) {
        holders = own_holders(win);
        memcpy(&holders.as_of, bytes, BH_MIN(size, sizeof holders.as_of));
        send_message(win, from, BH_RMA_LOCK_HOLDERS, &holders, sizeof holders);
    } else if (number == BH_RMA_LOCK_HOLDERS) {
        memcpy(&sender->channel->holders, bytes, BH_MIN(size, sizeof holders));
    } else {
        memcpy(&sender->dead_holders, bytes, sizeof sender->dead_holders);
        sender->channel->is_granted = true;
    }
}
