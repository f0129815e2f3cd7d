#include "coll/engine/stored.h"

#include "coll/engine/execute.h"
#include "runtime/progress/progress.h"

#include <stdlib.h>

struct stored_schedule {
    struct bh_request request;
    struct bh_task task;
    struct bh_step_list list;
    size_t next;             /* step */
    bool ended;              /* only the uniform outcome is outstanding */
    int build_error;         /* with which building the schedule failed */
    int tag;                 /* of every run of a persistent one */
    enum bh_gpu_order order; /* under which it was built */
    bool (*more)(void *state);
    bh_epilogue *epilogue;
    void *state;
    struct bh_schedule schedule;
};

static bool has_step(struct stored_schedule *stored)
{
    while (stored->schedule.error == MPI_SUCCESS && stored->next == stored->list.count &&
           stored->more != NULL) {
        stored->next = stored->list.count = 0;
        if (!stored->more(stored->state))
            return false;
    }
    return stored->schedule.error == MPI_SUCCESS && stored->next < stored->list.count;
}

static bool next_step_calls_application(const struct stored_schedule *stored)
{
    return stored->list.steps[stored->next].kind == BH_STEP_REDUCE &&
           !stored->schedule.op->predefined;
}

static bool execute_next(struct stored_schedule *stored)
{
    const struct bh_step *step = &stored->list.steps[stored->next++];
    bool is_done;

    if (!BH_CUDA || bh_likely(stored->order == BH_GPU_AFTER_DEFAULT_STREAM))
        return bh_step_execute(&stored->schedule, step);
    bh_gpu_order = stored->order;
    is_done = bh_step_execute(&stored->schedule, step);
    bh_gpu_order = BH_GPU_AFTER_DEFAULT_STREAM;
    return is_done;
}

/* A step may drop the lock to call the application's operator. No other thread comes here
 * meanwhile, since only an active schedule request defers the task, and an active collective
 * request cannot be freed. */
static void advance(struct bh_task *task)
{
    struct stored_schedule *stored = bh_container_of(task, struct stored_schedule, task);
    struct bh_schedule *schedule = &stored->schedule;
    int error;

    bh_assert_locked();
    bh_assert(bh_request_is_pending(&stored->request) &&
              !bh_request_is_pending(&schedule->request));
    if (stored->more != NULL && bh_task_postpone(task))
        return;
    if (!stored->ended) {
        while (has_step(stored))
            if ((next_step_calls_application(stored) && bh_task_postpone(task)) ||
                !execute_next(stored))
                return;
        if (schedule->error != MPI_SUCCESS && !bh_schedule_abandon(schedule))
            return;
        stored->ended = true;
        bh_schedule_end(schedule);
        if (schedule->uniform != NULL)
            return; /* the uniform outcome completes the schedule request */
    }
    error = schedule->request.status.error;
    if (stored->epilogue != NULL && bh_task_postpone(task))
        return;
    if (stored->epilogue != NULL)
        error = stored->epilogue(stored->state, error);
    bh_request_complete(&stored->request, error);
}

static void on_schedule_request_complete(struct bh_request *request)
{
    bh_task_defer(&bh_container_of(request, struct stored_schedule, schedule.request)->task);
}

static void run(struct stored_schedule *stored, int begin_error)
{
    bh_schedule_begin(&stored->schedule, begin_error);
    bh_schedule_fail(&stored->schedule, stored->build_error);
    stored->next = 0;
    stored->ended = false;
    advance(&stored->task);
    if (bh_request_is_pending(&stored->request))
        bh_progress_expect();
}

static void start_persistent(struct bh_request *request)
{
    struct stored_schedule *stored = bh_container_of(request, struct stored_schedule, request);

    bh_schedule_reserve_outcome(&stored->schedule, false);
    run(stored, bh_coll_scope_begin_reserved(&stored->schedule.scope, request->comm, stored->tag));
}

/* The application may free its datatypes while the request lives. */
static void for_each_type(const struct bh_step_list *list, void (*visit)(struct bh_datatype *type))
{
    for (size_t i = 0; i < list->count; i++) {
        const struct bh_step *step = &list->steps[i];

        if (step->buffer.type != NULL)
            visit(step->buffer.type);
        if (step->kind == BH_STEP_COPY)
            visit(step->from.type);
    }
}

static void destroy(struct bh_request *request)
{
    struct stored_schedule *stored = bh_container_of(request, struct stored_schedule, request);

    if (stored->more == NULL)
        for_each_type(&stored->list, bh_datatype_release);
    if (stored->schedule.op != NULL)
        bh_op_release(stored->schedule.op);
    bh_arena_release(&stored->schedule.arena);
    bh_comm_release(request->comm);
    free(stored->list.steps);
    free(stored);
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    bh_schedule_describe(&bh_container_of(request, struct stored_schedule, request)->schedule,
                         description);
}

static const struct bh_request_ops stored_request_ops = {
    .destroy = destroy, .start = start_persistent, .describe = describe};

struct bh_schedule *bh_stored_schedule_create(struct bh_comm *comm, struct bh_op *op)
{
    struct stored_schedule *stored =
        bh_realloc(NULL, sizeof *stored); /* the arena needs no zeroing */

    bh_request_init(&stored->request, &stored_request_ops, comm);
    bh_comm_retain(comm);
    if (op != NULL)
        bh_op_retain(op);
    bh_list_init(&stored->task.link);
    stored->task.run = advance;
    stored->list = (struct bh_step_list){0};
    stored->order = bh_gpu_is_possible() ? bh_gpu_order : BH_GPU_AFTER_DEFAULT_STREAM;
    stored->more = NULL;
    stored->epilogue = NULL;
    bh_schedule_init(&stored->schedule, comm, op, &stored->list);
    stored->schedule.request.on_complete = on_schedule_request_complete;
    return &stored->schedule;
}

void bh_stored_schedule_continue_with(struct bh_schedule *schedule, bool (*more)(void *state))
{
    bh_container_of(schedule, struct stored_schedule, schedule)->more = more;
}

static struct stored_schedule *finish_building(struct bh_schedule *schedule,
                                               const struct bh_coll_signature *signature)
{
    struct stored_schedule *stored = bh_container_of(schedule, struct stored_schedule, schedule);

    bh_step_wait_all(schedule);
    stored->build_error = schedule->error;
    if (stored->more == NULL)
        for_each_type(&stored->list, bh_datatype_retain);
    bh_coll_stats_record(schedule->comm, signature);
    return stored;
}

struct bh_request *bh_stored_schedule_start(struct bh_schedule *schedule,
                                            const struct bh_coll_signature *signature,
                                            bh_epilogue *epilogue, void *state)
{
    struct stored_schedule *stored = finish_building(schedule, signature);

    stored->epilogue = epilogue;
    stored->state = state;
    bh_schedule_reserve_outcome(schedule, signature->kind >= BH_COLL_FIRST_CONSTRUCTOR);
    run(stored, bh_coll_scope_begin(&schedule->scope, schedule->comm));
    return &stored->request;
}

struct bh_request *bh_stored_schedule_init_persistent(struct bh_schedule *schedule,
                                                      const struct bh_coll_signature *signature)
{
    struct stored_schedule *stored = finish_building(schedule, signature);

    stored->tag = bh_coll_scope_reserve(schedule->comm);
    stored->request.persistent = true;
    stored->request.state = BH_REQUEST_INACTIVE;
    return &stored->request;
}
