/* Classifies a snapshot: its findings, and the ranks that are the root cause of each. A pure
 * function; any thread. */
#ifndef BH_RAS_ANALYSIS_CLASSIFY_H
#define BH_RAS_ANALYSIS_CLASSIFY_H

#include "ras/model/group_by.h"
#include "ras/model/snapshot.h"

/* Long enough that ordinary skew between ranks stays below it. */
#define BH_RAS_STALLED_AFTER (2 * BH_SECOND)

/* Ranks may well compute for a while without a word. */
#define BH_RAS_IDLE_AFTER (60 * BH_SECOND)

/* Causes come before their effects, and findings in this order. */
enum bh_ras_finding_kind {
    BH_RAS_FOUND_CRASH_LOOP,
    BH_RAS_FOUND_DEAD,
    BH_RAS_FOUND_UNRESPONSIVE,
    BH_RAS_FOUND_GPU,
    BH_RAS_FOUND_ERROR,
    BH_RAS_FOUND_COLLECTIVE_MISMATCH,
    BH_RAS_FOUND_DEADLOCK,
    BH_RAS_FOUND_STATUS_MISMATCH,
    BH_RAS_FOUND_GPU_DEGRADED,
    BH_RAS_FOUND_STRAGGLER,
    BH_RAS_FOUND_IDLE,
    BH_RAS_FOUND_SLOW_RANK, /* the job still advances */
    BH_RAS_FINDING_KINDS
};

struct bh_ras_finding {
    enum bh_ras_finding_kind kind;
    struct bh_ras_set culprits; /* the root cause; sorted */
    int comm;                   /* or -1 */
    int64_t waited;             /* the longest wait that it causes, or 0 */
    char *message;
    uint64_t collective; /* of a mismatch: its number on `comm`, from 1; or 0 */
};

enum bh_ras_comm_error {
    BH_RAS_INCOMPLETE,
    BH_RAS_ERRORED,
    BH_RAS_MISMATCH,
    BH_RAS_COMM_ERRORS
};

struct bh_ras_health {
    unsigned statuses;     /* a bit for each enum bh_ras_status among the members */
    unsigned errors;       /* a bit for each enum bh_ras_comm_error */
    uint64_t uneven_kinds; /* a bit for each kind of collective whose count differs */
    bool calls_differ;     /* it has a collective_mismatch */
    int nodes, fewest_per_node, most_per_node;
    int group;
};

/* Communicators of one size, node count, status and errors. */
struct bh_ras_group {
    struct bh_ras_set comms;
    struct bh_ras_health health;
    int size, distinct_ranks;
};

struct bh_ras_report {
    const struct bh_ras_snapshot *snapshot;
    int64_t stalled_after;
    int64_t quiet_for; /* since any rank that answered has communicated, or its data has moved */
    struct bh_ras_set by_state[BH_RAS_STATES];
    struct bh_ras_group_by nodes; /* of the processes whose node is known */
    struct bh_ras_health *health; /* for each communicator */
    struct bh_ras_group *groups;  /* the largest communicators first */
    struct bh_ras_finding *findings;
    int group_count, finding_count;
    struct bh_ras_team team; /* its size is 0 if there is none */
};

/* The snapshot must outlive the report. */
struct bh_ras_report *bh_ras_classify(const struct bh_ras_snapshot *snapshot,
                                      int64_t stalled_after);
struct bh_ras_report *bh_ras_classify_with(const struct bh_ras_snapshot *snapshot,
                                           int64_t stalled_after, int64_t idle_after);
void bh_ras_report_free(struct bh_ras_report *report);

/* "healthy", or the kind of the first finding. */
const char *bh_ras_overall_health(const struct bh_ras_report *report);
const char *bh_ras_finding_name(enum bh_ras_finding_kind kind);
const char *bh_ras_comm_error_name(enum bh_ras_comm_error error);

/* "OK", or such as "INCOMPLETE,MISMATCH". */
struct bh_ras_string bh_ras_format_errors(unsigned errors);

/* False for an NVML call that has not yet taken too long. */
bool bh_ras_gpu_problem_counts(const struct bh_ras_report *report,
                               const struct bh_gpu_problem *problem);

/* The rest is for the classifier's own files. */

void bh_ras_assess_comms(struct bh_ras_report *report);
void bh_ras_assess_team(struct bh_ras_report *report);
void bh_ras_find_gpu_problems(struct bh_ras_report *report);
void bh_ras_compare_calls(struct bh_ras_report *report, int comm);

/* Agreements are counted apart from collectives, so a mismatch between the two shows only as a
 * cycle of waits. Returns whether `cycle` is such a one, and has then added the finding. */
bool bh_ras_compare_cycle(struct bh_ras_report *report, const struct bh_ras_set *cycle);

void bh_ras_follow_waits(struct bh_ras_report *report);
int64_t bh_ras_quiet_time(const struct bh_ras_snapshot *snapshot);
void bh_ras_find_idle(struct bh_ras_report *report, int64_t idle_after);
void bh_ras_find_slow_ranks(struct bh_ras_report *report);

#endif
