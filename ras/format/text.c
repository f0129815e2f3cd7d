/* The text report: its order, and the sections that NCCL's RAS does not have. */
#include "ras/format/text_layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_FINDINGS = 4,
    SHOWN_WAITS = 3,
    SHOWN_SHRINK_HISTORIES = 2,
    SHOWN_EVENTS = 5,
    RANK_LINES = 20, /* two full sets of outliers */
    SCREEN_LINES = 50
};

static void print_header(const struct bh_ras_text_output *output)
{
    const struct bh_ras_job *job = output->snapshot->job;
    struct bh_ras_string cuda = bh_ras_format_cuda(output->snapshot);

    fprintf(output->out, "Bulkhead %s, UCX %s, PMIx %s, CUDA %s\n", bh_ras_safe(job->bulkhead).text,
            bh_ras_safe(job->ucx).text, bh_ras_safe(job->pmix).text,
            cuda.text[0] != '\0' ? cuda.text : "not in use");
    if (job->network[0] != '\0')
        fprintf(output->out, "Network: %s\n", bh_ras_safe(job->network).text);
    fprintf(output->out, "Job %s (%s), up for %s: ", bh_ras_job_id(job->number).text,
            bh_ras_safe(job->program).text, bh_ras_duration(job->uptime).text);
}

static void print_health(const struct bh_ras_text_output *output)
{
    const struct bh_ras_report *report = output->report;
    int failures = report->by_state[BH_RAS_DEAD].count;

    if (output->color)
        fputs(report->finding_count == 0 ? "\033[1;32m" : "\033[1;31m", output->out);
    fputs(bh_ras_overall_health(report), output->out);
    if (output->color)
        fputs("\033[0m", output->out);
    if (report->finding_count > 0)
        fprintf(output->out, ", %s",
                bh_ras_format_ranks(output->snapshot, &report->findings->culprits).text);
    else if (failures > 0)
        fprintf(output->out, ", after %s", bh_ras_counted(failures, "handled death").text);
    if (report->finding_count > 1)
        fprintf(output->out, ", and %s",
                bh_ras_counted(report->finding_count - 1, "more finding").text);
    fputc('\n', output->out);
}

static void print_findings(struct bh_ras_text_output *output)
{
    /* These are the point of the report, and keep their room. */
    bh_ras_section_begin(output, "Findings", SHOWN_FINDINGS << output->squeeze);
    for (int i = 0; i < output->report->finding_count; i++) {
        const struct bh_ras_finding *finding = &output->report->findings[i];

        if (!bh_ras_section_admit(output))
            continue;
        fprintf(output->out, output->color ? "  \033[31m%s\033[0m: %s\n" : "  %s: %s\n",
                bh_ras_finding_name(finding->kind), finding->message);
        /* Failed and unresponsive ranks are listed under the errors. */
        if (finding->kind > BH_RAS_FOUND_UNRESPONSIVE)
            bh_ras_list_outliers(output, &finding->culprits, output->snapshot->process_count, 4);
    }
    bh_ras_section_end(output);
}

static void print_like_waits(struct bh_ras_text_output *output, const struct bh_ras_set *waits)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;
    const struct bh_ras_wait *first = &snapshot->waits[waits->at[0]];
    int comm = first->target_count == 0
                   ? -1
                   : bh_ras_find_comm(snapshot, first->targets->context, first->targets->first);
    struct bh_ras_set processes = {0};
    int64_t longest = 0;

    for (int i = 0; i < waits->count; i++) {
        const struct bh_ras_wait *wait = &snapshot->waits[waits->at[i]];

        longest = BH_MAX(longest, wait->blocked->waited);
        if (i == 0 || wait->process != processes.at[processes.count - 1])
            bh_ras_set_add(&processes, wait->process);
    }
    bh_ras_set_sort(&processes);
    if (waits->count == 1) {
        fprintf(output->out, "  %s in %s for %s\n", bh_ras_format_who(snapshot, &processes).text,
                bh_ras_format_wait(snapshot, first).text, bh_ras_duration(longest).text);
    } else {
        fprintf(output->out, "  %s in %s", bh_ras_format_ranks(snapshot, &processes).text,
                bh_ras_safe(first->blocked->call).text);
        if (comm >= 0)
            fprintf(output->out, " on %s",
                    bh_ras_format_comm_or_owner(&snapshot->comms[comm]).text);
        fprintf(output->out, " for up to %s\n", bh_ras_duration(longest).text);
        bh_ras_list_outliers(output, &processes, snapshot->process_count, 4);
    }
    free(processes.at);
}

static void print_waits(struct bh_ras_text_output *output)
{
    struct bh_ras_group_by alike = {0};

    for (int i = 0; i < output->snapshot->wait_count; i++) {
        const struct bh_ras_wait *wait = &output->snapshot->waits[i];
        const char *call = wait->blocked->call;

        bh_ras_group_by_add(&alike,
                            BH_RAS_KEY((int64_t)bh_hash(0, call, strlen(call)),
                                       wait->target_count ? (int64_t)wait->targets->context : 0,
                                       wait->target_count ? (int64_t)wait->targets->first : 0),
                            i);
    }
    bh_ras_group_by_sort(&alike);
    bh_ras_section_begin(output, "Blocked calls", SHOWN_WAITS);
    for (int i = 0; i < alike.count; i++)
        if (bh_ras_section_admit(output))
            print_like_waits(output, &alike.classes[i].items);
    bh_ras_section_end(output);
    bh_ras_group_by_free(&alike);
}

static void print_shrink_histories(struct bh_ras_text_output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;

    bh_ras_section_begin(output, "Lineage", SHOWN_SHRINK_HISTORIES);
    for (int i = snapshot->comm_count - 1; i >= 0; i--) {
        const struct bh_ras_comm *comm = &snapshot->comms[i];

        if (comm->ancestor_count == 0 || !bh_ras_section_admit(output))
            continue;
        fprintf(output->out, "  %s comes from %s: %s", bh_ras_format_comm_or_owner(comm).text,
                bh_ras_counted(comm->shrinks, "shrink").text,
                comm->shrinks > (uint32_t)comm->ancestor_count ? "... -> " : "");
        for (int j = 0; j < comm->ancestor_count; j++)
            fprintf(output->out, "%" PRIu64 " -> ", comm->shrink_history[j].size);
        fprintf(output->out, "%s\n", bh_ras_counted(comm->size, "rank").text);
    }
    bh_ras_section_end(output);
}

static void print_history(struct bh_ras_text_output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;
    int first =
        output->verbose ? 0 : BH_MAX(snapshot->event_count - (SHOWN_EVENTS >> output->squeeze), 0);

    bh_ras_section_begin(output, first > 0 ? "History (the latest)" : "History", SHOWN_EVENTS);
    for (int i = first; i < snapshot->event_count; i++) {
        const struct bh_ras_event *event = &snapshot->events[i];

        if (event->kind != BH_RAS_EVENT_START && bh_ras_section_admit(output))
            fprintf(output->out, "  %s  %s\n", bh_ras_time(event->wall_time).text,
                    bh_ras_safe(event->message).text);
    }
    bh_ras_section_end(output);
}

static void print_report(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style,
                         int squeeze)
{
    struct bh_ras_text_output output = {out,
                                        report,
                                        report->snapshot,
                                        style.verbose,
                                        style.color,
                                        squeeze,
                                        .rank_lines = RANK_LINES >> squeeze};

    output.is_listed = bh_alloc((size_t)report->snapshot->process_count * sizeof(bool));
    print_header(&output);
    print_health(&output);
    print_findings(&output);
    bh_ras_print_code(&output);
    bh_ras_print_team(&output);
    bh_ras_print_summary(&output);
    bh_ras_print_groups(&output);
    bh_ras_print_errors(&output);
    bh_ras_print_warnings(&output);
    print_waits(&output);
    print_shrink_histories(&output);
    print_history(&output);
    free(output.is_listed);
}

static bool fits_screen(const struct bh_ras_report *report, int squeeze)
{
    char *text = NULL;
    size_t size = 0;
    FILE *draft = open_memstream(&text, &size);
    int lines = 0;

    if (draft == NULL)
        return true;
    print_report(draft, report, (struct bh_ras_style){0}, squeeze);
    fclose(draft);
    for (size_t i = 0; text != NULL && i < size; i++)
        lines += text[i] == '\n';
    free(text);
    return lines <= SCREEN_LINES;
}

void bh_ras_render_text(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style)
{
    int squeeze = 0;

    while (!style.verbose && squeeze < BH_RAS_MAX_SQUEEZE && !fits_screen(report, squeeze))
        squeeze++;
    print_report(out, report, style, squeeze);
}
