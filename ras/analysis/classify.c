#include "ras/analysis/classify.h"

#include "ras/analysis/finding.h"
#include "ras/model/describe.h"

#include <stdlib.h>
#include <string.h>

static struct bh_ras_set copy_of(const struct bh_ras_set *set)
{
    return (struct bh_ras_set){bh_memdup(set->at, (size_t)set->count * sizeof(int)), set->count};
}

static void sort_processes(struct bh_ras_report *report)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;

    for (int i = 0; i < snapshot->process_count; i++) {
        const struct bh_ras_identity *identity = snapshot->processes[i].identity;

        bh_ras_set_add(&report->by_state[snapshot->processes[i].state], i);
        if (identity->pid != 0)
            bh_ras_group_by_add(&report->nodes, BH_RAS_KEY((int64_t)identity->node), i);
    }
}

static void find_dead(struct bh_ras_report *report)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const struct bh_ras_set *dead = &report->by_state[BH_RAS_DEAD];
    struct bh_ras_set unhandled = {0};
    struct bh_ras_string message;

    for (int i = 0; i < dead->count; i++)
        if (!snapshot->processes[dead->at[i]].handled)
            bh_ras_set_add(&unhandled, dead->at[i]);
    if (unhandled.count == 0)
        return;
    message =
        bh_ras_format("%s %s, and the program has not handled that yet",
                      bh_ras_format_who(snapshot, &unhandled).text,
                      unhandled.count == 1 ? snapshot->processes[unhandled.at[0]].cause : "died");
    bh_ras_add_finding(report, BH_RAS_FOUND_DEAD, unhandled, message.text);
}

static void find_unresponsive(struct bh_ras_report *report)
{
    const struct bh_ras_set *silent = &report->by_state[BH_RAS_SILENT];

    if (silent->count > 0)
        bh_ras_add_finding(
            report, BH_RAS_FOUND_UNRESPONSIVE, copy_of(silent),
            bh_ras_format("%s did not answer within %s: stopped, starved or cut off",
                          bh_ras_format_who(report->snapshot, silent).text,
                          bh_ras_duration(report->snapshot->job->collection_time).text)
                .text);
}

static void find_errors(struct bh_ras_report *report)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    struct bh_ras_group_by by_class = {0};

    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].error != NULL)
            bh_ras_group_by_add(&by_class, BH_RAS_KEY(snapshot->processes[i].answer->error_class),
                                i);
    for (int i = 0; i < by_class.count; i++) {
        const struct bh_ras_set *ranks = &by_class.classes[i].items;

        bh_ras_add_finding(report, BH_RAS_FOUND_ERROR, copy_of(ranks),
                           bh_ras_format("%s recorded an error%s: %s",
                                         bh_ras_format_who(snapshot, ranks).text,
                                         ranks->count > 1 ? ", such as" : "",
                                         snapshot->processes[ranks->at[0]].error)
                               .text);
    }
    bh_ras_group_by_free(&by_class);
}

static int by_severity(const void *left, const void *right)
{
    const struct bh_ras_finding *a = left, *b = right;

    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    if (a->culprits.count != b->culprits.count)
        return b->culprits.count - a->culprits.count;
    return a->culprits.at[0] != b->culprits.at[0] ? a->culprits.at[0] - b->culprits.at[0]
                                                  : a->comm - b->comm;
}

struct bh_ras_report *bh_ras_classify(const struct bh_ras_snapshot *snapshot, int64_t stalled_after)
{
    return bh_ras_classify_with(snapshot, stalled_after, BH_RAS_IDLE_AFTER);
}

struct bh_ras_report *bh_ras_classify_with(const struct bh_ras_snapshot *snapshot,
                                           int64_t stalled_after, int64_t idle_after)
{
    struct bh_ras_report *report = bh_alloc(sizeof *report);
    int before_hangs;

    report->snapshot = snapshot;
    report->stalled_after = stalled_after;
    report->quiet_for = bh_ras_quiet_time(snapshot);
    sort_processes(report);
    bh_ras_assess_comms(report);
    bh_ras_assess_team(report);
    find_dead(report);
    find_unresponsive(report);
    bh_ras_find_gpu_problems(report);
    find_errors(report);
    before_hangs = report->finding_count;
    for (int comm = 0; comm < snapshot->comm_count; comm++)
        bh_ras_compare_calls(report, comm);
    bh_ras_follow_waits(report);
    /* After a hang these would only name its effects. */
    if (report->finding_count == before_hangs && report->by_state[BH_RAS_SILENT].count == 0) {
        bh_ras_find_idle(report, idle_after);
        bh_ras_find_slow_ranks(report);
    }
    if (report->finding_count > 1)
        qsort(report->findings, (size_t)report->finding_count, sizeof *report->findings,
              by_severity);
    return report;
}

void bh_ras_report_free(struct bh_ras_report *report)
{
    for (int i = 0; i < report->finding_count; i++) {
        free(report->findings[i].culprits.at);
        free(report->findings[i].message);
    }
    for (int i = 0; i < report->group_count; i++)
        free(report->groups[i].comms.at);
    for (int state = 0; state < BH_RAS_STATES; state++)
        free(report->by_state[state].at);
    bh_ras_group_by_free(&report->nodes);
    free(report->findings);
    free(report->groups);
    free(report->health);
    free(report);
}

const char *bh_ras_overall_health(const struct bh_ras_report *report)
{
    return report->finding_count == 0 ? "healthy" : bh_ras_finding_name(report->findings[0].kind);
}

const char *bh_ras_finding_name(enum bh_ras_finding_kind kind)
{
    static const char *const names[BH_RAS_FINDING_KINDS] = {"crash_loop",   "dead",
                                                            "unresponsive", "gpu",
                                                            "error",        "collective_mismatch",
                                                            "deadlock",     "status_mismatch",
                                                            "gpu_degraded", "straggler",
                                                            "idle",         "slow_rank"};

    return names[kind];
}

const char *bh_ras_comm_error_name(enum bh_ras_comm_error error)
{
    static const char *const names[BH_RAS_COMM_ERRORS] = {"INCOMPLETE", "ERROR", "MISMATCH"};

    return names[error];
}

struct bh_ras_string bh_ras_format_errors(unsigned errors)
{
    struct bh_ras_string names = bh_ras_format("%s", errors == 0 ? "OK" : "");

    for (int i = 0; i < BH_RAS_COMM_ERRORS; i++)
        if (errors & 1U << i)
            bh_ras_append(&names, "%s%s", names.text[0] ? "," : "", bh_ras_comm_error_name(i));
    return names;
}
