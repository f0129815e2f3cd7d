/* The text report's summary of the job, and its table of communicators. */
#include "ras/format/text_layout.h"

#include <stdlib.h>

enum {
    SHOWN_SHARES = 4, /* of a distribution */
    SHOWN_PIDS = 8,
    SHOWN_ODD = 4,
    SHOWN_GROUPS = 5
};

/* "Processes per node: 8 (30 nodes), 7 (1 node)" */
static void print_distribution(const struct bh_ras_text_output *output, const char *title,
                               const struct bh_ras_group_by *shares, const char *noun)
{
    fprintf(output->out, "  %s:", title);
    for (int i = 0; i < shares->count; i++) {
        if (i == SHOWN_SHARES && !output->verbose) {
            fputs(", ...", output->out);
            break;
        }
        fprintf(output->out, "%s %d (%s)", i > 0 ? "," : "", (int)shares->classes[i].key.part[0],
                bh_ras_counted(shares->classes[i].items.count, noun).text);
    }
    fputc('\n', output->out);
}

static void print_node(const struct bh_ras_text_output *output, int node)
{
    const struct bh_ras_set *local = &output->report->nodes.classes[node].items;
    const struct bh_ras_process *processes = output->snapshot->processes;
    int shown = output->verbose ? local->count : BH_MIN(local->count, SHOWN_PIDS);

    fprintf(output->out, "    %s runs %s: pid",
            bh_ras_safe(processes[local->at[0]].identity->host).text,
            bh_ras_counted(local->count, "process").text);
    for (int i = 0; i < shown; i++)
        fprintf(output->out, "%s %d", i > 0 ? "," : "", processes[local->at[i]].identity->pid);
    fputs(shown < local->count ? ", ...\n" : "\n", output->out);
}

static void print_gpu_user(const struct bh_ras_text_output *output, int process)
{
    fprintf(output->out, "    %s uses %s\n", bh_ras_format_process(output->snapshot, process).text,
            bh_ras_counted(output->snapshot->processes[process].answer->gpu.count, "GPU").text);
}

static void print_odd(struct bh_ras_text_output *output, const struct bh_ras_group_by *shares,
                      void (*print)(const struct bh_ras_text_output *output, int item))
{
    for (int i = 1; i < shares->count; i++) {
        const struct bh_ras_set *odd = &shares->classes[i].items;

        if (bh_ras_are_outliers(odd->count, shares->total, output->verbose))
            for (int j = 0; j < odd->count; j++)
                if (bh_ras_section_admit(output))
                    print(output, odd->at[j]);
    }
}

/* Ranks may share a device, which then counts once. */
static int count_gpus(const struct bh_ras_snapshot *snapshot)
{
    struct bh_ras_group_by devices = {0};
    int count = 0;

    for (int i = 0; i < snapshot->process_count; i++) {
        const struct bh_ras_answer *answer = snapshot->processes[i].answer;
        int before = devices.count;

        if (answer == NULL || answer->gpu.count <= 0)
            continue;
        bh_ras_group_by_add(&devices,
                            BH_RAS_KEY((int64_t)snapshot->processes[i].identity->node,
                                       answer->gpu.nvml_index >= 0 ? answer->gpu.nvml_index
                                                                   : answer->gpu.cuda_index),
                            i);
        count += devices.count > before ? BH_MIN(answer->gpu.count, UINT8_MAX) : 0;
    }
    bh_ras_group_by_free(&devices);
    return count;
}

static struct bh_ras_string format_share(const struct bh_ras_group_by *shares)
{
    if (shares->count > 1)
        return bh_ras_format("uneven");
    return bh_ras_format("%d", shares->count == 1 ? (int)shares->classes[0].key.part[0] : 0);
}

void bh_ras_print_summary(struct bh_ras_text_output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;
    const struct bh_ras_group_by *nodes = &output->report->nodes;
    struct bh_ras_group_by per_node = {0}, per_process = {0};

    for (int i = 0; i < nodes->count; i++)
        bh_ras_group_by_add(&per_node, BH_RAS_KEY(nodes->classes[i].items.count), i);
    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].answer != NULL)
            bh_ras_group_by_add(&per_process, BH_RAS_KEY(snapshot->processes[i].answer->gpu.count),
                                i);
    bh_ras_group_by_sort(&per_node);
    bh_ras_group_by_sort(&per_process);
    bh_ras_section_begin(output, "Job summary", SHOWN_ODD);
    bh_ras_section_open(output);
    fputs("  Nodes  Processes per node  GPUs per process  Processes  GPUs\n", output->out);
    fprintf(output->out, "  %5d  %18s  %16s  %9d  %4d\n", nodes->count,
            format_share(&per_node).text, format_share(&per_process).text, snapshot->process_count,
            count_gpus(snapshot));
    if (per_node.count > 1)
        print_distribution(output, "Processes per node", &per_node, "node");
    print_odd(output, &per_node, print_node);
    if (per_process.count > 1)
        print_distribution(output, "GPUs per process", &per_process, "process");
    print_odd(output, &per_process, print_gpu_user);
    bh_ras_section_end(output);
    bh_ras_group_by_free(&per_node);
    bh_ras_group_by_free(&per_process);
}

static void print_group(const struct bh_ras_text_output *output, int number)
{
    const struct bh_ras_group *group = &output->report->groups[number];
    const struct bh_ras_health *health = &group->health;
    struct bh_ras_string per_node = bh_ras_format("%d", health->fewest_per_node);
    struct bh_ras_string statuses = {""};

    if (health->most_per_node != health->fewest_per_node)
        bh_ras_append(&per_node, "-%d", health->most_per_node);
    for (int i = 0; i < BH_RAS_STATUSES; i++)
        if (health->statuses & 1U << i)
            bh_ras_append(&statuses, "%s%s", statuses.text[0] ? "," : "", bh_ras_status_name(i));
    fprintf(output->out, "  %5d  %5d  %5d  %10s  %10d  %6d  %-8s  %s\n", number, group->comms.count,
            health->nodes, per_node.text, group->size, group->distinct_ranks, statuses.text,
            bh_ras_format_errors(health->errors).text);
}

void bh_ras_print_groups(struct bh_ras_text_output *output)
{
    struct bh_ras_string heading =
        bh_ras_format("Communicators (collected in %s)",
                      bh_ras_duration(output->snapshot->job->collection_time).text);

    bh_ras_section_begin(output, heading.text, SHOWN_GROUPS);
    bh_ras_section_open(output);
    fputs("  Group  Comms  Nodes  Ranks/node  Ranks/comm   Ranks  Status    Errors\n", output->out);
    for (int i = 0; i < output->report->group_count; i++)
        if (bh_ras_section_admit(output))
            print_group(output, i);
    bh_ras_section_end(output);
}
