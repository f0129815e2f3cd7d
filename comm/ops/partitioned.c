#include "comm/ops/partitioned.h"

#include "comm/communicator/context_id.h"
#include "comm/device/view.h"
#include "comm/ops/wait_state.h"
#include "comm/p2p/am.h"
#include "runtime/util/hash.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>

struct announcement {
    int32_t tag, partitions;
    int64_t first_id; /* partition p has the collective tag -1 - (first_id + p) */
    uint64_t partition_size;
};

/* One partition of the send, at either side. */
struct part {
    struct bh_transfer transfer;
    struct bh_coll_scope scope; /* never begun: it only carries the tag */
    struct partitioned *owner;
    bool has_started;
};

struct partitioned {
    struct bh_request request;
    struct bh_envelope envelope;
    struct bh_peer *peer; /* NULL for MPI_PROC_NULL */
    int partitions;
    struct bh_list link;
    struct bh_task task;
    struct announcement send; /* valid once `parts` is set */
    struct part *parts;
    struct unmatched *turn; /* of a receive, until it is matched */
    char *staging;          /* where a receive's elements do not line up with the parts */
    int started, in_flight, error;
};

/* A receive or an announcement that waits for the other. A freed receive keeps its turn. */
struct unmatched {
    struct bh_list link;
    bool is_receive;
    struct partitioned *receive;
    struct announcement send; /* of a receive, only the tag */
};

/* Those of one envelope, which are all receives or all announcements. */
struct queue {
    struct queue_key {
        uint64_t context;
        const struct bh_peer *peer;
        int64_t tag;
    } key;
    struct bh_list unmatched;
    UT_hash_handle hh;
};

static struct {
    struct bh_list requests;
    struct queue *queues;
    int64_t next_id, free_end; /* no send holds the ids between these */
} state;

static const struct bh_request_ops ops;

static struct partitioned *own_of(const struct bh_request *request)
{
    return bh_container_of(request, struct partitioned, request);
}

static bool is_receive(const struct partitioned *own)
{
    return own->envelope.mode == BH_MODE_RECEIVE;
}

static size_t sent_size(const struct partitioned *own)
{
    return (size_t)own->send.partitions * own->send.partition_size;
}

static void fail(struct partitioned *own, int error)
{
    if (own->error == MPI_SUCCESS)
        own->error = error;
}

static int deliver(struct partitioned *own)
{
    const struct bh_buffer *buffer = &own->envelope.buffer;
    struct bh_buffer staged = bh_buffer_of_bytes(own->staging, sent_size(own));
    size_t size = own->request.status.size = BH_MIN(sent_size(own), bh_buffer_size(buffer));

    own->request.status.source = own->envelope.member;
    own->request.status.tag = own->peer != NULL ? own->envelope.tag : MPI_ANY_TAG;
    if (size < sent_size(own))
        return MPI_ERR_TRUNCATE;
    return own->staging != NULL ? bh_buffer_copy_anywhere(buffer, &staged, size) : MPI_SUCCESS;
}

/* Completes the request if nothing is left to wait for. After a failure or a revoke that includes
 * the partitions that were never made ready. */
static void settle(struct bh_task *task)
{
    struct partitioned *own = bh_container_of(task, struct partitioned, task);

    if (own->request.state != BH_REQUEST_ACTIVE || own->in_flight > 0)
        return;
    if (own->parts == NULL || own->started < own->send.partitions) {
        if (bh_comm_is_revoked(own->request.comm))
            fail(own, MPIX_ERR_REVOKED);
        else if (own->peer != NULL && own->peer->failed)
            fail(own, MPIX_ERR_PROC_FAILED);
        else
            return;
    }
    if (own->error == MPI_SUCCESS && is_receive(own))
        own->error = deliver(own);
    bh_request_complete(&own->request, own->error);
}

static void on_part_complete(struct bh_request *request)
{
    struct part *part = bh_container_of(request, struct part, transfer.request);
    struct partitioned *own = part->owner;

    fail(own, request->status.error);
    /* Under a collective tag, a send to a failed peer succeeds. */
    if (!is_receive(own) && own->peer != NULL && own->peer->failed)
        fail(own, MPIX_ERR_PROC_FAILED);
    if (--own->in_flight == 0)
        bh_task_defer(&own->task);
}

static struct bh_buffer buffer_of(const struct partitioned *own, int index)
{
    const struct bh_buffer *whole = &own->envelope.buffer;
    size_t size = own->send.partition_size, offset = (size_t)index * size;
    uintptr_t base = (uintptr_t)whole->base;

    if (own->staging != NULL || size == 0)
        return bh_buffer_of_bytes(size > 0 ? own->staging + offset : whole->base, size);
    if (whole->type->contiguous)
        return bh_buffer_of_bytes((void *)(base + (uintptr_t)whole->type->true_lb + offset), size);
    return (struct bh_buffer){
        (void *)(base + offset / whole->type->size * (uintptr_t)whole->type->extent),
        size / whole->type->size, whole->type};
}

static void start_part(struct partitioned *own, int index)
{
    struct part *part = &own->parts[index];
    struct bh_buffer buffer = buffer_of(own, index);

    /* With an empty subgroup no failure but the peer's concerns it. */
    part->scope = (struct bh_coll_scope){.comm = own->request.comm,
                                         .subgroup = bh_group_from_handle(MPI_GROUP_EMPTY),
                                         .tag = (int)(-1 - (own->send.first_id + index))};
    part->owner = own;
    part->has_started = true;
    own->started++;
    own->in_flight++;
    bh_transfer_init(&part->transfer, own->request.comm, &buffer, own->envelope.member, 0);
    part->transfer.collective = &part->scope;
    part->transfer.request.on_complete = on_part_complete;
    if (is_receive(own))
        bh_receive_start(&part->transfer);
    else
        bh_send_start(&part->transfer);
}

/* Posts a receive's parts once it is both started and matched. */
static void advance(struct bh_task *task)
{
    struct partitioned *own = bh_container_of(task, struct partitioned, task);

    while (own->request.state == BH_REQUEST_ACTIVE && is_receive(own) && own->parts != NULL &&
           own->started < own->send.partitions)
        start_part(own, own->started);
    settle(task);
}

static void start(struct bh_request *request)
{
    struct partitioned *own = own_of(request);

    for (int i = 0; own->parts != NULL && i < own->send.partitions; i++)
        own->parts[i].has_started = false;
    own->started = 0;
    own->error = MPI_SUCCESS;
    advance(&own->task);
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    const struct partitioned *own = own_of(request);
    bool is_matched = own->parts != NULL;

    for (int i = 0; is_matched && i < own->send.partitions; i++)
        is_matched = !own->parts[i].has_started ||
                     !bh_request_is_pending(&own->parts[i].transfer.request) ||
                     bh_transfer_is_matched(&own->parts[i].transfer);
    /* A send with no part under way waits for this process to make one ready. */
    bh_wait_describe(
        description,
        (struct bh_dependency){request->comm->context,
                               is_receive(own) || own->in_flight > 0 ? own->peer : NULL,
                               own->envelope.tag, is_receive(own), .is_matched = is_matched});
}

static void destroy(struct bh_request *request)
{
    struct partitioned *own = own_of(request);

    if (own->turn != NULL)
        own->turn->receive = NULL;
    bh_list_remove(&own->link);
    bh_list_remove(&own->task.link);
    bh_datatype_release(own->envelope.buffer.type);
    bh_comm_release(request->comm);
    free(own->staging);
    free(own->parts);
    free(own);
}

static const struct bh_request_ops ops = {.destroy = destroy, .start = start, .describe = describe};

static void take_announcement(struct partitioned *own, const struct announcement *send)
{
    const struct bh_buffer *buffer = &own->envelope.buffer;

    own->send = *send;
    own->parts = bh_alloc(((size_t)send->partitions + 1) * sizeof *own->parts);
    if (sent_size(own) > bh_buffer_size(buffer) ||
        (sent_size(own) > 0 && !buffer->type->contiguous &&
         send->partition_size % buffer->type->size != 0))
        own->staging = bh_realloc(NULL, sent_size(own));
    bh_task_defer(&own->task);
}

/* Drops the first of the queue, and the queue with its last. Returns whether it is still there. */
static bool drop_first(struct queue *queue)
{
    struct unmatched *first =
        bh_container_of(bh_list_pop(&queue->unmatched), struct unmatched, link);

    if (first->receive != NULL)
        first->receive->turn = NULL;
    free(first);
    if (!bh_list_is_empty(&queue->unmatched))
        return true;
    HASH_DEL(state.queues, queue);
    free(queue);
    return false;
}

static void match(uint64_t context, const struct bh_peer *peer, const struct unmatched *entry)
{
    const struct queue_key key = {context, peer, entry->send.tag};
    struct queue *queue;
    struct unmatched *other;

    HASH_FIND(hh, state.queues, &key, sizeof key, queue);
    if (queue == NULL) {
        queue = bh_alloc(sizeof *queue);
        queue->key = key;
        bh_list_init(&queue->unmatched);
        HASH_ADD(hh, state.queues, key, sizeof key, queue);
    } else if ((other = bh_container_of(queue->unmatched.next, struct unmatched, link))
                   ->is_receive != entry->is_receive) {
        struct partitioned *receive = entry->is_receive ? entry->receive : other->receive;

        if (receive != NULL)
            take_announcement(receive, entry->is_receive ? &other->send : &entry->send);
        drop_first(queue);
        return;
    }
    other = bh_memdup(entry, sizeof *entry);
    bh_list_append(&queue->unmatched, &other->link);
    if (other->receive != NULL)
        other->receive->turn = other;
}

static void on_announcement(struct bh_peer *from, uint64_t context, uint64_t number BH_UNUSED,
                            const void *bytes, size_t size)
{
    struct unmatched entry = {0};

    if (size != sizeof entry.send ||
        (bh_comm_find(context) == NULL && !bh_context_may_come(context)))
        return;
    memcpy(&entry.send, bytes, size);
    match(context, from, &entry);
}

/* Moves on to the next ids that no send of this process holds. */
static void find_free_ids(void)
{
    int64_t end = INT32_MAX, end_of_held = INT32_MAX;

    state.next_id = state.free_end;
    bh_list_for_each (link, &state.requests) {
        const struct partitioned *other = bh_container_of(link, struct partitioned, link);
        int64_t first = other->send.first_id, behind = first + other->send.partitions;

        if (!is_receive(other) && behind > BH_MAX(first, state.next_id) && first < end) {
            end = first;
            end_of_held = behind;
        }
    }
    if (end <= state.next_id)
        state.next_id = end = end_of_held;
    state.free_end = end;
}

/* A range of such ids. They wrap around at 2^31. */
static int take_ids(int count, int64_t *first)
{
    for (int wraps = 0; state.next_id + count > state.free_end; find_free_ids()) {
        if (state.free_end < INT32_MAX)
            continue;
        if (++wraps == 2)
            return bh_error(MPI_ERR_OTHER, "this process's sends have 2^31 partitions; free some");
        state.free_end = 0;
    }
    *first = state.next_id;
    state.next_id += count;
    return MPI_SUCCESS;
}

int bh_partitioned_create(const struct bh_envelope *envelope, int partitions,
                          struct bh_request **request)
{
    struct bh_comm *comm = envelope->comm;
    struct announcement send = {envelope->tag, partitions, 0,
                                bh_buffer_size(&envelope->buffer) / (size_t)BH_MAX(partitions, 1)};
    int error =
        envelope->mode == BH_MODE_RECEIVE ? MPI_SUCCESS : take_ids(partitions, &send.first_id);
    struct partitioned *own;

    if (error != MPI_SUCCESS)
        return error;
    own = bh_alloc(sizeof *own);
    *request = &own->request;
    bh_request_init(*request, &ops, comm);
    own->request.persistent = true;
    own->request.state = BH_REQUEST_INACTIVE;
    own->envelope = *envelope;
    own->peer = envelope->member != MPI_PROC_NULL ? bh_comm_peer(comm, envelope->member) : NULL;
    own->partitions = partitions;
    own->task.run = advance;
    bh_list_init(&own->task.link);
    bh_list_append(&state.requests, &own->link);
    bh_datatype_retain(envelope->buffer.type);
    bh_comm_retain(comm);
    if (is_receive(own) && own->peer != NULL)
        match(comm->context, own->peer, &(struct unmatched){.is_receive = true, own, send});
    else
        take_announcement(own, is_receive(own) ? &(struct announcement){0} : &send);
    if (!is_receive(own) && own->peer != NULL)
        bh_am_send(own->peer, BH_AM_PARTITIONED, comm->context, 0, &send, sizeof send);
    return MPI_SUCCESS;
}

int bh_partitioned_check(const struct bh_request *request, bool is_receive_call, int partition)
{
    const struct partitioned *own = own_of(request);

    if (request->ops != &ops || is_receive(own) != is_receive_call)
        return bh_error(MPI_ERR_REQUEST, "request is not from %s",
                        is_receive_call ? "MPI_Precv_init" : "MPI_Psend_init");
    if (partition < 0 || partition >= own->partitions)
        return bh_error(MPI_ERR_ARG, "partition %d is not one of the request's %d", partition,
                        own->partitions);
    return MPI_SUCCESS;
}

int bh_partitioned_ready(struct bh_request *request, int partition)
{
    struct partitioned *own = own_of(request);

    /* A failure has ended it, perhaps in another thread's wait. */
    if (request->state != BH_REQUEST_ACTIVE && bh_error_is_fault(own->error))
        return MPI_SUCCESS;
    if (request->state == BH_REQUEST_INACTIVE)
        return bh_error(MPI_ERR_REQUEST, "request is not started");
    if (own->parts[partition].has_started)
        return bh_error(MPI_ERR_REQUEST, "partition %d is ready already", partition);
    start_part(own, partition);
    settle(&own->task);
    return MPI_SUCCESS;
}

/* Whether the parts that overlap bytes [first, end) have come. */
static bool has_bytes(const struct partitioned *own, size_t first, size_t end)
{
    size_t size = own->send.partition_size;

    if (own->parts == NULL || own->staging != NULL || size == 0 || end > sent_size(own))
        return false;
    for (size_t i = first / size; i * size < end; i++) {
        const struct bh_request *request = &own->parts[i].transfer.request;

        if (!own->parts[i].has_started || request->state != BH_REQUEST_COMPLETE ||
            request->status.error != MPI_SUCCESS)
            return false;
    }
    return true;
}

int bh_partitioned_arrived(struct bh_request *request, int partition, bool *arrived)
{
    const struct partitioned *own = own_of(request);
    size_t size = bh_buffer_size(&own->envelope.buffer) / (size_t)own->partitions;

    *arrived = request->state == BH_REQUEST_INACTIVE ||
               (request->state == BH_REQUEST_COMPLETE && own->error == MPI_SUCCESS) ||
               has_bytes(own, (size_t)partition * size, (size_t)(partition + 1) * size);
    return *arrived || request->state != BH_REQUEST_COMPLETE ? MPI_SUCCESS : own->error;
}

static void on_failure(struct bh_peer *peer)
{
    bh_list_for_each (link, &state.requests)
        if (bh_container_of(link, struct partitioned, link)->peer == peer)
            bh_task_defer(&bh_container_of(link, struct partitioned, link)->task);
}

static void on_revoked(struct bh_comm *comm)
{
    bh_list_for_each (link, &state.requests)
        if (bh_container_of(link, struct partitioned, link)->request.comm == comm)
            bh_task_defer(&bh_container_of(link, struct partitioned, link)->task);
}

/* With NULL, those of all communicators. */
static void drop_unmatched(struct bh_comm *comm)
{
    for (struct queue *queue = state.queues, *next; queue != NULL; queue = next) {
        next = queue->hh.next;
        if (comm == NULL || queue->key.context == comm->context)
            while (drop_first(queue))
                ;
    }
}

void bh_partitioned_init(void)
{
    bh_list_init(&state.requests);
    bh_am_register(BH_AM_PARTITIONED, on_announcement);
    bh_failure_on_processed(on_failure);
    bh_comm_observe(&(struct bh_comm_observer){.revoked = on_revoked, .destroyed = drop_unmatched});
}

void bh_partitioned_fini(void)
{
    drop_unmatched(NULL);
}
