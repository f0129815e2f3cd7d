#include "ras/agent/event_source.h"

#include "dpm/port_name.h"
#include "ft/abort.h"
#include "ft/event_log.h"
#include "ras/agent/history.h"
#include "ras/model/describe.h"
#include "runtime/proc/job.h"
#include "runtime/proc/root_job.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct {
    pthread_mutex_t lock;  /* of the rest */
    int failures_recorded; /* entries of the failure log, which lasts as long as the process */
    uint32_t *changes;     /* for each peer, how often it became unresponsive or responsive */
    int changes_size;
} source = {PTHREAD_MUTEX_INITIALIZER};

struct bh_ras_event bh_ras_start_event(void)
{
    struct bh_ras_string spawned =
        bh_root_job().number == bh_job.number
            ? bh_ras_format("%s", "")
            : bh_ras_format(", as job %s", bh_ras_job_id(bh_job.number).text);
    struct bh_ras_event event =
        bh_ras_event_make(BH_RAS_EVENT_START, bh_self->id, bh_job.number, bh_job.size,
                          bh_ras_format("%s started with %s%s", program_invocation_short_name,
                                        bh_ras_counted(bh_job.size, "rank").text, spawned.text)
                              .text);
    struct bh_peer *parent;
    const char *slurm_job = getenv("SLURM_JOB_ID");
    uint64_t tag;

    event.slurm_job = slurm_job != NULL ? strtoul(slurm_job, NULL, 10) & UINT32_MAX : 0;
    bh_ras_event_set_detail(&event, program_invocation_short_name);
    if (bh_settings.parent != NULL &&
        bh_port_name_read(bh_settings.parent, &tag, &parent) == MPI_SUCCESS)
        event.parent = parent->id;
    return event;
}

struct bh_ras_event bh_ras_finalize_event(void)
{
    return bh_ras_event_make(BH_RAS_EVENT_FINALIZE, bh_self->id, bh_job.number, 0,
                             bh_root_job().number == bh_job.number
                                 ? "all living ranks reached MPI_Finalize"
                                 : bh_ras_format("all living ranks of job %s reached MPI_Finalize",
                                                 bh_ras_job_id(bh_job.number).text)
                                       .text);
}

static void record_failures(int count)
{
    for (; source.failures_recorded < count; source.failures_recorded++) {
        const struct bh_failure *failure = bh_failure_at(source.failures_recorded);
        const struct bh_ras_detection_source *detected_by =
            bh_ras_detection_source(failure->detected_by);
        struct bh_ras_event event =
            bh_ras_event_make(BH_RAS_EVENT_DEAD, failure->peer->id, 0, (int)failure->detected_by,
                              bh_ras_format("%s %s: %s", bh_peer_name(failure->peer).text,
                                            detected_by->cause, detected_by->detection)
                                  .text);

        event.wall_time = failure->wall_time;
        bh_ras_history_record(&event, false);
    }
}

/* Each side of a partition finds the other silent, so the event says which side this is. */
static struct bh_ras_event responsiveness_event(const struct bh_peer *peer, bool is_responsive)
{
    if (peer->index >= source.changes_size) {
        int size = bh_peer_count();

        source.changes = bh_realloc(source.changes, (size_t)size * sizeof *source.changes);
        memset(source.changes + source.changes_size, 0,
               (size_t)(size - source.changes_size) * sizeof *source.changes);
        source.changes_size = size;
    }
    return bh_ras_event_make(is_responsive ? BH_RAS_EVENT_RESPONSIVE : BH_RAS_EVENT_UNRESPONSIVE,
                             peer->id, source.changes[peer->index]++, 0,
                             bh_ras_format("%s %s, as seen from %s", bh_peer_name(peer).text,
                                           is_responsive ? "answers again" : "has fallen silent",
                                           bh_self->address->host)
                                 .text);
}

static struct bh_ras_event shrink_event(const struct bh_ft_log_entry *entry)
{
    struct bh_ras_string ranks = bh_ras_counted(entry->new_size, "rank");
    struct bh_ras_string change =
        entry->new_size < entry->size
            ? bh_ras_format("shrank from %d to %s", entry->size, ranks.text)
            : bh_ras_format("kept its %s in a shrink", ranks.text);

    return bh_ras_event_make(BH_RAS_EVENT_SHRINK, bh_self->id, entry->new_context, entry->new_size,
                             bh_ras_format("%s %s, as communicator %s",
                                           bh_ras_format_comm(entry->name, entry->context).text,
                                           change.text, bh_ras_context_id(entry->new_context).text)
                                 .text);
}

static int survivors_at(int64_t wall_time)
{
    int failures = bh_failure_count();

    while (failures > 0 && bh_failure_at(failures - 1)->wall_time > wall_time)
        failures--;
    return bh_peer_count() - failures;
}

static void record_entry(const struct bh_ft_log_entry *entry)
{
    const struct bh_peer *peer = entry->peer;
    struct bh_ras_event event;
    bool announce = false;

    if (entry->kind == BH_FT_LOG_REVOKE) {
        event =
            bh_ras_event_make(BH_RAS_EVENT_REVOKE, peer->id, entry->context, 0,
                              bh_ras_format("rank %d revoked %s", peer->rank,
                                            bh_ras_format_comm(entry->name, entry->context).text)
                                  .text);
        event.context = entry->context;
    } else if (entry->kind == BH_FT_LOG_SHRINK) {
        event = shrink_event(entry);
        event.context = entry->new_context;
        /* Every member logs a shrink for itself. One of them tells the rest of the job, if any. */
        announce = entry->new_rank == 0 && entry->new_size < survivors_at(entry->wall_time);
    } else if (entry->kind == BH_FT_LOG_ABORT) {
        if (peer == bh_self)
            record_failures(bh_abort_prior_failures());
        event = bh_ras_event_make(BH_RAS_EVENT_ABORT, peer->id, 0, entry->status,
                                  bh_ras_format("%s aborted the job with status %d",
                                                bh_peer_name(peer).text, entry->status)
                                      .text);
    } else {
        event = responsiveness_event(peer, entry->kind == BH_FT_LOG_RESPONSIVE);
    }
    event.wall_time = entry->wall_time;
    bh_ras_history_record(&event, announce);
}

static void record(bool with_failures)
{
    struct bh_ft_log_entry entry;
    int failures = bh_failure_count(); /* before the phase is read */

    pthread_mutex_lock(&source.lock);
    /* A rank can see another exit over an abort before it hears of that. The failures that came
     * first are known to the abort's origin, which records them with it. */
    if (with_failures && bh_job.phase != BH_JOB_ABORT)
        record_failures(failures);
    while (bh_ft_log_take(&entry))
        record_entry(&entry);
    pthread_mutex_unlock(&source.lock);
}

void bh_ras_record_event_log(void)
{
    record(false);
}

void bh_ras_record_events(void)
{
    record(true);
}

void bh_ras_event_source_fini(void)
{
    pthread_mutex_lock(&source.lock);
    free(source.changes);
    source.changes = NULL;
    source.changes_size = 0;
    pthread_mutex_unlock(&source.lock);
}
