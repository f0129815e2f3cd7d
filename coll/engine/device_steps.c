#include "coll/engine/device_steps.h"

#include "coll/device/reduce.h"
#include "comm/p2p/gpu_order.h"
#include "comm/request/drain.h"
#include "runtime/progress/progress.h"

#include <stdlib.h>

enum {
    /* Up to here a launch costs more than the result's way over PCIe. */
    MAX_FUSED_BYTES = 64 << 10
};

struct bh_device_steps {
    struct bh_schedule *schedule;

    /* The step for which the schedule waits. */
    struct bh_poller poller;
    struct bh_device_work work;
    bh_gpu_event event; /* NULL after an error */
    bool has_issued;    /* else it waits for the default stream */
    int64_t since;      /* of that wait */
    struct bh_drain drain;

    /* The latest fused result; its size is 0 once a later step may have changed it. */
    struct {
        uintptr_t address, copy;
        size_t size;
    } result;
    struct bh_gpu_buffer *copies; /* of all results, since sends may still read them */
};

static struct bh_device_steps *spare;

static struct bh_device_steps *state_of(struct bh_schedule *schedule)
{
    if (schedule->device == NULL) {
        schedule->device = spare != NULL ? spare : bh_alloc(sizeof *spare);
        *schedule->device = (struct bh_device_steps){.schedule = schedule};
        spare = NULL;
    }
    return schedule->device;
}

static void forget_result(struct bh_schedule *schedule)
{
    if (schedule->device != NULL)
        schedule->device->result.size = 0;
}

static bool has_run(struct bh_device_steps *state)
{
    int error;

    if (state->event != NULL) {
        error = bh_gpu_event_poll(state->work.gpu, &state->event);
        bh_schedule_fail_in_step(state->schedule, error);
        if (error == MPI_SUCCESS)
            return state->event == NULL;
    }
    return !state->has_issued || bh_gpu_is_idle(state->work.gpu, BH_GPU_IN);
}

static bool poll_drain(struct bh_drain *drain)
{
    struct bh_device_steps *state = bh_container_of(drain, struct bh_device_steps, drain);

    if (!has_run(state))
        return false;
    bh_gpu_buffers_put(&state->work.buffers);
    return true;
}

static bool poll_step(struct bh_poller *poller)
{
    struct bh_device_steps *state = bh_container_of(poller, struct bh_device_steps, poller);
    struct bh_schedule *schedule = state->schedule;
    bool is_over = has_run(state);

    if (!is_over)
        bh_schedule_fail(schedule, bh_device_wait_outcome(schedule->comm, state->since));
    if (!is_over && schedule->error == MPI_SUCCESS)
        return false;
    bh_list_remove(&poller->link);
    if (!is_over && state->has_issued) {
        state->drain = (struct bh_drain){"work on the GPU", poll_drain};
        bh_request_drain(&schedule->request, &state->drain);
        return true;
    }
    if (is_over && !state->has_issued)
        schedule->scope.ordered_on = state->work.gpu;
    bh_gpu_event_free(state->work.gpu, state->event);
    bh_gpu_buffers_put(&state->work.buffers);
    bh_request_complete(&schedule->request, MPI_SUCCESS);
    return true;
}

/* While it is draining, rather than active, no subrequest completes the schedule request. */
static void wait_for(struct bh_schedule *schedule, struct bh_device_work work, bh_gpu_event event,
                     bool has_issued)
{
    struct bh_device_steps *state = state_of(schedule);

    state->work = work;
    state->event = event;
    state->has_issued = has_issued;
    state->since = bh_now();
    state->poller.poll = poll_step;
    bh_poller_add(&state->poller);
    bh_request_activate(&schedule->request);
    schedule->request.state = BH_REQUEST_DRAINING;
    schedule->request.in_flight = 0;
}

static bool await_default_stream(struct bh_schedule *schedule, const struct bh_buffer *buffer)
{
    bh_gpu_event event = NULL;
    struct bh_gpu *gpu;
    int error = bh_device_locate(buffer, &gpu);

    if (error == MPI_SUCCESS && gpu != NULL && gpu != schedule->scope.ordered_on)
        error = bh_gpu_record_default_stream(gpu, &event);
    bh_schedule_fail_in_step(schedule, error);
    if (event != NULL)
        wait_for(schedule, (struct bh_device_work){gpu}, event, false);
    else if (gpu != NULL)
        schedule->scope.ordered_on = gpu;
    return event == NULL;
}

bool bh_device_step_execute(struct bh_schedule *schedule, const struct bh_step *step)
{
    const struct bh_buffer *out = &step->buffer;
    struct bh_device_work work = {0};
    bh_gpu_event event = NULL;
    int error;

    if (step->kind == BH_STEP_WAIT_DEFAULT_STREAM)
        return await_default_stream(schedule, out);
    forget_result(schedule);
    if (step->kind == BH_STEP_REDUCE)
        error = bh_device_begin_reduce(schedule->op, out, step->operands.left, step->operands.right,
                                       &work);
    else if (step->kind == BH_STEP_CONVERT)
        error = bh_device_begin_convert(out, &step->from, &work);
    else
        error = bh_device_begin_copy(
            out, &step->from, BH_MIN(bh_buffer_size(out), bh_buffer_size(&step->from)), &work);
    if (error == MPI_SUCCESS && work.gpu != NULL)
        error = bh_gpu_event_record(work.gpu, BH_GPU_IN, &event);
    bh_schedule_fail_in_step(schedule, error);
    if (work.gpu != NULL)
        wait_for(schedule, work, event, true);
    else
        bh_gpu_buffers_put(&work.buffers);
    return work.gpu == NULL;
}

/* A wait for all receives follows one that reduces, so no send sees the copy before it is whole. */
void bh_device_step_receive(struct bh_schedule *schedule, const struct bh_step *step,
                            struct bh_transfer *transfer)
{
    size_t size = bh_buffer_size(&step->buffer);
    struct bh_device_steps *state;
    struct bh_gpu_buffer *copy;
    struct bh_gpu *gpu;

    forget_result(schedule);
    if (step->operands.kernel == NULL)
        return;
    bh_device_set_reduce_on_receive(transfer, schedule->op, step->operands.left,
                                    step->operands.message_is_left);
    if (size > MAX_FUSED_BYTES || bh_device_locate(&step->buffer, &gpu) != MPI_SUCCESS ||
        gpu == NULL || bh_gpu_buffer_get_pinned(gpu, size, &copy) != MPI_SUCCESS)
        return;
    state = state_of(schedule);
    bh_gpu_buffers_add(&state->copies, copy);
    state->result.address = (uintptr_t)step->buffer.base;
    state->result.copy = transfer->device_reduce.copy = copy->address;
    state->result.size = size;
}

bool bh_device_step_use_copy(const struct bh_schedule *schedule, struct bh_buffer *buffer)
{
    const struct bh_device_steps *state = schedule->device;
    size_t offset =
        (uintptr_t)buffer->base + (uintptr_t)buffer->type->true_lb - state->result.address;

    if (!buffer->type->contiguous || offset >= state->result.size ||
        bh_buffer_size(buffer) > state->result.size - offset)
        return false;
    *buffer = bh_buffer_of_bytes((void *)(state->result.copy + offset), bh_buffer_size(buffer));
    return true;
}

void bh_device_steps_end(struct bh_schedule *schedule)
{
    bh_gpu_buffers_put(&schedule->device->copies);
    free(spare);
    spare = schedule->device;
    schedule->device = NULL;
}

void bh_device_steps_fini(void)
{
    free(spare);
    spare = NULL;
}
