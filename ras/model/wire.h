/* The wire form of a snapshot: a series of records, each a header and a body padded to 8 bytes.
 * Answers are self-contained, so the nodes of the gathering tree only concatenate them.
 *
 *     snapshot = JOB IDENTITY... EVENTS answer... CAUSE... END
 *     answer   = ANSWER [ACTIVITY] [ERROR] [GPU] [HANDLED]
 *                (COMM NAME MEMBERS CALLS COUNTERS SHRINK_HISTORY)... (WAIT TARGETS)...
 *                [STACK SCRIPT RECORDED]
 *
 * Bodies are in the sender's byte order, which the version gives away. Any thread. */
#ifndef BH_RAS_MODEL_WIRE_H
#define BH_RAS_MODEL_WIRE_H

#include "coll/stats.h"
#include "comm/ops/recorder.h"
#include "gpu/health.h"
#include "runtime/proc/peer.h"
#include "runtime/proc/status.h"

#include <event2/buffer.h>

enum {
    BH_RAS_WIRE_VERSION = 0x52415305
};

enum bh_ras_record_type {
    BH_RAS_JOB,
    BH_RAS_IDENTITY, /* in order of id */
    BH_RAS_EVENTS,   /* struct bh_ras_event[] */
    BH_RAS_ANSWER,
    BH_RAS_ACTIVITY,
    BH_RAS_ERROR,   /* text */
    BH_RAS_GPU,     /* struct bh_gpu_problem[] */
    BH_RAS_HANDLED, /* bh_peer_id[]: the failures that the application has handled there */
    BH_RAS_COMM,
    BH_RAS_NAME,           /* text */
    BH_RAS_MEMBERS,        /* struct bh_ras_run[] */
    BH_RAS_CALLS,          /* struct bh_coll_call_record[] */
    BH_RAS_COUNTERS,       /* struct bh_coll_counter[] */
    BH_RAS_SHRINK_HISTORY, /* struct bh_shrink_record[], oldest first */
    BH_RAS_WAIT,
    BH_RAS_TARGETS,  /* struct bh_ras_target[] */
    BH_RAS_STACK,    /* struct bh_ras_capture, followed by its memory and its maps */
    BH_RAS_SCRIPT,   /* struct bh_ras_script_frame[], the innermost first */
    BH_RAS_RECORDED, /* struct bh_recorded_call[], the oldest first */
    BH_RAS_TEAM,     /* struct bh_ras_team, anywhere in an answer */
    BH_RAS_CAUSE,
    BH_RAS_END, /* without it, a snapshot that was cut short would show missing ranks as silent */
    BH_RAS_RECORD_TYPES
};

enum bh_ras_state {
    BH_RAS_ANSWERED, /* never sent: an ANSWER makes it so */
    BH_RAS_SILENT,
    BH_RAS_DEAD,
    BH_RAS_FINALIZED,
    BH_RAS_STATES
};

enum bh_ras_status {
    BH_RAS_INIT,
    BH_RAS_RUNNING,
    BH_RAS_REVOKED,
    BH_RAS_FINALIZE,
    BH_RAS_ABORT,
    BH_RAS_NOCOMM,
    BH_RAS_STATUSES
};

struct bh_ras_job {
    uint32_t version, number;
    bh_peer_id collector;
    int64_t wall_time, uptime, collection_time;
    uint32_t late_subtrees; /* that missed their deadline */
    uint32_t timed_out;
    char program[64], bulkhead[32], ucx[32], pmix[32];
    char network[BH_PROCESS_STATUS_NETWORK_BYTES]; /* the collector's path to other nodes */
};

/* What the collector knows of a process without asking it. */
struct bh_ras_identity {
    bh_peer_id id;
    uint64_t node; /* 0, as `pid`, for one that failed before it was known */
    int64_t death_time;
    int32_t pid;
    uint8_t state, detected_by;
    char host[BH_HOST_BYTES + 1];
};

struct bh_ras_answer {
    bh_peer_id id;
    int64_t finalizing_for;
    struct bh_gpu_status gpu;
    int32_t error_class;
    uint32_t omitted; /* communicators for which there was no room */
    uint32_t status, threaded;
};

/* A rank is slow if it is so in each of the latest few periods. */
#define BH_RAS_PERIOD (2 * BH_SECOND)

enum {
    BH_RAS_PERIODS = 3,
    BH_RAS_AWAITED = 4,
    BH_RAS_WHOLE = 1000 /* of a share of the time */
};

enum bh_ras_load {
    BH_RAS_THROTTLED, /* by its control group */
    BH_RAS_TOO_HOT,
    BH_RAS_QUEUED,       /* ready to run, but without a core */
    BH_RAS_MAJOR_FAULTS, /* no share, but their number in a second, up to BH_RAS_WHOLE */
    BH_RAS_LOADS
};

struct bh_ras_awaited {
    bh_peer_id peer;  /* or BH_RAS_ANYONE */
    uint64_t context; /* of a collective; else 0 */
    uint16_t share, unused[3];
};

/* Of the thread that started MPI, over the latest periods. */
struct bh_ras_activity {
    int64_t quiet_for;                             /* since any thread communicated */
    int64_t span;                                  /* of the periods together */
    struct bh_ras_awaited awaited[BH_RAS_AWAITED]; /* the most first */
    uint16_t waiting[BH_RAS_PERIODS], load[BH_RAS_LOADS];
    uint16_t is_steady; /* it has communicated in each period */
    int32_t link_rate;  /* in Mb/s, or 0 */
    uint32_t is_oversubscribed;
};

/* One process's view of one communicator. The colors of a split may share a context, so the first
 * member is part of the key. An intercommunicator lists first the group with the lower leader. */
struct bh_ras_comm_record {
    uint64_t context;
    bh_peer_id first;
    uint64_t steps;      /* collectives entered */
    uint64_t agreements; /* agreements and shrinks entered */
    uint32_t size, first_group_size, member;
    uint32_t shrinks; /* that led to it; SHRINK_HISTORY holds the latest */
    uint16_t revoked;
    uint16_t owner;            /* enum bh_object_kind: a window or a file, if it is one's own */
    uint32_t settled;          /* the counters are those of one instant */
    uint64_t uniform_outcomes; /* agreements on uniform collectives entered */
};

struct bh_ras_run {
    bh_peer_id first;
    int32_t stride;
    uint32_t count;
};

struct bh_ras_blocked {
    int64_t waited;
    uint32_t needs_all, truncated;
    char call[48];
    uint32_t listens; /* see struct bh_wait_state; such waits follow the process's others */
    uint32_t polls;
};

enum bh_ras_target_kind {
    BH_RAS_SEND,
    BH_RAS_RECEIVE,
    BH_RAS_COLLECTIVE,
    BH_RAS_AGREEMENT,
    BH_RAS_OPAQUE,  /* nothing is known of who would end it */
    BH_RAS_UNIFORM, /* on a uniform collective */
    BH_RAS_WINDOW,  /* a peer of a one-sided call */
    BH_RAS_LOCK,    /* the peer holds the lock of the window's rank `tag` */
    BH_RAS_TARGET_KINDS
};

#define BH_RAS_ANYONE UINT64_MAX

struct bh_ras_target {
    uint64_t context; /* with `first`, the key of a communicator record */
    bh_peer_id first;
    bh_peer_id peer; /* or BH_RAS_ANYONE */
    uint64_t step;   /* of a collective, an agreement or a uniform outcome, from 0 */
    int32_t tag;
    uint32_t kind;
};

enum {
    BH_RAS_REGISTERS = 33, /* by their DWARF numbers */
    BH_RAS_MAX_STACK_TARGETS = 16
};

/* A thread at one instant, for the command to unwind. */
struct bh_ras_capture {
    uint64_t registers[BH_RAS_REGISTERS], pc, sp;
    uint64_t interpreter;    /* an address in its code, or 0 */
    uint32_t register_count; /* 0 for a thread in a system call: only `pc` and `sp` are known */
    uint32_t memory_size;    /* from `sp` on */
};

struct bh_ras_script_frame {
    int32_t line; /* or 0 */
    char function[60], file[192];
};

/* Asks for stacks. A capture takes a moment, so the request is repeated under one token. */
struct bh_ras_stack_request {
    uint64_t token; /* 0: no stack is wanted */
    uint64_t count; /* 0: of all processes */
    bh_peer_id targets[BH_RAS_MAX_STACK_TARGETS];
};

/* The exit cause of a failed process, from the launcher. */
struct bh_ras_cause {
    bh_peer_id id;
    char text[120];
};

void bh_ras_put(struct evbuffer *out, enum bh_ras_record_type type, const void *body, size_t size);
void bh_ras_put_text(struct evbuffer *out, enum bh_ras_record_type type, const char *text);

/* A list of processes as runs. Zero it, add each, and free `runs`. */
struct bh_ras_runs {
    struct bh_ras_run *runs;
    size_t count, capacity;
};
void bh_ras_runs_add(struct bh_ras_runs *runs, bh_peer_id id);

static inline bh_peer_id bh_ras_run_at(const struct bh_ras_run *run, uint32_t index)
{
    return run->first + (uint64_t)((int64_t)run->stride * index);
}

struct bh_ras_record {
    uint32_t type;
    size_t size;
    const void *body;
};

/* Over bytes that are aligned to 8. */
struct bh_ras_reader {
    const char *at;
    size_t left;
};

/* False at the end, and at a record that is cut short, which leaves `left` above 0. */
bool bh_ras_next(struct bh_ras_reader *reader, struct bh_ras_record *record);

#endif
