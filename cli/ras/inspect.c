/* `bulkhead inspect`, which only the launcher runs (cli/run/job/diagnosis.h). It prints one event.
 *
 *     crash ID NAME            unwinds the crash record on standard input
 *     hang JOB TIMEOUT MARK    waits until the job has made no progress for so many nanoseconds
 *     report JOB TIMEOUT CAUSE says what the job is doing, waiting so long for silent ranks */
#include "cli/common/argv.h"
#include "cli/common/capture.h"
#include "cli/ras/commands.h"
#include "cli/ras/crash.h"
#include "cli/ras/fetch.h"
#include "ras/model/describe.h"
#include "ras/server/protocol.h"
#include "runtime/util/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The least that --stalled-after and --idle-after take. */
#define MIN_STALL (10 * BH_MILLISECOND)
#define MIN_IDLE BH_SECOND
/* Ranks tell progress from polling, and note that they were suspended, only this soon. */
#define SECOND_LOOK BH_SECOND

static struct bh_ras_string as_option(int64_t nanoseconds)
{
    return bh_ras_format("%" PRId64 "ms", BH_MAX(nanoseconds, MIN_STALL) / BH_MILLISECOND);
}

/* Empty if the job could not be asked. The caller frees it. */
static char *output_of(char *const *argv)
{
    char *output;

    if (bh_capture(argv, false, &output) >= BH_EXIT_NO_ANSWER)
        output[0] = '\0';
    return output;
}

/* What an operator would have asked for. NULL if the job does not answer, unless it is known to
 * hang. */
static json_t *make_event(enum bh_ras_event_kind kind, char *job, const char *message,
                          int64_t timeout, int64_t stalled_after)
{
    struct bh_ras_event made =
        bh_ras_event_make(kind, bh_peer_id_of((uint32_t)strtoul(job, NULL, 16), 0),
                          (uint64_t)bh_wall_time(), 0, message);
    struct bh_ras_string wait = as_option(timeout), stall = as_option(stalled_after);
    struct bh_ras_string idle =
        as_option(kind == BH_RAS_EVENT_HANG ? BH_MAX(stalled_after, MIN_IDLE) : BH_RAS_IDLE_AFTER);
    char *status =
        output_of((char *[]){"/proc/self/exe", "status", "--timeout", wait.text, "--stalled-after",
                             stall.text, "--idle-after", idle.text, job, NULL});
    json_t *event = NULL;

    if (status[0] != '\0' || kind == BH_RAS_EVENT_HANG) {
        char *stacks =
            output_of((char *[]){"/proc/self/exe", "stacks", "--timeout", wait.text, job, NULL});
        char *text = bh_format("%s%s%s", status, stacks[0] != '\0' ? "\nStacks\n" : "", stacks);

        event = bh_ras_event_to_json(&made);
        bh_ras_event_set_text(event, text);
        free(text);
        free(stacks);
    }
    free(status);
    return event;
}

static bool is_alive(const struct bh_ras_process *process)
{
    return process->state < BH_RAS_DEAD;
}

/* The first finding that blames a living rank for something that can stop a job, or NULL. */
static const struct bh_ras_finding *cause_of_hang(const struct bh_ras_report *report)
{
    for (const struct bh_ras_finding *finding = report->findings;
         finding != NULL && finding < report->findings + report->finding_count; finding++)
        if (finding->kind != BH_RAS_FOUND_ERROR && finding->kind != BH_RAS_FOUND_GPU_DEGRADED &&
            finding->kind != BH_RAS_FOUND_SLOW_RANK &&
            is_alive(&report->snapshot->processes[finding->culprits.at[0]]))
            return finding;
    return NULL;
}

/* One death ends a cycle of waits. A finding against everyone says nothing of whom to evict. */
static int count_victims(const struct bh_ras_report *report, const struct bh_ras_finding *cause)
{
    int alive = report->by_state[BH_RAS_ANSWERED].count + report->by_state[BH_RAS_SILENT].count;
    int count = cause == NULL                          ? 0
                : cause->kind == BH_RAS_FOUND_DEADLOCK ? 1
                                                       : cause->culprits.count;

    return count < alive ? count : 0;
}

static void add_blame(json_t *event, const struct bh_ras_report *report,
                      const struct bh_ras_finding *cause)
{
    json_t *blamed = json_array(), *victims = json_array();

    for (int i = 0; cause != NULL && i < cause->culprits.count; i++) {
        const struct bh_ras_process *process = &report->snapshot->processes[cause->culprits.at[i]];
        const struct bh_ras_identity *identity = process->identity;

        if (i < BH_RAS_MAX_EVENT_TEXT / 100)
            json_array_append_new(blamed, json_pack("{ss si so}", "job",
                                                    bh_ras_job_id(identity->id >> 32).text, "rank",
                                                    bh_ras_world_rank(process), "host",
                                                    bh_ras_json_text(identity->host)));
        if (i < count_victims(report, cause))
            json_array_append_new(victims, json_integer((json_int_t)identity->id));
    }
    json_object_set_new(event, "finding",
                        cause != NULL ? json_string(bh_ras_finding_name(cause->kind))
                                      : json_null());
    json_object_set_new(event, "blamed", blamed);
    json_object_set_new(event, "victims", victims);
}

static json_t *make_hang_event(char *job, const struct bh_ras_report *report, int64_t quiet_for)
{
    const struct bh_ras_finding *cause = cause_of_hang(report);
    struct bh_ras_string message =
        bh_ras_format("the job has made no progress for %s", bh_ras_duration(quiet_for).text);
    json_t *event;

    if (cause != NULL)
        bh_ras_append(&message, ": %s, %s", bh_ras_finding_name(cause->kind),
                      bh_ras_format_who(report->snapshot, &cause->culprits).text);
    event = make_event(BH_RAS_EVENT_HANG, job, message.text, BH_RAS_DEFAULT_TIMEOUT,
                       report->stalled_after);
    add_blame(event, report, cause);
    json_object_set_new(
        event, "mark",
        json_sprintf("%" PRId64 " %d", bh_now(), report->by_state[BH_RAS_DEAD].count));
    return event;
}

static void pause_for(int64_t nanoseconds)
{
    nanosleep(&BH_TIMESPEC(nanoseconds), NULL);
}

/* `mark` has the time of the previous report, and the deaths until then. Without progress or a
 * death since, it is still that hang. The job is asked only when it could have hung for long
 * enough. */
static json_t *await_hang(char *job, int64_t timeout, const char *mark)
{
    char *rest;
    int64_t reported_at = strtoll(mark, &rest, 10), quiet_for = 0;
    long deaths = strtol(rest, NULL, 10);
    int64_t stalled_after = BH_MIN(timeout / 2, BH_RAS_STALLED_AFTER);
    json_t *event = NULL;

    while (event == NULL) {
        bool is_second_look = quiet_for >= timeout;
        struct bh_job_addresses addresses;
        struct bh_reply reply;

        pause_for(is_second_look ? BH_MIN(timeout, SECOND_LOOK) : timeout - quiet_for);
        addresses = bh_job_addresses_try(job);
        reply = bh_fetch(&addresses, BH_RAS_DEFAULT_TIMEOUT, "SNAPSHOT", false);
        quiet_for = 0;
        if (reply.snapshot != NULL) {
            struct bh_ras_report *report =
                bh_ras_classify_with(reply.snapshot, stalled_after, stalled_after);

            quiet_for = report->quiet_for;
            if (reply.snapshot->job->collection_time + quiet_for > bh_now() - reported_at &&
                report->by_state[BH_RAS_DEAD].count == deaths)
                quiet_for = 0;
            if (is_second_look && quiet_for >= timeout)
                event = make_hang_event(job, report, quiet_for);
            bh_ras_report_free(report);
        }
        bh_reply_free(&reply);
        bh_job_addresses_free(&addresses);
    }
    return event;
}

int bh_command_inspect(int argc, char **argv)
{
    int64_t time = argc == 5 ? strtoll(argv[3], NULL, 10) : 0;
    json_t *event = NULL;

    bh_ras_fail_on(bh_settings_load());
    if (argc == 4 && strcmp(argv[1], "crash") == 0)
        event = bh_crash_explain(strtoull(argv[2], NULL, 16), argv[3]);
    else if (time > 0 && strcmp(argv[1], "hang") == 0)
        event = await_hang(argv[2], time, argv[4]);
    else if (time > 0 && strcmp(argv[1], "report") == 0)
        event =
            make_event(BH_RAS_EVENT_DIAGNOSIS, argv[2],
                       bh_ras_format("the state of the job before its end, since %s", argv[4]).text,
                       time, BH_RAS_STALLED_AFTER);
    else
        bh_ras_fail("`bulkhead inspect` is started by `bulkhead run`; try `bulkhead status`");
    if (event == NULL)
        return BH_EXIT_NO_ANSWER;
    bh_ras_json_write(stdout, event, false);
    return 0;
}
