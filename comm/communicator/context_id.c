#include "comm/communicator/context_id.h"

#include "comm/communicator/registry.h"
#include "runtime/proc/job.h"
#include "runtime/progress/progress.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

/* A process's number is its rank plus its job's random number, so it is unique within a job and,
 * but for a chance of about (ranks / 2^28), between two. That leaves 36 bits for the clock: a day
 * of making a communicator every microsecond. */
enum {
    PROCESS_BITS = 28,
    WORLD_TICK = 1,
    SELF_TICK = 2
};

struct held {
    struct bh_list link;
    uint64_t context;
    void (*replay)(const void *data, size_t size);
    size_t size;
    alignas(max_align_t) unsigned char data[];
};

static void replay_held(struct bh_task *task);

static struct {
    uint64_t tick;
    struct bh_list proposals; /* the open ones, smallest first */
    struct bh_list held;
    struct bh_task replay;
} contexts;

void bh_contexts_init(void)
{
    contexts.tick = SELF_TICK;
    bh_list_init(&contexts.proposals);
    bh_list_init(&contexts.held);
    bh_list_init(&contexts.replay.link);
    contexts.replay.run = replay_held;
}

void bh_contexts_fini(void)
{
    struct bh_list *link;

    while ((link = bh_list_pop(&contexts.held)) != NULL)
        free(bh_container_of(link, struct held, link));
    bh_list_remove(&contexts.replay.link);
}

static uint64_t context_at(uint64_t time, int rank)
{
    return time << PROCESS_BITS | ((bh_job.number + (uint32_t)rank) & ((1U << PROCESS_BITS) - 1));
}

uint64_t bh_context_of_world(void)
{
    return context_at(WORLD_TICK, 0);
}

uint64_t bh_context_of_self(void)
{
    return context_at(SELF_TICK, bh_job.rank);
}

/* The top bits are 10, which the clock never reaches. */
static bool is_of_carrier(uint64_t context)
{
    return context >> 62 == 2;
}

uint64_t bh_context_of_carrier(const struct bh_group *group)
{
    uint64_t hash = group == NULL ? bh_context_of_world() : 0;

    for (int rank = 0; group != NULL && rank < group->size; rank++)
        hash = bh_hash(hash, &bh_group_peer(group, rank)->id, sizeof(bh_peer_id));
    return UINT64_C(2) << 62 | hash << 2 >> 2;
}

void bh_context_proposal_open(struct bh_context_proposal *proposal)
{
    proposal->context = context_at(++contexts.tick, bh_job.rank);
    bh_list_append(&contexts.proposals, &proposal->link);
}

static void announce_change(void)
{
    BH_COMM_ANNOUNCE(contexts_changed, );
    if (!bh_list_is_empty(&contexts.held))
        bh_task_defer(&contexts.replay);
}

void bh_context_proposal_close(struct bh_context_proposal *proposal)
{
    bh_list_remove(&proposal->link);
    announce_change();
}

void bh_context_established(uint64_t context)
{
    if (!is_of_carrier(context))
        contexts.tick = BH_MAX(contexts.tick, context >> PROCESS_BITS);
    announce_change();
}

bool bh_context_may_come(uint64_t context)
{
    if (is_of_carrier(context))
        return true;
    return !bh_list_is_empty(&contexts.proposals) &&
           bh_container_of(contexts.proposals.next, struct bh_context_proposal, link)->context <=
               context;
}

void bh_context_hold(uint64_t context, void (*replay)(const void *data, size_t size),
                     const void *data, size_t size)
{
    struct held *held = bh_alloc(sizeof *held + size);

    held->context = context;
    held->replay = replay;
    held->size = size;
    if (size > 0)
        memcpy(held->data, data, size);
    bh_list_append(&contexts.held, &held->link);
}

static void replay_held(struct bh_task *task BH_UNUSED)
{
    bh_list_for_each_safe (link, &contexts.held) {
        struct held *held = bh_container_of(link, struct held, link);

        if (bh_comm_find(held->context) == NULL && bh_context_may_come(held->context))
            continue;
        bh_list_remove(link);
        held->replay(held->data, held->size);
        free(held);
    }
}
