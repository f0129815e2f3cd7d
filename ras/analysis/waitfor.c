#include "ras/analysis/waitfor.h"

#include "coll/kind.h"

#include <stdlib.h>

struct entry {
    uint64_t key;
    int index;
};

/* The members of a communicator in order of some key. For prefix nodes the key is how far each has
 * come, and node `first_prefix` + i stands for the first i + 1 of them. */
struct ranking {
    struct entry *entries;
    int count, first_prefix;
};

/* Made on first use; a node of 0 is not made yet. */
struct comm_nodes {
    struct ranking by_process, prefixes[BH_RAS_TARGET_KINDS];
    int anyone[2]; /* of the first and the second group */
};

struct builder {
    const struct bh_ras_report *report;
    const struct bh_ras_snapshot *snapshot;
    struct bh_ras_waitfor result;
    struct comm_nodes *comms;
    int64_t shortest;
    int nobody; /* a node that waits for nothing and is never a root cause */
};

static int by_key(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

static int count_below(const struct ranking *ranking, uint64_t key)
{
    int low = 0, high = ranking->count;

    while (low < high) {
        int middle = low + (high - low) / 2;

        if (ranking->entries[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct bh_ras_member *member_of(struct builder *builder, int index, int process)
{
    const struct bh_ras_comm *comm = &builder->snapshot->comms[index];
    struct ranking *ranking = &builder->comms[index].by_process;
    int found;

    if (ranking->entries == NULL) {
        ranking->entries = bh_alloc((size_t)comm->size * sizeof *ranking->entries);
        ranking->count = comm->size;
        for (int i = 0; i < comm->size; i++)
            ranking->entries[i] = (struct entry){(uint64_t)comm->members[i].process, i};
        qsort(ranking->entries, (size_t)comm->size, sizeof *ranking->entries, by_key);
    }
    found = count_below(ranking, (uint64_t)process);
    if (found == ranking->count || ranking->entries[found].key != (uint64_t)process)
        return NULL;
    return &comm->members[ranking->entries[found].index];
}

static uint64_t progress(const struct bh_ras_comm_record *comm_record, enum bh_ras_target_kind kind)
{
    if (kind == BH_RAS_COLLECTIVE)
        return comm_record->steps;
    return kind == BH_RAS_AGREEMENT ? comm_record->agreements : comm_record->uniform_outcomes;
}

/* A prefix node needs only one of its members although the collective may need all. That never
 * invents a deadlock: while one of those behind still runs, it is reported as a straggler. */
static void build_prefix_nodes(struct builder *builder, const struct bh_ras_comm *comm,
                               enum bh_ras_target_kind kind, struct ranking *prefixes)
{
    struct bh_ras_graph *graph = &builder->result.graph;

    prefixes->entries = bh_alloc((size_t)comm->size * sizeof *prefixes->entries);
    for (int i = 0; i < comm->size; i++) {
        const struct bh_ras_comm_record *comm_record = comm->members[i].comm_record;

        if (comm_record != NULL)
            prefixes->entries[prefixes->count++] =
                (struct entry){progress(comm_record, kind), comm->members[i].process};
    }
    qsort(prefixes->entries, (size_t)prefixes->count, sizeof *prefixes->entries, by_key);
    prefixes->first_prefix = graph->node_count;
    for (int i = 0; i < prefixes->count; i++) {
        int prefix = bh_ras_graph_add(graph, false);

        bh_ras_graph_link(graph, prefix, prefixes->entries[i].index);
        if (i > 0)
            bh_ras_graph_link(graph, prefix, prefix - 1);
    }
}

/* The node for the members that have not entered the target's step, or -1 if all have. */
static int members_behind(struct builder *builder, int comm, const struct bh_ras_target *target)
{
    struct ranking *prefixes = &builder->comms[comm].prefixes[target->kind];
    int behind;

    if (prefixes->entries == NULL)
        build_prefix_nodes(builder, &builder->snapshot->comms[comm], target->kind, prefixes);
    behind = count_below(prefixes, target->step + 1);
    return behind > 0 ? prefixes->first_prefix + behind - 1 : -1;
}

/* The root, where it is behind in a collective in which nobody needs the others; else -1. */
static int late_source(const struct bh_ras_comm *comm, const struct bh_ras_member *waiter,
                       uint64_t step)
{
    for (int i = 0; i < waiter->call_count; i++) {
        const struct bh_coll_call_record *call = &waiter->calls[i];
        bool is_one_to_all = call->kind == BH_COLL_BCAST || call->kind == BH_COLL_SCATTER ||
                             call->kind == BH_COLL_SCATTERV;

        if (call->step == step && is_one_to_all && call->root >= 0 && call->root < comm->size &&
            comm->members[call->root].comm_record != NULL &&
            comm->members[call->root].comm_record->steps <= step)
            return comm->members[call->root].process;
    }
    return -1;
}

/* A process counts as blocked only once each of its blocking waits has lasted long enough. */
static bool is_blocked(const struct builder *builder, const struct bh_ras_process *process)
{
    int count = bh_ras_blocking_wait_count(builder->snapshot, process);

    for (int i = 0; i < count; i++)
        if (builder->snapshot->waits[process->first_wait + i].blocked->waited < builder->shortest)
            return false;
    return count > 0 && !bh_ras_is_finalizing(process);
}

static bool is_wildcard(const struct bh_ras_target *target)
{
    return target->kind == BH_RAS_RECEIVE && target->peer == BH_RAS_ANYONE;
}

/* Whether it is alive, and neither finalizing nor itself blocked by wildcards on `comm` alone. */
static bool may_send(const struct builder *builder, const struct bh_ras_comm *comm,
                     const struct bh_ras_process *process)
{
    if (!is_blocked(builder, process))
        return process->state != BH_RAS_DEAD && !bh_ras_is_finalizing(process);
    for (int i = 0; i < process->wait_count; i++) {
        const struct bh_ras_wait *wait = &builder->snapshot->waits[process->first_wait + i];

        for (int j = 0; j < wait->target_count; j++)
            if (!is_wildcard(&wait->targets[j]) || wait->targets[j].context != comm->context)
                return true;
    }
    return false;
}

/* Members that have finalized are missed only once all the rest are waiting for anyone. */
static int any_source(struct builder *builder, int index, const struct bh_ras_member *waiter)
{
    const struct bh_ras_comm *comm = &builder->snapshot->comms[index];
    bool second =
        comm->first_group_size < comm->size && waiter - comm->members < comm->first_group_size;
    int *node = &builder->comms[index].anyone[second];
    int first = second ? comm->first_group_size : 0;
    int end = second ? comm->size : comm->first_group_size;
    const struct bh_ras_process *processes = builder->snapshot->processes;
    bool any_finalizing = false, any_sender = false;

    if (*node != 0)
        return *node;
    *node = bh_ras_graph_add(&builder->result.graph, false);
    bh_ras_set_add(&builder->result.choices, *node);
    for (int i = first; i < end; i++) {
        any_finalizing |= bh_ras_is_finalizing(&processes[comm->members[i].process]);
        any_sender |= may_send(builder, comm, &processes[comm->members[i].process]);
    }
    for (int i = first; i < end; i++) {
        const struct bh_ras_process *source = &processes[comm->members[i].process];

        if (source->state != BH_RAS_DEAD &&
            bh_ras_is_finalizing(source) == (any_finalizing && !any_sender))
            bh_ras_graph_link(&builder->result.graph, *node, comm->members[i].process);
    }
    return *node;
}

static int named_peer(struct builder *builder, int comm, bh_peer_id id)
{
    int peer = bh_ras_find_process(builder->snapshot, id);
    const struct bh_ras_member *member;

    if (peer < 0)
        return builder->nobody;
    member = comm >= 0 ? member_of(builder, comm, peer) : NULL;
    if (member != NULL && bh_ras_member_status(builder->snapshot, member) == BH_RAS_NOCOMM)
        return builder->snapshot->process_count + peer;
    return peer;
}

static int node_for(struct builder *builder, int process, const struct bh_ras_target *target)
{
    int comm = bh_ras_find_comm(builder->snapshot, target->context, target->first), node = -1;
    const struct bh_ras_member *waiter = comm >= 0 ? member_of(builder, comm, process) : NULL;
    bool in_collective = target->kind == BH_RAS_COLLECTIVE || target->kind == BH_RAS_UNIFORM;

    /* A mismatch is the cause of these waits, and has named its ranks. */
    if (target->kind == BH_RAS_OPAQUE ||
        (waiter != NULL && in_collective && builder->report->health[comm].calls_differ))
        return builder->nobody;
    if (waiter != NULL && is_wildcard(target))
        return any_source(builder, comm, waiter);
    if (waiter != NULL && target->kind == BH_RAS_COLLECTIVE)
        node = late_source(&builder->snapshot->comms[comm], waiter, target->step);
    if (waiter != NULL && node < 0 && (in_collective || target->kind == BH_RAS_AGREEMENT))
        node = members_behind(builder, comm, target);
    return node >= 0 ? node : named_peer(builder, comm, target->peer);
}

static void link_wait(struct builder *builder, int index)
{
    const struct bh_ras_wait *wait = &builder->snapshot->waits[index];
    struct bh_ras_graph *graph = &builder->result.graph;
    int node = bh_ras_wait_node(builder->snapshot, index);

    bh_ras_graph_link(graph, wait->process, node);
    for (int i = 0; i < wait->target_count; i++)
        bh_ras_graph_link(graph, node, node_for(builder, wait->process, &wait->targets[i]));
    if (wait->blocked->truncated)
        bh_ras_graph_link(graph, node, builder->nobody);
    if (!wait->blocked->needs_all)
        bh_ras_set_add(&builder->result.choices, node);
}

struct bh_ras_waitfor bh_ras_waitfor_build(const struct bh_ras_report *report, int64_t shortest)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    struct builder builder = {
        report, snapshot, .comms = bh_alloc((size_t)snapshot->comm_count * sizeof *builder.comms),
        .shortest = shortest};
    struct bh_ras_graph *graph = &builder.result.graph;

    for (int i = 0; i < 2 * snapshot->process_count; i++)
        bh_ras_graph_add(graph, false);
    for (int i = 0; i < snapshot->wait_count; i++)
        bh_ras_graph_add(graph, snapshot->waits[i].blocked->needs_all);
    builder.nobody = bh_ras_graph_add(graph, false);
    for (int i = 0; i < snapshot->wait_count; i++)
        if (!snapshot->waits[i].blocked->listens &&
            is_blocked(&builder, &snapshot->processes[snapshot->waits[i].process]))
            link_wait(&builder, i);
    for (int i = 0; i < snapshot->comm_count; i++) {
        free(builder.comms[i].by_process.entries);
        for (int kind = 0; kind < BH_RAS_TARGET_KINDS; kind++)
            free(builder.comms[i].prefixes[kind].entries);
    }
    free(builder.comms);
    return builder.result;
}

void bh_ras_waitfor_free(struct bh_ras_waitfor *waitfor)
{
    bh_ras_graph_free(&waitfor->graph);
    free(waitfor->choices.at);
}
