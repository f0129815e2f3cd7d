/* The text report's section on the job's team. */
#include "ras/format/text_layout.h"

#include <stdlib.h>

enum {
    SHOWN_ORIGINS = 4
};

struct holder {
    int origin, process;
};

static int by_origin(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;

    return (a->origin > b->origin) - (a->origin < b->origin);
}

/* Only the origins that another process has taken over are listed. */
void bh_ras_print_team(struct bh_ras_text_output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;
    struct holder *holders = NULL;
    int count = 0;

    if (output->report->team.size == 0)
        return;
    for (int i = 0; i < snapshot->process_count; i++)
        if (bh_ras_is_replacement(snapshot, i))
            *bh_ras_push(holders, count) = (struct holder){snapshot->processes[i].team->origin, i};
    if (count > 1)
        qsort(holders, (size_t)count, sizeof *holders, by_origin);
    bh_ras_section_begin(output, "Team", SHOWN_ORIGINS);
    bh_ras_section_open(output);
    fprintf(output->out, "  %s\n", bh_ras_format_team(snapshot, &output->report->team).text);
    for (int i = 0; i < count; i++)
        if (bh_ras_section_admit(output))
            fprintf(output->out, "  origin %d is now %s\n", holders[i].origin,
                    bh_ras_format_rank(snapshot, holders[i].process).text);
    bh_ras_section_end(output);
    free(holders);
}
