#include "ras/analysis/divergence.h"

#include <stdlib.h>
#include <string.h>

static int find_collective(const struct bh_ras_process *process, uint64_t context, int32_t step)
{
    for (int i = process->call_count; i-- > 0;)
        if (process->calls[i].recorded.peer == BH_RECORDED_COLLECTIVE &&
            process->calls[i].recorded.context == context && process->calls[i].recorded.tag == step)
            return i;
    return -1;
}

static bool are_alike(const struct bh_ras_call *a, const struct bh_ras_call *b)
{
    return strcmp(a->recorded.name, b->recorded.name) == 0;
}

/* From the latest collective that both have entered. Peers and tags differ between ranks anyway. */
static int first_difference(const struct bh_ras_process *own, const struct bh_ras_process *other)
{
    int at = own->call_count, other_at = -1;

    while (other_at < 0 && at-- > 0)
        if (own->calls[at].recorded.peer == BH_RECORDED_COLLECTIVE)
            other_at = find_collective(other, own->calls[at].recorded.context,
                                       own->calls[at].recorded.tag);
    if (other_at < 0)
        return -1;
    while (at < own->call_count && other_at < other->call_count &&
           are_alike(&own->calls[at], &other->calls[other_at])) {
        at++;
        other_at++;
    }
    return at == own->call_count && other_at == other->call_count ? -1 : at;
}

static int by_value(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static bool blames(const struct bh_ras_finding *finding, int process)
{
    return bsearch(&process, finding->culprits.at, (size_t)finding->culprits.count, sizeof(int),
                   by_value) != NULL;
}

static bool has_calls_of_culprit(const struct bh_ras_snapshot *snapshot,
                                 const struct bh_ras_finding *finding)
{
    for (int i = 0; i < finding->culprits.count; i++)
        if (snapshot->processes[finding->culprits.at[i]].call_count > 0)
            return true;
    return false;
}

/* From the first process of the other side that differs at all. */
static int part_from_other_side(const struct bh_ras_snapshot *snapshot,
                                const struct bh_ras_finding *finding, int process)
{
    int at = -1;

    for (int other = 0; other < snapshot->process_count && at < 0; other++)
        if (snapshot->processes[other].call_count > 0 &&
            blames(finding, other) != blames(finding, process))
            at = first_difference(&snapshot->processes[process], &snapshot->processes[other]);
    return at;
}

int bh_ras_divergence(const struct bh_ras_report *report, int process)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const struct bh_ras_process *own = &snapshot->processes[process];

    for (int i = 0; i < report->finding_count && own->call_count > 0; i++) {
        const struct bh_ras_finding *finding = &report->findings[i];

        /* Else the job may still advance, and ranks are sampled at different calls. */
        if ((finding->waited == 0 && finding->kind != BH_RAS_FOUND_COLLECTIVE_MISMATCH) ||
            !has_calls_of_culprit(snapshot, finding))
            continue;
        if (finding->collective > 0)
            return find_collective(own, snapshot->comms[finding->comm].context,
                                   (int32_t)(finding->collective - 1));
        return part_from_other_side(snapshot, finding, process);
    }
    return -1;
}
