#include "ras/format/text_layout.h"

enum {
    MAX_OUTLIERS = 10
};

bool bh_ras_are_outliers(int count, int whole, bool verbose)
{
    return count == 1 || (count <= MAX_OUTLIERS && 4 * count <= whole) ||
           (verbose && 2 * count < whole);
}

void bh_ras_section_begin(struct bh_ras_text_output *output, const char *heading, int room)
{
    output->heading = heading;
    output->room = BH_MAX(room >> output->squeeze, 1);
    output->left_out = 0;
}

void bh_ras_section_open(struct bh_ras_text_output *output)
{
    if (output->heading != NULL)
        fprintf(output->out, output->color ? "\n\033[1m%s\033[0m\n" : "\n%s\n", output->heading);
    output->heading = NULL;
}

bool bh_ras_section_admit(struct bh_ras_text_output *output)
{
    bh_ras_section_open(output);
    if (output->verbose || output->room-- > 0)
        return true;
    output->left_out++;
    return false;
}

void bh_ras_section_end(struct bh_ras_text_output *output)
{
    if (output->left_out > 0)
        fprintf(output->out, "  and %d more, which --verbose shows\n", output->left_out);
    output->heading = NULL;
}

struct bh_ras_string bh_ras_format_failure(const struct bh_ras_process *process)
{
    return bh_ras_format("%s; noticed at %s because %s; %s", bh_ras_safe(process->cause).text,
                         bh_ras_time(process->identity->death_time).text,
                         bh_ras_detection_source(process->identity->detected_by)->detection,
                         process->handled ? "handled" : "not handled");
}

void bh_ras_list_outliers(struct bh_ras_text_output *output, const struct bh_ras_set *processes,
                          int whole, int indent)
{
    bool are_missing = output->snapshot->processes[processes->at[0]].answer == NULL;

    if (!bh_ras_are_outliers(processes->count, whole, output->verbose) &&
        !(output->verbose && are_missing))
        return;
    if (!output->verbose && processes->count > output->rank_lines)
        return;

    for (int i = 0; i < processes->count; i++) {
        const struct bh_ras_process *process = &output->snapshot->processes[processes->at[i]];

        if (!output->verbose && output->is_listed[processes->at[i]])
            continue;
        output->is_listed[processes->at[i]] = true;
        output->rank_lines--;
        fprintf(output->out, "%*s%s: %s\n", indent, "",
                bh_ras_format_process(output->snapshot, processes->at[i]).text,
                process->state == BH_RAS_DEAD
                    ? bh_ras_format_failure(process).text
                    : bh_ras_format_wait_state(output->snapshot, processes->at[i]).text);
    }
}
