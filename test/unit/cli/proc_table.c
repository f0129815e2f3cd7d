/* The exit status for each way that a job's ranks can end, and unique job numbers. */
#include "cli/run/job/proc_table.h"

#include "runtime/proc/job.h"
#include "runtime/util/assert.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An exit is a status and letters: Finalized, Handled, Evicted, Killed with the job, and X if its
 * failure invoked a fatal handler. Ranks ended in the order of the list. */
static const struct row {
    const char *exits;
    int status, status_with_fail_on_failure;
    const char *ending; /* the status that the whole job was ended with, or NULL */
    bool without_mpi;
} rows[] = {
    {"0F 0F", 0, 0},
    {"0F 3F 4F", 3, 3},
    {"137H 0F", 0, 137},
    {"137H 5F", 5, 5},
    {"137 5F", 5, 5},
    {"137 0F", 137, 137},
    {"137H 139 0F", 139, 139},
    {"139H 137H", 139, 139},
    {"0 0F", 1, 1},
    {"0H 0F", 0, 1},
    {"7 0F", 7, 7},
    {"1E 0F", 137, 137},
    {"137EH 0F", 0, 137},
    {"137FE 0F", 137, 137},
    {"137 9F 137K", 42, 42, "42"},
    {"0K 137K", 0, 0, "0"},
    {"137H 0K", 0, 137, "0"},
    {"137H 139X 75K", 139, 139, "75"},
    {"0X 75K", 1, 1, "75"},
    {"0 0", 0, 0, NULL, true},
    {"0 3 2", 3, 3, NULL, true},
};

static void parse_exits(struct bh_proc_table *table, const char *exits)
{
    int size = 1;

    for (const char *at = exits; *at != '\0'; at++)
        size += *at == ' ';

    struct bh_launch_job *job = bh_proc_table_add_job(table, "job", size);

    /* Backwards, so that the order of ending is not the order of ranks. */
    for (int order = 1; order <= size; order++) {
        struct bh_rank *rank = &job->ranks[size - order];
        char *at;

        rank->ended = true;
        rank->order = order;
        rank->status = (int)strtol(exits, &at, 10);
        for (; *at != ' ' && *at != '\0'; at++) {
            rank->finalized |= *at == 'F';
            rank->handled |= *at == 'H';
            rank->evicted |= *at == 'E';
            rank->killed_with_job |= *at == 'K';
            if (*at == 'X')
                table->fatal_failure = rank;
        }
        exits = at;
    }
}

static bool check(const struct row *row)
{
    struct bh_proc_table table = {.uses_mpi = !row->without_mpi, .ending = row->ending != NULL};

    if (row->ending != NULL)
        table.ending_status = (int)strtol(row->ending, NULL, 10);
    parse_exits(&table, row->exits);

    int plain = bh_proc_table_exit_status(&table, false),
        strict = bh_proc_table_exit_status(&table, true);

    free(table.jobs);
    if (plain == row->status && strict == row->status_with_fail_on_failure)
        return true;
    printf("%s: got %d and %d, not %d and %d\n", row->exits, plain, strict, row->status,
           row->status_with_fail_on_failure);
    return false;
}

static void check_job_numbers_are_unique(void)
{
    static const char *const expected[] = {"job72240-3", "job72240-4"};
    struct bh_proc_table table = {0};

    bh_check(bh_job_number("job27331") == bh_job_number("job72240-2"));
    bh_proc_table_add_job(&table, "job27331", 1);
    for (size_t i = 0; i < BH_COUNT_OF(expected); i++) {
        char *name = bh_proc_table_make_name(&table, "job72240");
        struct bh_launch_job *job = bh_proc_table_add_job(&table, name, 1);

        bh_check(strcmp(name, expected[i]) == 0);
        bh_check(bh_proc_table_find(&table, bh_peer_id_of(bh_job_number(name), 0)) == job->ranks);
        free(name);
    }
    for (struct bh_launch_job *job = table.jobs, *next; job != NULL; job = next) {
        next = job->next;
        free(job);
    }
}

int main(void)
{
    bool passed = true;

    check_job_numbers_are_unique();
    for (size_t i = 0; i < BH_COUNT_OF(rows); i++)
        passed &= check(&rows[i]);
    return !passed;
}
