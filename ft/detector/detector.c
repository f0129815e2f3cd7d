#include "ft/detector/state.h"

#include <stdlib.h>

/* Long enough for a busy scheduler, short enough for a person who asks what is wrong. */
#define MAX_SUSPICION_TIMEOUT BH_SECOND

enum {
    /* A quorum round opens after one suspicion timeout and takes one failure timeout, so this
     * bounds the time to an eviction. */
    SUSPICIONS_PER_TIMEOUT = 4,
    HEARTBEATS_PER_SUSPICION = 4,
    /* The bitmap of a quorum round needs one step for each hop, and no path has more than 24
     * hops. */
    STEPS_PER_ROUND = 64
};

/* A gap between two calls that no timer explains was spent stopped or waiting for a core. */
static void advance_clock(struct bh_detector *detector)
{
    int64_t now = detector->config.callbacks->now(detector->config.context);
    int64_t elapsed = now - detector->real_clock;

    detector->clock +=
        elapsed <= 2 * detector->heartbeat_interval ? elapsed : detector->heartbeat_interval;
    detector->real_clock = now;
}

static bool is_active(const struct bh_detector *detector)
{
    return !detector->must_exit && !detector->is_aborting;
}

/* The processes of a node share the real clock, and so beat together: each then reads all its
 * neighbors' heartbeats in one wake-up, and a collective is held up once instead of by each. */
static void schedule_heartbeat(struct bh_detector *detector)
{
    int64_t interval = detector->heartbeat_interval;

    detector->periodic_heartbeat = detector->clock + interval - detector->real_clock % interval;
}

struct bh_detector *bh_detector_create(const struct bh_detector_config *config)
{
    struct bh_detector *detector = bh_alloc(sizeof *detector);

    detector->config = *config;
    detector->round_length =
        config->timeout != 0 ? config->timeout : SUSPICIONS_PER_TIMEOUT * MAX_SUSPICION_TIMEOUT;
    detector->suspicion_timeout =
        BH_MIN(MAX_SUSPICION_TIMEOUT, detector->round_length / SUSPICIONS_PER_TIMEOUT);
    detector->heartbeat_interval = detector->suspicion_timeout / HEARTBEATS_PER_SUSPICION;
    detector->real_clock = config->callbacks->now(config->context);
    schedule_heartbeat(detector);
    detector->members.self = config->self;
    bh_membership_add_job(&detector->members, bh_job_of(config->self), config->job_size);
    bh_view_start(detector);
    bh_overlay_start(detector);
    return detector;
}

void bh_detector_destroy(struct bh_detector *detector)
{
    bh_quorum_cancel(detector);
    bh_suspicion_release(detector);
    bh_membership_release(&detector->members);
    free(detector->neighbors);
    free(detector->views.signatures);
    free(detector->new_events.items);
    free(detector->history.items);
    free(detector->revokes.items);
    free(detector);
}

/* The reply lacks BH_HEARTBEAT_WANTS_LINK, so two processes that have evicted each other do not
 * reply forever. */
static void tell_evicted(struct bh_detector *detector, const struct bh_detector_member *member)
{
    struct bh_ft_event event = {member->is_failed ? BH_FT_EVENT_FAILURE : BH_FT_EVENT_EXCLUSION,
                                (int32_t)member->detected_by, member->id, detector->config.self};
    struct bh_heartbeat message = {.header.event_count = 1, .events = &event};

    detector->config.callbacks->send(detector->config.context, member->id, &message);
}

static void learn(struct bh_detector *detector, const struct bh_ft_event *event,
                  const struct bh_neighbor *from)
{
    const struct bh_detector_config *config = &detector->config;
    size_t known = detector->new_events.count;

    bh_flood_learn(detector, event, from);
    if (event->kind == BH_FT_EVENT_ABORT && detector->new_events.count > known &&
        is_active(detector) &&
        config->callbacks->is_connected(config->context, bh_job_of(event->subject)))
        bh_flood_abort(detector, event->origin, event->detail);
}

void bh_detector_on_message(struct bh_detector *detector, bh_peer_id from,
                            const struct bh_heartbeat *message)
{
    const struct bh_detector_member *sender = bh_membership_find(&detector->members, from);

    if (detector->must_exit)
        return;
    advance_clock(detector);
    if (sender != NULL && sender->left_in != 0 && (message->header.flags & BH_HEARTBEAT_WANTS_LINK))
        tell_evicted(detector, sender);
    /* Only excluded senders are ignored: the last message of a process that crashed may hold a
     * revoke. */
    if (sender != NULL && sender->is_excluded)
        return;

    struct bh_neighbor *link = bh_overlay_on_message(detector, from, &message->header);
    bh_view_on_message(detector, link, &message->header);
    for (uint32_t i = 0; i < message->header.event_count && !detector->is_aborting; i++)
        learn(detector, &message->events[i], link);
    if (is_active(detector))
        bh_quorum_on_message(detector, message);
}

void bh_detector_on_failure(struct bh_detector *detector, bh_peer_id id,
                            enum bh_detection_source detected_by)
{
    const struct bh_detector_member *member = bh_membership_find(&detector->members, id);

    if (!is_active(detector))
        return;
    advance_clock(detector);
    /* The kernel may show a kill sooner than the killer reports it. */
    if (member != NULL && member->is_excluded && detected_by != BH_DETECTED_INDIRECTLY)
        detected_by = BH_DETECTED_BY_FENCING;
    bh_flood_originate(detector, BH_FT_EVENT_FAILURE, id, (int)detected_by);
}

void bh_detector_on_loss(struct bh_detector *detector, bh_peer_id id, enum bh_control_loss loss,
                         bool is_finalizing)
{
    const struct bh_member_job *job = bh_membership_job(&detector->members, bh_job_of(id));
    bool may_have_finalized = is_finalizing || bh_job_of(id) != bh_job_of(detector->config.self);

    advance_clock(detector);
    if (loss == BH_CONTROL_BROKEN) {
        bh_suspicion_on_broken_link(detector, id);
        return;
    }
    if (loss == BH_CONTROL_PARTITIONED) {
        if (is_active(detector))
            bh_suspicion_on_partition(detector, id);
        return;
    }
    bh_membership_intern(&detector->members, id)->is_refused = true;
    if (!is_active(detector) || (job != NULL && job->is_finalizing))
        return;
    if (loss == BH_CONTROL_GRACEFUL_CLOSE)
        bh_flood_originate(detector, BH_FT_EVENT_FINALIZED, id, 0);
    else if (loss == BH_CONTROL_CLOSED || !may_have_finalized)
        bh_detector_on_failure(detector, id, BH_DETECTED_BY_CONNECTION);
}

static int64_t next_heartbeat(const struct bh_detector *detector)
{
    int64_t step = detector->last_heartbeat + detector->round_length / STEPS_PER_ROUND;

    return BH_MIN(detector->periodic_heartbeat, detector->quorum.has_grown ? step : INT64_MAX);
}

void bh_detector_tick(struct bh_detector *detector)
{
    advance_clock(detector);
    if (is_active(detector)) {
        bh_overlay_tick(detector);
        bh_suspicion_tick(detector);
        bh_quorum_tick(detector);
        bh_view_tick(detector);
    }
    if (detector->clock >= next_heartbeat(detector)) {
        detector->last_heartbeat = detector->clock;
        detector->quorum.has_grown = false;
        schedule_heartbeat(detector);
        bh_overlay_heartbeat_all(detector);
    }
}

int64_t bh_detector_next_tick(const struct bh_detector *detector)
{
    int64_t quorum = is_active(detector) ? bh_quorum_deadline(detector) : INT64_MAX;

    return detector->real_clock + (BH_MIN(next_heartbeat(detector), quorum) - detector->clock);
}

void bh_detector_revoke(struct bh_detector *detector, uint64_t context)
{
    if (is_active(detector))
        bh_flood_originate(detector, BH_FT_EVENT_REVOKE, context, 0);
}

bool bh_detector_adopt_revoke(struct bh_detector *detector, uint64_t context, int rank)
{
    size_t known = detector->new_events.count;

    if (is_active(detector))
        bh_flood_originate(detector, BH_FT_EVENT_REVOKE, context, 1 + rank);
    return detector->new_events.count > known;
}

void bh_detector_abort(struct bh_detector *detector, int status)
{
    if (is_active(detector))
        bh_flood_abort(detector, detector->config.self, status);
}

void bh_detector_finalize(struct bh_detector *detector)
{
    bh_flood_originate(detector, BH_FT_EVENT_FINALIZED, detector->config.self, 0);
    detector->is_leaving = true;
    bh_overlay_heartbeat_all(detector);
}

void bh_detector_join(struct bh_detector *detector, uint32_t job, int size)
{
    bh_flood_originate(detector, BH_FT_EVENT_JOIN, bh_peer_id_of(job, 0), size);
}

static void send_and_deliver(struct bh_detector *detector)
{
    if (detector->needs_repair && !detector->must_exit) {
        bh_suspicion_sweep(detector);
        bh_overlay_repair(detector);
    }
    if (is_active(detector))
        bh_view_advance(detector);
    else if (detector->is_aborting && !detector->must_exit)
        bh_echo_advance(detector);
    bh_overlay_flush(detector);
    if (detector->must_exit) {
        detector->has_exited = true;
        detector->config.callbacks->exit(detector->config.context, detector->exit_reason);
    } else {
        bh_flood_deliver(detector);
    }
}

void bh_detector_flush(struct bh_detector *detector)
{
    if (detector->has_exited)
        return;
    advance_clock(detector);
    send_and_deliver(detector);
    /* The exclusion leaves before the kill, so that the others know its cause. The failure follows
     * the kill, since it counts as proof. */
    if (detector->views.needs_fencing && is_active(detector)) {
        bh_view_fence(detector);
        send_and_deliver(detector);
    }
}

bool bh_detector_may_leave(const struct bh_detector *detector)
{
    /* Other jobs need not follow an abort, so nothing shows that they have heard of it. */
    if (detector->is_aborting &&
        (detector->members.job_count > 1 || !bh_echo_has_returned(detector)))
        return false;
    for (int i = 0; i < detector->neighbor_count; i++) {
        const struct bh_neighbor *link = &detector->neighbors[i];
        bool must_follow = bh_job_of(link->id) == bh_job_of(detector->config.self);

        if (link->is_monitored && must_follow && !link->is_leaving &&
            !bh_membership_is_refused(&detector->members, link->id))
            return false;
    }
    return detector->is_leaving;
}

bool bh_detector_is_leader(const struct bh_detector *detector)
{
    const struct bh_membership *members = &detector->members;

    for (int position = 0; bh_membership_at(members, position) != members->self; position++)
        if (!bh_membership_is_gone(members, bh_membership_at(members, position)))
            return false;
    return true;
}

int64_t bh_detector_silence(const struct bh_detector *detector, bh_peer_id id)
{
    const struct bh_detector_member *member = bh_membership_find(&detector->members, id);

    return member != NULL && member->monitors > 0 ? detector->clock - member->silent_since : 0;
}

int bh_detector_neighbor_count(const struct bh_detector *detector)
{
    return detector->neighbor_count;
}

bh_peer_id bh_detector_neighbor(const struct bh_detector *detector, int index)
{
    return detector->neighbors[index].id;
}
