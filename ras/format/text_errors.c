/* The text report's errors and warnings. */
#include "coll/kind.h"
#include "ras/format/text_layout.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SHOWN_ERRORS = 4,
    SHOWN_WARNINGS = 3,
    SHOWN_VALUES = 3 /* of one mismatch */
};

static struct bh_ras_string format_comm(const struct bh_ras_text_output *output, int index)
{
    const struct bh_ras_comm *comm = &output->snapshot->comms[index];

    return bh_ras_format("%s (group %d)", bh_ras_format_comm_or_owner(comm).text,
                         output->report->health[index].group);
}

/* Visits the communicators that have one of the errors, in the order of the table. */
static void for_each_with(struct bh_ras_text_output *output, unsigned errors,
                          void (*visit)(struct bh_ras_text_output *output, int comm))
{
    for (int i = 0; i < output->report->group_count; i++) {
        const struct bh_ras_group *group = &output->report->groups[i];

        for (int j = 0; j < group->comms.count && (group->health.errors & errors) != 0; j++)
            visit(output, group->comms.at[j]);
    }
}

static void print_absent(struct bh_ras_text_output *output, enum bh_ras_state state,
                         const char *title)
{
    const struct bh_ras_set *absent = &output->report->by_state[state];
    int handled = 0;

    if (absent->count == 0 || !bh_ras_section_admit(output))
        return;
    for (int i = 0; i < absent->count; i++)
        handled += output->snapshot->processes[absent->at[i]].handled;
    fprintf(output->out, "  %s: %s", title, bh_ras_format_ranks(output->snapshot, absent).text);
    if (state == BH_RAS_DEAD && absent->count > 1)
        fprintf(output->out, ", of which %d handled", handled);
    fputc('\n', output->out);
    bh_ras_list_outliers(output, absent, output->snapshot->process_count, 4);
}

static void print_missing(struct bh_ras_text_output *output, int index)
{
    const struct bh_ras_comm *comm = &output->snapshot->comms[index];
    struct bh_ras_set missing = {0};

    if (!bh_ras_section_admit(output))
        return;
    for (int i = 0; i < comm->size; i++) {
        enum bh_ras_state state = output->snapshot->processes[comm->members[i].process].state;

        if (state == BH_RAS_SILENT || state == BH_RAS_DEAD)
            bh_ras_set_add(&missing, comm->members[i].process);
    }
    bh_ras_set_sort(&missing);
    fprintf(output->out, "  INCOMPLETE: %s lacks %s\n", format_comm(output, index).text,
            bh_ras_format_ranks(output->snapshot, &missing).text);
    free(missing.at);
}

static void print_recorded(struct bh_ras_text_output *output, int index)
{
    const struct bh_ras_comm *comm = &output->snapshot->comms[index];
    const struct bh_ras_process *processes = output->snapshot->processes;
    struct bh_ras_group_by by_class = {0};

    for (int i = 0; i < comm->size; i++) {
        int process = comm->members[i].process;

        if (processes[process].error != NULL)
            bh_ras_group_by_add(&by_class, BH_RAS_KEY(processes[process].answer->error_class),
                                process);
    }
    bh_ras_group_by_sort(&by_class);
    for (int i = 0; i < by_class.count; i++) {
        struct bh_ras_set *ranks = &by_class.classes[i].items;

        if (!bh_ras_section_admit(output))
            continue;
        bh_ras_set_sort(ranks);
        fprintf(output->out, "  ERROR: %s, %s: %s\n", format_comm(output, index).text,
                bh_ras_format_who(output->snapshot, ranks).text,
                bh_ras_safe(processes[ranks->at[0]].error).text);
    }
    bh_ras_group_by_free(&by_class);
}

void bh_ras_print_errors(struct bh_ras_text_output *output)
{
    bh_ras_section_begin(output, "Errors", SHOWN_ERRORS);
    print_absent(output, BH_RAS_SILENT, "No answer");
    print_absent(output, BH_RAS_DEAD, "DEAD");
    for_each_with(output, 1U << BH_RAS_ERRORED, print_recorded);
    for_each_with(output, 1U << BH_RAS_INCOMPLETE, print_missing);
    bh_ras_section_end(output);
}

enum {
    OF_STATUS = -1
};

/* Breaks the members down by their status, or by their count of one kind of collective. */
static void print_breakdown(struct bh_ras_text_output *output, int index, int kind)
{
    const struct bh_ras_comm *comm = &output->snapshot->comms[index];
    struct bh_ras_group_by values = {0};

    for (const struct bh_ras_member *member = comm->members; member < comm->members + comm->size;
         member++) {
        enum bh_ras_status status = bh_ras_member_status(output->snapshot, member);

        if (kind == OF_STATUS ? status < BH_RAS_STATUSES : member->comm_record != NULL)
            bh_ras_group_by_add(
                &values,
                BH_RAS_KEY(kind == OF_STATUS ? status : (int64_t)bh_ras_member_count(member, kind)),
                member->process);
    }
    bh_ras_group_by_sort(&values);
    fprintf(output->out, "  MISMATCH: %s, in %s%s\n", format_comm(output, index).text,
            kind == OF_STATUS ? "status" : "calls of ",
            kind == OF_STATUS ? "" : bh_coll_kind_name(kind));
    for (int i = 0; i < values.count; i++) {
        struct bh_ras_set *ranks = &values.classes[i].items;
        int64_t value = values.classes[i].key.part[0];

        if (i == SHOWN_VALUES && !output->verbose) {
            fprintf(output->out, "    and %s\n",
                    bh_ras_counted(values.count - i, "more value").text);
            break;
        }
        bh_ras_set_sort(ranks);
        fprintf(output->out, "    %s: %s\n",
                kind == OF_STATUS ? bh_ras_status_name((enum bh_ras_status)value)
                                  : bh_ras_counted(value, "call").text,
                bh_ras_format_who(output->snapshot, ranks).text);
        if (ranks->count > 1)
            bh_ras_list_outliers(output, ranks, values.total, 6);
    }
    bh_ras_group_by_free(&values);
}

static void print_mismatches(struct bh_ras_text_output *output, int comm)
{
    const struct bh_ras_health *health = &output->report->health[comm];

    if (__builtin_popcount(health->statuses) > 1 && bh_ras_section_admit(output))
        print_breakdown(output, comm, OF_STATUS);
    for (int kind = 0; kind < BH_COLL_KINDS; kind++)
        if ((health->uneven_kinds >> kind & 1) != 0 && bh_ras_section_admit(output))
            print_breakdown(output, comm, kind);
}

void bh_ras_print_warnings(struct bh_ras_text_output *output)
{
    const struct bh_ras_snapshot *snapshot = output->snapshot;
    const struct bh_ras_job *job = snapshot->job;
    uint32_t omitted = 0;

    bh_ras_section_begin(output, "Warnings", SHOWN_WARNINGS);
    if ((job->timed_out || job->late_subtrees > 0) && bh_ras_section_admit(output))
        fprintf(output->out, "  TIMEOUT: %s of the collection timed out; %s\n",
                bh_ras_counted(BH_MAX(job->late_subtrees, 1), "leg").text,
                job->timed_out ? "this report is partial" : "asking again filled the gap");
    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].answer != NULL)
            omitted = BH_MAX(omitted, snapshot->processes[i].answer->omitted);
    if (omitted > 0 && bh_ras_section_admit(output))
        fprintf(output->out, "  A rank left out its youngest %s, for lack of room\n",
                bh_ras_counted(omitted, "communicator").text);
    for_each_with(output, 1U << BH_RAS_MISMATCH, print_mismatches);
    bh_ras_section_end(output);
}
