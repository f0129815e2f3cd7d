#include "ft/agree/driver.h"

#include "comm/communicator/context_id.h"
#include "comm/p2p/am.h"
#include "ft/agree/layout.h"
#include "runtime/control/control.h"
#include "runtime/control/service.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <stdlib.h>
#include <string.h>

struct context_key {
    uint64_t context_id, series;
};

struct bh_agree_context {
    struct context_key key;
    struct bh_consensus consensus;
    struct bh_group *sides[2]; /* the second is NULL on an intracommunicator */
    int local_side;
    uint64_t reserved;
    _Atomic uint64_t contributed; /* one more than the highest round voted in */
    struct bh_list requests;      /* contributed and undecided */
    struct bh_agree_request last;
    UT_hash_handle hh;
};

/* What precedes a vote on either plane. The top bit of `round` is the series. */
struct header {
    uint64_t context_id, round;
};

/* A message that has to wait. Its vote follows it. */
struct message {
    struct bh_list link;
    struct bh_peer *from;
    enum bh_plane plane;
    struct header header;
    size_t size;
};

static struct {
    /* Held to change `contexts` and to use `queue`, and by other threads to read `contexts`. */
    pthread_mutex_t mutex;
    struct bh_agree_context *contexts;
    struct bh_list queue; /* control messages that wait for the lock holder */
    bool is_finalized;    /* the barrier of MPI_Finalize is decided */
} driver = {PTHREAD_MUTEX_INITIALIZER};

static struct bh_agree_context *context_of(struct bh_consensus *consensus)
{
    return bh_container_of(consensus, struct bh_agree_context, consensus);
}

static struct bh_agree_context *find_context(uint64_t context_id, uint64_t series)
{
    struct context_key key = {context_id, series};
    struct bh_agree_context *context;

    HASH_FIND(hh, driver.contexts, &key, sizeof key, context);
    return context;
}

int bh_agree_context_local_side(const struct bh_agree_context *context)
{
    return context->local_side;
}

struct bh_peer *bh_agree_context_peer(const struct bh_agree_context *context, int member)
{
    int first_size = context->sides[0]->size;

    return member < first_size ? bh_group_peer(context->sides[0], member)
                               : bh_group_peer(context->sides[1], member - first_size);
}

static int member_of(const struct bh_agree_context *context, const struct bh_peer *peer)
{
    for (int side = 0; side < 2 && context->sides[side] != NULL; side++) {
        int rank = bh_group_rank_of(context->sides[side], peer);

        if (rank != MPI_UNDEFINED)
            return side * context->sides[0]->size + rank;
    }
    return BH_NOBODY;
}

static void send_by_control(struct bh_peer *to, struct header header, const struct bh_vote *vote)
{
    size_t size = bh_vote_size(vote);
    struct header *message = bh_alloc(sizeof *message + size);

    bh_trace(BH_LOG_AGREE, "context %x round %x: control message of kind %d to %x",
             header.context_id, header.round, vote->kind, to->id);
    *message = header;
    memcpy(message + 1, vote, size);
    bh_control_send(to, BH_CONTROL_AGREEMENT, message, sizeof *message + size);
    free(message);
}

static void send_vote(struct bh_consensus *consensus, int to, enum bh_plane plane, uint64_t number,
                      const struct bh_vote *vote)
{
    const struct bh_agree_context *context = context_of(consensus);
    struct bh_peer *peer = bh_agree_context_peer(context, to);
    struct header header = {context->key.context_id, context->key.series << 63 | number};
    size_t size = bh_vote_size(vote);

    if (plane == BH_PLANE_DATA && size <= BH_AM_MAX_SIZE) {
        bh_am_send(peer, BH_AM_AGREEMENT, header.context_id, header.round, vote, size);
        /* After a decision this process may leave MPI, and a queued active message would stay
         * behind. */
        if (vote->kind != BH_VOTE_DECISION || bh_am_is_flushed(peer))
            return;
    }
    send_by_control(peer, header, vote);
}

static void failure_reported(struct bh_consensus *consensus, int member)
{
    struct bh_peer *peer = bh_agree_context_peer(context_of(consensus), member);

    if (peer == bh_self)
        bh_die("%s exits, because the other ranks have agreed that it failed",
               bh_peer_name(peer).text);
    bh_failure_declare(peer, BH_DETECTED_INDIRECTLY);
}

static void decided(struct bh_consensus *consensus, uint64_t number, const struct bh_vote *decision)
{
    bh_list_for_each (link, &context_of(consensus)->requests) {
        struct bh_agree_request *request = bh_container_of(link, struct bh_agree_request, link);

        if (request->number == number) {
            bh_list_remove(link);
            request->decision = bh_memdup(decision, bh_vote_size(decision));
            bh_task_defer(&request->task);
            return;
        }
    }
}

static void report_failure(struct bh_agree_context *context, const struct bh_peer *peer)
{
    int member = member_of(context, peer);

    if (member != BH_NOBODY)
        bh_consensus_on_failure(&context->consensus, member);
}

static void on_failure(struct bh_peer *peer)
{
    for (struct bh_agree_context *context = driver.contexts; context != NULL;
         context = context->hh.next)
        report_failure(context, peer);
}

void bh_agree_contexts_drop(uint64_t context_id, const struct bh_peer *peer)
{
    for (int series = 0; series < BH_SERIES_COUNT; series++) {
        struct bh_agree_context *context = find_context(context_id, series);

        if (context != NULL)
            report_failure(context, peer);
    }
}

static struct bh_agree_context *create_context(struct bh_comm *comm, uint64_t series)
{
    static const struct bh_consensus_callbacks callbacks = {send_vote, failure_reported, decided};
    struct bh_agree_context *context = bh_alloc(sizeof *context);
    bool is_inter = bh_comm_is_inter(comm);
    int side = is_inter && bh_group_peer(comm->remote, 0)->id < bh_group_peer(comm->group, 0)->id;

    context->key = (struct context_key){comm->context, series};
    context->local_side = side;
    context->sides[side] = bh_group_retain(comm->group);
    if (is_inter)
        context->sides[!side] = bh_group_retain(comm->remote);
    bh_list_init(&context->requests);
    bh_consensus_init(
        &context->consensus, &callbacks, comm->size + (is_inter ? comm->remote->size : 0),
        side * comm->remote->size + comm->rank, BH_AGREE_TREE_RADIX, bh_agree_leaders(comm));
    /* A group's first look-up may build its index; later ones only read, as the service thread's
     * must. */
    bh_group_rank_of(comm->group, bh_self);
    bh_group_rank_of(comm->remote, bh_self);
    for (int i = 0; i < bh_failures_processed; i++)
        report_failure(context, bh_failure_at(i)->peer);
    pthread_mutex_lock(&driver.mutex);
    HASH_ADD(hh, driver.contexts, key, sizeof context->key, context);
    pthread_mutex_unlock(&driver.mutex);
    return context;
}

static struct bh_agree_context *find_or_create(struct bh_comm *comm, enum bh_series series)
{
    struct bh_agree_context *context = find_context(comm->context, series);

    return context != NULL ? context : create_context(comm, series);
}

static void destroy_context(struct bh_agree_context *context)
{
    pthread_mutex_lock(&driver.mutex);
    HASH_DEL(driver.contexts, context);
    pthread_mutex_unlock(&driver.mutex);
    if (context->last.context != NULL)
        bh_agree_request_cancel(&context->last);
    while (bh_list_pop(&context->requests) != NULL)
        continue;
    bh_consensus_destroy(&context->consensus);
    for (int side = 0; side < 2 && context->sides[side] != NULL; side++)
        bh_group_release(context->sides[side]);
    free(context);
}

static struct message *create_message(struct bh_peer *from, enum bh_plane plane,
                                      struct header header, const void *vote, size_t size)
{
    struct message *message = bh_alloc(sizeof *message + size);

    *message = (struct message){.from = from, .plane = plane, .header = header, .size = size};
    memcpy(message + 1, vote, size);
    return message;
}

static void replay(const void *data, size_t size);

static void receive_without_context(struct bh_peer *from, enum bh_plane plane, struct header header,
                                    const struct bh_vote *vote, size_t size)
{
    if (bh_context_may_come(header.context_id)) {
        struct message *message = create_message(from, plane, header, vote, size);

        bh_context_hold(header.context_id, replay, message, sizeof *message + size);
        free(message);
    } else if ((header.round & BH_ROUND_LAST) == BH_ROUND_LAST && vote->kind != BH_VOTE_DECISION) {
        /* The agreement context is gone, so its last round was decided. */
        send_by_control(from, header, &BH_VOTE_BLANK(BH_VOTE_DECISION));
    }
}

static void receive(struct bh_peer *from, enum bh_plane plane, struct header header,
                    const struct bh_vote *vote, size_t size)
{
    struct bh_agree_context *context = find_context(header.context_id, header.round >> 63);

    if (context == NULL) {
        struct bh_comm *comm = bh_comm_find(header.context_id);

        if (comm == NULL) {
            receive_without_context(from, plane, header, vote, size);
            return;
        }
        context = create_context(comm, header.round >> 63);
    }

    int member = member_of(context, from);

    if (member != BH_NOBODY && bh_vote_is_valid(vote, size, context->consensus.tree.size))
        bh_consensus_on_message(&context->consensus, member, plane, header.round & BH_ROUND_LAST,
                                vote);
}

static void process_message(struct message *message)
{
    receive(message->from, message->plane, message->header, (const void *)(message + 1),
            message->size);
    free(message);
}

static void replay(const void *data, size_t size)
{
    process_message(bh_memdup(data, size));
}

static void on_active_message(struct bh_peer *from, uint64_t context_id, uint64_t round,
                              const void *bytes, size_t size)
{
    union {
        struct bh_vote vote;
        char bytes[BH_AM_MAX_SIZE];
    } aligned;

    if (size < sizeof aligned.vote || size > sizeof aligned)
        return;
    memcpy(&aligned, bytes, size);
    receive(from, BH_PLANE_DATA, (struct header){context_id, round}, &aligned.vote, size);
}

static struct message *dequeue_message(void)
{
    pthread_mutex_lock(&driver.mutex);

    struct bh_list *link = bh_list_pop(&driver.queue);

    pthread_mutex_unlock(&driver.mutex);
    return link == NULL ? NULL : bh_container_of(link, struct message, link);
}

static void drain_queue(BH_UNUSED const void *data, BH_UNUSED size_t size)
{
    for (struct message *message; (message = dequeue_message()) != NULL;)
        process_message(message);
}

static bool answer_at_once(struct bh_peer *from, struct header header, const struct bh_vote *vote)
{
    struct bh_agree_context *context = find_context(header.context_id, header.round >> 63);
    int member = context != NULL ? member_of(context, from) : BH_NOBODY;

    return member != BH_NOBODY &&
           bh_consensus_answer(&context->consensus, member, header.round & BH_ROUND_LAST, vote);
}

/* On the service thread. Declining and queueing are one step under the mutex, and a request
 * completes only after the queue is drained, so no query is left unanswered by a rank that decides
 * meanwhile and leaves MPI. */
static void on_control(struct bh_peer *from, const void *payload, size_t size)
{
    const struct header *header = payload;
    const struct bh_vote *vote = (const void *)(header + 1);

    bh_assert_service_thread();
    if (size < sizeof *header + sizeof *vote)
        return;
    pthread_mutex_lock(&driver.mutex);

    bool answered = answer_at_once(from, *header, vote);

    if (!answered)
        bh_list_append(
            &driver.queue,
            &create_message(from, BH_PLANE_CONTROL, *header, vote, size - sizeof *header)->link);
    pthread_mutex_unlock(&driver.mutex);
    if (!answered)
        bh_progress_post(drain_queue, "", 0);
}

static void complete(struct bh_task *task)
{
    struct bh_agree_request *request = bh_container_of(task, struct bh_agree_request, task);
    struct bh_vote *decision = request->decision;

    bh_assert(decision != NULL);
    request->decision = NULL;
    if (decision->failure_count > 0) {
        bh_trace(BH_LOG_AGREE, "context %x round %d: decided with %d failures",
                 request->context->key.context_id, request->number, decision->failure_count);
        bh_progress_failures();
    }
    drain_queue(NULL, 0);
    request->complete(request, decision);
    free(decision);
}

static void prepare(struct bh_agree_request *request, struct bh_agree_context *context,
                    uint64_t number)
{
    request->context = context;
    request->number = number;
    request->decision = NULL;
    request->task.run = complete;
    bh_list_init(&request->task.link);
    bh_list_init(&request->link);
}

void bh_agree_request_reserve(struct bh_agree_request *request, struct bh_comm *comm,
                              enum bh_series series)
{
    struct bh_agree_context *context = find_or_create(comm, series);

    bh_assert_locked();
    prepare(request, context, context->reserved++);
}

void bh_agree_request_contribute(struct bh_agree_request *request, const struct bh_vote *vote,
                                 const struct bh_group *acknowledged)
{
    struct bh_agree_context *context = request->context;
    struct bh_rank_set members = {0};

    for (int i = 0; acknowledged != NULL && i < acknowledged->size; i++)
        bh_rank_set_add(&members, member_of(context, bh_group_peer(acknowledged, i)));
    /* Relaxed: other threads only report the count. */
    if (request->number >= atomic_load_explicit(&context->contributed, memory_order_relaxed))
        atomic_store_explicit(&context->contributed, request->number + 1, memory_order_relaxed);
    bh_list_append(&context->requests, &request->link);
    bh_consensus_start(&context->consensus, request->number, vote, &members);
    free(members.at);
}

void bh_agree_request_cancel(struct bh_agree_request *request)
{
    bh_list_remove(&request->link);
    bh_list_remove(&request->task.link);
    free(request->decision);
    request->decision = NULL;
}

static void contribute_last(struct bh_agree_context *context,
                            void (*then)(struct bh_agree_request *, const struct bh_vote *))
{
    prepare(&context->last, context, BH_ROUND_LAST);
    context->last.complete = then;
    bh_agree_request_contribute(&context->last, &BH_VOTE_BLANK(BH_VOTE_UP), NULL);
}

/* All living members have destroyed the communicator, so none needs a decision any more. */
static void complete_close(struct bh_agree_request *request,
                           BH_UNUSED const struct bh_vote *decision)
{
    destroy_context(request->context);
}

void bh_agree_contexts_close(const struct bh_comm *comm)
{
    for (int series = 0; series < BH_SERIES_COUNT && !driver.is_finalized; series++) {
        struct bh_agree_context *context = find_context(comm->context, series);

        if (context != NULL && context->reserved > 0)
            contribute_last(context, complete_close);
        else if (context != NULL)
            destroy_context(context);
    }
}

/* The context stays, so that the service thread can answer late votes. */
static void complete_barrier(BH_UNUSED struct bh_agree_request *request,
                             BH_UNUSED const struct bh_vote *decision)
{
    driver.is_finalized = true;
}

void bh_agree_contexts_barrier(void)
{
    struct bh_agree_context *context = find_or_create(bh_world, BH_SERIES_APPLICATION);
    struct bh_waiter waiter = {0};

    contribute_last(context, complete_barrier);
    while (!driver.is_finalized) {
        /* A member that has finalized answers no more, but it left on a decision. */
        for (int i = 0; i < bh_peer_used_count(); i++) {
            const struct bh_peer *peer = bh_peer_used_at(i);

            if (peer->finalized && peer->index < bh_world->size)
                bh_consensus_on_message(&context->consensus, peer->index, BH_PLANE_CONTROL,
                                        BH_ROUND_LAST, &BH_VOTE_BLANK(BH_VOTE_DECISION));
        }
        bh_wait_step(&waiter);
    }
}

uint64_t bh_agree_context_round_count(uint64_t context_id, enum bh_series series)
{
    pthread_mutex_lock(&driver.mutex);

    const struct bh_agree_context *context = find_context(context_id, series);
    uint64_t count = context == NULL ? 0 : context->contributed;

    pthread_mutex_unlock(&driver.mutex);
    return count;
}

void bh_agree_contexts_init(void)
{
    bh_list_init(&driver.queue);
    driver.is_finalized = false;
    bh_am_register(BH_AM_AGREEMENT, on_active_message);
    bh_control_handle(BH_CONTROL_AGREEMENT, on_control);
    bh_failure_on_processed(on_failure);
}

void bh_agree_contexts_fini(void)
{
    driver.is_finalized = true;
    while (driver.contexts != NULL)
        destroy_context(driver.contexts);
    for (struct message *message; (message = dequeue_message()) != NULL;)
        free(message);
}
