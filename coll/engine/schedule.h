/* Schedules: an algorithm is a function that issues steps, and never learns when they run. A
 * blocking call runs each step as it is issued; the other forms store them first (stored.h).
 * Under the library lock.
 *
 * Each send and receive is a subrequest; they run concurrently until a wait step. Those between two
 * ranks match in the order of issue, and an empty one is left out at both ends. After the first
 * failure no step does anything. */
#ifndef BH_COLL_ENGINE_SCHEDULE_H
#define BH_COLL_ENGINE_SCHEDULE_H

#include "coll/engine/memory.h"
#include "coll/engine/team.h"
#include "coll/kind.h"
#include "comm/p2p/coll_scope.h"
#include "comm/request/request.h"

enum bh_step_kind {
    BH_STEP_SEND,
    BH_STEP_RECEIVE,
    BH_STEP_COPY,
    BH_STEP_CONVERT,
    BH_STEP_REDUCE,
    BH_STEP_WAIT_RECEIVES,
    BH_STEP_WAIT_ALL,
    BH_STEP_WAIT_DEFAULT_STREAM /* of the device that holds the buffer */
};

/* buffer = left op right. In a receive the message takes the place of one operand. */
struct bh_operands {
    const void *left, *right;
    bh_op_kernel *kernel; /* a receive's; NULL if it only receives */
    bool message_is_left;
};

struct bh_step {
    enum bh_step_kind kind;
    int member;
    bool is_multicast;
    struct bh_buffer buffer; /* the type is NULL in a step that only waits */
    union {
        struct bh_buffer from;
        struct bh_operands operands;
    };
};

struct bh_step_list {
    struct bh_step *steps;
    size_t count, capacity;
};

struct bh_schedule {
    struct bh_request request; /* the schedule request: active while the schedule waits */
    struct bh_comm *comm;
    struct bh_op *op;
    struct bh_step_list *stored_steps; /* where steps are stored; NULL if they run at once */
    struct bh_coll_scope scope;
    struct bh_uniform_request *uniform; /* NULL while the outcome is local */
    int error;
    bool begun, truncated, awaits_sends;
    bool has_device_error;          /* of which the other members know nothing */
    bool has_busy_senders;          /* see bh_coll_kind_has_busy_senders */
    bool is_draining;               /* it has failed, and its abandoned subrequests drain */
    int sends, receives;            /* how many of each are in `subrequests` */
    struct bh_list subrequests;     /* in progress, or draining */
    struct bh_buffer bounce;        /* for an operand that cannot be reduced on receive */
    struct bh_device_steps *device; /* NULL until a run's step uses a device */
    struct bh_arena arena;
};

/* A blocking collective is the steps issued between these two; `close` returns its outcome, with a
 * message. `op` is NULL unless it reduces. */
void bh_schedule_open(struct bh_schedule *schedule, struct bh_comm *comm, struct bh_op *op,
                      const struct bh_coll_signature *signature);
int bh_schedule_close(struct bh_schedule *schedule);

/* As bh_schedule_open, for bh_coll_scope_begin_among. */
void bh_schedule_open_among(struct bh_schedule *schedule, struct bh_comm *comm,
                            struct bh_group *subgroup, int tag);

/* Ends the schedule with `error` unless it has failed already. Outside the engine, only after
 * bh_step_wait_all. */
static inline void bh_schedule_fail(struct bh_schedule *schedule, int error)
{
    if (schedule->error == MPI_SUCCESS)
        schedule->error = error;
}

void bh_step_send(struct bh_schedule *schedule, const struct bh_buffer *buffer,
                  const struct bh_team *team, int rank);
void bh_step_receive(struct bh_schedule *schedule, const struct bh_buffer *buffer,
                     const struct bh_team *team, int rank);

/* One of several sends of one buffer in a row. Ranks on this node then read a single copy of it. */
void bh_step_multicast(struct bh_schedule *schedule, const struct bh_buffer *buffer,
                       const struct bh_team *team, int rank);

/* A message without data. */
void bh_step_signal(struct bh_schedule *schedule, const struct bh_team *team, int rank);
void bh_step_expect_signal(struct bh_schedule *schedule, const struct bh_team *team, int rank);

enum bh_side {
    BH_FROM_LEFT, /* the message stands for lower ranks than `own` does */
    BH_FROM_RIGHT
};

/* Reduces a message with `own` into `out`, and waits for all receives. `own` is laid out like
 * `out` and may be it; no send in progress may read `out`. */
void bh_step_receive_reduce(struct bh_schedule *schedule, const struct bh_buffer *out,
                            const void *own, enum bh_side side, const struct bh_team *team,
                            int rank);

/* Does nothing if both are the same. */
void bh_step_copy(struct bh_schedule *schedule, const struct bh_buffer *to,
                  const struct bh_buffer *from);
void bh_step_reduce(struct bh_schedule *schedule, const struct bh_buffer *out, const void *left,
                    const void *right);

/* As bh_convert_floats. */
void bh_step_convert(struct bh_schedule *schedule, const struct bh_buffer *to,
                     const struct bh_buffer *from);

/* Later steps wait for the receives, or for all transfers, issued so far. */
void bh_step_wait_receives(struct bh_schedule *schedule);
void bh_step_wait_all(struct bh_schedule *schedule);

/* Space for data that lasts as long as the schedule: laid out like `model`, or as bytes; on the
 * device that holds `model`, if any. Its lack fails the schedule, so algorithms need not check. */
struct bh_buffer bh_scratch_like(struct bh_schedule *schedule, const struct bh_buffer *model);
struct bh_buffer bh_scratch_bytes(struct bh_schedule *schedule, size_t size,
                                  const struct bh_buffer *model);

void bh_engine_init(void);

/* Frees the subrequests and the scratch space that are cached for the next schedule. */
void bh_engine_fini(void);

#endif
