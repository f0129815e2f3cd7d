/* The origin's end of a channel: encodes operations as commands, and takes in the replies. */
#include "rma/am/wire.h"

#include <stdlib.h>

enum {
    BATCH_BYTES = 4096,
    /* Frames of results that may be under way, which bounds what a target has to queue. */
    REPLIES_IN_FLIGHT = 4,
    MAX_SPARE_OPERATIONS = 256
};

/* An access, or with a size of 0 a signal. */
struct operation {
    struct bh_list waiting_link, fetching_link;
    uint64_t sequence;
    struct bh_rma_access access;
    struct bh_rma_staging staging;
    struct bh_datatype *types[3]; /* references; the staging replaces those in the access */
    size_t encoded, received;     /* bytes */
    struct bh_request *request;
    int error;
    enum bh_rma_signal signal;
    bool confirms;
};

/* The next command of an operation. */
struct plan {
    struct bh_rma_command command;
    size_t length; /* on the wire */
    struct bh_rma_segment segments[BH_RMA_MAX_SEGMENTS];
};

static struct {
    struct bh_list operations;
    int count;
} spare;

static struct operation *add_operation(struct bh_rma_channel *channel)
{
    struct bh_list *link = bh_list_pop(&spare.operations);
    struct operation *operation = link != NULL
                                      ? bh_container_of(link, struct operation, waiting_link)
                                      : bh_alloc(sizeof *operation);

    spare.count -= link != NULL;
    operation->sequence = channel->issued + 1;
    operation->access.size = operation->encoded = operation->received = 0;
    operation->request = NULL;
    operation->error = MPI_SUCCESS;
    bh_list_init(&operation->fetching_link);
    bh_list_append(&channel->waiting, &operation->waiting_link);
    return operation;
}

static int release_buffers(struct operation *operation, int error)
{
    error = bh_rma_staging_close(&operation->staging, operation->access.size, error);
    for (size_t i = 0; i < BH_COUNT_OF(operation->types); i++)
        if (operation->types[i] != NULL)
            bh_datatype_release(operation->types[i]);
    return error;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it misses that unlinking a first element changes the
 * head of the list. */

/* Returns the error that it ends with. */
static int finish(struct operation *operation, int error)
{
    struct bh_request *request = operation->request;

    if (operation->access.size > 0)
        error = release_buffers(operation, error);
    bh_list_remove(&operation->waiting_link);
    bh_list_remove(&operation->fetching_link);
    if (spare.count < MAX_SPARE_OPERATIONS) {
        bh_list_append(&spare.operations, &operation->waiting_link);
        spare.count++;
    } else {
        free(operation);
    }
    if (request != NULL)
        bh_request_complete(request, error);
    return error;
}

static size_t frame_limit(const struct bh_rma_channel *channel)
{
    return BH_MIN(channel->queue->endpoint->fragment_size, BH_RMA_MAX_REPLY);
}

static bool fetches(const struct operation *operation)
{
    return operation->access.result.type != NULL;
}

static void plan_command(const struct operation *operation, size_t limit, struct plan *plan)
{
    const struct bh_rma_access *access = &operation->access;
    const struct bh_buffer *target = &access->target;
    size_t copies = (access->origin.type != NULL) + (access->compare.type != NULL);
    size_t capacity = target->type->contiguous
                          ? 0
                          : BH_MIN(BH_RMA_MAX_SEGMENTS, limit / 2 / sizeof *plan->segments);
    size_t room = limit - sizeof plan->command - capacity * sizeof *plan->segments;
    size_t size = access->size - operation->encoded, count = 0;
    uintptr_t offset = (uintptr_t)target->base;

    if (size > room)
        size = room - room % (access->basic->size * BH_CACHE_LINE);
    if (capacity == 0)
        offset += (uintptr_t)target->type->true_lb + operation->encoded;
    else
        size = bh_rma_slice(target, operation->encoded, size, access->basic->size, plan->segments,
                            capacity, &count);
    bh_assert(size > 0);
    plan->command = (struct bh_rma_command){
        offset,
        (uint32_t)size,
        (uint16_t)count,
        (uint8_t)access->action,
        fetches(operation),
        (uint8_t)((uintptr_t)access->basic->object.handle - BH_FIRST_NAMED_DATATYPE)};
    plan->length = sizeof plan->command + count * sizeof *plan->segments + copies * size;
}

static size_t reply_size_of(const struct plan *plan)
{
    return plan->command.fetches ? plan->command.size : 0;
}

static void encode(struct bh_rma_channel *channel, struct operation *operation,
                   const struct plan *plan, char *to)
{
    const struct bh_rma_access *access = &operation->access;
    size_t size = plan->command.size, listed = plan->command.segment_count * sizeof *plan->segments;

    memcpy(to, &plan->command, sizeof plan->command);
    to += sizeof plan->command;
    bh_copy_bytes(to, plan->segments, listed);
    if (access->origin.type != NULL)
        bh_payload_pack_for(channel->queue->endpoint, &access->origin, operation->encoded,
                            to + listed, size);
    if (access->compare.type != NULL)
        bh_payload_pack(&access->compare, 0, to + listed + size, size);
    operation->encoded += size;
    channel->expected += reply_size_of(plan);
    if (operation->encoded < access->size)
        return;
    channel->encoded = operation->sequence;
    if (fetches(operation))
        bh_list_remove(&operation->waiting_link);
    else
        finish(operation, MPI_SUCCESS);
}

static void commit(struct bh_rma_channel *channel, struct bh_rma_header header, size_t size)
{
    struct bh_frame frame;

    header.sequence = (uint32_t)channel->encoded;
    frame = bh_rma_frame(channel->win->comm->context, BH_AM_RMA_COMMANDS, header, size);
    bh_endpoint_commit(channel->queue->endpoint, &frame);
    channel->sent = channel->encoded;
    channel->frames++;
}

/* Each of the next three returns false if the endpoint has no room. `signal` may be NULL. */
static bool send_batch(struct bh_rma_channel *channel, struct operation *signal)
{
    struct bh_rma_header header = {.reply_size = (uint32_t)channel->batch_reply_size};
    void *room = bh_endpoint_reserve(channel->queue->endpoint, channel->batch_size);

    if (room == NULL)
        return false;
    bh_copy_bytes(room, channel->batch, channel->batch_size);
    if (signal != NULL) {
        header.signal = signal->signal;
        header.confirms = signal->confirms;
        channel->encoded = signal->sequence;
        finish(signal, MPI_SUCCESS);
    }
    commit(channel, header, channel->batch_size);
    channel->batch_size = channel->batch_reply_size = 0;
    return true;
}

static bool send_alone(struct bh_rma_channel *channel, struct operation *operation,
                       const struct plan *plan)
{
    char *room = bh_endpoint_reserve(channel->queue->endpoint, plan->length);

    if (room == NULL)
        return false;
    encode(channel, operation, plan, room);
    commit(channel, (struct bh_rma_header){.reply_size = (uint32_t)reply_size_of(plan)},
           plan->length);
    return true;
}

/* The flush that the origin's buffer waits for anyway acknowledges it, and so saves a copy. */
static bool goes_in_pieces(const struct bh_rma_channel *channel, const struct operation *operation)
{
    const struct bh_rma_access *access = &operation->access;

    return access->action == BH_RMA_PUT && access->size - operation->encoded > BATCH_BYTES &&
           access->origin.type->contiguous && access->target.type->contiguous &&
           operation->request == NULL && operation->staging.origin.memory == NULL &&
           bh_endpoint_takes_references(channel->queue->endpoint);
}

static bool send_piece(struct bh_rma_channel *channel, struct operation *operation)
{
    const struct bh_rma_access *access = &operation->access;
    size_t size = BH_MIN(access->size - operation->encoded - 1, frame_limit(channel));
    const struct bh_frame frame = {channel->win->comm->context,
                                   (uintptr_t)bh_rma_bytes(&access->target) + operation->encoded,
                                   (uint32_t)size, BH_FRAME_AM, BH_AM_RMA_PIECE};

    if (bh_endpoint_reserve(channel->queue->endpoint, size) == NULL)
        return false;
    bh_endpoint_commit_reference(channel->queue->endpoint, &frame,
                                 bh_rma_bytes(&access->origin) + operation->encoded);
    operation->encoded += size;
    channel->frames++;
    return true;
}

static bool advance(struct bh_rma_channel *channel, struct operation *operation)
{
    size_t limit = frame_limit(channel);
    struct plan plan;

    if (operation->access.size == 0)
        return send_batch(channel, operation);
    if (goes_in_pieces(channel, operation))
        return channel->batch_size > 0 ? send_batch(channel, NULL) : send_piece(channel, operation);
    plan_command(operation, limit, &plan);
    if (channel->batch_size + plan.length > BATCH_BYTES ||
        channel->batch_reply_size + reply_size_of(&plan) > limit)
        return channel->batch_size > 0 ? send_batch(channel, NULL)
                                       : send_alone(channel, operation, &plan);
    if (channel->batch == NULL)
        channel->batch = bh_realloc(NULL, BATCH_BYTES);
    encode(channel, operation, &plan, channel->batch + channel->batch_size);
    channel->batch_size += plan.length;
    channel->batch_reply_size += reply_size_of(&plan);
    return true;
}

/* Encodes and sends what it can, and with `wholly` also a batch that is not full. Returns false if
 * the endpoint has no room. */
static bool pump(struct bh_rma_channel *channel, bool wholly)
{
    while (!bh_list_is_empty(&channel->waiting)) {
        struct operation *first =
            bh_container_of(channel->waiting.next, struct operation, waiting_link);

        if (first->access.size > 0 && fetches(first) &&
            channel->expected >= REPLIES_IN_FLIGHT * frame_limit(channel)) {
            wholly = true; /* the next reply resumes it */
            break;
        }
        if (!advance(channel, first))
            return false;
    }
    return !wholly || channel->batch_size == 0 || send_batch(channel, NULL);
}

static bool push(struct bh_outgoing *outgoing, struct bh_send_queue *queue BH_UNUSED)
{
    struct bh_rma_channel *channel = bh_container_of(outgoing, struct bh_rma_channel, outgoing);
    uint64_t frames = channel->frames;

    if (!pump(channel, true))
        return channel->frames != frames;
    bh_list_remove(&outgoing->link);
    return true;
}

static void send(struct bh_rma_channel *channel, bool wholly)
{
    if (pump(channel, wholly)) {
        if (channel->batch_size > 0)
            bh_task_defer(&channel->task);
    } else if (bh_list_is_empty(&channel->outgoing.link)) {
        bh_send_queue_enqueue(channel->queue, &channel->queue->data, &channel->outgoing);
    }
}

static void send_later(struct bh_task *task)
{
    send(bh_container_of(task, struct bh_rma_channel, task), true);
}

static int hold_buffers(struct operation *operation, const struct bh_rma_access *access)
{
    operation->access = *access;
    operation->types[0] = access->origin.type;
    operation->types[1] = access->result.type;
    operation->types[2] = access->target.type;
    for (size_t i = 0; i < BH_COUNT_OF(operation->types); i++)
        if (operation->types[i] != NULL)
            bh_datatype_retain(operation->types[i]);
    return bh_rma_staging_open(&operation->staging, &operation->access);
}

int bh_rma_channel_access(struct bh_rma_channel *channel, const struct bh_rma_access *access,
                          struct bh_request *request)
{
    struct operation *operation = add_operation(channel);
    int error = hold_buffers(operation, access);
    bool is_urgent = false;

    if (error != MPI_SUCCESS)
        return finish(operation, error);
    operation->request = request;
    channel->last_access = ++channel->issued;
    if (fetches(operation)) {
        /* As in Nagle's algorithm, only the first goes at once, and the rest gather meanwhile. */
        is_urgent = bh_list_is_empty(&channel->fetching);
        channel->asked = channel->last_fetch = channel->issued;
        bh_list_append(&channel->fetching, &operation->fetching_link);
    }
    if (bh_list_is_empty(&channel->unconfirmed_link))
        bh_list_append(&channel->win->unconfirmed, &channel->unconfirmed_link);
    send(channel, is_urgent);
    return MPI_SUCCESS;
}

void bh_rma_channel_signal(struct bh_rma_channel *channel, enum bh_rma_signal signal, bool confirm)
{
    confirm = confirm && channel->asked < channel->last_access;
    if (signal != BH_SIGNAL_NONE || confirm) {
        struct operation *operation = add_operation(channel);

        operation->signal = signal;
        operation->confirms = confirm;
        channel->issued++;
    }
    if (confirm)
        channel->asked = channel->issued;
    send(channel, true);
}

static void note_error(struct bh_rma_channel *channel, int error)
{
    if (channel->target->error == MPI_SUCCESS)
        channel->target->error = (uint8_t)error;
}

static void take_results(struct bh_rma_channel *channel, const char *bytes, size_t size, int error)
{
    bh_check(size <= channel->expected);
    channel->expected -= size;
    while (size > 0) {
        struct operation *first =
            bh_container_of(channel->fetching.next, struct operation, fetching_link);
        size_t part = BH_MIN(size, first->access.size - first->received);

        if (error == MPI_SUCCESS)
            bh_payload_unpack(&first->access.result, first->received, bytes, part);
        else
            first->error = error;
        first->received += part;
        bytes += part;
        size -= part;
        if (first->received == first->access.size)
            note_error(channel, finish(first, first->error));
    }
}

void bh_rma_on_reply(struct bh_peer *from, uint64_t context, uint64_t number, const void *bytes,
                     size_t size)
{
    struct bh_rma_header header = (union bh_rma_number){.number = number}.header;
    struct bh_win *win = bh_win_find(context);
    struct bh_rma_channel *channel;

    if (win == NULL)
        return;
    channel = win->targets[bh_group_rank_of(win->comm->group, from)].channel;
    channel->target->is_gone |= header.error == BH_RMA_GONE;
    if (bh_unlikely(bh_win_fault(win, channel->target) != MPI_SUCCESS)) {
        bh_rma_channel_fail(channel, bh_win_fault(win, channel->target));
    } else if (!channel->target->is_gone) {
        note_error(channel, header.error);
        take_results(channel, bytes, size, header.error);
        if (header.confirms)
            channel->confirmed = channel->sent - (uint32_t)(channel->sent - header.sequence);
        if (!bh_list_is_empty(&channel->waiting))
            send(channel, true);
    }
}

void bh_rma_channel_fail(struct bh_rma_channel *channel, int error)
{
    bh_endpoint_copy_all_references(channel->queue->endpoint);
    while (!bh_list_is_empty(&channel->waiting))
        finish(bh_container_of(channel->waiting.next, struct operation, waiting_link), error);
    while (!bh_list_is_empty(&channel->fetching))
        finish(bh_container_of(channel->fetching.next, struct operation, fetching_link), error);
    channel->expected = channel->batch_size = channel->batch_reply_size = 0;
    bh_list_remove(&channel->outgoing.link);
    bh_list_remove(&channel->task.link);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

struct bh_rma_channel *bh_rma_channel_open(struct bh_win *win, struct bh_win_target *target)
{
    struct bh_rma_channel *channel = target->channel = bh_alloc(sizeof *channel);

    channel->win = win;
    channel->target = target;
    channel->queue = bh_send_queue_to(target->peer);
    channel->outgoing.push = push;
    channel->task.run = send_later;
    bh_list_init(&channel->waiting);
    bh_list_init(&channel->fetching);
    bh_list_init(&channel->outgoing.link);
    bh_list_init(&channel->task.link);
    bh_list_init(&channel->unconfirmed_link);
    bh_list_init(&channel->queue_link);
    return channel;
}

void bh_rma_channel_close(struct bh_rma_channel *channel)
{
    if (channel != NULL)
        free(channel->batch);
    free(channel);
}

void bh_rma_channels_init(void)
{
    bh_list_init(&spare.operations);
}

void bh_rma_channels_fini(void)
{
    bh_list_for_each_safe (link, &spare.operations)
        free(bh_container_of(link, struct operation, waiting_link));
    spare.count = 0;
}
