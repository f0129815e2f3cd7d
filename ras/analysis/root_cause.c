/* Root-cause analysis: follows each long wait through the wait-for graph to a cycle, a running rank
 * or a finalized one. Failed and unresponsive ranks end a wait too, but have findings of their
 * own. */
#include "ras/analysis/finding.h"
#include "ras/analysis/waitfor.h"
#include "ras/model/describe.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Ranks join a chain of waits at different times. One that has been blocked for a quarter of
     * the threshold counts as a link of the chain; else it would be the root cause until its own
     * wait is long enough. */
    CHAIN_DIVISOR = 4,
    MAX_SPELLED_OUT = 4 /* ranks of a cycle */
};

enum {
    UNREACHED = -1
};

struct analysis {
    struct bh_ras_report *report;
    const struct bh_ras_snapshot *snapshot;
    struct bh_ras_waitfor waitfor;
    int *reached_from; /* for each node, the longest wait that depends on it */
    bool *is_open;     /* a choice among several running ranks, which names none of them */
};

static bool is_running(const struct analysis *analysis, int node)
{
    const struct bh_ras_snapshot *snapshot = analysis->snapshot;

    return node < snapshot->process_count && snapshot->processes[node].answer != NULL &&
           !bh_ras_is_finalizing(&snapshot->processes[node]) &&
           analysis->waitfor.graph.nodes[node].successor_count == 0;
}

static int64_t waited(const struct bh_ras_snapshot *snapshot, int wait)
{
    return snapshot->waits[wait].blocked->waited;
}

static void find_open_choices(struct analysis *analysis)
{
    const struct bh_ras_graph *graph = &analysis->waitfor.graph;

    for (int i = 0; i < analysis->waitfor.choices.count; i++) {
        int node = analysis->waitfor.choices.at[i], candidate = -1;

        for (int edge = graph->nodes[node].first_out; edge >= 0;
             edge = graph->edges[edge].next_out) {
            int to = graph->edges[edge].to;

            if (!is_running(analysis, to))
                continue;
            analysis->is_open[node] |= candidate >= 0 && candidate != to;
            candidate = to;
        }
    }
}

static void propagate(struct analysis *analysis, int wait, int *stack)
{
    const struct bh_ras_graph *graph = &analysis->waitfor.graph;
    int depth = 0, start = bh_ras_wait_node(analysis->snapshot, wait);

    if (analysis->reached_from[start] != UNREACHED)
        return;
    analysis->reached_from[start] = wait;
    stack[depth++] = start;
    while (depth > 0) {
        int node = stack[--depth];

        for (int edge = graph->nodes[node].first_out; edge >= 0 && !analysis->is_open[node];
             edge = graph->edges[edge].next_out) {
            if (analysis->reached_from[graph->edges[edge].to] == UNREACHED) {
                analysis->reached_from[graph->edges[edge].to] = wait;
                stack[depth++] = graph->edges[edge].to;
            }
        }
    }
}

static int longest_first(const void *left, const void *right, void *snapshot)
{
    int a = *(const int *)left, b = *(const int *)right;

    if (waited(snapshot, a) == waited(snapshot, b))
        return a - b;
    return waited(snapshot, a) < waited(snapshot, b) ? 1 : -1;
}

static void propagate_long_waits(struct analysis *analysis)
{
    int *stack = bh_alloc((size_t)analysis->waitfor.graph.node_count * sizeof(int));
    struct bh_ras_set waits = {0};

    for (int i = 0; i < analysis->snapshot->wait_count; i++)
        if (waited(analysis->snapshot, i) > analysis->report->stalled_after)
            bh_ras_set_add(&waits, i);
    if (waits.count > 0)
        qsort_r(waits.at, (size_t)waits.count, sizeof(int), longest_first,
                (void *)analysis->snapshot);
    for (int i = 0; i < waits.count; i++)
        propagate(analysis, waits.at[i], stack);
    free(waits.at);
    free(stack);
}

static bool is_finalizing(const struct analysis *analysis, int process)
{
    return bh_ras_is_finalizing(&analysis->snapshot->processes[process]);
}

static bool is_anyone(const struct analysis *analysis BH_UNUSED, int process BH_UNUSED)
{
    return true;
}

struct rule {
    enum bh_ras_finding_kind kind;
    bool (*applies)(const struct analysis *analysis, int process);
    bool for_absence;
    const char *of_one, *of_many;
};

static bool is_barrier(const struct bh_ras_wait *wait)
{
    return strcmp(wait->blocked->call, "MPI_Barrier") == 0;
}

/* Returns whether it added a finding. */
static bool apply_rule(const struct analysis *analysis, const struct rule *rule)
{
    const struct bh_ras_snapshot *snapshot = analysis->snapshot;
    const int *reached_from =
        analysis->reached_from + (rule->for_absence ? snapshot->process_count : 0);
    const struct bh_ras_wait *longest = NULL;
    struct bh_ras_set culprits = {0};
    struct bh_ras_finding *finding;

    for (int i = 0; i < snapshot->process_count; i++) {
        if (reached_from[i] == UNREACHED || !rule->applies(analysis, i))
            continue;
        bh_ras_set_add(&culprits, i);
        if (longest == NULL || waited(snapshot, reached_from[i]) > longest->blocked->waited)
            longest = &snapshot->waits[reached_from[i]];
    }
    if (longest == NULL)
        return false;
    finding = bh_ras_add_finding(
        analysis->report, rule->kind, culprits,
        bh_ras_format(
            "%s %s%s; %s has waited %s in %s", bh_ras_format_who(snapshot, &culprits).text,
            rule->applies == is_finalizing && is_barrier(longest) ? "skipped MPI_Barrier and " : "",
            culprits.count == 1 ? rule->of_one : rule->of_many,
            bh_ras_format_rank(snapshot, longest->process).text,
            bh_ras_duration(longest->blocked->waited).text,
            bh_ras_format_wait(snapshot, longest).text)
            .text);
    finding->waited = longest->blocked->waited;
    if (longest->target_count > 0)
        finding->comm =
            bh_ras_find_comm(snapshot, longest->targets[0].context, longest->targets[0].first);
    return true;
}

static struct bh_ras_string format_cycle(const struct bh_ras_snapshot *snapshot,
                                         const struct bh_ras_set *cycle)
{
    struct bh_ras_string message = bh_ras_format(
        "%s %s", bh_ras_format_who(snapshot, cycle).text,
        cycle->count > 1 ? "wait for each other" : "waits for what only it could provide");
    struct bh_ras_set elsewhere = {0}; /* than in a barrier */
    bool threaded = false, polls = false;

    for (int i = 0; i < cycle->count; i++) {
        const struct bh_ras_process *process = &snapshot->processes[cycle->at[i]];

        threaded |= process->answer->threaded != 0;
        polls |= snapshot->waits[process->first_wait].blocked->polls != 0;
        if (!is_barrier(&snapshot->waits[process->first_wait]))
            bh_ras_set_add(&elsewhere, cycle->at[i]);
        if (i == 0 || cycle->count <= MAX_SPELLED_OUT)
            bh_ras_append(&message, "%s %s is in %s", i == 0 ? ":" : ";",
                          bh_ras_format_rank(snapshot, cycle->at[i]).text,
                          bh_ras_format_wait(snapshot, &snapshot->waits[process->first_wait]).text);
    }
    bh_ras_append(&message, "%s%s", cycle->count > MAX_SPELLED_OUT ? ", and so on" : "",
                  threaded ? " (unless another thread steps in)"
                  : polls  ? " (unless one gives up polling)"
                           : "");
    if (elsewhere.count > 0 && elsewhere.count < cycle->count)
        bh_ras_append(&message, "; %s skipped that barrier, or cannot reach it",
                      bh_ras_format_ranks(snapshot, &elsewhere).text);
    free(elsewhere.at);
    return message;
}

/* The ranks are sampled at different instants. Only when all have waited for long did their waits
 * overlap, and so really form a cycle. */
static void report_cycle(struct analysis *analysis, struct bh_ras_set *cycle)
{
    const struct bh_ras_snapshot *snapshot = analysis->snapshot;
    int64_t shortest = INT64_MAX;

    for (int i = 0; i < cycle->count; i++) {
        const struct bh_ras_process *process = &snapshot->processes[cycle->at[i]];

        for (int j = 0; j < bh_ras_blocking_wait_count(snapshot, process); j++)
            shortest = BH_MIN(shortest, waited(snapshot, process->first_wait + j));
    }
    if (shortest <= analysis->report->stalled_after ||
        bh_ras_compare_cycle(analysis->report, cycle))
        return;
    bh_ras_add_finding(analysis->report, BH_RAS_FOUND_DEADLOCK, *cycle,
                       format_cycle(snapshot, cycle).text)
        ->waited = shortest;
    cycle->at = NULL;
}

static void find_deadlocks(struct analysis *analysis)
{
    int *cycle_of = bh_ras_graph_deadlocks(&analysis->waitfor.graph);
    struct bh_ras_group_by cycles = {0};

    for (int i = 0; i < analysis->snapshot->process_count; i++)
        if (cycle_of[i] >= 0)
            bh_ras_group_by_add(&cycles, BH_RAS_KEY(cycle_of[i]), i);
    for (int i = 0; i < cycles.count; i++)
        report_cycle(analysis, &cycles.classes[i].items);
    bh_ras_group_by_free(&cycles);
    free(cycle_of);
}

/* A few ranks that finish early are no finding. When half of the job has, the rest are behind. */
static void find_unfinished(const struct analysis *analysis)
{
    const struct bh_ras_snapshot *snapshot = analysis->snapshot;
    int living = snapshot->process_count - analysis->report->by_state[BH_RAS_DEAD].count, done = 0;
    struct bh_ras_set behind = {0};
    int64_t longest = 0;

    for (int i = 0; i < snapshot->process_count; i++) {
        const struct bh_ras_answer *answer = snapshot->processes[i].answer;

        if (answer != NULL && answer->status == BH_RAS_FINALIZE &&
            answer->finalizing_for > analysis->report->stalled_after) {
            longest = BH_MAX(longest, answer->finalizing_for);
            done++;
        } else if (is_running(analysis, i) && analysis->reached_from[i] == UNREACHED) {
            bh_ras_set_add(&behind, i);
        }
    }
    if (behind.count == 0 || 2 * done < living) {
        free(behind.at);
        return;
    }
    bh_ras_add_finding(
        analysis->report, BH_RAS_FOUND_STATUS_MISMATCH, behind,
        bh_ras_format("%s still %s, %s after %s reached MPI_Finalize",
                      bh_ras_format_who(snapshot, &behind).text, behind.count == 1 ? "runs" : "run",
                      bh_ras_duration(longest).text, done == 1 ? "another" : "the others")
            .text)
        ->waited = longest;
}

void bh_ras_follow_waits(struct bh_ras_report *report)
{
    static const struct rule straggling = {BH_RAS_FOUND_STRAGGLER, is_running, false, "is behind",
                                           "are behind"};
    static const struct rule finalized = {BH_RAS_FOUND_STATUS_MISMATCH, is_finalizing, false,
                                          "called MPI_Finalize too early",
                                          "called MPI_Finalize too early"};
    static const struct rule lacking = {BH_RAS_FOUND_STATUS_MISMATCH, is_anyone, true,
                                        "no longer holds, or does not yet hold, a communicator",
                                        "no longer hold, or do not yet hold, a communicator"};
    struct analysis analysis = {
        report, report->snapshot,
        bh_ras_waitfor_build(report, report->stalled_after / CHAIN_DIVISOR)};
    size_t nodes = (size_t)analysis.waitfor.graph.node_count;

    analysis.is_open = bh_alloc(nodes * sizeof(bool));
    analysis.reached_from = memset(bh_alloc(nodes * sizeof(int)), UNREACHED, nodes * sizeof(int));
    find_open_choices(&analysis);
    propagate_long_waits(&analysis);
    find_deadlocks(&analysis);
    apply_rule(&analysis, &straggling);
    apply_rule(&analysis, &lacking);
    if (!apply_rule(&analysis, &finalized))
        find_unfinished(&analysis);
    free(analysis.reached_from);
    free(analysis.is_open);
    bh_ras_waitfor_free(&analysis.waitfor);
}
