/* `bulkhead report`. */
#include "cli/ras/commands.h"
#include "cli/ras/html.h"
#include "cli/ras/options.h"

static const char help[] =
    "Usage: bulkhead report [OPTION]... [JOB]\n\n"
    "Prints a job's timeline from its journal, also after it has ended or crashed.\n" BH_HELP_JOB
    "Without it, or among jobs of one program, the latest is meant.\n\n"
    "  -f, --format FORMAT      text (default), json, or html for one self-contained page\n\n"
    "Exit status: 0, or 2 if there is no such job.\n";

static void print_text(const struct bh_timeline *timeline)
{
    printf("Job %s: %s%s\n\n", timeline->job.text, timeline->outcome, timeline->remark);
    for (size_t i = 0; i < json_array_size(timeline->events); i++)
        bh_ras_event_print(stdout, json_array_get(timeline->events, i), false);
    if (timeline->skipped > 0)
        printf("\nLeft out, as torn or of another version: %s of the journal\n",
               bh_ras_counted(timeline->skipped, "line").text);
}

int bh_command_report(int argc, char **argv)
{
    const struct bh_ras_options options =
        bh_ras_options_parse(argc, argv, BH_TAKES_JOB | BH_TAKES_FORMAT | BH_TAKES_HTML, help);
    const struct bh_listed_job job = bh_job_list_choose(&options, false);
    const struct bh_timeline timeline = bh_timeline_read(&job);

    if (options.is_html)
        bh_html_write(stdout, &timeline);
    else if (options.style.format == BH_RAS_JSON)
        bh_ras_json_write(stdout,
                          json_pack("{si ss ss si sO}", "schema", BH_RAS_SCHEMA, "job",
                                    timeline.job.text, "outcome", timeline.outcome, "skipped_lines",
                                    timeline.skipped, "events", timeline.events),
                          true);
    else
        print_text(&timeline);
    json_decref(timeline.events);
    return 0;
}
