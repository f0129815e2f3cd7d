/* The state of the job's team, and its crash loop. Declared in ras/analysis/classify.h. */
#include "ras/analysis/finding.h"
#include "ras/model/describe.h"

/* Ranks are sampled at different times, and the one that has seen the most repairs is right. */
static void sum_up(struct bh_ras_report *report)
{
    int64_t saved_at = 0;

    for (int i = 0; i < report->snapshot->process_count; i++) {
        const struct bh_ras_team *team = report->snapshot->processes[i].team;

        if (team == NULL)
            continue;
        saved_at = BH_MAX(saved_at, team->saved_at);
        if (report->team.size == 0 || team->repairs > report->team.repairs ||
            (team->repairs == report->team.repairs && team->crashes < report->team.crashes))
            report->team = *team;
    }
    report->team.saved_at = saved_at;
}

void bh_ras_assess_team(struct bh_ras_report *report)
{
    const struct bh_ras_process *processes = report->snapshot->processes;
    const struct bh_ras_set *dead = &report->by_state[BH_RAS_DEAD];
    struct bh_ras_set culprits = {0};
    struct bh_ras_string message;
    int latest;

    sum_up(report);
    if (report->team.crashes < BH_RAS_CRASH_LOOP || dead->count == 0)
        return;
    latest = dead->at[0];
    for (int i = 1; i < dead->count; i++)
        if (processes[dead->at[i]].identity->death_time > processes[latest].identity->death_time)
            latest = dead->at[i];
    bh_ras_set_add(&culprits, latest);
    message = bh_ras_format_crash_loop(&report->team);
    bh_ras_append(&message, "; %s %s", bh_ras_format_process(report->snapshot, latest).text,
                  processes[latest].cause);
    bh_ras_add_finding(report, BH_RAS_FOUND_CRASH_LOOP, culprits, message.text);
}
