/* The report in Prometheus's text format. The label is job_id, since a scraper sets `job`. */
#include "ras/format/render.h"
#include "ras/model/describe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct output {
    FILE *out;
    const struct bh_ras_report *report;
    const struct bh_ras_snapshot *snapshot;
    const char *metric;
};

static void begin_metric(struct output *output, const char *name, const char *help)
{
    output->metric = name;
    fprintf(output->out, "# HELP bulkhead_%s %s\n# TYPE bulkhead_%s gauge\n", name, help, name);
}

static void begin_sample(const struct output *output, uint32_t job)
{
    fprintf(output->out, "bulkhead_%s{job_id=\"%s\"", output->metric, bh_ras_job_id(job).text);
}

static void label(const struct output *output, const char *name, const char *value)
{
    struct bh_ras_string safe = bh_ras_safe(value);

    fprintf(output->out, ",%s=\"", name);
    for (const char *at = safe.text; *at != '\0'; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', output->out);
        fputc(*at, output->out);
    }
    fputc('"', output->out);
}

static void end_with_count(const struct output *output, int64_t count)
{
    fprintf(output->out, "} %" PRId64 "\n", count);
}

/* Not %f, which follows the application's locale. */
static void end_with_seconds(const struct output *output, int64_t nanoseconds)
{
    int64_t microseconds = BH_MAX(nanoseconds, 0) / BH_MICROSECOND;

    fprintf(output->out, "} %" PRId64 ".%06d\n", microseconds / 1000000,
            (int)(microseconds % 1000000));
}

static void begin_single(struct output *output, const char *name, const char *help)
{
    begin_metric(output, name, help);
    begin_sample(output, output->snapshot->job->number);
}

static void begin_rank(const struct output *output, int index)
{
    const struct bh_ras_process *process = &output->snapshot->processes[index];

    begin_sample(output, process->identity->id >> 32);
    fprintf(output->out, ",rank=\"%d\"", bh_ras_world_rank(process));
    label(output, "host", process->identity->host);
}

static void print_job(struct output *output)
{
    const struct bh_ras_job *job = output->snapshot->job;

    begin_single(output, "job_info", "The job's program and library.");
    label(output, "program", job->program);
    label(output, "version", job->bulkhead);
    end_with_count(output, 1);
    begin_single(output, "healthy", "1 if there is no finding.");
    end_with_count(output, output->report->finding_count == 0);
    begin_single(output, "uptime_seconds", "Time since MPI_Init.");
    end_with_seconds(output, job->uptime);
    begin_single(output, "collection_seconds", "Time that collecting this report took.");
    end_with_seconds(output, job->collection_time);
    begin_single(output, "nodes", "Nodes of the job.");
    end_with_count(output, output->report->nodes.count);
    begin_metric(output, "processes", "Processes in each state.");
    for (int state = 0; state < BH_RAS_STATES; state++) {
        begin_sample(output, job->number);
        label(output, "state", bh_ras_state_name(state));
        end_with_count(output, output->report->by_state[state].count);
    }
}

static void print_findings(struct output *output)
{
    const struct bh_ras_report *report = output->report;
    uint32_t *kinds_of = bh_alloc((size_t)output->snapshot->process_count * sizeof *kinds_of);
    int counts[BH_RAS_FINDING_KINDS] = {0};

    for (int i = 0; i < report->finding_count; i++) {
        counts[report->findings[i].kind]++;
        for (int j = 0; j < report->findings[i].culprits.count; j++)
            kinds_of[report->findings[i].culprits.at[j]] |= 1U << report->findings[i].kind;
    }
    begin_metric(output, "findings", "Findings of each kind.");
    for (int kind = 0; kind < BH_RAS_FINDING_KINDS; kind++) {
        begin_sample(output, output->snapshot->job->number);
        label(output, "kind", bh_ras_finding_name(kind));
        end_with_count(output, counts[kind]);
    }
    begin_metric(output, "rank_blamed", "1 for a rank that a finding of the kind names.");
    for (int i = 0; i < output->snapshot->process_count; i++) {
        for (int kind = 0; kind < BH_RAS_FINDING_KINDS; kind++) {
            if ((kinds_of[i] >> kind & 1) != 0) {
                begin_rank(output, i);
                label(output, "kind", bh_ras_finding_name(kind));
                end_with_count(output, 1);
            }
        }
    }
    free(kinds_of);
}

static void print_waits(struct output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;

    begin_metric(output, "rank_blocked_seconds", "How long a rank has been blocked in MPI.");
    for (int i = 0; i < snapshot->process_count; i++) {
        const struct bh_ras_process *process = &snapshot->processes[i];
        int64_t longest = 0;

        if (process->answer == NULL)
            continue;
        for (int j = 0; j < process->wait_count; j++)
            longest = BH_MAX(longest, snapshot->waits[process->first_wait + j].blocked->waited);
        begin_rank(output, i);
        end_with_seconds(output, longest);
    }
    begin_metric(output, "rank_waiting_ratio", "The share of the last seconds that a rank waited.");
    for (int i = 0; i < snapshot->process_count; i++) {
        if (snapshot->processes[i].activity == NULL)
            continue;
        begin_rank(output, i);
        end_with_seconds(output, bh_ras_waiting_share(snapshot->processes[i].activity) * BH_SECOND /
                                     BH_RAS_WHOLE);
    }
}

/* By name, not by id: an application that creates communicators in a loop would make the number of
 * series grow without bound. */
static void print_comms(struct output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;
    struct bh_ras_group_by names = {0};

    for (int i = 0; i < snapshot->comm_count; i++) {
        struct bh_ras_string name = bh_ras_safe(snapshot->comms[i].name);

        bh_ras_group_by_add(&names,
                            BH_RAS_KEY((int64_t)bh_hash(0, name.text, strlen(name.text)),
                                       output->report->health[i].errors),
                            i);
    }
    begin_metric(output, "communicators", "Communicators of each name and set of errors.");
    for (int i = 0; i < names.count; i++) {
        int first = names.classes[i].items.at[0];

        begin_sample(output, snapshot->job->number);
        label(output, "name", snapshot->comms[first].name);
        label(output, "errors", bh_ras_format_errors(output->report->health[first].errors).text);
        end_with_count(output, names.classes[i].items.count);
    }
    bh_ras_group_by_free(&names);
}

void bh_ras_render_prometheus(FILE *out, const struct bh_ras_report *report)
{
    struct output output = {out, report, report->snapshot};

    print_job(&output);
    print_findings(&output);
    print_waits(&output);
    print_comms(&output);
}
