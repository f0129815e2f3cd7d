/* The target's end of a channel: carries out commands, and replies. */
#include "coll/engine/memory.h"
#include "comm/datatype/flat.h"
#include "rma/am/wire.h"
#include "rma/shm/apply.h"

#include <stdlib.h>

/* The segments of a command as a datatype, so that it is applied like any other access. */
struct layout {
    struct bh_datatype type;
    struct bh_type_flat flat;
    struct bh_type_segment pieces[BH_RMA_MAX_SEGMENTS];
};

struct span {
    intptr_t low, high;
};

static struct span span_of(const struct bh_type_segment *piece)
{
    intptr_t first = (intptr_t)piece->offset;
    intptr_t last = (intptr_t)(piece->offset + (piece->count - 1) * piece->stride);

    return (struct span){BH_MIN(first, last),
                         (intptr_t)((uintptr_t)BH_MAX(first, last) + piece->size)};
}

/* In a dynamic window each block may lie in a region of its own. */
static bool holds_piece(const struct bh_win *win, uintptr_t base,
                        const struct bh_type_segment *piece)
{
    struct span span = span_of(piece);

    if (bh_win_holds(win, base + (uintptr_t)span.low, (size_t)span.high - (size_t)span.low))
        return true;
    for (size_t i = 0; i < piece->count; i++)
        if (!bh_win_holds(win, base + piece->offset + i * piece->stride, piece->size))
            return false;
    return true;
}

/* False if the window lacks any of its bytes. */
static bool read_layout(const struct bh_win *win, const struct bh_rma_command *command,
                        const char *segments, struct layout *layout)
{
    struct span all = {INTPTR_MAX, INTPTR_MIN};
    size_t start = 0;

    bh_check(command->segment_count <= BH_RMA_MAX_SEGMENTS);
    for (size_t i = 0; i < command->segment_count; i++) {
        struct bh_type_segment *piece = &layout->pieces[i];
        struct bh_rma_segment segment;

        memcpy(&segment, segments + i * sizeof segment, sizeof segment);
        *piece = (struct bh_type_segment){segment.offset, segment.stride, segment.count,
                                          segment.size, start};
        if (!holds_piece(win, command->offset, piece))
            return false;
        start += piece->count * piece->size;
        all = (struct span){BH_MIN(all.low, span_of(piece).low),
                            BH_MAX(all.high, span_of(piece).high)};
    }
    layout->flat = (struct bh_type_flat){
        .size = start, .count = command->segment_count, .segments = layout->pieces};
    layout->type = (struct bh_datatype){.size = start,
                                        .true_lb = all.low,
                                        .true_extent = all.high - all.low,
                                        .flat = &layout->flat};
    return true;
}

/* `bytes` are what follows the command. `result` is where its part of the reply goes: in room
 * of the endpoint `back`, unless that is NULL. */
static int execute(struct bh_win *win, const struct bh_rma_command *command, const char *bytes,
                   char *result, struct bh_endpoint *back)
{
    const char *data = bytes + command->segment_count * sizeof(struct bh_rma_segment);
    struct bh_rma_access access = {
        command->action, command->size, bh_named_datatypes[command->basic],
        .target = bh_buffer_of_bytes((void *)(uintptr_t)command->offset, command->size)};
    struct layout layout;

    if (command->segment_count == 0 ? !bh_win_holds(win, command->offset, command->size)
                                    : !read_layout(win, command, bytes, &layout))
        return MPI_ERR_RMA_RANGE;
    if (command->segment_count > 0)
        access.target = (struct bh_buffer){access.target.base, 1, &layout.type};
    if (bh_rma_action_writes(command->action))
        access.origin = bh_buffer_of_bytes(data, command->size);
    if (command->action == BH_RMA_COMPARE_AND_SWAP)
        access.compare = bh_buffer_of_bytes(data + command->size, command->size);
    if (command->fetches)
        access.result = bh_buffer_of_bytes(result, command->size);
    if (command->action == BH_RMA_GET && back != NULL && !bh_gpu_is_possible()) {
        access.target.base = bh_displace(win->base, (MPI_Aint)command->offset);
        bh_payload_pack_for(back, &access.target, 0, result, command->size);
        return MPI_SUCCESS;
    }
    return bh_rma_apply(win, bh_win_own(win), win->base, &access);
}

/* Returns the first error. */
static int execute_all(struct bh_win *win, const char *bytes, size_t size, char *results,
                       struct bh_endpoint *back)
{
    int first_error = MPI_SUCCESS;

    for (size_t used = 0, filled = 0; used < size;) {
        struct bh_rma_command command;
        char *result;
        int error;

        memcpy(&command, bytes + used, sizeof command);
        used += sizeof command;
        result = command.fetches ? results + filled : NULL;
        error = execute(win, &command, bytes + used, result, back);
        if (error != MPI_SUCCESS && result != NULL)
            memset(result, 0, command.size);
        if (first_error == MPI_SUCCESS)
            first_error = error;
        used += command.segment_count * sizeof(struct bh_rma_segment) +
                (size_t)command.size * (bh_rma_action_writes(command.action) +
                                        (command.action == BH_RMA_COMPARE_AND_SWAP));
        filled += command.fetches ? command.size : 0;
    }
    return first_error;
}

/* In as many frames as the way back needs. */
static void queue_reply(struct bh_peer *origin, uint64_t context, struct bh_rma_header header,
                        const char *results, size_t size)
{
    for (;;) {
        size_t part = BH_MIN(size, bh_endpoint_to(origin)->max_payload);
        struct bh_frame frame;

        header.confirms = part == size;
        frame = bh_rma_frame(context, BH_AM_RMA_REPLY, header, part);
        bh_send_queue_send(origin, &frame, results);
        if (part == size)
            return;
        results += part;
        size -= part;
    }
}

/* The results go straight into the transport's memory if it has room. */
static void execute_and_reply(struct bh_win *win, struct bh_peer *origin,
                              struct bh_rma_header header, const char *bytes, size_t size)
{
    struct bh_send_queue *queue = bh_send_queue_to(origin);
    size_t reply_size = header.reply_size;
    char *room = bh_list_is_empty(&queue->ordered) && reply_size <= queue->endpoint->max_payload
                     ? bh_endpoint_reserve(queue->endpoint, reply_size)
                     : NULL;
    char *results = room != NULL ? room : bh_realloc(NULL, reply_size);
    struct bh_frame frame;

    header.error =
        (uint8_t)execute_all(win, bytes, size, results, room != NULL ? queue->endpoint : NULL);
    if (room == NULL) {
        queue_reply(origin, win->comm->context, header, results, reply_size);
        free(results);
        return;
    }
    header.confirms = true;
    frame = bh_rma_frame(win->comm->context, BH_AM_RMA_REPLY, header, reply_size);
    bh_endpoint_commit(queue->endpoint, &frame);
}

static void take_signal(struct bh_win *win, struct bh_peer *from, enum bh_rma_signal signal)
{
    struct bh_win_target *origin = &win->targets[bh_group_rank_of(win->comm->group, from)];

    if (signal == BH_SIGNAL_POST)
        origin->signals[BH_WIN_POSTED]++;
    else if (signal == BH_SIGNAL_COMPLETE)
        origin->signals[BH_WIN_COMPLETED]++;
    else if (signal == BH_SIGNAL_UNLOCK)
        bh_rma_serve_unlock(win, origin);
    else
        bh_rma_serve_lock(win, origin, signal);
}

/* No rank leaves the constructor before all are ready, so an unknown window is one that is gone. */
void bh_rma_on_commands(struct bh_peer *from, uint64_t context, uint64_t number, const void *bytes,
                        size_t size)
{
    struct bh_rma_header header = (union bh_rma_number){.number = number}.header;
    struct bh_win *win = bh_win_find(context);

    if (win == NULL) {
        bh_rma_reply_error(from, context, BH_RMA_GONE);
        return;
    }
    if (bh_comm_is_revoked(win->comm))
        return;
    if (header.reply_size > 0) {
        execute_and_reply(win, from, header, bytes, size);
    } else {
        header.error = (uint8_t)execute_all(win, bytes, size, NULL, NULL);
        if (header.confirms || header.error != MPI_SUCCESS)
            queue_reply(from, context, header, NULL, 0);
    }
    if (header.signal != BH_SIGNAL_NONE)
        take_signal(win, from, header.signal);
}

/* If the window is gone, the put's last command gets that answer. */
void bh_rma_on_piece(struct bh_peer *from, uint64_t context, uint64_t offset, const void *bytes,
                     size_t size)
{
    const struct bh_rma_command put = {offset, (uint32_t)size, .action = BH_RMA_PUT,
                                       .basic = (uintptr_t)MPI_BYTE - BH_FIRST_NAMED_DATATYPE};
    struct bh_win *win = bh_win_find(context);
    int error;

    if (win == NULL || bh_comm_is_revoked(win->comm))
        return;
    error = execute(win, &put, bytes, NULL, NULL);
    if (error != MPI_SUCCESS)
        bh_rma_reply_error(from, context, error);
}
