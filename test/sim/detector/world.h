/* Virtual ranks that run the shipped detector. Their links behave as the control connections do: a
 * partition or a frozen receiver holds messages back, and a failed rank's kernel refuses
 * connections. Time is in nanoseconds. */
#ifndef BH_TEST_SIM_DETECTOR_WORLD_H
#define BH_TEST_SIM_DETECTOR_WORLD_H

#include "ft/detector/detector.h"
#include "runtime/util/list.h"
#include "test/sim/sim.h"

#define TIMEOUT BH_SECOND

enum {
    MAX_NODES = 8, /* that can be cut off from each other */
    MAX_JOBS = 3,
    STAYS = -1
};

struct int_set {
    int *items;
    int count;
};

struct process {
    struct sim *sim;
    int rank, node;
    struct bh_detector *detector;
    struct bh_list backlog;
    struct int_set contacts;
    int64_t timer_due;
    bool flush_is_posted;

    unsigned connected_jobs; /* a mask */
    bool is_frozen, is_delayed;
    bool is_finalizing, must_finalize, has_finalized, has_left;

    /* What its detector has told it. */
    struct int_set failed, revoked, unresponsive;
    int64_t last_event;
    int exit_reason; /* enum bh_exit_reason, or STAYS */
    int abort_status;
    int exits_before_abort; /* processes that had ended when it heard of the abort */
    bool was_fenced;
};

struct world_options {
    int size, nodes;
    bool is_round_robin;          /* else each node has a block of ranks */
    int job_starts[MAX_JOBS - 1]; /* the first ranks of further jobs, or 0 */
    bool all_sides_continue, cannot_fence;
    bool is_timeless; /* no heartbeats, so that only floods are counted */
};

struct world {
    struct world_options options;
    struct process *processes;
    bool is_partitioned[MAX_NODES][MAX_NODES];
    bool is_starting;
};

bool set_has(const struct int_set *set, int item);

struct world *world_create(struct sim *sim, struct world_options options);
void world_destroy(struct sim *sim);

struct process *world_process(const struct sim *sim, int rank);
bh_peer_id world_id(const struct sim *sim, int rank);
int world_rank(const struct sim *sim, bh_peer_id id);
bool world_is_running(const struct sim *sim, int rank);
void world_run_for(struct sim *sim, int64_t duration);

/* Each acts on the rank after `delay`; a frozen rank's own actions wait until it thaws. */
enum action {
    CRASH,
    FREEZE,
    THAW,
    REVOKE,         /* argument: the context */
    REPORT_FAILURE, /* argument: a rank, named by a peer's agreement */
    BREAK_LINK,     /* argument: the rank at the other end */
    FAIL_PROBE,     /* argument: a rank whose node fails its reachability probes */
    ABORT,          /* argument: the status */
    FINALIZE,
    JOIN /* argument: a rank of the other job */
};
void world_plan(struct sim *sim, int rank, int64_t delay, enum action action, int argument);

void world_partition(struct sim *sim, int from_node, int to_node, bool is_partitioned);

/* The running ranks have processed the failures of all others and of no running one, hold the same
 * revokes, suspect nobody, and can reach their neighbors. Returns how many they are. */
int check_settled(const struct sim *sim);

/* The invariant, checked whenever a process learns of a failure: no two living processes, running
 * or frozen, take each other for failed. */
void check_one_side(const struct process *process, const struct process *failed);

#endif
