#include "coll/device/reduce.h"
#include "coll/engine/device_steps.h"
#include "coll/engine/execute.h"
#include "comm/ops/wait.h"
#include "comm/ops/wait_state.h"
#include "comm/p2p/immediate.h"
#include "ft/revoke/revoke.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

/* A send or receive of a schedule. */
struct subrequest {
    struct bh_transfer transfer;
    struct bh_list link;
    struct bh_schedule *schedule;
    struct bh_operands operands;
    int *counter;
};

enum {
    MAX_SPARE_SUBREQUESTS = 256
};

/* The free list of subrequests. */
static struct {
    struct bh_list list;
    int count;
} spare;

void bh_engine_init(void)
{
    bh_list_init(&spare.list);
}

void bh_engine_fini(void)
{
    for (; spare.count > 0; spare.count--)
        free(bh_container_of(bh_list_pop(&spare.list), struct subrequest, link));
    bh_arena_fini();
    if (BH_CUDA)
        bh_device_steps_fini();
}

void bh_schedule_describe(const struct bh_schedule *schedule,
                          struct bh_wait_description *description)
{
    struct bh_dependency whole = {schedule->comm->context};

    bh_list_for_each (link, &schedule->subrequests)
        bh_wait_describe_transfer(description,
                                  &bh_container_of(link, struct subrequest, link)->transfer);
    if (!bh_list_is_empty(&schedule->subrequests))
        return;
    if (bh_uniform_pending_round(schedule->comm, &whole.round))
        whole.round_kind = BH_ROUND_UNIFORM;
    bh_wait_describe(description, whole);
}

static void describe_request(const struct bh_request *request,
                             struct bh_wait_description *description)
{
    bh_schedule_describe(bh_container_of(request, struct bh_schedule, request), description);
}

/* The application never holds a schedule request. */
static const struct bh_request_ops schedule_request_ops = {.describe = describe_request};

static bool can_proceed(const struct bh_schedule *schedule)
{
    return (schedule->error != MPI_SUCCESS && !schedule->is_draining) ||
           (schedule->receives == 0 && (schedule->sends == 0 || !schedule->awaits_sends));
}

static void release_subrequest(struct subrequest *subrequest)
{
    bh_assert(*subrequest->counter > 0);
    --*subrequest->counter;
    bh_list_remove(&subrequest->link);
    if (spare.count == MAX_SPARE_SUBREQUESTS) {
        free(subrequest);
        return;
    }
    spare.count++;
    bh_list_append(&spare.list, &subrequest->link);
}

static void on_subrequest_complete(struct bh_request *request)
{
    struct subrequest *subrequest = bh_container_of(request, struct subrequest, transfer.request);
    struct bh_schedule *schedule = subrequest->schedule;

    if (bh_unlikely(request->status.error == MPI_ERR_TRUNCATE))
        schedule->truncated = true;
    else if (bh_unlikely(request->status.error != MPI_SUCCESS))
        bh_schedule_fail_in_step(schedule, request->status.error);
    release_subrequest(subrequest);
    if (schedule->request.state == BH_REQUEST_ACTIVE && can_proceed(schedule))
        bh_request_complete(&schedule->request, MPI_SUCCESS);
}

static struct subrequest *add_subrequest(struct bh_schedule *schedule, const struct bh_step *step,
                                         int *counter)
{
    struct subrequest *subrequest;

    if (bh_likely(spare.count > 0)) {
        subrequest = bh_container_of(spare.list.previous, struct subrequest, link);
        bh_list_remove(&subrequest->link);
        spare.count--;
    } else {
        subrequest = bh_alloc(sizeof *subrequest);
    }
    bh_transfer_init(&subrequest->transfer, schedule->comm, &step->buffer, step->member, 0);
    subrequest->transfer.collective = &schedule->scope;
    subrequest->transfer.request.on_complete = on_subrequest_complete;
    subrequest->schedule = schedule;
    subrequest->counter = counter;
    ++*counter;
    bh_list_append(&schedule->subrequests, &subrequest->link);
    return subrequest;
}

static BH_INLINE void reduce_message(const struct bh_operands *operands,
                                     const struct bh_buffer *buffer, size_t offset,
                                     const void *bytes, size_t size)
{
    char *out = (char *)buffer->base + offset;
    size_t count = size >> __builtin_ctzl(buffer->type->size);

    if (operands->message_is_left)
        operands->kernel(out, bytes, (const char *)operands->right + offset, count);
    else
        operands->kernel(out, (const char *)operands->left + offset, bytes, count);
}

static void reduce_on_receive(struct bh_transfer *transfer, size_t offset, const void *bytes,
                              size_t size)
{
    reduce_message(&bh_container_of(transfer, struct subrequest, transfer)->operands,
                   &transfer->buffer, offset, bytes, size);
}

static void start_receive(struct bh_schedule *schedule, const struct bh_step *step)
{
    struct subrequest *subrequest = add_subrequest(schedule, step, &schedule->receives);

    if (step->operands.kernel != NULL) {
        subrequest->operands = step->operands;
        subrequest->transfer.reduce = reduce_on_receive;
    }
    if (bh_gpu_is_possible())
        bh_device_step_receive(schedule, step, &subrequest->transfer);
    bh_receive_start(&subrequest->transfer);
}

static BH_INLINE bool try_receive(struct bh_schedule *schedule, const struct bh_step *step)
{
    const struct bh_operands *operands = &step->operands;
    struct bh_ring_reader *reader = bh_receive_peek(schedule->comm, bh_buffer_size(&step->buffer),
                                                    step->member, 0, &schedule->scope);

    if (reader == NULL)
        return false;
    if (operands->kernel == NULL)
        bh_payload_unpack(&step->buffer, 0, bh_ring_next_payload(reader), reader->next->frame.size);
    else
        reduce_message(operands, &step->buffer, 0, bh_ring_next_payload(reader),
                       reader->next->frame.size);
    bh_receive_pop(reader);
    return true;
}

/* The latest subrequest, if that is a send of the same buffer. */
static const struct bh_transfer *twin_of(struct bh_schedule *schedule,
                                         const struct bh_buffer *buffer)
{
    const struct bh_transfer *last;

    if (bh_list_is_empty(&schedule->subrequests))
        return NULL;
    last = &bh_container_of(schedule->subrequests.previous, struct subrequest, link)->transfer;
    return !last->is_receive && last->buffer.base == buffer->base &&
                   last->buffer.count == buffer->count && last->buffer.type == buffer->type
               ? last
               : NULL;
}

static void start_send(struct bh_schedule *schedule, const struct bh_step *step)
{
    const struct bh_transfer *twin = step->is_multicast ? twin_of(schedule, &step->buffer) : NULL;
    struct bh_transfer *transfer = &add_subrequest(schedule, step, &schedule->sends)->transfer;

    if (BH_CUDA && bh_unlikely(schedule->device != NULL) &&
        bh_device_step_use_copy(schedule, &transfer->buffer))
        twin = NULL;
    transfer->is_attended = schedule->stored_steps == NULL;
    transfer->is_busy = schedule->has_busy_senders;
    transfer->is_multicast = step->is_multicast;
    transfer->twin = twin;
    bh_send_start(transfer);
}

/* Inlined where the kind is a constant, so that a blocking call pays for no dispatch. */
static BH_INLINE bool execute(struct bh_schedule *schedule, const struct bh_step *step)
{
    switch (step->kind) {
    case BH_STEP_SEND:
        if (bh_send_try(schedule->comm, &step->buffer, step->member, 0, &schedule->scope) == NULL)
            start_send(schedule, step);
        break;
    case BH_STEP_RECEIVE:
        if (schedule->stored_steps != NULL || !try_receive(schedule, step))
            start_receive(schedule, step);
        break;
    case BH_STEP_COPY:
        if (bh_buffer_size(&step->from) > bh_buffer_size(&step->buffer))
            schedule->truncated = true;
        if (bh_gpu_is_possible())
            return bh_device_step_execute(schedule, step);
        bh_memory_copy(&step->buffer, &step->from);
        break;
    case BH_STEP_CONVERT:
        if (bh_gpu_is_possible())
            return bh_device_step_execute(schedule, step);
        bh_convert_floats(&step->buffer, &step->from);
        break;
    case BH_STEP_REDUCE:
        if (bh_gpu_is_possible())
            return bh_device_step_execute(schedule, step);
        bh_memory_reduce(schedule->op, &step->buffer, step->operands.left, step->operands.right);
        break;
    case BH_STEP_WAIT_DEFAULT_STREAM:
        return !BH_CUDA || bh_device_step_execute(schedule, step);
    case BH_STEP_WAIT_RECEIVES:
    case BH_STEP_WAIT_ALL:
        schedule->awaits_sends = step->kind == BH_STEP_WAIT_ALL;
        if (can_proceed(schedule))
            break;
        schedule->request.state = BH_REQUEST_ACTIVE;
        return false;
    }
    return true;
}

bool bh_step_execute(struct bh_schedule *schedule, const struct bh_step *step)
{
    return execute(schedule, step);
}

static __attribute__((noinline)) void store_step(struct bh_step_list *list,
                                                 const struct bh_step *step)
{
    if (list->count == list->capacity) {
        list->capacity = BH_MAX(2 * list->capacity, 8);
        list->steps = bh_realloc(list->steps, list->capacity * sizeof *step);
    }
    list->steps[list->count++] = *step;
}

static BH_INLINE void issue(struct bh_schedule *schedule, const struct bh_step *step)
{
    if (bh_unlikely(schedule->error != MPI_SUCCESS))
        return;
    if (schedule->stored_steps != NULL)
        store_step(schedule->stored_steps, step);
    else if (!execute(schedule, step))
        bh_request_wait(&schedule->request);
}

static BH_INLINE void issue_transfer(struct bh_schedule *schedule, enum bh_step_kind kind,
                                     const struct bh_buffer *buffer, int member)
{
    issue(schedule,
          &(struct bh_step){.kind = kind, .member = member, .buffer = bh_buffer_value(buffer)});
}

void bh_step_send(struct bh_schedule *schedule, const struct bh_buffer *buffer,
                  const struct bh_team *team, int rank)
{
    if (bh_buffer_size(buffer) > 0)
        issue_transfer(schedule, BH_STEP_SEND, buffer, bh_team_member(team, rank));
}

void bh_step_multicast(struct bh_schedule *schedule, const struct bh_buffer *buffer,
                       const struct bh_team *team, int rank)
{
    if (bh_buffer_size(buffer) > 0)
        issue(schedule, &(struct bh_step){BH_STEP_SEND, bh_team_member(team, rank), true,
                                          bh_buffer_value(buffer)});
}

void bh_step_receive(struct bh_schedule *schedule, const struct bh_buffer *buffer,
                     const struct bh_team *team, int rank)
{
    if (bh_buffer_size(buffer) > 0)
        issue_transfer(schedule, BH_STEP_RECEIVE, buffer, bh_team_member(team, rank));
}

void bh_step_signal(struct bh_schedule *schedule, const struct bh_team *team, int rank)
{
    struct bh_buffer nothing = bh_buffer_of_bytes(schedule, 0);

    issue_transfer(schedule, BH_STEP_SEND, &nothing, bh_team_member(team, rank));
}

void bh_step_expect_signal(struct bh_schedule *schedule, const struct bh_team *team, int rank)
{
    struct bh_buffer nothing = bh_buffer_of_bytes(schedule, 0);

    issue_transfer(schedule, BH_STEP_RECEIVE, &nothing, bh_team_member(team, rank));
}

/* The buffer into which a message is received before it is reduced with `own` into `out`. */
static struct bh_buffer bounce_buffer_for(struct bh_schedule *schedule, const struct bh_buffer *out,
                                          const void *own, enum bh_side side)
{
    if (side == BH_FROM_RIGHT && own != out->base)
        return *out;
    if (schedule->bounce.type != out->type || schedule->bounce.count < out->count)
        schedule->bounce = bh_scratch_like(schedule, out);
    return (struct bh_buffer){schedule->bounce.base, out->count, out->type};
}

void bh_step_receive_reduce(struct bh_schedule *schedule, const struct bh_buffer *out,
                            const void *own, enum bh_side side, const struct bh_team *team,
                            int rank)
{
    bool from_left = side == BH_FROM_LEFT;
    struct bh_buffer bounce;
    bh_op_kernel *kernel;

    bh_assert(schedule->op != NULL);
    if (bh_buffer_size(out) == 0)
        return;
    kernel = bh_memory_receive_kernel(schedule->op, out, own);
    if (bh_likely(kernel != NULL)) {
        issue(schedule, &(struct bh_step){.kind = BH_STEP_RECEIVE,
                                          .member = bh_team_member(team, rank),
                                          .buffer = bh_buffer_value(out),
                                          .operands = {own, own, kernel, from_left}});
        bh_step_wait_receives(schedule);
        return;
    }
    bounce = bounce_buffer_for(schedule, out, own, side);
    bh_step_receive(schedule, &bounce, team, rank);
    bh_step_wait_receives(schedule);
    bh_step_reduce(schedule, out, from_left ? bounce.base : own, from_left ? own : bounce.base);
}

/* Before a local step on a buffer like `model` at `base`. Transfers wait by themselves. */
static void wait_default_stream(struct bh_schedule *schedule, const void *base,
                                const struct bh_buffer *model)
{
    const struct bh_step step = {.kind = BH_STEP_WAIT_DEFAULT_STREAM,
                                 .buffer = {(void *)base, model->count, model->type}};

    if (schedule->error == MPI_SUCCESS && !bh_buffer_is_on_host(&step.buffer))
        issue(schedule, &step);
}

static BH_INLINE void issue_move(struct bh_schedule *schedule, enum bh_step_kind kind,
                                 const struct bh_buffer *to, const struct bh_buffer *from)
{
    if (bh_gpu_is_possible()) {
        wait_default_stream(schedule, to->base, to);
        wait_default_stream(schedule, from->base, from);
    }
    issue(schedule, &(struct bh_step){.kind = kind,
                                      .buffer = bh_buffer_value(to),
                                      .from = bh_buffer_value(from)});
}

void bh_step_copy(struct bh_schedule *schedule, const struct bh_buffer *to,
                  const struct bh_buffer *from)
{
    if (bh_buffer_size(from) > 0 &&
        (to->base != from->base || to->type != from->type || to->count != from->count))
        issue_move(schedule, BH_STEP_COPY, to, from);
}

void bh_step_convert(struct bh_schedule *schedule, const struct bh_buffer *to,
                     const struct bh_buffer *from)
{
    if (to->count > 0)
        issue_move(schedule, BH_STEP_CONVERT, to, from);
}

void bh_step_reduce(struct bh_schedule *schedule, const struct bh_buffer *out, const void *left,
                    const void *right)
{
    if (bh_buffer_size(out) == 0)
        return;
    if (bh_gpu_is_possible()) {
        wait_default_stream(schedule, out->base, out);
        wait_default_stream(schedule, left, out);
        wait_default_stream(schedule, right, out);
    }
    issue(schedule, &(struct bh_step){.kind = BH_STEP_REDUCE,
                                      .buffer = bh_buffer_value(out),
                                      .operands = {left, right}});
}

void bh_step_wait_receives(struct bh_schedule *schedule)
{
    if (schedule->receives > 0 || schedule->stored_steps != NULL)
        issue(schedule, &(const struct bh_step){.kind = BH_STEP_WAIT_RECEIVES});
}

void bh_step_wait_all(struct bh_schedule *schedule)
{
    if (!bh_list_is_empty(&schedule->subrequests) || schedule->stored_steps != NULL)
        issue(schedule, &(const struct bh_step){.kind = BH_STEP_WAIT_ALL});
}

static void *take_scratch(struct bh_schedule *schedule, size_t size, const struct bh_buffer *model)
{
    void *memory;

    if (schedule->error != MPI_SUCCESS)
        return NULL;
    memory = bh_gpu_is_possible() ? bh_arena_device_scratch(&schedule->arena, size, model) : NULL;
    if (bh_likely(memory == NULL))
        memory = bh_arena_scratch(&schedule->arena, size);
    if (bh_unlikely(memory == NULL))
        schedule->error = bh_error(MPI_ERR_NO_MEM,
                                   "no memory for %zu bytes of scratch space; use smaller "
                                   "messages, or raise the memory limit (ulimit -v)",
                                   size);
    return memory;
}

struct bh_buffer bh_scratch_bytes(struct bh_schedule *schedule, size_t size,
                                  const struct bh_buffer *model)
{
    return bh_buffer_of_bytes(take_scratch(schedule, size, model), size);
}

struct bh_buffer bh_scratch_like(struct bh_schedule *schedule, const struct bh_buffer *model)
{
    const struct bh_datatype *type = model->type;
    MPI_Aint last = model->count > 0 ? (MPI_Aint)(model->count - 1) * type->extent : 0;
    /* The application's operator may touch an element's padding, and relies on its alignment. */
    MPI_Aint low = (type->true_lb + BH_MIN(last, 0)) & -(MPI_Aint) _Alignof(max_align_t);
    MPI_Aint high = type->true_lb + BH_MAX(last, 0) + BH_MAX(type->true_extent, type->extent);
    void *memory = take_scratch(schedule, (size_t)(high - low), model);

    return (struct bh_buffer){bh_displace(memory, -low), model->count, model->type};
}

void bh_schedule_init(struct bh_schedule *schedule, struct bh_comm *comm, struct bh_op *op,
                      struct bh_step_list *stored_steps)
{
    bh_assert_locked();
    bh_request_init(&schedule->request, &schedule_request_ops, comm);
    schedule->request.state = BH_REQUEST_INACTIVE;
    schedule->comm = comm;
    schedule->op = op;
    schedule->stored_steps = stored_steps;
    schedule->uniform = NULL;
    schedule->error = MPI_SUCCESS;
    schedule->sends = schedule->receives = 0;
    schedule->has_busy_senders = false;
    schedule->bounce.type = NULL;
    schedule->device = NULL;
    bh_list_init(&schedule->subrequests);
    bh_arena_init(&schedule->arena);
}

void bh_schedule_open(struct bh_schedule *schedule, struct bh_comm *comm, struct bh_op *op,
                      const struct bh_coll_signature *signature)
{
    bh_schedule_init(schedule, comm, op, NULL);
    bh_coll_stats_record(comm, signature);
    bh_schedule_reserve_outcome(schedule, signature->kind >= BH_COLL_FIRST_CONSTRUCTOR);
    bh_schedule_begin(schedule, bh_coll_scope_begin(&schedule->scope, comm));
}

void bh_schedule_open_among(struct bh_schedule *schedule, struct bh_comm *comm,
                            struct bh_group *subgroup, int tag)
{
    bh_schedule_init(schedule, comm, NULL, NULL);
    bh_schedule_begin(schedule, bh_coll_scope_begin_among(&schedule->scope, comm, subgroup, tag));
}

bool bh_schedule_abandon(struct bh_schedule *schedule)
{
    bh_assert(schedule->error != MPI_SUCCESS && !bh_request_is_pending(&schedule->request));
    bh_trace(BH_LOG_COLL,
             "a collective on %x fails with error %d; abandoning %d sends and %d receives",
             schedule->comm->context, schedule->error, schedule->sends, schedule->receives);
    bh_list_for_each_safe (link, &schedule->subrequests)
        bh_transfer_abandon(&bh_container_of(link, struct subrequest, link)->transfer,
                            schedule->error);
    /* Nothing else would release the members that wait for this one. */
    if (schedule->has_device_error && !bh_comm_is_revoked(schedule->comm))
        bh_revoke(schedule->comm);
    schedule->is_draining = schedule->awaits_sends = !bh_list_is_empty(&schedule->subrequests);
    if (schedule->is_draining)
        bh_request_activate(&schedule->request);
    return !schedule->is_draining;
}

void bh_schedule_end(struct bh_schedule *schedule)
{
    /* A subrequest that outlived its schedule could write to a buffer that is the application's
     * again. */
    bh_check(bh_list_is_empty(&schedule->subrequests));
    if (BH_CUDA && bh_unlikely(schedule->device != NULL))
        bh_device_steps_end(schedule);
    if (bh_unlikely(schedule->truncated))
        bh_schedule_fail(schedule, MPI_ERR_TRUNCATE);
    if (bh_likely(schedule->begun))
        bh_coll_scope_end(&schedule->scope);
    if (bh_likely(schedule->uniform == NULL)) {
        schedule->request.status.error = schedule->error;
        return;
    }
    bh_request_activate(&schedule->request);
    bh_uniform_decide(schedule->uniform, schedule->error, &schedule->request);
}

static BH_COLD int explain(struct bh_schedule *schedule, int error)
{
    if (error == MPI_ERR_TRUNCATE)
        return bh_error(error, "a rank sent more than the receive buffer holds; the counts and "
                               "datatypes of all ranks must describe the same amounts");
    /* A failure outside this communicator already has its message. */
    if ((error == MPIX_ERR_REVOKED && bh_comm_is_revoked(schedule->comm)) ||
        (error == MPIX_ERR_PROC_FAILED && bh_comm_failed_count(schedule->comm) > 0))
        return bh_comm_explain(schedule->comm, error, NULL);
    return error;
}

int bh_schedule_close(struct bh_schedule *schedule)
{
    int error;

    bh_step_wait_all(schedule);
    if (bh_unlikely(schedule->error != MPI_SUCCESS) && !bh_schedule_abandon(schedule))
        bh_request_wait(&schedule->request);
    bh_schedule_end(schedule);
    if (bh_unlikely(schedule->request.state == BH_REQUEST_ACTIVE))
        bh_request_wait(&schedule->request);
    if (schedule->arena.blocks != NULL || schedule->arena.device_blocks != NULL)
        bh_arena_release(&schedule->arena);
    error = schedule->request.status.error;
    return bh_likely(error == MPI_SUCCESS) ? error : explain(schedule, error);
}
