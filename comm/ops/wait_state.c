#include "comm/ops/wait_state.h"

#include "comm/ops/recorder.h"
#include "comm/p2p/transfer.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Longer than ordinary waits, and shorter than any that a diagnosis cares about. It is also how
 * often a published wait is described again. */
#define PUBLISH_AFTER (10 * BH_MILLISECOND)

#define EXAMINE_EVERY (100 * BH_MILLISECOND)

/* A wait for very many requests spends at most one part in this many on describing them. */
#define DESCRIBING_SHARE 20

struct bh_wait_description {
    struct bh_wait_state state;
    uint64_t fingerprint;         /* of what it waits for, and of how far that has come */
    bh_dependency_visitor *visit; /* if set, it gets the dependencies instead */
    void *context;
};

struct bh_published_wait {
    struct bh_list link;
    struct bh_wait_description description;
    int64_t next_refresh, examined;
};

static struct {
    pthread_mutex_t mutex;
    struct bh_list published;
    void (*examine)(const struct bh_blocked_call *call);
} waits = {PTHREAD_MUTEX_INITIALIZER, BH_LIST_EMPTY(waits.published)};

static bool is_listed(const struct bh_wait_state *state, const struct bh_dependency *dependency)
{
    for (int i = 0; i < BH_MIN(state->count, BH_WAIT_STATE_MAX_DEPENDENCIES); i++) {
        const struct bh_dependency *known = &state->dependencies[i];

        if (known->peer == dependency->peer && known->context == dependency->context &&
            known->is_receive == dependency->is_receive &&
            known->is_collective == dependency->is_collective &&
            (!known->is_collective || known->tag == dependency->tag) &&
            known->round_kind == dependency->round_kind && known->round == dependency->round)
            return true;
    }
    return false;
}

static void add_dependency(struct bh_wait_state *state, const struct bh_dependency *dependency)
{
    if (is_listed(state, dependency))
        return;
    if (state->count < BH_WAIT_STATE_MAX_DEPENDENCIES)
        state->dependencies[state->count] = *dependency;
    state->count++;
}

void bh_wait_state_add_choice(struct bh_wait_state *state, const struct bh_wait_state *other)
{
    for (int i = 0; i < BH_MIN(other->count, BH_WAIT_STATE_MAX_DEPENDENCIES); i++)
        add_dependency(state, &other->dependencies[i]);
    state->count = BH_MAX(state->count, other->count);
    state->needs_all = false;
}

void bh_wait_describe(struct bh_wait_description *description, struct bh_dependency dependency)
{
    const uint64_t key[] = {dependency.context, (uintptr_t)dependency.peer,
                            (uint64_t)dependency.tag, dependency.round};

    if (description->visit != NULL) {
        description->visit(&dependency, description->context);
        return;
    }
    description->fingerprint = bh_hash(description->fingerprint, key, sizeof key);
    add_dependency(&description->state, &dependency);
}

void bh_wait_describe_transfer(struct bh_wait_description *description,
                               const struct bh_transfer *transfer)
{
    const struct bh_coll_scope *collective = transfer->collective;

    description->fingerprint =
        bh_hash(description->fingerprint, &transfer->moved, sizeof transfer->moved);
    bh_wait_describe(description, (struct bh_dependency){
                                      .context = transfer->request.comm->context,
                                      .peer = transfer->peer,
                                      .tag = collective != NULL ? collective->tag : transfer->tag,
                                      .is_receive = transfer->is_receive,
                                      .is_collective = collective != NULL,
                                      .is_matched = bh_transfer_is_matched(transfer)});
}

static void describe_request(struct bh_wait_description *description,
                             const struct bh_request *request)
{
    if (request == NULL || !bh_request_is_pending(request))
        return;
    if (request->transfer != NULL)
        bh_wait_describe_transfer(description, request->transfer);
    else if (request->ops != NULL && request->ops->describe != NULL)
        request->ops->describe(request, description);
    else
        bh_wait_describe(description, (struct bh_dependency){
                                          request->comm != NULL ? request->comm->context : 0});
}

void bh_wait_visit(const struct bh_request *request, bh_dependency_visitor *visit, void *context)
{
    describe_request(&(struct bh_wait_description){.visit = visit, .context = context}, request);
}

void bh_wait_set_examiner(void (*examine)(const struct bh_blocked_call *call))
{
    waits.examine = examine;
}

static bool is_listening(const struct bh_wait_state *state)
{
    for (int i = 0; i < BH_MIN(state->count, BH_WAIT_STATE_MAX_DEPENDENCIES); i++)
        if (!state->dependencies[i].is_receive || state->dependencies[i].peer != NULL)
            return false;
    return bh_threaded && gettid() != getpid();
}

uint64_t bh_wait_state_of(const struct bh_request *request, const MPI_Request *handles, int count,
                          bool all, struct bh_wait_state *state)
{
    struct bh_wait_description description = {.state = {bh_current_call, bh_now(), all}};

    describe_request(&description, request);
    for (int i = 0; i < count; i++)
        describe_request(&description, bh_request_from_handle(handles[i]));
    *state = description.state;
    return description.fingerprint;
}

/* To the first request, which in a wait for all is one that is pending. */
static void charge(const struct bh_request *request, const MPI_Request *handles, int count)
{
    const struct bh_dependency *first;
    struct bh_wait_state state;

    bh_wait_state_of(request, handles, BH_MIN(count, 1), true, &state);
    first = state.dependencies;
    bh_wait_time_charge(first->peer, first->is_collective || first->round_kind != BH_ROUND_NONE
                                         ? first->context
                                         : 0);
}

void bh_blocking_wait_publish(struct bh_blocking_wait *wait, const struct bh_request *request,
                              const MPI_Request *handles, int count, bool all)
{
    struct bh_published_wait *published = wait->published;
    struct bh_wait_description current;
    int64_t now = bh_now();

    if (wait->began == 0) {
        wait->began = wait->checked = now;
        bh_own_segment->long_waits++;
    }
    if (bh_wait_time_add(now - wait->checked))
        charge(request, handles, all || count == 1 ? count : 0);
    wait->checked = now;
    if (now < (published == NULL ? wait->began + PUBLISH_AFTER : published->next_refresh))
        return;
    current = (struct bh_wait_description){0};
    current.fingerprint = bh_wait_state_of(request, handles, count, all, &current.state);
    current.state.listens = is_listening(&current.state);
    pthread_mutex_lock(&waits.mutex);
    if (published == NULL) {
        published = wait->published = bh_alloc(sizeof *published);
        bh_list_append(&waits.published, &published->link);
        current.state.since = wait->began;
    } else if (published->description.fingerprint == current.fingerprint) {
        current.state.since = published->description.state.since;
    }
    published->description = current;
    pthread_mutex_unlock(&waits.mutex);
    if (waits.examine != NULL &&
        now - BH_MAX(current.state.since, published->examined) >= EXAMINE_EVERY) {
        published->examined = now;
        waits.examine(&(struct bh_blocked_call){request, handles, count, all, current.state.since});
    }
    published->next_refresh = now + BH_MAX(PUBLISH_AFTER, DESCRIBING_SHARE * (bh_now() - now));
}

void bh_blocking_wait_finish(struct bh_blocking_wait *wait)
{
    bh_wait_time_add(bh_now() - wait->checked);
    wait->began = 0;
    bh_own_segment->long_waits--;
    if (wait->published == NULL)
        return;
    bh_record_completion();
    pthread_mutex_lock(&waits.mutex);
    bh_list_remove(&wait->published->link);
    pthread_mutex_unlock(&waits.mutex);
    free(wait->published);
    wait->published = NULL;
}

int bh_wait_states_read(struct bh_wait_state *states, int capacity)
{
    int count = 0;

    pthread_mutex_lock(&waits.mutex);
    bh_list_for_each (link, &waits.published)
        if (count < capacity)
            states[count++] =
                bh_container_of(link, struct bh_published_wait, link)->description.state;
    pthread_mutex_unlock(&waits.mutex);
    return count;
}
