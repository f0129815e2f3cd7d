#include "cli/run/job/events.h"

#include "cli/common/argv.h"
#include "cli/run/config/options.h"
#include "cli/run/iof/output.h"
#include "cli/run/process/task.h"
#include "ras/journal/journal.h"
#include "ras/model/array.h"

#include <mpi.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND_LIMIT (30 * BH_SECOND)

enum {
    MAX_WAITING = 1024 /* events, for the command */
};

static struct {
    const struct bh_proc_table *table;
    void (*on_job_dir)(int job_dir);
    struct bh_ras_seen seen;
    struct bh_ras_journal *relayed;
    int job_dir, lock; /* with `relayed` */
    bool has_dropped;
} events;

static void log_output(const char *line, void *unused BH_UNUSED)
{
    bh_output_log("--on-event: %s", line);
}

static void on_command_done(int wait_status, const char *output)
{
    bh_ras_visit_lines(output, log_output, NULL);
    if (WIFSIGNALED(wait_status))
        bh_output_log("warning: the command of --on-event was killed by signal %d; it may take %s",
                      WTERMSIG(wait_status), bh_ras_duration(COMMAND_LIMIT).text);
    else if (wait_status != 0)
        bh_output_log("warning: the command of --on-event exited with status %d",
                      WEXITSTATUS(wait_status));
}

static void add_host(json_t *event)
{
    const json_t *number = json_object_get(event, "rank");
    uint32_t job = (uint32_t)strtoul(bh_ras_event_field(event, "job"), NULL, 16);
    const struct bh_rank *rank =
        bh_proc_table_find(events.table, bh_peer_id_of(job, (int)json_integer_value(number)));

    if (number != NULL && rank != NULL)
        json_object_set_new(event, "host", bh_ras_json_text(rank->host));
}

static void run_command(const json_t *event)
{
    char *text, *line;

    if (bh_options.on_event == NULL)
        return;
    if (bh_task_count(BH_TASKS_ON_EVENT) >= MAX_WAITING &&
        bh_ras_event_kind_of(event) != BH_RAS_EVENT_EXIT) {
        if (!events.has_dropped)
            bh_output_log("warning: the command of --on-event is %d events behind, and misses some",
                          MAX_WAITING);
        events.has_dropped = true;
        return;
    }
    text = json_dumps(event, JSON_ENSURE_ASCII);
    line = bh_format("%s\n", text);
    bh_task_add(
        BH_TASKS_ON_EVENT,
        &(struct bh_task_spec){(char *[]){"/bin/sh", "-c", (char *)bh_options.on_event, NULL}, line,
                               strlen(line), COMMAND_LIMIT, on_command_done});
    free(line);
    free(text);
}

static void open_relayed(const struct bh_ras_event *start, uint16_t salt)
{
    uint32_t root = events.table->jobs->number;
    int state = -1;

    if (start->subject >> 32 != root || bh_ras_state_open(true, &state) != MPI_SUCCESS)
        return;
    if (bh_ras_job_dir_enter(state, root, salt, root, &events.job_dir, &events.lock) ==
        MPI_SUCCESS) {
        events.on_job_dir(events.job_dir);
        events.relayed = bh_ras_journal_open(events.job_dir, BH_RAS_RELAYED, start);
    }
    close(state);
}

static void receive(const struct bh_ras_event *event)
{
    json_t *object = bh_ras_event_to_json(event);

    if (bh_ras_seen_add(&events.seen, object)) {
        if (events.relayed != NULL)
            bh_ras_journal_append(events.relayed, event);
        add_host(object);
        run_command(object);
    }
    json_decref(object);
}

void bh_events_receive(const struct bh_notification *notification)
{
    const struct bh_ras_event *first = (const void *)(notification + 1);
    const struct bh_ras_event *end = first + (size_t)notification->value / sizeof *first;

    if (events.on_job_dir == NULL && bh_options.on_event == NULL)
        return;
    for (const struct bh_ras_event *event = first; event < end; event++) {
        if (!bh_ras_event_is_valid(event))
            return;
        if (event->kind == BH_RAS_EVENT_START && events.on_job_dir != NULL && events.lock < 0)
            open_relayed(event, (uint16_t)notification->failed);
    }
    for (const struct bh_ras_event *event = first; event < end; event++)
        receive(event);
}

void bh_events_add(json_t *event)
{
    add_host(event);
    bh_ras_journal_add(events.table->jobs->number,
                       json_object_get(event, "text") != NULL ? BH_RAS_REPORTS : BH_RAS_LAUNCHER,
                       event);
    run_command(event);
    json_decref(event);
}

void bh_events_add_exit_cause(const struct bh_rank *rank, const char *how)
{
    struct bh_ras_string job = bh_ras_format(" of job %s", bh_ras_job_id(rank->job->number).text);
    struct bh_ras_event event = bh_ras_event_make(
        BH_RAS_EVENT_EXIT_CAUSE, bh_peer_id_of(rank->job->number, rank->number), 0, 0,
        bh_ras_format("rank %d%s %s", rank->number, rank->job->ordinal > 1 ? job.text : "", how)
            .text);

    bh_ras_event_set_detail(&event, how);
    bh_events_add(bh_ras_event_to_json(&event));
}

void bh_events_add_exit(int status, const char *cause)
{
    uint32_t *jobs = NULL;
    int count = 0;
    json_t *event;

    for (const struct bh_launch_job *job = events.table->jobs; job != NULL; job = job->next)
        *bh_ras_push(jobs, count) = job->number;
    if (count == 0)
        return;
    event = bh_ras_journal_exit(jobs, count, status, cause);
    bh_ras_journal_close(events.relayed);
    events.relayed = NULL;
    if (events.lock >= 0)
        close(events.lock);
    run_command(event);
    json_decref(event);
    free(jobs);
}

void bh_events_init(const struct bh_proc_table *table, void (*on_job_dir)(int job_dir))
{
    events.table = table;
    events.on_job_dir = on_job_dir;
    events.lock = -1;
}
