/* `bulkhead status`. It fetches the snapshot and classifies it here, which spares the job that
 * work. */
#include "cli/ras/commands.h"
#include "cli/ras/stack_collection.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>

/* A report is not held up long for a rank that gets no CPU. */
#define STACK_TIMEOUT BH_SECOND

static const char help[] =
    "Usage: bulkhead status [OPTION]... [JOB]\n\n"
    "Says what is wrong with a running job, and which ranks are to blame.\n" BH_HELP_JOB
    "It is not needed while only one job runs.\n\n"
    "  -f, --format FORMAT      text (default), json or prometheus\n"
    "  -v, --verbose            list more ranks, and leave out no entry\n"
    "      --stalled-after TIME how long a wait must last to be a finding (default 2s)\n"
    "      --idle-after TIME    the same for a job in which no rank communicates (default 60s)\n"
    "  -t, --timeout TIME       how long to wait for silent ranks (default 5s; 0: for "
    "ever)\n" BH_HELP_ADDRESS
    "\nExit status: 0 without findings, 1 with some, 2 if no job could be asked.\n";

static void add_target(struct bh_ras_set *targets, int process, int most)
{
    for (int i = 0; i < targets->count; i++)
        if (targets->at[i] == process)
            return;
    if (targets->count < most)
        bh_ras_set_add(targets, process);
}

/* Of the ranks to blame, and of some that wait or have called otherwise. */
static struct bh_ras_set choose_stacks(const struct bh_ras_report *report)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    struct bh_ras_set targets = {0};

    for (int i = 0; i < report->finding_count; i++) {
        const struct bh_ras_set *culprits = &report->findings[i].culprits;

        for (int j = 0; j < culprits->count; j++)
            if (snapshot->processes[culprits->at[j]].answer != NULL)
                add_target(&targets, culprits->at[j], BH_RAS_MAX_STACK_TARGETS / 2);
    }
    for (int i = 0; i < snapshot->wait_count && report->finding_count > 0; i++)
        add_target(&targets, snapshot->waits[i].process, BH_RAS_MAX_STACK_TARGETS);
    for (int i = 0; i < report->finding_count; i++) {
        const struct bh_ras_finding *finding = &report->findings[i];

        for (int j = 0; finding->collective > 0 && j < snapshot->comms[finding->comm].size; j++)
            if (snapshot->comms[finding->comm].members[j].comm_record != NULL)
                add_target(&targets, snapshot->comms[finding->comm].members[j].process,
                           BH_RAS_MAX_STACK_TARGETS);
    }
    return targets;
}

int bh_command_status(int argc, char **argv)
{
    const struct bh_ras_options options = bh_ras_options_parse(
        argc, argv,
        BH_TAKES_JOB | BH_TAKES_FORMAT | BH_TAKES_TIMEOUT | BH_TAKES_ADDRESS | BH_TAKES_REPORT,
        help);
    struct bh_job_addresses addresses = bh_job_addresses_find(&options);
    struct bh_reply reply = bh_fetch(&addresses, options.timeout, "SNAPSHOT", true);
    struct bh_ras_report *report =
        bh_ras_classify_with(reply.snapshot, options.stalled_after, options.idle_after);
    struct bh_ras_set targets = choose_stacks(report);
    int status = report->finding_count > 0 ? BH_EXIT_FINDINGS : 0;

    if (options.host == NULL && options.style.format != BH_RAS_PROMETHEUS)
        bh_stacks_collect(&addresses, reply.snapshot, &targets, STACK_TIMEOUT, false);
    bh_ras_render(stdout, report, options.style);
    bh_ras_report_free(report);
    bh_stacks_free(reply.snapshot);
    bh_reply_free(&reply);
    free(targets.at);
    bh_job_addresses_free(&addresses);
    /* Status 1 would pass a full disk off as a finding. */
    if (fflush(stdout) != 0 || ferror(stdout))
        bh_ras_fail("cannot write the report: %s", bh_explain_errno(errno));
    return status;
}
