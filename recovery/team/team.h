/* The state of a bulkhead_team, and the steps of its repair. recovery/ is a client of the PMPI
 * calls, and holds no lock. */
#ifndef BH_RECOVERY_TEAM_TEAM_H
#define BH_RECOVERY_TEAM_TEAM_H

#include "recovery/disk/directory.h"
#include "recovery/team/assignment.h"
#include "recovery/team/internal.h"
#include "recovery/team/launch.h"

#include <bulkhead.h>

/* The options and settings in force, which the first process chooses for all. Sent as bytes. */
struct bh_team_config {
    enum bulkhead_policy policy, fallback;
    int width; /* ranks at the start */
    int spares, copies, parity, group, crash_limit;
    bool is_async, regrows;
    struct bh_disk_config disk;
};

/* What a vote also finds out: each holds if it holds at all survivors. */
enum bh_team_condition {
    BH_COPIES_ARRIVED = 1,
    BH_NOT_STOPPING = 2,
    BH_NO_REQUEST = 4,
    BH_TEAM_CONDITIONS = 7
};

struct bh_team_state {
    bulkhead_team view;
    const struct bulkhead_options *options; /* during the start */
    struct bh_team_config config;
    int lock;         /* of the directory for checkpoints, or -1 */
    int initial_size; /* of the communicator that it started on; 0 once validated */
    MPI_Comm pool;    /* the ranks and the spares */
    MPI_Comm side;    /* the same ranks as view.comm, for this layer's own traffic */
    int *origins;     /* of each rank, ascending */
    int *pool_ranks;  /* of each rank */
    uint64_t *nodes;
    int *lost;
    /* By origin, of the processes that the team began with; none unless it may respawn. */
    struct bh_launch_record *records;
    int record_count;
    int64_t saved_at; /* the wall time of the latest save, or 0 */
    int crashes;      /* repairs after a failure since the team last made progress */

    /* For the next repair. */
    struct bh_team_request request;
    uint64_t drained; /* a node, or 0 */

    /* At the pool's first process, which starts those that the team regrows with. */
    struct bh_launch_record *members; /* of the pool, as of the last repair */
    int64_t next_regrowth;            /* the earliest time to try again */
    bool has_early_spawn;

    int broken;        /* why it needs a repair, or MPI_SUCCESS */
    int unrecoverable; /* an error that no repair clears, or MPI_SUCCESS */
    int keyval;        /* of the attribute through which MPI_Finalize shuts it down */
    bool is_shut_down; /* the last repair has ended */
    int conditions;    /* this rank's before a vote, and the team's after it */
    bool is_stopping;
    bool has_checkpoint; /* after a repair: at any rank */

    struct bh_store *store; /* of checkpoints; opaque to this folder */
};

static inline struct bh_team_state *bh_team_state_of(const bulkhead_team *team)
{
    return bh_container_of(team, struct bh_team_state, view);
}

/* Whether collective calls fail at once. All ranks find the same. */
static inline bool bh_recovery_is_down(const struct bh_team_state *state)
{
    return state->broken != MPI_SUCCESS || state->unrecoverable != MPI_SUCCESS;
}

static inline bool bh_team_is_looping(const struct bh_team_state *state)
{
    return state->config.crash_limit > 0 && state->crashes >= state->config.crash_limit;
}

static inline bool bh_team_has_request(const struct bh_team_state *state)
{
    return state->request.ranks > 0 || state->request.spares > 0 || state->request.is_drain;
}

/* Tells `bulkhead status` of a change. */
static inline void bh_team_publish(const struct bh_team_state *state)
{
    const bulkhead_team *view = &state->view;

    bh_recovery_publish(&(struct bh_ras_team){
        state->saved_at, view->origin, state->is_shut_down ? 0 : view->size, view->spares,
        view->repairs, state->crashes, view->lost_count > 0 ? view->lost[0] : -1});
}

/* options.c */

/* Begins the configuration of a team on `comm`. */
void bh_options_apply(struct bh_team_state *state, MPI_Comm comm);

/* Completes it. Collective over `pool`, and returns a fault. Otherwise `outcome` is an error with a
 * message, at all ranks, if the options differ, are bad, or name a directory that is not usable. */
int bh_options_agree(struct bh_team_state *state, MPI_Comm pool, int *outcome);

/* stop.c */

/* From now on a signal to stop only sets a flag. */
void bh_stop_catch_signals(void);

/* At each call of bulkhead_should_stop, and at each save. */
void bh_stop_note_step(bool is_asked);

/* Whether the application ends by itself: it asks bulkhead_should_stop, or catches the signal. */
bool bh_stop_is_handled(void);

/* The signal that has come; else SIGTERM if a step and `reserve` more nanoseconds would end too
 * close to the end of the allocation; else 0. */
int bh_stop_cause(int64_t reserve);

/* team.c */

/* Why the team is down, as an error with a message; or MPI_SUCCESS. */
int bh_recovery_explain(const struct bh_team_state *state);

/* The team's one agreement. `error` is this rank's outcome: a fault breaks the team, and any other
 * error, which every rank then returns, also makes it unrecoverable; except MPI_ERR_OTHER, a failed
 * copy, since the others can go on once that rank has left. */
int bh_recovery_vote(struct bh_team_state *state, int error);

/* After a vote that succeeded: whether the copies that followed it did too, at all survivors. A
 * process failure is left for the next vote to find. */
int bh_recovery_confirm(struct bh_team_state *state, int error);

/* Revokes the communicators, which releases the ranks that wait for this one. */
void bh_recovery_interrupt(const struct bh_team_state *state);

/* Collective. The spares return from bulkhead_start without a team. */
void bh_recovery_shut_down(struct bh_team_state *state);

/* repair.c */

/* Collective over the pool: shrinks `from`, fills the vacant origins by policy, and makes the
 * communicators. If any member `is_finishing`, it shuts the team down instead; so does an error in
 * the options. */
int bh_recovery_repair(struct bh_team_state *state, MPI_Comm from, bool is_finishing);

/* resize.c */

/* The conditions for a vote after which the team may change; it may be `is_growable`. */
int bh_resize_conditions(struct bh_team_state *state, bool is_growable);

/* Collective, after that vote has found a request. If it can be met, leaves the team in need of the
 * repair that meets it. */
void bh_resize_begin(struct bh_team_state *state, bool is_growable);

/* respawn.c */

struct bh_spawn_order {
    int count;
    const int *origins; /* of those that they are for; BH_NO_ORIGIN for a spare */
    int attempt;        /* from 1 */
    uint64_t drained;   /* a node, or 0 */
};

/* Collective over the pool. On success `grown` also holds the new processes, which the caller must
 * then either send the state to or, by revoking it, end. */
int bh_recovery_spawn(struct bh_team_state *state, const struct bh_spawn_order *order,
                      MPI_Comm *grown);
void bh_recovery_send_state(struct bh_team_state *state, MPI_Comm grown);

/* At the pool's first process: starts those processes without waiting. The next bh_recovery_spawn
 * takes them. */
void bh_respawn_early(struct bh_team_state *state, const struct bh_spawn_order *order);
void bh_respawn_cancel_early(struct bh_team_state *state);

/* In a new process: becomes a spare of the team that spawned it, or else exits. */
bool bh_recovery_is_replacement(void);
void bh_recovery_join(struct bh_team_state *state);

static inline void bh_free_comm(MPI_Comm *comm)
{
    if (*comm != MPI_COMM_NULL)
        PMPI_Comm_free(comm);
}

#endif
