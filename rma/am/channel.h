/* One-sided communication by active messages. A channel is this process's traffic with one rank of
 * one window: its operations there, which are carried out in order, and that rank's use of this
 * one's lock. Under the library lock. Nothing here waits.
 *
 * Operations are numbered from 1. Small ones gather in a batch, which leaves with the next signal
 * or round of progress, so a put and its flush take one frame each way. */
#ifndef BH_RMA_AM_CHANNEL_H
#define BH_RMA_AM_CHANNEL_H

#include "comm/p2p/send_queue.h"
#include "comm/request/request.h"
#include "rma/shm/lock.h"
#include "rma/window/access.h"
#include "runtime/progress/progress.h"

enum bh_rma_signal {
    BH_SIGNAL_NONE,
    BH_SIGNAL_LOCK_SHARED,
    BH_SIGNAL_LOCK_EXCLUSIVE,
    BH_SIGNAL_LOCK_LAZILY, /* shared, for MPI_Win_lock_all */
    BH_SIGNAL_UNLOCK,
    BH_SIGNAL_POST,
    BH_SIGNAL_COMPLETE
};

struct bh_rma_channel {
    struct bh_win *win;
    struct bh_win_target *target;
    struct bh_send_queue *queue;

    /* Numbers of operations. The latest that was issued; that is in the batch or beyond; that has
     * left; that a reply will confirm; and that is complete at the target. */
    uint64_t issued, encoded, sent, asked, confirmed;
    uint64_t last_access, last_fetch; /* the latest that is no signal, and that has a result */
    uint64_t awaited;                 /* by a flush of all targets */
    uint64_t frames;                  /* sent so far */

    struct bh_list waiting;  /* operations that are not wholly encoded */
    struct bh_list fetching; /* those whose results have not wholly come */
    size_t expected;         /* bytes of results that encoded commands ask for */
    char *batch;
    size_t batch_size, batch_reply_size;
    struct bh_outgoing outgoing; /* in the send queue while the endpoint has no room */
    struct bh_task task;         /* sends the batch */
    struct bh_list unconfirmed_link;

    /* What the rank wants of this one's lock, or holds. */
    enum bh_lock_mode wanted, granted;
    bool overtakes; /* see bh_rma_lock_try */
    struct bh_list queue_link;

    /* The rank's lock: whether it has answered this process's request, and who held it lately. */
    bool is_granted;
    struct bh_lock_holders holders;
    int64_t queried_at;
};

/* origin.c */

void bh_rma_channels_init(void);
void bh_rma_channels_fini(void);

struct bh_rma_channel *bh_rma_channel_open(struct bh_win *win, struct bh_win_target *target);

static inline struct bh_rma_channel *bh_rma_channel_to(struct bh_win *win,
                                                       struct bh_win_target *target)
{
    return bh_likely(target->channel != NULL) ? target->channel : bh_rma_channel_open(win, target);
}

/* The target is reachable, and the access is not empty. `request` may be NULL; else it completes
 * when the origin's buffers are free, unless an error is returned, which has a message. */
int bh_rma_channel_access(struct bh_rma_channel *channel, const struct bh_rma_access *access,
                          struct bh_request *request);

/* Sends the batch and then the signal, which may be none. With `confirm` it sees to it that all
 * accesses so far get confirmed. The target is reachable. */
void bh_rma_channel_signal(struct bh_rma_channel *channel, enum bh_rma_signal signal, bool confirm);

/* Ends all operations with `error`, once the target is not reachable. */
void bh_rma_channel_fail(struct bh_rma_channel *channel, int error);

/* After bh_rma_channel_fail. Harmless on NULL. */
void bh_rma_channel_close(struct bh_rma_channel *channel);

/* lock_server.c */

/* Takes this rank's lock from an origin that has failed, and passes it on. */
void bh_rma_serve_failure(struct bh_win *win, struct bh_win_target *origin);

/* Tells those who wait for this rank's lock that it drops the window. */
void bh_rma_serve_close(struct bh_win *win);

/* Who holds the target's lock. From another node the answer comes a call late. */
struct bh_lock_holders bh_rma_query_holders(struct bh_win *win, struct bh_win_target *target);

#endif
