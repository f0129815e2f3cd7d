/* The event log: what the detector, revoke, shrink and abort did in this process, until its one
 * reader takes it. Failures have their own log, in runtime/proc/failure.h. Appending is cheap and
 * formats nothing, since it happens during a recovery. Any thread. */
#ifndef BH_FT_EVENT_LOG_H
#define BH_FT_EVENT_LOG_H

#include "runtime/proc/peer.h"

#include <mpi.h>

enum bh_ft_log_kind {
    BH_FT_LOG_UNRESPONSIVE,
    BH_FT_LOG_RESPONSIVE,
    BH_FT_LOG_REVOKE,
    BH_FT_LOG_SHRINK,
    BH_FT_LOG_ABORT
};

struct bh_ft_log_entry {
    enum bh_ft_log_kind kind;
    int64_t wall_time;    /* set by bh_ft_log_append */
    struct bh_peer *peer; /* the process that is silent or not, or that revoked or aborted */
    int status;           /* ABORT */
    /* REVOKE, SHRINK: the communicator that it was called on. */
    uint64_t context;
    char name[MPI_MAX_OBJECT_NAME];
    /* SHRINK */
    uint64_t new_context;
    int size, new_size, new_rank;
};

/* Both run on the appending thread, which may hold the detector's lock. */
struct bh_ft_log_listener {
    /* After each append. It must only wake its own thread, which then reads the log. */
    void (*wake)(void);
    /* An abort by `origin` is about to end this process: read the log now. */
    void (*flush)(const struct bh_peer *origin);
};

/* `listener` must stay valid; NULL removes it. */
void bh_ft_log_listen(const struct bh_ft_log_listener *listener);

/* If the reader is far behind, the oldest entry is dropped. */
void bh_ft_log_append(const struct bh_ft_log_entry *entry);

/* Removes the oldest entry; false if there is none. */
bool bh_ft_log_take(struct bh_ft_log_entry *entry);

/* Before an abort by `origin` ends this process. */
void bh_ft_log_flush(const struct bh_peer *origin);

#endif
