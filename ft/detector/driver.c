/* Connects the detector's state machine to sockets, timers, the failure log and the process.
 * `driver.mutex` admits one thread at a time to it. The service thread does most of the work; the
 * lock holder enters directly, which spares a revoke two context switches. */
#include "ft/detector/driver.h"

#include "comm/communicator/comm.h"
#include "comm/p2p/failure.h"
#include "ft/detector/connected.h"
#include "ft/detector/detector.h"
#include "ft/detector/fence.h"
#include "ft/detector/join.h"
#include "ft/event_log.h"
#include "runtime/control/service.h"
#include "runtime/pmix/client.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/shm/shared_events.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"
#include "runtime/util/worker.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* An aborting rank stays until the others know, or they would take its exit for a failure. A frozen
 * one delays the exit by this much. */
#define ABORT_TIMEOUT (250 * BH_MILLISECOND)
/* For the same reason a rank that quits stays until the ranks that must follow it have the
 * event. */
#define QUIT_DELAY (50 * BH_MILLISECOND)
/* A revoke waits this long for all its links to take it, and then only for one. */
#define REVOKE_TIMEOUT (10 * BH_MILLISECOND)
#define REVOKE_POLL_INTERVAL (50 * BH_MICROSECOND)

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t neighbors_left;
    struct bh_detector *detector; /* NULL unless it runs */
    /* Never freed: the failure log's listeners stay. */
    struct event *flush_event, *late_flush, *timer;
    int64_t timer_due;
    int failures_read;
    int failures_flushed; /* later ones may wait for `late_flush`, here or at another rank */
    bool revoke_waits;    /* with them, in the shared event table */
    int abort_status;
    int64_t abort_deadline; /* 0 unless the job is aborting */
} driver = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static _Thread_local bool holds_mutex;

static void sleep_for(int64_t duration)
{
    struct timespec left = BH_TIMESPEC(duration);

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static int64_t callback_now(void *context BH_UNUSED)
{
    return bh_now();
}

static void callback_send(void *context BH_UNUSED, bh_peer_id to,
                          const struct bh_heartbeat *message)
{
    struct bh_peer *peer = bh_peer_intern(to);
    size_t size = bh_heartbeat_size(&message->header);
    void *bytes = bh_realloc(NULL, size);

    for (uint32_t i = 0; i < message->header.event_count; i++) {
        const struct bh_ft_event *event = &message->events[i];

        if (event->kind == BH_FT_EVENT_JOIN && bh_job_of(event->subject) != bh_job_of(to))
            bh_join_send_addresses(peer, bh_job_of(event->subject), event->detail);
    }
    bh_heartbeat_encode(message, bytes);
    bh_control_send(peer, BH_CONTROL_FLOOD, bytes, size);
    free(bytes);
}

static uint64_t callback_node_of(void *context BH_UNUSED, bh_peer_id id)
{
    /* A quorum is counted over the whole job, which must not make a peer of each rank. */
    bool is_own = bh_job_of(id) == bh_job.number && (uint32_t)id < (uint32_t)bh_job.size;
    uint64_t node = bh_peer_span_at(is_own ? (int)(uint32_t)id : bh_peer_intern(id)->index).node;

    return node != 0 ? node : id;
}

static bool callback_is_delayed(void *context BH_UNUSED, bh_peer_id id)
{
    /* Samples are half a timeout apart on the detector's clock, which runs slow in a process that
     * waits for a core. */
    return bh_fence_is_exempt(bh_peer_intern(id), 4 * bh_settings.failure_timeout);
}

static bool callback_can_fence(void *context BH_UNUSED, bh_peer_id id)
{
    return id == bh_self->id ? bh_fence_reaches_node() : bh_fence_signal(bh_peer_intern(id), 0);
}

static bool callback_is_out_of_descriptors(void *context BH_UNUSED)
{
    return bh_control_is_out_of_descriptors();
}

static void notify_launcher(const struct bh_peer *evicted, bool is_logged)
{
    char reason[80];

    snprintf(reason, sizeof reason, "it was silent for %gs (BULKHEAD_FAILURE_TIMEOUT)",
             (double)bh_settings.failure_timeout / BH_SECOND);
    if (is_logged)
        bh_log("%s was evicted: %s", bh_peer_name(evicted).text, reason);
    bh_notify_evicted(evicted->id, reason);
}

static bool callback_fence(void *context BH_UNUSED, bh_peer_id id)
{
    const struct bh_peer *peer = bh_peer_intern(id);

    /* The launcher must know the reason before it sees the kill. */
    notify_launcher(peer, false);
    return bh_fence_signal(peer, SIGKILL);
}

static void on_failure(const struct bh_ft_event *event)
{
    struct bh_peer *peer = bh_peer_intern(event->subject);

    bh_failure_declare(peer, (enum bh_detection_source)event->detail);
    /* A peer without an address was evicted before this process joined. */
    if (peer->address == NULL ||
        (event->detail != BH_DETECTED_BY_FENCING && event->detail != BH_DETECTED_BY_SILENCE))
        return;
    if (bh_detector_is_leader(driver.detector))
        notify_launcher(peer, bh_settings.launcher == NULL);
    /* An eviction in MPI_Finalize has not waited for the fencing. */
    if (event->detail == BH_DETECTED_BY_SILENCE && bh_peer_is_on_this_node(peer))
        callback_fence(NULL, peer->id);
}

/* No exit that follows is a failure. */
static void mark_all_finalized(void)
{
    for (int i = 0; i < bh_peer_used_count(); i++)
        if (bh_peer_used_at(i) != bh_self)
            bh_peer_used_at(i)->finalized = true;
}

static void on_abort(const struct bh_ft_event *event)
{
    struct bh_peer *origin = bh_peer_intern(event->origin);

    driver.abort_status = event->detail;
    driver.abort_deadline = bh_now() + ABORT_TIMEOUT;
    bh_job.phase = BH_JOB_ABORT;
    /* The origin may have a launcher of its own. */
    if (bh_job_of(event->origin) != bh_job.number) {
        if (bh_detector_is_leader(driver.detector))
            bh_log("%s has aborted, and its job is connected to this one",
                   bh_peer_name(origin).text);
        bh_notify_abort(event->detail);
    }
    mark_all_finalized();
    bh_ft_log_append(
        &(struct bh_ft_log_entry){BH_FT_LOG_ABORT, .peer = origin, .status = driver.abort_status});
    bh_ft_log_flush(origin);
}

static void forget_finalized(const void *unused BH_UNUSED, size_t size BH_UNUSED)
{
    bh_p2p_forget_finalized();
}

/* The ranks of another job are no longer monitored. Those of this one may still die or freeze. */
static void on_finalized(bh_peer_id first)
{
    if (first == bh_self->id)
        return;
    bh_peer_intern(first)->finalized = true;
    for (int i = bh_job.size; i < bh_peer_count(); i++)
        if (bh_job_of(bh_peer_at(i)->id) == bh_job_of(first))
            bh_peer_at(i)->finalized = true;
    bh_progress_post(forget_finalized, NULL, 0);
}

static void log_revoke(bh_peer_id revoker, uint64_t context)
{
    struct bh_ft_log_entry entry = {BH_FT_LOG_REVOKE, .peer = bh_peer_intern(revoker),
                                    .context = context};

    bh_comm_copy_name(context, entry.name);
    bh_ft_log_append(&entry);
}

static void on_revoke(const struct bh_ft_event *event)
{
    if (event->origin != bh_self->id)
        bh_comm_post_revoke(event->subject);
    if (event->detail == 0)
        log_revoke(event->origin, event->subject);
    else if (event->origin != bh_self->id)
        log_revoke(bh_peer_id_of(bh_job_of(event->origin), event->detail - 1), event->subject);
}

static void callback_deliver(void *context BH_UNUSED, const struct bh_ft_event *event)
{
    bh_trace(BH_LOG_DETECTOR, "event of kind %d from %x: subject %x, detail %d", event->kind,
             event->origin, event->subject, event->detail);
    if (event->kind == BH_FT_EVENT_FAILURE)
        on_failure(event);
    else if (event->kind == BH_FT_EVENT_REVOKE)
        on_revoke(event);
    else if (event->kind == BH_FT_EVENT_ABORT && bh_job_of(event->subject) == bh_job.number)
        on_abort(event);
    else if (event->kind == BH_FT_EVENT_FINALIZED || event->kind == BH_FT_EVENT_ABORT)
        on_finalized(event->subject);
}

static void callback_responsiveness(void *context BH_UNUSED, bh_peer_id id, bool is_responsive)
{
    struct bh_peer *peer = bh_peer_intern(id);

    bh_trace(BH_LOG_DETECTOR, "peer %x: responsive %d", id, is_responsive);
    bh_debug(BH_LOG_DETECTOR, "rank %d learns that %s is %s", bh_job.rank, bh_peer_name(peer).text,
             is_responsive ? "responsive again" : "unresponsive");
    bh_ft_log_append(&(struct bh_ft_log_entry){
        is_responsive ? BH_FT_LOG_RESPONSIVE : BH_FT_LOG_UNRESPONSIVE, .peer = peer});
}

static void callback_exit(void *context BH_UNUSED, enum bh_exit_reason reason)
{
    static const char *const explanations[BH_EXIT_REASONS] = {
        [BH_EXIT_EVICTED] = "the other ranks have evicted it; if it was only slow, raise "
                            "BULKHEAD_FAILURE_TIMEOUT",
        [BH_EXIT_MINORITY] = "it is cut off from the majority of the job; "
                             "BULKHEAD_PARTITION=continue would let a minority go on",
        [BH_EXIT_PARTITIONED] =
            "its node cannot reach another node of the job, which goes on without it",
        [BH_EXIT_BROKEN] = "its connection to another rank broke, and that rank goes on"};

    bh_trace(BH_LOG_DETECTOR, "exiting for reason %d", reason);
    mark_all_finalized();
    bh_log("%s stops: %s", bh_peer_name(bh_self).text, explanations[reason]);
    if (reason != BH_EXIT_EVICTED) {
        sleep_for(QUIT_DELAY);
        bh_notify_evicted(bh_self->id, explanations[reason]);
    }
    bh_exit(EXIT_FAILURE);
}

static bool callback_is_connected(void *context BH_UNUSED, uint32_t job)
{
    return bh_is_connected(job);
}

/* Returns false, without the mutex, unless the detector runs. */
static bool enter(void)
{
    pthread_mutex_lock(&driver.mutex);
    holds_mutex = driver.detector != NULL;
    if (!holds_mutex)
        pthread_mutex_unlock(&driver.mutex);
    return holds_mutex;
}

static void leave(void)
{
    holds_mutex = false;
    pthread_mutex_unlock(&driver.mutex);
}

static void set_timer(void)
{
    int64_t due = bh_detector_next_tick(driver.detector);

    if (driver.abort_deadline != 0)
        due = BH_MIN(due, driver.abort_deadline);
    if (driver.timer_due != 0 && driver.timer_due <= due)
        return;
    driver.timer_due = due;

    struct timeval delay = bh_timeval(BH_MAX(due - bh_now(), 0) + BH_MICROSECOND);
    evtimer_add(driver.timer, &delay);
}

static void read_failures(void)
{
    while (driver.failures_read < bh_failure_count()) {
        const struct bh_failure *failure = bh_failure_at(driver.failures_read++);

        bh_detector_on_failure(driver.detector, failure->peer->id, failure->detected_by);
    }
}

/* It is logged at once: by the time of the flush the communicator may be shrunk and freed. */
static void adopt_revoke(int rank, uint64_t context)
{
    read_failures();
    if (bh_detector_adopt_revoke(driver.detector, context, rank))
        log_revoke(bh_peer_id_at(rank), context);
}

static void on_shared_revoke(int rank, uint64_t context)
{
    adopt_revoke(rank, context);
    bh_comm_post_revoke(context);
}

static bool flush_is_coming(void)
{
    return bh_failure_count() > driver.failures_flushed;
}

static void on_shared_events(void)
{
    if (!enter())
        return;
    bh_shared_events_read(on_shared_revoke);
    leave();
}

static void flush(void)
{
    bh_shared_events_read(on_shared_revoke);
    read_failures();
    bh_detector_flush(driver.detector);
    driver.failures_flushed = bh_failure_count();
    driver.revoke_waits = false;

    bool may_leave = bh_detector_may_leave(driver.detector);
    if (driver.abort_deadline != 0 && (may_leave || bh_now() >= driver.abort_deadline))
        bh_exit(driver.abort_status);
    if (may_leave)
        pthread_cond_broadcast(&driver.neighbors_left);
    set_timer();
}

static void on_flush(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    if (!enter())
        return;
    flush();
    leave();
}

/* The flush runs after all sockets that are ready have been read: their events then go out in one
 * message, and not to the neighbors that have just sent them. */
static void leave_for_flush(void)
{
    leave();
    event_active(driver.flush_event, 0, 0);
}

static void on_timer(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    if (!enter())
        return;
    driver.timer_due = 0;
    bh_detector_tick(driver.detector);
    leave_for_flush();
}

static void on_message(struct bh_peer *from, const void *payload, size_t size)
{
    struct bh_heartbeat message;

    bh_assert_service_thread();
    if (!bh_heartbeat_decode(payload, size, &message) || !enter())
        return;
    bh_detector_on_message(driver.detector, from->id, &message);
    leave_for_flush();
}

void bh_ft_detector_on_control_loss(struct bh_peer *peer, enum bh_control_loss loss)
{
    bh_assert_service_thread();
    if (!enter())
        return;
    if (loss == BH_CONTROL_GRACEFUL_CLOSE)
        peer->finalized = true;
    bh_shared_events_read(on_shared_revoke);
    bh_detector_on_loss(driver.detector, peer->id, loss, bh_job.phase >= BH_JOB_FINALIZE);
    if (peer->dead && flush_is_coming())
        leave();
    else
        leave_for_flush();
}

void bh_ft_detector_on_transport_error(struct bh_peer *peer)
{
    if (!enter())
        return;
    bh_detector_on_loss(driver.detector, peer->id, BH_CONTROL_BROKEN, false);
    leave();
}

/* Whoever enters a failure first sees to its flood. */
static void share_failures(void)
{
    enum bh_sharing sharing = bh_shared_events_add_failures();
    struct timeval delay = bh_timeval(BH_RECOVERY_TIME);

    if (sharing == BH_NOT_SHARED)
        event_active(driver.flush_event, 0, 0);
    else if (sharing == BH_SHARED_FIRST && !evtimer_pending(driver.late_flush, NULL))
        evtimer_add(driver.late_flush, &delay);
}

static void on_failure_logged(void)
{
    if (!holds_mutex)
        share_failures();
}

/* The service thread ends the process sooner if the others answer. */
void bh_ft_broadcast_abort(int status)
{
    if (holds_mutex || !enter())
        return;
    bh_detector_abort(driver.detector, status);
    flush();
    leave();
    sleep_for(ABORT_TIMEOUT);
}

/* After a death the modex ends without a fence, so a healthy neighbor may stay in it for long. */
static int64_t startup_grace(void)
{
    if (!bh_pmix_has_lost_a_rank())
        return 0;
    return bh_settings.startup_timeout != 0 ? bh_settings.startup_timeout : INT64_MAX;
}

void bh_ft_detector_init(void)
{
    static const struct bh_detector_callbacks callbacks = {callback_now,
                                                           callback_send,
                                                           callback_node_of,
                                                           callback_is_delayed,
                                                           callback_can_fence,
                                                           callback_fence,
                                                           callback_is_out_of_descriptors,
                                                           callback_deliver,
                                                           callback_responsiveness,
                                                           callback_exit,
                                                           callback_is_connected};
    struct bh_detector_config config = {.self = bh_self->id,
                                        .job_size = bh_job.size,
                                        .timeout = bh_settings.failure_timeout,
                                        .startup_grace = startup_grace(),
                                        .needs_quorum =
                                            bh_settings.partition == BH_PARTITION_QUORUM,
                                        .callbacks = &callbacks};

    driver.flush_event = event_new(bh_service_base(), -1, 0, on_flush, NULL);
    driver.late_flush = evtimer_new(bh_service_base(), on_flush, NULL);
    driver.timer = evtimer_new(bh_service_base(), on_timer, NULL);
    if (driver.flush_event == NULL || driver.late_flush == NULL || driver.timer == NULL)
        bh_die("cannot start the failure detector: %s", bh_explain_errno(ENOMEM));
    bh_control_handle(BH_CONTROL_DETECTOR, bh_join_on_addresses);
    bh_control_handle(BH_CONTROL_FLOOD, on_message);
    bh_shared_events_open(on_shared_events);
    bh_failure_listen(on_failure_logged);

    pthread_mutex_lock(&driver.mutex);
    bh_assert(driver.detector == NULL);
    driver.detector = bh_detector_create(&config);
    flush();
    pthread_mutex_unlock(&driver.mutex);
}

void bh_ft_detector_finalize(void)
{
    if (!enter())
        return;
    bh_detector_finalize(driver.detector);
    flush();
    while (!bh_detector_may_leave(driver.detector))
        pthread_cond_wait(&driver.neighbors_left, &driver.mutex);
    leave();
}

void bh_ft_detector_fini(void)
{
    if (!enter())
        return;
    bh_detector_destroy(driver.detector);
    driver.detector = NULL;
    bh_fence_fini();
    bh_connected_fini();
    leave();
}

void bh_ft_detector_join(uint32_t job)
{
    int size = 0;

    for (int i = 0; i < bh_peer_used_count() && size == 0; i++) {
        const struct bh_address *address = bh_peer_used_at(i)->address;

        if (address != NULL && bh_job_of(address->id) == job)
            size = address->job_size;
    }
    if (size <= 0 || !enter())
        return;
    bh_connected_add(job);
    bh_detector_join(driver.detector, job, size);
    flush();
    leave();
}

static bool is_flushed(bool needs_all)
{
    int count = bh_detector_neighbor_count(driver.detector), flushed = 0;

    for (int i = 0; i < count; i++)
        flushed += bh_control_is_flushed(bh_peer_intern(bh_detector_neighbor(driver.detector, i)));
    return flushed == count || (flushed > 0 && !needs_all);
}

/* The flood of the failure will take it along. If this rank dies first, whoever reads it does. */
static bool share_revoke(uint64_t context)
{
    if (!flush_is_coming() || driver.revoke_waits)
        return false;
    share_failures();
    if (bh_shared_events_add_revoke(context) == BH_NOT_SHARED)
        return false;
    adopt_revoke(bh_job.rank, context);
    driver.revoke_waits = true;
    return true;
}

void bh_ft_broadcast_revoke(uint64_t context)
{
    int64_t deadline = bh_now() + REVOKE_TIMEOUT;

    if (!enter())
        return;
    if (!share_revoke(context)) {
        read_failures();
        bh_detector_revoke(driver.detector, context);
        flush();
        while (!is_flushed(bh_now() < deadline)) {
            pthread_mutex_unlock(&driver.mutex);
            sleep_for(REVOKE_POLL_INTERVAL);
            pthread_mutex_lock(&driver.mutex);
        }
    }
    leave();
}

int64_t bh_ft_detector_silence(const struct bh_peer *peer)
{
    if (!enter())
        return 0;

    int64_t silence = bh_detector_silence(driver.detector, peer->id);
    leave();
    return silence;
}
