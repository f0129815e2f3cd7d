/* The status and errors of each communicator, and the groups of like ones. */
#include "coll/kind.h"
#include "ras/analysis/classify.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(BH_COLL_KINDS <= 64, "uneven_kinds has a bit for each");

struct scratch {
    int *node_of;  /* for each process, or -1 */
    int *per_node; /* all 0 between uses */
};

static void count_nodes(const struct bh_ras_comm *comm, const struct scratch *scratch,
                        struct bh_ras_health *health)
{
    health->fewest_per_node = INT_MAX;
    for (int i = 0; i < comm->size; i++)
        if (scratch->node_of[comm->members[i].process] >= 0)
            scratch->per_node[scratch->node_of[comm->members[i].process]]++;
    for (int i = 0; i < comm->size; i++) {
        int node = scratch->node_of[comm->members[i].process];

        if (node < 0 || scratch->per_node[node] == 0)
            continue;
        health->nodes++;
        health->fewest_per_node = BH_MIN(health->fewest_per_node, scratch->per_node[node]);
        health->most_per_node = BH_MAX(health->most_per_node, scratch->per_node[node]);
        scratch->per_node[node] = 0;
    }
    health->fewest_per_node = BH_MIN(health->fewest_per_node, health->most_per_node);
}

static uint64_t differing_kinds(const struct bh_ras_member *a, const struct bh_ras_member *b)
{
    uint64_t kinds = 0;

    for (int i = 0; i < a->counter_count; i++)
        if (a->counters[i].count != bh_ras_member_count(b, (int)a->counters[i].kind))
            kinds |= UINT64_C(1) << a->counters[i].kind;
    return kinds;
}

static void assess(const struct bh_ras_snapshot *snapshot, const struct bh_ras_comm *comm,
                   struct bh_ras_health *health)
{
    const struct bh_ras_member *reference = NULL;

    for (int i = 0; i < comm->size; i++) {
        const struct bh_ras_member *member = &comm->members[i];
        const struct bh_ras_process *process = &snapshot->processes[member->process];
        enum bh_ras_status status = bh_ras_member_status(snapshot, member);

        if (status < BH_RAS_STATUSES)
            health->statuses |= 1U << status;
        if (process->state == BH_RAS_SILENT || process->state == BH_RAS_DEAD)
            health->errors |= 1U << BH_RAS_INCOMPLETE;
        if (process->error != NULL)
            health->errors |= 1U << BH_RAS_ERRORED;
        if (member->comm_record == NULL)
            continue;
        reference = reference != NULL ? reference : member;
        health->uneven_kinds |=
            differing_kinds(reference, member) | differing_kinds(member, reference);
    }
    if (health->uneven_kinds != 0 || __builtin_popcount(health->statuses) > 1)
        health->errors |= 1U << BH_RAS_MISMATCH;
}

static int largest_first(const void *left, const void *right)
{
    const struct bh_ras_group *a = left, *b = right;

    if (a->size != b->size)
        return b->size - a->size;
    return a->health.nodes != b->health.nodes ? b->health.nodes - a->health.nodes
                                              : a->comms.at[0] - b->comms.at[0];
}

/* `last_group` holds, for each process, the number plus one of the last group that counted it. */
static void sum_up(struct bh_ras_report *report, int number, int *last_group)
{
    struct bh_ras_group *group = &report->groups[number];

    for (int i = 0; i < group->comms.count; i++) {
        const struct bh_ras_comm *comm = &report->snapshot->comms[group->comms.at[i]];
        struct bh_ras_health *health = &report->health[group->comms.at[i]];

        health->group = number;
        group->health.fewest_per_node =
            BH_MIN(group->health.fewest_per_node, health->fewest_per_node);
        group->health.most_per_node = BH_MAX(group->health.most_per_node, health->most_per_node);
        for (int member = 0; member < comm->size; member++) {
            group->distinct_ranks += last_group[comm->members[member].process] != number + 1;
            last_group[comm->members[member].process] = number + 1;
        }
    }
}

static void form_groups(struct bh_ras_report *report)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    int *last_group = bh_alloc((size_t)snapshot->process_count * sizeof(int));
    struct bh_ras_group_by alike = {0};

    for (int i = 0; i < snapshot->comm_count; i++)
        bh_ras_group_by_add(&alike,
                            BH_RAS_KEY(snapshot->comms[i].size, report->health[i].nodes,
                                       report->health[i].statuses, report->health[i].errors),
                            i);
    report->group_count = alike.count;
    report->groups = bh_alloc((size_t)alike.count * sizeof *report->groups);
    for (int i = 0; i < alike.count; i++) {
        struct bh_ras_set *comms = &alike.classes[i].items;

        report->groups[i] = (struct bh_ras_group){*comms, report->health[comms->at[0]],
                                                  snapshot->comms[comms->at[0]].size};
        comms->at = NULL;
    }
    qsort(report->groups, (size_t)alike.count, sizeof *report->groups, largest_first);
    for (int i = 0; i < report->group_count; i++)
        sum_up(report, i, last_group);
    bh_ras_group_by_free(&alike);
    free(last_group);
}

void bh_ras_assess_comms(struct bh_ras_report *report)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const struct scratch scratch = {bh_alloc((size_t)snapshot->process_count * sizeof(int)),
                                    bh_alloc((size_t)report->nodes.count * sizeof(int))};

    memset(scratch.node_of, -1, (size_t)snapshot->process_count * sizeof(int));
    for (int node = 0; node < report->nodes.count; node++)
        for (int i = 0; i < report->nodes.classes[node].items.count; i++)
            scratch.node_of[report->nodes.classes[node].items.at[i]] = node;
    report->health = bh_alloc((size_t)snapshot->comm_count * sizeof *report->health);
    for (int i = 0; i < snapshot->comm_count; i++) {
        count_nodes(&snapshot->comms[i], &scratch, &report->health[i]);
        assess(snapshot, &snapshot->comms[i], &report->health[i]);
    }
    form_groups(report);
    free(scratch.node_of);
    free(scratch.per_node);
}
