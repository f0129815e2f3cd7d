/* A snapshot of a job: what its processes answered, joined by communicator. It is plain data that
 * refers to nothing in the running process, so any thread, or the command, may work on one. */
#ifndef BH_RAS_MODEL_SNAPSHOT_H
#define BH_RAS_MODEL_SNAPSHOT_H

#include "ras/model/array.h"
#include "ras/model/event.h"
#include "ras/model/stack.h"
#include "ras/model/team.h"
#include "ras/model/wire.h"

struct bh_ras_wait {
    int process;
    const struct bh_ras_blocked *blocked;
    const struct bh_ras_target *targets;
    int target_count;
};

struct bh_ras_process {
    const struct bh_ras_identity *identity;
    enum bh_ras_state state;
    const struct bh_ras_answer *answer;     /* NULL unless the state is ANSWERED */
    const struct bh_ras_activity *activity; /* or NULL */
    const struct bh_ras_team *team;         /* or NULL */
    const char *error;                      /* NULL without one */
    const char *cause;                      /* of its failure */
    bool handled;                           /* its failure, by some survivor */
    const struct bh_gpu_problem *gpu_problems;
    int gpu_problem_count;
    int first_wait, wait_count;
    const struct bh_ras_capture *capture; /* or NULL */
    size_t maps_size;
    const struct bh_ras_stack *stack;         /* NULL unless the command has set it */
    const struct bh_ras_script_frame *script; /* these two come with a capture */
    const struct bh_recorded_call *recorded;
    int script_count, recorded_count;
    struct bh_ras_call *calls; /* the recorded ones with their sites; set with `stack` */
    int call_count;
};

struct bh_ras_member {
    int process;
    const struct bh_ras_comm_record *comm_record; /* NULL if it did not report the communicator */
    const struct bh_coll_call_record *calls;
    const struct bh_coll_counter *counters;
    int call_count, counter_count;
};

struct bh_ras_comm {
    uint64_t context;
    const char *name; /* the first that a member has given it, or "" */
    enum bh_object_kind owner;
    struct bh_ras_member *members;
    int size;
    int first_group_size; /* less than `size` in an intercommunicator */
    const struct bh_shrink_record *shrink_history;
    int ancestor_count;
    uint32_t shrinks;
};

struct bh_ras_snapshot {
    const struct bh_ras_job *job;
    struct bh_ras_process *processes; /* in order of id */
    struct bh_ras_comm *comms;
    struct bh_ras_wait *waits;
    const struct bh_ras_event *events;
    int process_count, comm_count, wait_count, event_count;
    struct bh_ras_comm_key *keys;
};

/* Checks and indexes the wire form, which is aligned to 8 and must outlive the snapshot. Returns
 * NULL if it is malformed or of another version. */
struct bh_ras_snapshot *bh_ras_snapshot_decode(const void *bytes, size_t size);
void bh_ras_snapshot_free(struct bh_ras_snapshot *snapshot);

/* Indices, or -1. */
int bh_ras_find_process(const struct bh_ras_snapshot *snapshot, bh_peer_id id);
int bh_ras_find_comm(const struct bh_ras_snapshot *snapshot, uint64_t context, bh_peer_id first);

/* BH_RAS_STATUSES where nothing is known: the member has failed or is unresponsive, or left that
 * out. */
enum bh_ras_status bh_ras_member_status(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_member *member);

/* How many collectives of `kind` the member has called. */
uint64_t bh_ras_member_count(const struct bh_ras_member *member, int kind);

static inline int bh_ras_world_rank(const struct bh_ras_process *process)
{
    return (int)(process->identity->id & INT32_MAX);
}

/* How many of the process's waits, from the first, are blocking waits: all but those of listening
 * threads. */
static inline int bh_ras_blocking_wait_count(const struct bh_ras_snapshot *snapshot,
                                             const struct bh_ras_process *process)
{
    int count = 0;

    while (count < process->wait_count &&
           !snapshot->waits[process->first_wait + count].blocked->listens)
        count++;
    return count;
}

static inline int64_t bh_ras_waiting_share(const struct bh_ras_activity *activity)
{
    int64_t sum = 0;

    for (int i = 0; i < BH_RAS_PERIODS; i++)
        sum += activity->waiting[i];
    return sum / BH_RAS_PERIODS;
}

static inline int bh_ras_percent(int64_t share)
{
    return (int)((share * 100 + BH_RAS_WHOLE / 2) / BH_RAS_WHOLE);
}

static inline bool bh_ras_is_finalizing(const struct bh_ras_process *process)
{
    return process->state == BH_RAS_FINALIZED ||
           (process->answer != NULL && process->answer->status == BH_RAS_FINALIZE);
}

#endif
