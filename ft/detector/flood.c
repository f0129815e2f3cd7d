/* Reliable broadcast by flooding. Every process forwards each event to all its neighbors once, and
 * replays its history to a new neighbor. So an event that reaches one survivor reaches all,
 * whichever processes fail on the way. Since links keep order, delivery is also causal: an event
 * never arrives before those that its origin had known. */
#include "ft/detector/state.h"

static void remove_member(struct bh_detector *detector, struct bh_detector_member *member)
{
    if (member->id == detector->config.self)
        bh_detector_must_exit(detector, BH_EXIT_EVICTED);
    if (member->left_in == 0)
        member->left_in = bh_view_change(detector, BH_FT_EVENT_FAILURE, member->id);
}

static bool learn_failure(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_detector_member *member = bh_membership_intern(&detector->members, event->subject);
    enum bh_detection_source detected_by = (enum bh_detection_source)event->detail;

    if (bh_member_is_settled(member) ||
        (member->is_failed && detected_by == BH_DETECTED_INDIRECTLY))
        return false;
    member->is_failed = true;
    member->detected_by = detected_by;
    detector->views.unsettled -= member->is_excluded && bh_member_is_settled(member);
    member->is_excluded |=
        detected_by == BH_DETECTED_BY_FENCING || detected_by == BH_DETECTED_BY_SILENCE;
    remove_member(detector, member);
    return true;
}

static bool learn_exclusion(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_detector_member *member = bh_membership_intern(&detector->members, event->subject);

    if (member->is_excluded || member->is_failed)
        return false;
    member->is_excluded = true;
    detector->views.unsettled++;
    detector->views.needs_fencing |= bh_detector_shares_node(detector, member->id);
    remove_member(detector, member);
    return true;
}

static bool remembers_revoke(const struct bh_detector *detector, uint64_t context)
{
    const struct bh_ft_event_list *revokes = &detector->revokes;

    for (size_t i = detector->oldest_revoke; i-- > 0;)
        if (revokes->items[i].subject == context)
            return true;
    for (size_t i = revokes->count; i-- > detector->oldest_revoke;)
        if (revokes->items[i].subject == context)
            return true;
    return false;
}

/* The context merges the floods of many origins. The serial number ends a flood even after the
 * context has been forgotten. */
static bool learn_revoke(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_detector_member *origin = bh_membership_intern(&detector->members, event->origin);

    if (event->serial <= origin->last_revoke)
        return false;
    origin->last_revoke = event->serial;
    if (remembers_revoke(detector, event->subject))
        return false;
    if (detector->revokes.count < BH_REVOKE_MEMORY) {
        bh_ft_event_list_append(&detector->revokes, *event);
    } else {
        detector->revokes.items[detector->oldest_revoke] = *event;
        detector->oldest_revoke = (detector->oldest_revoke + 1) % BH_REVOKE_MEMORY;
    }
    return true;
}

static bool learn_quit(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_detector_member *member = bh_membership_intern(&detector->members, event->subject);

    if (member->has_quit || member->is_excluded)
        return false;
    member->has_quit = true;
    bh_quorum_on_quit(detector, event);
    return true;
}

static bool learn_finalized(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_member_job *job = bh_membership_job(&detector->members, bh_job_of(event->subject));

    if (job == NULL || job->is_finalizing)
        return false;
    job->is_finalizing = true;
    job->left_in = bh_view_change(detector, BH_FT_EVENT_FINALIZED, job->number);
    return true;
}

/* Another job that aborts is gone, like one that finalizes. */
static bool learn_abort(struct bh_detector *detector, const struct bh_ft_event *event)
{
    if (bh_job_of(event->subject) != bh_job_of(detector->config.self))
        return learn_finalized(detector, event);
    detector->is_aborting = detector->is_leaving = true;
    bh_overlay_heartbeat_all(detector);
    return true;
}

static bool learn_join(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_membership *members = &detector->members;
    struct bh_ft_event own = {BH_FT_EVENT_JOIN, members->jobs[0].size,
                              bh_peer_id_of(members->jobs[0].number, 0), members->self};

    if (!bh_membership_add_job(members, bh_job_of(event->subject), event->detail))
        return false;
    /* The own job needs a JOIN event only once there is a second job to send it to. */
    if (members->job_count == 2)
        bh_ft_event_list_append(&detector->history, own);
    bh_membership_job(members, bh_job_of(event->subject))->joined_in =
        bh_view_change(detector, BH_FT_EVENT_JOIN, bh_job_of(event->subject));
    bh_quorum_cancel(detector);
    return true;
}

static bool is_new(struct bh_detector *detector, const struct bh_ft_event *event)
{
    switch (event->kind) {
    case BH_FT_EVENT_FAILURE:
        return learn_failure(detector, event);
    case BH_FT_EVENT_REVOKE:
        return learn_revoke(detector, event);
    case BH_FT_EVENT_SUSPICION:
        return bh_suspicion_learn(detector, event);
    case BH_FT_EVENT_EXCLUSION:
        return learn_exclusion(detector, event);
    case BH_FT_EVENT_QUIT:
        return learn_quit(detector, event);
    case BH_FT_EVENT_ABORT:
        return learn_abort(detector, event);
    case BH_FT_EVENT_FINALIZED:
        return learn_finalized(detector, event);
    default:
        return learn_join(detector, event);
    }
}

static uint64_t mask_of(const struct bh_detector *detector, const struct bh_neighbor *neighbor)
{
    ptrdiff_t index = neighbor == NULL ? 64 : neighbor - detector->neighbors;

    return index < 64 ? UINT64_C(1) << index : 0;
}

static bool are_equivalent(const struct bh_ft_event *a, const struct bh_ft_event *b)
{
    return a->kind == b->kind && a->subject == b->subject && a->detail == b->detail &&
           (a->kind != BH_FT_EVENT_SUSPICION || (a->origin == b->origin && a->serial == b->serial));
}

void bh_flood_learn(struct bh_detector *detector, const struct bh_ft_event *event,
                    const struct bh_neighbor *from)
{
    struct bh_ft_event_list *new_events = &detector->new_events;

    if (is_new(detector, event)) {
        if (new_events->count < BH_TRACKED_EVENTS)
            detector->received_from[new_events->count] = 0;
        bh_ft_event_list_append(new_events, *event);
        if (event->kind != BH_FT_EVENT_REVOKE && event->kind != BH_FT_EVENT_SUSPICION &&
            event->kind != BH_FT_EVENT_QUIT)
            bh_ft_event_list_append(&detector->history, *event);
    }
    for (size_t i = 0; i < BH_MIN(new_events->count, BH_TRACKED_EVENTS); i++)
        if (are_equivalent(&new_events->items[i], event))
            detector->received_from[i] |= mask_of(detector, from);
}

void bh_flood_originate(struct bh_detector *detector, enum bh_ft_event_kind kind, uint64_t subject,
                        int detail)
{
    struct bh_ft_event event = {kind, detail, subject, detector->config.self, ++detector->serial};

    bh_flood_learn(detector, &event, NULL);
}

void bh_flood_abort(struct bh_detector *detector, bh_peer_id origin, int status)
{
    bh_peer_id job = bh_peer_id_of(bh_job_of(detector->config.self), 0);

    bh_flood_learn(detector, &(struct bh_ft_event){BH_FT_EVENT_ABORT, status, job, origin}, NULL);
}

static void collect_history(const struct bh_detector *detector, struct bh_ft_event_list *events)
{
    const struct bh_ft_event_list *revokes = &detector->revokes;

    for (size_t i = 0; i < revokes->count; i++)
        bh_ft_event_list_append(events,
                                revokes->items[(detector->oldest_revoke + i) % revokes->count]);
    for (size_t i = 0; i < detector->history.count; i++)
        bh_ft_event_list_append(events, detector->history.items[i]);
    bh_suspicion_collect(detector, events);
}

void bh_flood_collect(const struct bh_detector *detector, const struct bh_neighbor *neighbor,
                      struct bh_ft_event_list *events)
{
    uint64_t mask = mask_of(detector, neighbor);

    if (neighbor->needs_replay) {
        collect_history(detector, events);
        return;
    }
    for (size_t i = 0; i < detector->new_events.count; i++)
        if (i >= BH_TRACKED_EVENTS || !(detector->received_from[i] & mask))
            bh_ft_event_list_append(events, detector->new_events.items[i]);
}

void bh_flood_deliver(struct bh_detector *detector)
{
    for (size_t i = 0; i < detector->new_events.count; i++) {
        const struct bh_ft_event *event = &detector->new_events.items[i];

        if (event->kind != BH_FT_EVENT_SUSPICION && event->kind != BH_FT_EVENT_QUIT &&
            event->kind != BH_FT_EVENT_EXCLUSION)
            detector->config.callbacks->deliver(detector->config.context, event);
    }
    detector->new_events.count = 0;
}
