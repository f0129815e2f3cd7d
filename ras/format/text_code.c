/* The sections of the text report on where the ranks are in their code, and how they got there. */
#include "ras/analysis/divergence.h"
#include "ras/format/text_layout.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_PLACES = 4,
    SHOWN_RECORDS = 4,
    SHOWN_CALLS = 3
};

struct section {
    const char *heading;
    int room;
    /* Empty for a process that has nothing to show. */
    struct bh_ras_string (*describe)(const struct bh_ras_report *report, int process,
                                     bool is_blamed);
};

static struct bh_ras_string describe_place(const struct bh_ras_report *report, int process,
                                           bool is_blamed BH_UNUSED)
{
    const struct bh_ras_stack *stack = report->snapshot->processes[process].stack;

    return stack != NULL ? bh_ras_format_place(stack) : (struct bh_ras_string){""};
}

/* Peers and tags would keep the other ranks from sharing a line. */
static struct bh_ras_string describe_calls(const struct bh_ras_report *report, int index,
                                           bool is_blamed)
{
    const struct bh_ras_process *process = &report->snapshot->processes[index];
    int divergence = bh_ras_divergence(report, index), count = process->call_count;
    int first = BH_MAX(BH_MIN(divergence >= 0 ? divergence - 1 : count, count - SHOWN_CALLS), 0);
    int end = BH_MIN(first + SHOWN_CALLS, count);
    struct bh_ras_string text = {""};

    for (int i = first; i < end; i++)
        bh_ras_append(&text, "%s%s%s", i > first ? ", " : "", i == divergence ? ">> " : "",
                      bh_ras_format_recorded(&process->calls[i], is_blamed).text);
    if (divergence == count)
        bh_ras_append(&text, ", >> no further call");
    if (end < count)
        bh_ras_append(&text, ", and %d more", count - end);
    return text;
}

/* Ranks with the same text share a line. Those to blame come first. */
static void print_section(struct bh_ras_text_output *output, const struct section *section,
                          const bool *is_blamed)
{
    struct bh_ras_group_by alike = {0};

    for (int i = 0; i < output->snapshot->process_count; i++) {
        struct bh_ras_string text;

        if (output->snapshot->processes[i].stack == NULL)
            continue;
        text = section->describe(output->report, i, is_blamed[i]);
        if (text.text[0] != '\0')
            bh_ras_group_by_add(
                &alike, BH_RAS_KEY((int64_t)bh_hash(0, text.text, strlen(text.text)), is_blamed[i]),
                i);
    }
    bh_ras_group_by_sort(&alike);
    bh_ras_section_begin(output, section->heading, section->room);
    for (int64_t blamed = 1; blamed >= 0; blamed--) {
        for (int i = 0; i < alike.count; i++) {
            const struct bh_ras_set *processes = &alike.classes[i].items;

            if (alike.classes[i].key.part[1] == blamed && bh_ras_section_admit(output))
                fprintf(output->out, "  %s: %s\n",
                        bh_ras_format_ranks(output->snapshot, processes).text,
                        section->describe(output->report, processes->at[0], blamed).text);
        }
    }
    bh_ras_section_end(output);
    bh_ras_group_by_free(&alike);
}

static void print_whole_record(const struct bh_ras_text_output *output, int index)
{
    const struct bh_ras_process *process = &output->snapshot->processes[index];
    int divergence = bh_ras_divergence(output->report, index);

    if (process->call_count > 0)
        fprintf(output->out, "  all that %s has on record:\n",
                bh_ras_format_rank(output->snapshot, index).text);
    for (int i = 0; i < process->call_count; i++)
        fprintf(output->out, "    %s %s\n", i == divergence ? ">>" : "  ",
                bh_ras_format_recorded(&process->calls[i], true).text);
}

void bh_ras_print_code(struct bh_ras_text_output *output)
{
    const struct bh_ras_report *report = output->report;
    int count = output->snapshot->process_count;
    bool *is_blamed = bh_alloc((size_t)count * sizeof(bool));

    for (int i = 0; i < report->finding_count; i++)
        for (int j = 0; j < report->findings[i].culprits.count; j++)
            is_blamed[report->findings[i].culprits.at[j]] = true;
    print_section(output,
                  &(struct section){"Code", SHOWN_PLACES << output->squeeze, describe_place},
                  is_blamed);
    /* A report with several kinds of trouble has no room for them. */
    if (output->squeeze < BH_RAS_MAX_SQUEEZE)
        print_section(output,
                      &(struct section){"Latest calls (>> is where ranks diverge)", SHOWN_RECORDS,
                                        describe_calls},
                      is_blamed);
    for (int i = 0; i < count && output->verbose; i++)
        if (is_blamed[i])
            print_whole_record(output, i);
    free(is_blamed);
}
