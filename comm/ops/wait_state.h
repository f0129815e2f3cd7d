/* The wait state of each application thread: the call that it is blocked in, and what that depends
 * on, for diagnosis. A wait publishes its state only once it has been idle for a while, so the fast
 * path pays nothing. Under the library lock, unless marked otherwise. */
#ifndef BH_COMM_OPS_WAIT_STATE_H
#define BH_COMM_OPS_WAIT_STATE_H

#include "comm/ops/wait_time.h"
#include "comm/request/request.h"
#include "runtime/progress/progress.h"

enum {
    BH_WAIT_STATE_MAX_DEPENDENCIES = 16
};

enum bh_round_kind {
    BH_ROUND_NONE,
    BH_ROUND_AGREEMENT, /* or a shrink */
    BH_ROUND_UNIFORM,   /* the agreement on the outcome of a uniform collective */
    BH_ROUND_WINDOW     /* a peer in a window; `tag` is the rank whose lock it holds, or negative */
};

/* One thing that a blocked call waits for. Messages that differ only in their tags count as one. */
struct bh_dependency {
    uint64_t context;
    struct bh_peer *peer; /* NULL for a wildcard, or a request that is no single transfer */
    int tag;              /* for a collective, its number on the communicator */
    bool is_receive, is_collective;
    enum bh_round_kind round_kind;
    uint64_t round;
    bool is_matched; /* the peer's library goes on with it, whatever its program does */
    int64_t
        as_of; /* when `peer` was last known to be the one, if it may have ceased to be; else 0 */
};

struct bh_wait_state {
    const char *call; /* "MPI_Recv"; a string constant */
    int64_t since;    /* bh_now() when what it waits for last changed */
    bool needs_all;   /* false if any dependency would end the wait */
    bool listens;     /* a wildcard receive on a side thread, which may be meant to last */
    bool polls;       /* the call does not block, but is made in a loop */
    int count;        /* exceeds what `dependencies` holds if some are left out */
    struct bh_dependency dependencies[BH_WAIT_STATE_MAX_DEPENDENCIES];
};

/* Any thread: copies out up to `capacity` wait states, and returns how many. */
int bh_wait_states_read(struct bh_wait_state *states, int capacity);

/* What a call waits for as of now; the arguments are those of bh_blocking_wait_publish. Returns a
 * fingerprint of that, and of how far it has come. */
uint64_t bh_wait_state_of(const struct bh_request *request, const MPI_Request *handles, int count,
                          bool all, struct bh_wait_state *state);

/* Makes `state` a wait for any of what the two wait for. */
void bh_wait_state_add_choice(struct bh_wait_state *state, const struct bh_wait_state *other);

/* A call that has been blocked for a while, with the arguments of bh_blocking_wait_publish. */
struct bh_blocked_call {
    const struct bh_request *request;
    const MPI_Request *handles;
    int count;
    bool needs_all;
    int64_t since;
};

/* Each such call passes itself to `examine` ten times a second, when it has just found that its
 * wait is not over. */
void bh_wait_set_examiner(void (*examine)(const struct bh_blocked_call *call));

/* Shows every dependency of a request, which may be NULL. `visit` must not move any operation. */
typedef void bh_dependency_visitor(const struct bh_dependency *dependency, void *context);
void bh_wait_visit(const struct bh_request *request, bh_dependency_visitor *visit, void *context);

/* For the `describe` method of a request. */
void bh_wait_describe(struct bh_wait_description *description, struct bh_dependency dependency);
void bh_wait_describe_transfer(struct bh_wait_description *description,
                               const struct bh_transfer *transfer);

/* Zero one, step it until the wait is over, then call bh_blocking_wait_end. */
struct bh_blocking_wait {
    struct bh_waiter waiter;
    unsigned steps;
    int64_t began, checked; /* 0 until the first check */
    struct bh_published_wait *published;
};

/* The wait is for `request`, which may be NULL, and for the requests behind the handles. */
void bh_blocking_wait_publish(struct bh_blocking_wait *wait, const struct bh_request *request,
                              const MPI_Request *handles, int count, bool all);
void bh_blocking_wait_finish(struct bh_blocking_wait *wait);

static inline bool bh_blocking_wait_is_due(struct bh_blocking_wait *wait)
{
    enum {
        STEPS_BETWEEN_CHECKS = 1024 /* some 30 microseconds of spinning */
    };

    return bh_unlikely(++wait->steps % STEPS_BETWEEN_CHECKS == 0 || wait->waiter.sleeps > 0 ||
                       (bh_yields_to_time > 0 && wait->waiter.idle_rounds <= BH_FIRST_YIELDS &&
                        bh_yields_to_time-- > 0));
}

/* Waits a little for `request`, or with NULL for something that is no request. */
static inline void bh_blocking_wait_step(struct bh_blocking_wait *wait,
                                         const struct bh_request *request)
{
    if (bh_blocking_wait_is_due(wait))
        bh_blocking_wait_publish(wait, request, NULL, 0, true);
    bh_wait_step(&wait->waiter);
}

/* The same for `all` or any of the application's requests. */
static inline void bh_blocking_wait_step_many(struct bh_blocking_wait *wait,
                                              const MPI_Request *handles, int count, bool all)
{
    if (bh_blocking_wait_is_due(wait))
        bh_blocking_wait_publish(wait, NULL, handles, count, all);
    bh_wait_step(&wait->waiter);
}

static inline void bh_blocking_wait_end(struct bh_blocking_wait *wait)
{
    if (bh_unlikely(wait->began != 0))
        bh_blocking_wait_finish(wait);
}

#endif
