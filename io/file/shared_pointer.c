#include "io/file/shared_pointer.h"

#include "comm/ops/wait_state.h"
#include "runtime/control/control.h"
#include "runtime/util/log.h"

#include <pthread.h>
#include <stdlib.h>

enum kind {
    FETCH_ADD,
    FETCHED,
    GONE /* the holder has closed the file, or is in a later epoch: a collective has failed */
};

struct message {
    uint64_t kind, id, context, epoch;
    int64_t value; /* the amount, or in a reply the sum before it */
};

/* A pointer that this process holds. */
struct counter {
    uint64_t context, epoch;
    uint64_t sum;
    UT_hash_handle hh;
};

struct query {
    struct bh_request request;
    struct bh_list link;
    struct message message; /* replaced by the reply */
};

static struct {
    pthread_mutex_t mutex;
    struct counter *counters; /* under the mutex */
    struct bh_list queries;
    uint64_t last_id;
} state = {PTHREAD_MUTEX_INITIALIZER};

/* Any thread. Turns a FETCH_ADD into its reply. */
static void serve(struct message *message)
{
    struct counter *counter;

    pthread_mutex_lock(&state.mutex);
    HASH_FIND(hh, state.counters, &message->context, sizeof message->context, counter);
    message->kind = counter == NULL || counter->epoch > message->epoch ? GONE : FETCHED;
    if (message->kind == FETCHED) {
        uint64_t before = counter->epoch == message->epoch ? counter->sum : 0;

        counter->epoch = message->epoch;
        counter->sum = before + (uint64_t)message->value;
        message->value = (int64_t)before;
    }
    pthread_mutex_unlock(&state.mutex);
}

static void take_reply(const void *data, size_t size BH_UNUSED)
{
    const struct message *reply = data;

    bh_list_for_each (link, &state.queries) {
        struct query *query = bh_container_of(link, struct query, link);

        if (query->message.id == reply->id)
            query->message = *reply;
    }
}

static void on_message(struct bh_peer *from, const void *payload, size_t size)
{
    struct message message;

    if (size != sizeof message)
        return;
    message = *(const struct message *)payload;
    if (message.kind != FETCH_ADD) {
        bh_progress_post(take_reply, &message, sizeof message);
        return;
    }
    serve(&message);
    bh_control_send(from, BH_CONTROL_FILE_POINTER, &message, sizeof message);
}

void bh_shared_pointers_init(void)
{
    bh_list_init(&state.queries);
    bh_control_handle(BH_CONTROL_FILE_POINTER, on_message);
}

void bh_shared_pointer_open(struct bh_shared_pointer *pointer, struct bh_comm *comm)
{
    struct counter *counter;

    *pointer = (struct bh_shared_pointer){comm};
    if (comm->rank != bh_shared_pointer_holder(comm))
        return;
    counter = bh_alloc(sizeof *counter);
    counter->context = comm->context;
    pthread_mutex_lock(&state.mutex);
    HASH_ADD(hh, state.counters, context, sizeof counter->context, counter);
    pthread_mutex_unlock(&state.mutex);
}

void bh_shared_pointer_close(struct bh_shared_pointer *pointer)
{
    struct counter *counter;

    /* After a failure a close waits for nobody, so the others may still need it. */
    if (bh_comm_failed_count(pointer->comm) > 0 && !bh_comm_is_revoked(pointer->comm))
        return;
    pthread_mutex_lock(&state.mutex);
    HASH_FIND(hh, state.counters, &pointer->comm->context, sizeof(uint64_t), counter);
    if (counter != NULL)
        HASH_DEL(state.counters, counter);
    pthread_mutex_unlock(&state.mutex);
    free(counter);
}

static struct bh_peer *holder_of(const struct bh_comm *comm)
{
    return bh_comm_peer(comm, bh_shared_pointer_holder(comm));
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    bh_wait_describe(description,
                     (struct bh_dependency){request->comm->context, holder_of(request->comm),
                                            .is_receive = true, .is_matched = true});
}

/* Replaces the message by its reply, if one comes. */
static void ask(struct bh_comm *comm, struct message *message)
{
    static const struct bh_request_ops ops = {.describe = describe};
    struct bh_peer *holder = holder_of(comm);
    struct query query = {.message = *message};
    struct bh_blocking_wait wait = {0};

    bh_request_init(&query.request, &ops, comm);
    bh_list_append(&state.queries, &query.link);
    bh_control_send(holder, BH_CONTROL_FILE_POINTER, message, sizeof *message);
    while (query.message.kind == FETCH_ADD && !holder->failed && !holder->finalized &&
           !bh_comm_is_revoked(comm))
        bh_blocking_wait_step(&wait, &query.request);
    bh_blocking_wait_end(&wait);
    bh_list_remove(&query.link);
    *message = query.message;
}

int bh_shared_pointer_fetch_add(struct bh_shared_pointer *pointer, int64_t amount, int64_t *before)
{
    struct bh_comm *comm = pointer->comm;
    struct message message = {FETCH_ADD, ++state.last_id, comm->context, pointer->epoch, amount};

    if (holder_of(comm) == bh_self)
        serve(&message);
    else
        ask(comm, &message);
    if (message.kind != FETCHED)
        return bh_comm_explain(comm,
                               bh_comm_is_revoked(comm) ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED,
                               holder_of(comm));
    *before = (int64_t)((uint64_t)pointer->base + (uint64_t)message.value);
    return MPI_SUCCESS;
}
