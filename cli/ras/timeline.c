#include "cli/ras/timeline.h"

#include "ras/journal/journal.h"

#include <string.h>
#include <unistd.h>

/* NULL if there is none. */
static const json_t *first_of(const json_t *events, enum bh_ras_event_kind kind, const char *job)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);

        if (bh_ras_event_kind_of(event) == kind &&
            (job == NULL || strcmp(bh_ras_event_field(event, "job"), job) == 0))
            return event;
    }
    return NULL;
}

/* Whether spawned processes have reached MPI_Finalize after the last of the first ones had died. */
static bool have_replacements_finalized(const struct bh_timeline *timeline)
{
    json_int_t left = json_integer_value(json_object_get(
        first_of(timeline->events, BH_RAS_EVENT_START, timeline->job.text), "size"));

    for (size_t i = 0; i < json_array_size(timeline->events); i++) {
        const json_t *event = json_array_get(timeline->events, i);
        enum bh_ras_event_kind kind = bh_ras_event_kind_of(event);

        left -= kind == BH_RAS_EVENT_DEAD &&
                strcmp(bh_ras_event_field(event, "job"), timeline->job.text) == 0;
        if (kind == BH_RAS_EVENT_FINALIZE && left <= 0)
            return true;
    }
    return false;
}

static bool has_exit_cause(const json_t *events, const json_t *death)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);

        if (bh_ras_event_kind_of(event) == BH_RAS_EVENT_EXIT_CAUSE &&
            json_equal(json_object_get(event, "job"), json_object_get(death, "job")) &&
            json_equal(json_object_get(event, "rank"), json_object_get(death, "rank")))
            return true;
    }
    return false;
}

/* A rank that hears of an abort late takes the first exits for deaths. The launcher knows better,
 * and settles those of the same millisecond too. */
static void drop_exits_over_abort(json_t *events)
{
    const json_t *abort = first_of(events, BH_RAS_EVENT_ABORT, NULL);
    int least = first_of(events, BH_RAS_EVENT_EXIT, NULL) != NULL ? 0 : 1;

    for (size_t i = json_array_size(events); abort != NULL && i-- > 0;) {
        const json_t *event = json_array_get(events, i);

        if (bh_ras_event_kind_of(event) == BH_RAS_EVENT_DEAD &&
            strcmp(bh_ras_event_field(event, "time"), bh_ras_event_field(abort, "time")) >= least &&
            !has_exit_cause(events, event))
            json_array_remove(events, i);
    }
}

static void judge(struct bh_timeline *timeline)
{
    const json_t *exit = first_of(timeline->events, BH_RAS_EVENT_EXIT, NULL);
    bool has_failed = json_integer_value(json_object_get(exit, "status")) != 0;

    if (first_of(timeline->events, BH_RAS_EVENT_ABORT, NULL) != NULL) {
        timeline->outcome = "aborted";
    } else if (first_of(timeline->events, BH_RAS_EVENT_FINALIZE,
                        exit != NULL && !has_failed ? NULL : timeline->job.text) != NULL ||
               have_replacements_finalized(timeline)) {
        timeline->outcome = "finalized";
    } else if (has_failed) {
        timeline->outcome = "crashed";
        timeline->remark = " or killed; no rank finalized or aborted";
    } else {
        timeline->outcome = "unknown";
        timeline->remark =
            "; the journal on this node does not say how it ended, or whether it goes on elsewhere";
    }
}

struct bh_timeline bh_timeline_read(const struct bh_listed_job *job)
{
    struct bh_timeline timeline = {bh_ras_job_id(job->job_dir.root), .outcome = "running",
                                   .remark = ""};
    int state = bh_job_list_open_state();

    timeline.events = bh_ras_journal_read_tree(state, &job->job_dir, "*", &timeline.skipped);
    close(state);
    drop_exits_over_abort(timeline.events);
    /* Known from before: a job that ends in between must not look as if it had crashed. */
    if (!job->tree_is_running)
        judge(&timeline);
    return timeline;
}
