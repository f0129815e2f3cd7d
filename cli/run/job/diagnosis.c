#include "cli/run/job/diagnosis.h"

#include "cli/common/argv.h"
#include "cli/run/config/options.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/events.h"
#include "cli/run/process/task.h"
#include "ras/model/array.h"
#include "ras/model/crash.h"
#include "ras/model/event.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* Debug information may be large, and on a slow disk. */
#define CRASH_LIMIT (30 * BH_SECOND)

enum {
    /* One bug often kills all ranks, and their backtraces would only repeat each other. */
    MAX_WAITING_CRASHES = 8,
    MAX_LINES = 200 /* of a text on standard error */
};

static struct {
    uint32_t job;
    void (*on_hang)(const bh_peer_id *victims, int count);
    void (*on_reported)(void);
    uint64_t last_backtrace; /* its hash */
} diagnosis;

static void inspect(enum bh_task_queue queue, char *const *arguments, struct bh_task_spec spec)
{
    char **argv = NULL;

    /* Not its path, where an upgrade may have put another version meanwhile. */
    bh_argv_add_all(&argv, (char *[]){"/proc/self/exe", "inspect", NULL});
    bh_argv_add_all(&argv, arguments);
    spec.argv = argv;
    bh_task_add(queue, &spec);
    bh_argv_free(argv);
}

/* The event is the last line. */
static json_t *event_in(const char *output)
{
    const char *line = strstr(output, "\n{");

    line = line != NULL ? line + 1 : output;
    return bh_ras_event_parse(line, strcspn(line, "\n"));
}

static void log_line(const char *line, void *count)
{
    if (++*(int *)count <= MAX_LINES)
        bh_output_log("%s%s", *line != '\0' ? "  " : "", line);
    else if (*(int *)count == MAX_LINES + 1)
        bh_output_log("  ...; `bulkhead report` has the rest");
}

static void announce(json_t *event, bool with_text)
{
    bh_output_log("%s", bh_ras_event_field(event, "message"));
    if (with_text)
        bh_ras_visit_lines(bh_ras_event_field(event, "text"), log_line, &(int){0});
    bh_events_add(event);
}

/* The program has printed a text of its own already. */
static void on_crash_explained(int wait_status BH_UNUSED, const char *output)
{
    json_t *event = event_in(output);
    const char *text = bh_ras_event_field(event, "text");
    uint64_t backtrace = bh_hash(0, text, strlen(text));

    if (event == NULL)
        return;
    announce(event,
             json_object_get(event, "signal") != NULL && backtrace != diagnosis.last_backtrace);
    diagnosis.last_backtrace = backtrace;
}

void bh_diagnosis_keep_crash(struct bh_rank *rank, const struct bh_notification *notification)
{
    const struct bh_ras_crash *crash = (const void *)(notification + 1);

    /* A program may abort after it has said why. */
    if ((size_t)notification->value < sizeof *crash || rank->ended ||
        (rank->crash != NULL && rank->crash->signal == 0 && crash->signal != 0))
        return;
    free(rank->crash);
    rank->crash_size = (size_t)notification->value;
    rank->crash = bh_memdup(crash, rank->crash_size);
}

/* A program with a handler may have survived the signal. One that has not dies of it, or exits. */
static bool explains(const struct bh_ras_crash *crash, const struct bh_rank *rank, int wait_status)
{
    if (!crash->has_handler)
        return true;
    return WIFSIGNALED(wait_status)
               ? WTERMSIG(wait_status) == crash->signal || WTERMSIG(wait_status) == SIGABRT
               : !rank->finalized && wait_status != 0;
}

void bh_diagnosis_explain_crash(struct bh_rank *rank, int wait_status)
{
    if (rank->crash != NULL && explains(rank->crash, rank, wait_status) &&
        bh_task_count(BH_TASKS_CRASH) < MAX_WAITING_CRASHES) {
        struct bh_ras_string id =
            bh_ras_format("%" PRIx64, bh_peer_id_of(rank->job->number, rank->number));
        struct bh_peer_name name = bh_rank_name(rank);

        inspect(BH_TASKS_CRASH, (char *[]){"crash", id.text, name.text, NULL},
                (struct bh_task_spec){NULL, rank->crash, rank->crash_size, CRASH_LIMIT,
                                      on_crash_explained});
    }
    free(rank->crash);
    rank->crash = NULL;
}

static void on_hang_found(int wait_status, const char *output);

/* With the mark of the previous hang, so that each is reported once. */
static void start_watchdog(const char *mark)
{
    struct bh_ras_string job = bh_ras_job_id(diagnosis.job);
    struct bh_ras_string timeout = bh_ras_format("%" PRId64, bh_options.hang_timeout);

    inspect(BH_TASKS_WATCHDOG, (char *[]){"hang", job.text, timeout.text, (char *)mark, NULL},
            (struct bh_task_spec){.done = on_hang_found});
}

static void on_hang_found(int wait_status, const char *output)
{
    json_t *event = event_in(output);
    const json_t *listed = json_object_get(event, "victims");
    bh_peer_id *victims = NULL;
    int count = 0;

    if (event == NULL) {
        bh_output_log(
            "warning: --hang-timeout is off, since its check has ended with wait status %#x: %.*s",
            wait_status, (int)strcspn(output, "\n"), output);
        return;
    }
    for (size_t i = 0; i < json_array_size(listed); i++)
        *bh_ras_push(victims, count) = (bh_peer_id)json_integer_value(json_array_get(listed, i));
    start_watchdog(bh_ras_event_field(event, "mark"));
    json_object_del(event, "victims");
    json_object_del(event, "mark");
    announce(event, true);
    diagnosis.on_hang(victims, count);
    free(victims);
}

void bh_diagnosis_watch(uint32_t job, void (*on_hang)(const bh_peer_id *victims, int count))
{
    diagnosis.job = job;
    diagnosis.on_hang = on_hang;
    start_watchdog("");
}

static void on_reported(int wait_status BH_UNUSED, const char *output)
{
    json_t *event = event_in(output);

    if (event != NULL)
        announce(event, true);
    diagnosis.on_reported();
}

void bh_diagnosis_report(uint32_t job, const char *cause, int64_t patience, int64_t limit,
                         void (*done)(void))
{
    struct bh_ras_string id = bh_ras_job_id(job),
                         time = bh_ras_format("%" PRId64, BH_MAX(patience, 1));

    diagnosis.on_reported = done;
    inspect(BH_TASKS_DIAGNOSIS, (char *[]){"report", id.text, time.text, (char *)cause, NULL},
            (struct bh_task_spec){.time_limit = limit, .done = on_reported});
}
