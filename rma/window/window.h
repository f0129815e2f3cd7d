/* Windows. Under the library lock.
 *
 * A window owns a private communicator, which gives it a context, its group, name, attributes and
 * error handler, its view of the failure log, and revoke. */
#ifndef BH_RMA_WINDOW_WINDOW_H
#define BH_RMA_WINDOW_WINDOW_H

#include "comm/communicator/comm.h"

/* An access epoch. */
enum bh_epoch {
    BH_EPOCH_NONE,
    BH_EPOCH_FENCE,
    BH_EPOCH_LOCK_ALL,
    BH_EPOCH_LOCK,
    BH_EPOCH_START
};

enum bh_lock_mode {
    BH_LOCK_NONE,
    BH_LOCK_SHARED,
    BH_LOCK_EXCLUSIVE,
    BH_LOCK_PENDING
};

/* What the two sides of MPI_Win_start tell each other. */
enum bh_win_signal {
    BH_WIN_POSTED,
    BH_WIN_COMPLETED,
    BH_WIN_SIGNALS
};

/* The latest ranks, plus one, that failed while they held a lock; or 0. */
struct bh_dead_holders {
    uint32_t exclusive, shared;
};

/* One rank of the window, as this process sees it. */
struct bh_win_target {
    char *memory;       /* where this process loads and stores it, if `is_direct` */
    size_t direct_size; /* `size` while it is direct and no fault is known; else 0 */
    size_t unit, size;
    uint64_t used_in;               /* the window's `generation` at the latest direct access */
    struct bh_win_control *control; /* NULL unless it shares memory with this process */
    bool is_direct;
    bool is_open;    /* an epoch of MPI_Win_lock or MPI_Win_start includes it */
    bool is_gone;    /* it has dropped the window after a fault */
    bool is_on_host; /* its memory is the program's and the host's, at `address` in
                        `transport_epoch` */
    uint8_t lock;    /* enum bh_lock_mode: what this process holds on it */
    uint8_t error;   /* of an access, until a synchronization has reported it */
    struct bh_peer *peer;
    struct bh_rma_channel *channel; /* for active messages, once used */
    uint64_t address, transport_epoch;
    int slot; /* with `control` */
    /* Those that came from it as messages, less all that were matched. */
    unsigned signals[BH_WIN_SIGNALS];
    struct bh_dead_holders dead_holders, reported_holders;
};

/* Attached memory of a dynamic window. */
struct bh_win_region {
    uintptr_t start, end;
};

struct bh_win {
    struct bh_object object;
    struct bh_comm *comm;
    int size, rank;
    struct bh_win_target *targets;

    enum bh_epoch epoch;
    bool is_open_to_all; /* in an epoch of a fence or of MPI_Win_lock_all */
    bool is_used;        /* an access was issued since the latest fence */
    bool locks_lazily;   /* MPI_Win_lock_all leaves the locks on other nodes to the first access */
    bool fault_is_known; /* to the application */
    bool opening_has_failed; /* the latest call that was to open an access epoch, for a fault */
    bool shares_memory;      /* other ranks load and store its memory directly */
    bool is_served;          /* some rank reaches this one by active messages */
    bool has_thread;         /* it has retained the progress thread */
    uint64_t generation;     /* counts the flushes of all targets, from 1 */
    unsigned quiet_calls;    /* synchronizations since the latest round of progress */
    int open_locks;          /* epochs of MPI_Win_lock */
    int *started, *posted;   /* the ranks of MPI_Win_start and of MPI_Win_post; NULL outside them */
    int started_count, posted_count;

    /* The ranks that share memory with this process, itself included. Each has a *slot*. */
    int *local_ranks;
    int local_count, slot;
    void *mapping;
    size_t mapping_size;

    struct bh_list unconfirmed; /* channels with accesses that may not be complete */
    struct bh_list lock_queue;  /* channels of other nodes' ranks that wait for this rank's lock */
    int remote_readers;         /* those that hold it shared */

    struct bh_win_key *keys;  /* of all ranks; NULL unless one of them has RDMA */
    struct bh_region *region; /* this rank's registration, while its key stands */

    struct bh_win_region *regions; /* in order of address */
    size_t region_count, empty_regions;

    /* The values of the predefined attributes. */
    void *base;
    MPI_Aint own_size;
    int own_unit, flavor;
    struct bh_info *hints;
};

/* NULL unless `handle` is a live window. */
static inline struct bh_win *bh_win_from_handle(MPI_Win handle)
{
    return bh_handle_object(BH_OBJECT_WIN, handle);
}

/* NULL unless the communicator, which may be NULL, is a live window's own. */
static inline struct bh_win *bh_win_of(const struct bh_comm *comm)
{
    return comm == NULL ? NULL : bh_win_from_handle(comm->owner.handle);
}

static inline struct bh_win *bh_win_find(uint64_t context)
{
    return bh_win_of(bh_comm_find(context));
}

static inline struct bh_win_target *bh_win_own(struct bh_win *win)
{
    return &win->targets[win->rank];
}

static inline int bh_win_rank_of(const struct bh_win *win, const struct bh_win_target *target)
{
    return (int)(target - win->targets);
}

static inline struct bh_attribute_owner bh_win_attributes(struct bh_win *win)
{
    return (struct bh_attribute_owner){BH_ATTRIBUTE_OF_WIN, win->object.handle,
                                       &win->comm->properties.attributes};
}

/* fault.c */

/* REVOKED or PROC_FAILED if the target can no longer be reached; without a message. A rank drops a
 * window early only after a failure or a revoke, so one of the two will come to be known here. */
static inline int bh_win_fault(struct bh_win *win, const struct bh_win_target *target)
{
    if (bh_unlikely(bh_comm_is_revoked(win->comm)))
        return MPIX_ERR_REVOKED;
    if (bh_unlikely(target->peer->failed ||
                    (target->is_gone && bh_comm_failed_count(win->comm) > 0)))
        return MPIX_ERR_PROC_FAILED;
    return MPI_SUCCESS;
}

/* Sets the message of `error`, which an access to the target or a wait for it has met, and returns
 * that. `target` may be NULL for a fault. */
int bh_win_explain(struct bh_win *win, const struct bh_win_target *target, int error) BH_COLD;

/* bh_win_fault, with a message. */
static inline int bh_win_check_reachable(struct bh_win *win, const struct bh_win_target *target)
{
    int error = bh_win_fault(win, target);

    return bh_likely(error == MPI_SUCCESS) ? MPI_SUCCESS : bh_win_explain(win, target, error);
}

/* Whether the application has heard of the revoke, or of all failures among the window's ranks. */
bool bh_win_fault_is_known(struct bh_win *win);

/* hints.c */

/* Takes the hints of `info`, which may be NULL, that apply to a window. */
void bh_win_add_hints(struct bh_win *win, const struct bh_info *info, bool is_new);
bool bh_win_hint_is_true(const struct bh_win *win, const char *key);

/* regions.c: both return an error class, with a message. */

int bh_win_attach(struct bh_win *win, uintptr_t start, size_t size);
int bh_win_detach(struct bh_win *win, uintptr_t start);

/* Whether `size` bytes at `offset` are in this rank's memory of the window. */
bool bh_win_holds(const struct bh_win *win, uintptr_t offset, size_t size);

#endif
