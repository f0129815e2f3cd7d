/* `bulkhead jobs`. It reads only the state directory, so a frozen job cannot hold it up. */
#include "cli/ras/commands.h"
#include "cli/ras/job_list.h"
#include "cli/ras/options.h"

#include <stdlib.h>

static const char help[] =
    "Usage: bulkhead jobs [OPTION]...\n\n"
    "Lists your jobs that have ranks or their launcher on this node, the latest first.\n\n"
    "  -a, --all                also those that have ended\n"
    "  -f, --format FORMAT      text (default) or json\n";

static void print_json(const struct bh_listed_job *jobs, int count)
{
    json_t *list = json_array();

    for (const struct bh_listed_job *job = jobs; job < jobs + count; job++)
        json_array_append_new(
            list,
            json_pack("{ss so ss si so so so}", "id", job->id, "slurm_job",
                      job->slurm_job != 0 ? json_integer(job->slurm_job) : json_null(), "state",
                      job->state, "size", job->size, "started", bh_ras_json_text(job->started),
                      "program", bh_ras_json_text(job->program), "parent",
                      job->parent[0] != '\0' ? bh_ras_json_text(job->parent) : json_null()));
    bh_ras_json_write(stdout, json_pack("{si so}", "schema", BH_RAS_SCHEMA, "jobs", list), true);
}

static void print_table(const struct bh_listed_job *jobs, int count)
{
    printf("%-8s  %-9s  %5s  %-24s  %s\n", "JOB", "STATE", "RANKS", "STARTED", "PROGRAM");
    for (const struct bh_listed_job *job = jobs; job < jobs + count; job++) {
        printf("%-8s  %-9s  %5d  %-24s  %s", job->id, job->state, job->size,
               bh_ras_safe(job->started).text, bh_ras_safe(job->program).text);
        if (job->parent[0] != '\0')
            printf(" (spawned by %s)", bh_ras_safe(job->parent).text);
        putchar('\n');
    }
}

int bh_command_jobs(int argc, char **argv)
{
    const struct bh_ras_options options =
        bh_ras_options_parse(argc, argv, BH_TAKES_FORMAT | BH_TAKES_ALL, help);
    struct bh_listed_job *jobs;
    int count = bh_job_list_read(!options.all, &jobs);

    if (options.style.format == BH_RAS_JSON)
        print_json(jobs, count);
    else
        print_table(jobs, count);
    free(jobs);
    return 0;
}
