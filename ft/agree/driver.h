/* The agreement context of a communicator, one for each series. It drives the ERA state machine
 * with active messages, control messages and entries of the failure log. It outlives its
 * communicator until all members are done with it. Under the library lock, unless marked
 * otherwise. */
#ifndef BH_FT_AGREE_DRIVER_H
#define BH_FT_AGREE_DRIVER_H

#include "comm/communicator/comm.h"
#include "ft/agree/consensus.h"
#include "runtime/progress/progress.h"

enum bh_series {
    BH_SERIES_APPLICATION, /* the application's agreements and shrinks */
    BH_SERIES_UNIFORM,     /* the outcomes of its collectives, which a revoke may cut short */
    BH_SERIES_COUNT
};

/* The marks of a vote in the application's series: which call it is. */
enum {
    BH_MARK_AGREE = 1,
    BH_MARK_SHRINK = 2,
    BH_MARK_AGREE_FAILED = 4,
    BH_MARK_FINALIZE = 8
};

struct bh_agree_context;

/* This process's part in one round. The caller owns it, and sets `complete`. */
struct bh_agree_request {
    /* Runs in a task, once the decision's failures are processed. It may free the request. */
    void (*complete)(struct bh_agree_request *request, const struct bh_vote *decision);
    struct bh_agree_context *context;
    uint64_t number;

    /* Private. */
    struct bh_list link;
    struct bh_task task;
    struct bh_vote *decision;
};

void bh_agree_contexts_init(void);
void bh_agree_contexts_fini(void);

/* Takes the number of the series' next round. All members must do so in one order. */
void bh_agree_request_reserve(struct bh_agree_request *request, struct bh_comm *comm,
                              enum bh_series series);

/* Contributes to the round. `acknowledged` is NULL or a group of failed members. */
void bh_agree_request_contribute(struct bh_agree_request *request, const struct bh_vote *vote,
                                 const struct bh_group *acknowledged);

/* The request will not complete, and may be freed. If it has contributed, the round goes on. */
void bh_agree_request_cancel(struct bh_agree_request *request);

/* Votes number the members of an intercommunicator side by side, in the same order on both sides.
 * An intracommunicator has only side 0. */
int bh_agree_context_local_side(const struct bh_agree_context *context);
struct bh_peer *bh_agree_context_peer(const struct bh_agree_context *context, int member);

/* Treats the peer as failed in the agreements of that communicator alone. */
void bh_agree_contexts_drop(uint64_t context_id, const struct bh_peer *peer);

/* The communicator is being destroyed. */
void bh_agree_contexts_close(const struct bh_comm *comm);

/* Returns once all living members of the world have called it. Contexts are no longer closed after
 * it. */
void bh_agree_contexts_barrier(void);

/* Any thread: this process has not contributed to the round of this number, or in a later one. */
uint64_t bh_agree_context_round_count(uint64_t context_id, enum bh_series series);

#endif
