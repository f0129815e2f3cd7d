/* Finds a job in which no rank has communicated for long, so that no wait points to anyone. */
#include "ras/analysis/finding.h"
#include "ras/model/describe.h"

#include <stdlib.h>

int64_t bh_ras_quiet_time(const struct bh_ras_snapshot *snapshot)
{
    int64_t shortest = INT64_MAX;

    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].activity != NULL)
            shortest = BH_MIN(shortest, snapshot->processes[i].activity->quiet_for);
    /* A wait begins anew whenever its data moves. */
    for (int i = 0; i < snapshot->wait_count; i++)
        shortest = BH_MIN(shortest, snapshot->waits[i].blocked->waited);
    return shortest == INT64_MAX ? 0 : shortest;
}

void bh_ras_find_idle(struct bh_ras_report *report, int64_t idle_after)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const struct bh_ras_set *answered = &report->by_state[BH_RAS_ANSWERED];
    struct bh_ras_set running = {0};

    /* A single process has nobody to talk to. */
    if (report->quiet_for <= idle_after || answered->count < 2)
        return;
    for (int i = 0; i < answered->count; i++) {
        const struct bh_ras_process *process = &snapshot->processes[answered->at[i]];

        if (!bh_ras_is_finalizing(process) && bh_ras_blocking_wait_count(snapshot, process) == 0)
            bh_ras_set_add(&running, answered->at[i]);
    }
    if (running.count > 0)
        bh_ras_add_finding(report, BH_RAS_FOUND_IDLE, running,
                           bh_ras_format("no rank has communicated for %s; %s %s outside MPI",
                                         bh_ras_duration(report->quiet_for).text,
                                         bh_ras_format_who(snapshot, &running).text,
                                         running.count == 1 ? "is" : "are")
                               .text)
            ->waited = report->quiet_for;
}
