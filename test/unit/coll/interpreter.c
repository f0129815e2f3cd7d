#include "interpreter.h"

#include <stdlib.h>

/* What has happened before a point in a schedule. */
struct history {
    int rounds;
    uint64_t heard_from[MAX_PROCESSES / 64];
};

/* A send or receive that no wait step has covered yet. */
struct transfer {
    const struct bh_step *step;
    int peer;
    bool matched;
    struct history sender; /* when it issued the send */
};

struct process {
    struct bh_schedule *schedule;
    size_t next, sent;
    struct history history;
    struct transfer *pending;
    int pending_count;
};

struct interpreter {
    struct process *processes;
    struct outcome outcome;
};

static bool require(struct interpreter *interpreter, bool holds, const char *violation)
{
    if (!holds && interpreter->outcome.violation == NULL)
        interpreter->outcome.violation = violation;
    return holds;
}

/* Gaps count as part of a buffer. The tests' types have a lower bound of 0. */
static bool overlap(const struct bh_buffer *a, const struct bh_buffer *b)
{
    uintptr_t x = (uintptr_t)a->base, y = (uintptr_t)b->base;

    return a->count > 0 && b->count > 0 &&
           x < y + (b->count - 1) * b->type->extent + b->type->true_extent &&
           y < x + (a->count - 1) * a->type->extent + a->type->true_extent;
}

static void check_access(struct interpreter *interpreter, const struct process *process,
                         const struct bh_buffer *buffer, bool writes)
{
    for (int i = 0; i < process->pending_count; i++) {
        const struct bh_step *step = process->pending[i].step;

        if (step->kind == BH_STEP_RECEIVE)
            require(interpreter, !overlap(buffer, &step->buffer),
                    "a step uses the buffer of a pending receive");
        else if (writes)
            require(interpreter, !overlap(buffer, &step->buffer),
                    "a step writes the buffer of a pending send");
    }
}

static void check_operands(struct interpreter *interpreter, const struct process *process,
                           const struct bh_step *step)
{
    struct bh_buffer left = step->buffer, right = step->buffer;

    left.base = (void *)step->operands.left;
    right.base = (void *)step->operands.right;
    check_access(interpreter, process, &left, false);
    check_access(interpreter, process, &right, false);
}

static void deliver(struct interpreter *interpreter, struct transfer *send,
                    struct transfer *receive)
{
    const struct bh_buffer *from = &send->step->buffer, *to = &receive->step->buffer;
    const struct bh_operands *operands = &receive->step->operands;
    size_t size = bh_buffer_size(from);
    void *message;

    send->matched = receive->matched = true;
    receive->sender = send->sender;
    if (!require(interpreter, size == bh_buffer_size(to), "a send meets a receive of another size"))
        return;
    message = bh_realloc(NULL, size + 1);
    bh_buffer_pack(from, 0, message, size);
    if (operands->kernel == NULL)
        bh_buffer_unpack(to, 0, message, size);
    else if (operands->message_is_left)
        operands->kernel(to->base, message, operands->right, to->count);
    else
        operands->kernel(to->base, operands->left, message, to->count);
    free(message);
}

static void start_transfer(struct interpreter *interpreter, struct process *process,
                           const struct bh_step *step)
{
    int self = (int)(process - interpreter->processes);
    int index = bh_comm_peer(process->schedule->comm, step->member)->index;
    struct process *peer = &interpreter->processes[index];
    bool sends = step->kind == BH_STEP_SEND;
    struct transfer *own;

    check_access(interpreter, process, &step->buffer, !sends);
    if (sends)
        process->sent += bh_buffer_size(&step->buffer);
    else if (step->operands.kernel != NULL)
        check_operands(interpreter, process, step);
    own = &process->pending[process->pending_count++];
    *own = (struct transfer){step, index, false, process->history};
    for (int i = 0; i < peer->pending_count && !own->matched; i++) {
        struct transfer *other = &peer->pending[i];

        if (!other->matched && other->peer == self && other->step->kind != step->kind)
            deliver(interpreter, sends ? own : other, sends ? other : own);
    }
}

/* Returns false if the process must go on waiting. */
static bool try_wait(struct process *process, bool for_sends)
{
    int kept = 0;

    for (int i = 0; i < process->pending_count; i++)
        if (!process->pending[i].matched &&
            (for_sends || process->pending[i].step->kind == BH_STEP_RECEIVE))
            return false;
    for (int i = 0; i < process->pending_count; i++) {
        const struct transfer *transfer = &process->pending[i];

        if (transfer->step->kind == BH_STEP_RECEIVE) {
            process->history.rounds = BH_MAX(process->history.rounds, transfer->sender.rounds + 1);
            for (size_t word = 0; word < BH_COUNT_OF(transfer->sender.heard_from); word++)
                process->history.heard_from[word] |= transfer->sender.heard_from[word];
        } else if (!for_sends) {
            process->pending[kept++] = *transfer;
        }
    }
    process->pending_count = kept;
    return true;
}

static bool execute(struct interpreter *interpreter, struct process *process,
                    const struct bh_step *step)
{
    switch (step->kind) {
    case BH_STEP_SEND:
    case BH_STEP_RECEIVE:
        start_transfer(interpreter, process, step);
        break;
    case BH_STEP_COPY:
        check_access(interpreter, process, &step->buffer, true);
        check_access(interpreter, process, &step->from, false);
        require(interpreter, bh_buffer_size(&step->from) == bh_buffer_size(&step->buffer),
                "a copy has two sizes");
        bh_memory_copy(&step->buffer, &step->from);
        break;
    case BH_STEP_CONVERT:
        bh_convert_floats(&step->buffer, &step->from);
        break;
    case BH_STEP_REDUCE:
        check_access(interpreter, process, &step->buffer, true);
        check_operands(interpreter, process, step);
        bh_memory_reduce(process->schedule->op, &step->buffer, step->operands.left,
                         step->operands.right);
        break;
    case BH_STEP_WAIT_RECEIVES:
    case BH_STEP_WAIT_ALL:
        return try_wait(process, step->kind == BH_STEP_WAIT_ALL);
    case BH_STEP_WAIT_DEFAULT_STREAM:
        break;
    }
    return true;
}

/* Returns whether it executed any step. */
static bool advance(struct interpreter *interpreter, struct process *process)
{
    const struct bh_step_list *list = process->schedule->stored_steps;
    size_t first = process->next;

    while (process->next < list->count &&
           execute(interpreter, process, &list->steps[process->next]))
        process->next++;
    return process->next > first;
}

static void finish(struct interpreter *interpreter, struct process *process, int count)
{
    struct outcome *outcome = &interpreter->outcome;
    int heard = 0;

    require(interpreter, process->next == process->schedule->stored_steps->count, "deadlock");
    outcome->rounds = BH_MAX(outcome->rounds, process->history.rounds);
    outcome->most_sent = BH_MAX(outcome->most_sent, process->sent);
    for (size_t word = 0; word < BH_COUNT_OF(process->history.heard_from); word++)
        heard += __builtin_popcountll(process->history.heard_from[word]);
    outcome->is_barrier &= heard == count;
    free(process->pending);
}

struct outcome interpret(struct bh_schedule *schedules, int count)
{
    struct process *processes = bh_alloc((size_t)count * sizeof *processes);
    struct interpreter interpreter = {processes, {.is_barrier = true}};

    for (int i = 0; i < count; i++) {
        bh_step_wait_all(&schedules[i]); /* as the engine ends each schedule */
        processes[i].schedule = &schedules[i];
        processes[i].history.heard_from[i / 64] = UINT64_C(1) << i % 64;
        processes[i].pending =
            bh_realloc(NULL, schedules[i].stored_steps->count * sizeof(struct transfer));
    }
    for (bool advanced = true; advanced;) {
        advanced = false;
        for (int i = 0; i < count; i++)
            advanced |= advance(&interpreter, &processes[i]);
    }
    for (int i = 0; i < count; i++)
        finish(&interpreter, &processes[i], count);
    free(processes);
    return interpreter.outcome;
}
