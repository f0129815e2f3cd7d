/* The overlay network, a circulant graph. Each process monitors the nearest living one in each
 * direction at strides of 1, 4, 16, ... on the ring: about log2(N) links. The rule is symmetric,
 * and a failure changes only the links of the failed process, whose two neighbors at each stride
 * find each other. The stride of 1 keeps the survivors connected; it adds bypass links past
 * neighbors that are suspected but not yet declared failed. */
#include "ft/detector/state.h"
#include "runtime/util/assert.h"

#include <stdlib.h>

enum {
    STRIDE_FACTOR = 4,
    /* Bounds the connections that the edge of a large partition opens in vain. */
    MAX_BYPASS = 63,
    /* If a process that refuses connections had finalized, two steps of bypass links would have
     * brought its FINALIZED event. */
    SUSPICIONS_PER_REFUSAL = 3
};

/* Ranks leave the launcher's last fence at different times, more so when they share cores. */
#define STARTUP_GRACE (2 * BH_SECOND)

struct bh_neighbor *bh_overlay_find(const struct bh_detector *detector, bh_peer_id id)
{
    for (int i = 0; i < detector->neighbor_count; i++)
        if (detector->neighbors[i].id == id)
            return &detector->neighbors[i];
    return NULL;
}

static struct bh_neighbor *link_to(struct bh_detector *detector, bh_peer_id id)
{
    struct bh_neighbor *link = bh_overlay_find(detector, id);
    int64_t now = detector->clock;

    if (link != NULL)
        return link;
    detector->neighbors =
        bh_realloc(detector->neighbors, (size_t)(detector->neighbor_count + 1) * sizeof *link);
    link = &detector->neighbors[detector->neighbor_count++];
    *link = (struct bh_neighbor){
        .id = id, .heard_at = now, .two_way_at = now, .wanted_at = now, .needs_replay = true};
    return link;
}

static void set_suspect(struct bh_detector *detector, struct bh_neighbor *link, bool is_suspect)
{
    if (link->is_suspect == is_suspect)
        return;
    link->is_suspect = is_suspect;
    detector->needs_repair = true;
    bh_flood_originate(detector, BH_FT_EVENT_SUSPICION, link->id,
                       is_suspect ? BH_SUSPICION_SILENT : BH_SUSPICION_WITHDRAWN);
}

static bool hears(const struct bh_detector *detector, const struct bh_neighbor *link)
{
    return link->is_established && detector->clock - link->heard_at < detector->suspicion_timeout;
}

/* A run of k silent processes is passed in log k steps: each one that is found adds two links. */
static void monitor_along(struct bh_detector *detector, int stride, bool adds_bypass)
{
    const struct bh_membership *members = &detector->members;
    int own = bh_membership_position(members, members->self), size = members->size;
    int monitored = 0, wanted = 1;

    bh_assert(own >= 0);
    for (int at = (own + stride) % size; at != own && monitored < wanted;
         at = (at + stride) % size) {
        bh_peer_id id = bh_membership_at(members, at);

        if (bh_membership_is_gone(members, id))
            continue;

        struct bh_neighbor *link = link_to(detector, id);
        if (!link->is_monitored && !link->was_monitored) {
            link->two_way_at = detector->clock;
            link->needs_heartbeat = true;
        }
        link->is_monitored = true;
        monitored++;
        adds_bypass = adds_bypass && link->is_suspect;
        if (adds_bypass)
            wanted = BH_MIN(wanted + 2, MAX_BYPASS);
    }
}

void bh_overlay_repair(struct bh_detector *detector)
{
    int size = detector->members.size;

    for (int i = 0; i < detector->neighbor_count; i++) {
        detector->neighbors[i].was_monitored = detector->neighbors[i].is_monitored;
        detector->neighbors[i].is_monitored = false;
    }
    for (int stride = 1; stride < size; stride *= STRIDE_FACTOR) {
        monitor_along(detector, stride, stride == 1);
        monitor_along(detector, size - stride, stride == 1);
    }
    for (int i = 0; i < detector->neighbor_count; i++)
        if (!detector->neighbors[i].is_monitored)
            set_suspect(detector, &detector->neighbors[i], false);
    detector->needs_repair = false;
}

/* The same walk as monitor_along's, so the parent monitors this process too. */
bh_peer_id bh_overlay_parent(const struct bh_detector *detector)
{
    const struct bh_membership *members = &detector->members;
    int own = bh_membership_position(members, members->self), lowest = own;

    for (int stride = 1; stride <= own; stride *= STRIDE_FACTOR) {
        int at = own - stride;

        while (at >= 0 && bh_membership_is_gone(members, bh_membership_at(members, at)))
            at -= stride;
        if (at >= 0)
            lowest = BH_MIN(lowest, at);
    }
    return bh_membership_at(members, lowest);
}

void bh_overlay_start(struct bh_detector *detector)
{
    bh_overlay_repair(detector);
    for (int i = 0; i < detector->neighbor_count; i++)
        detector->neighbors[i].two_way_at += STARTUP_GRACE;
}

struct bh_neighbor *bh_overlay_on_message(struct bh_detector *detector, bh_peer_id from,
                                          const struct bh_heartbeat_header *header)
{
    uint32_t flags = header->flags;
    bool is_wanted = (flags & BH_HEARTBEAT_WANTS_LINK) != 0;
    struct bh_neighbor *link = is_wanted && !bh_membership_is_gone(&detector->members, from)
                                   ? link_to(detector, from)
                                   : bh_overlay_find(detector, from);

    if (link == NULL)
        return NULL;
    /* A neighbor that resumes must learn that it is heard before its own suspicion timeout ends. */
    if (detector->clock - link->heard_at >= detector->suspicion_timeout)
        link->needs_heartbeat = true;
    if (link->round != header->round)
        link->needs_heartbeat = true;
    link->round = header->round;
    link->heard_at = detector->clock;
    link->two_way_at = BH_MIN(link->two_way_at, detector->clock);
    link->is_established = true;
    link->is_leaving = (flags & BH_HEARTBEAT_LEAVING) != 0 || link->is_leaving;
    link->has_echoed = (flags & BH_HEARTBEAT_ECHO) != 0 || link->has_echoed;
    if (is_wanted)
        link->wanted_at = detector->clock;
    if (flags & BH_HEARTBEAT_HEARS_YOU) {
        link->two_way_at = detector->clock;
        set_suspect(detector, link, false);
    }
    return link;
}

static void check_silence(struct bh_detector *detector, struct bh_neighbor *link)
{
    const struct bh_detector_config *config = &detector->config;
    bool may_be_starting =
        detector->clock < config->startup_grace && bh_job_of(link->id) == bh_job_of(config->self);

    if (!link->is_established &&
        (may_be_starting || config->callbacks->is_out_of_descriptors(config->context)))
        link->two_way_at = BH_MAX(link->two_way_at, detector->clock);

    int64_t silence = detector->clock - link->two_way_at;
    if (silence < detector->suspicion_timeout)
        return;

    bool is_refused = bh_membership_is_refused(&detector->members, link->id);
    if (is_refused && bh_detector_is_finalizing(detector))
        return;
    set_suspect(detector, link, true);
    if (is_refused && silence >= SUSPICIONS_PER_REFUSAL * detector->suspicion_timeout)
        bh_flood_originate(detector, BH_FT_EVENT_FAILURE, link->id, BH_DETECTED_BY_CONNECTION);
    if (config->timeout == 0)
        return;
    if (bh_detector_sees_delayed(detector, link->id))
        link->delayed_at = detector->clock;
    /* A process that was delayed until just now needs a moment to answer. */
    if (silence < config->timeout ||
        detector->clock - link->delayed_at < detector->suspicion_timeout)
        return;
    /* Within a node a connection that once worked cannot be at fault. */
    if (link->is_established && detector->clock - link->heard_at >= config->timeout)
        bh_quorum_fence(detector, link->id);
    /* No quorum round runs during MPI_Finalize. */
    if (bh_detector_is_finalizing(detector) && bh_job_of(link->id) == bh_job_of(config->self))
        bh_flood_originate(detector, BH_FT_EVENT_EXCLUSION, link->id, 0);
}

void bh_overlay_tick(struct bh_detector *detector)
{
    for (int i = 0; i < detector->neighbor_count; i++) {
        struct bh_neighbor *link = &detector->neighbors[i];

        if (link->is_monitored && !link->is_leaving &&
            !bh_membership_is_gone(&detector->members, link->id))
            check_silence(detector, link);
    }
}

void bh_overlay_heartbeat_all(struct bh_detector *detector)
{
    for (int i = 0; i < detector->neighbor_count; i++)
        detector->neighbors[i].needs_heartbeat = true;
}

static void send_heartbeat(struct bh_detector *detector, struct bh_neighbor *link,
                           struct bh_ft_event_list *events)
{
    bool is_heard = hears(detector, link);
    /* Only a link that has worked both ways since the quorum round opened carries its bitmap. */
    bool has_bitmap = is_heard && link->round == detector->quorum.round &&
                      detector->active_suspicions > 0 && detector->quorum.reachable != NULL;

    events->count = 0;
    bh_flood_collect(detector, link, events);
    if (events->count == 0 && !link->needs_heartbeat && !link->needs_replay)
        return;

    struct bh_heartbeat message = {
        .header = {.flags = (link->is_monitored ? BH_HEARTBEAT_WANTS_LINK : 0) |
                            (is_heard ? BH_HEARTBEAT_HEARS_YOU : 0) |
                            (detector->is_leaving ? BH_HEARTBEAT_LEAVING : 0) |
                            (link->is_owed_echo ? BH_HEARTBEAT_ECHO : 0),
                   .event_count = (uint32_t)events->count,
                   .round = detector->quorum.round,
                   .bitmap_bits = has_bitmap ? (uint32_t)detector->members.size : 0,
                   .signed_view = bh_view_shown_to(detector, link),
                   .committed_view = detector->views.committed.digest},
        .events = events->items,
        .bitmap = detector->quorum.reachable};
    link->needs_heartbeat = link->needs_replay = false;
    detector->config.callbacks->send(detector->config.context, link->id, &message);
}

static bool has_expired(const struct bh_detector *detector, const struct bh_neighbor *link)
{
    return !link->is_monitored && (detector->clock - link->wanted_at > detector->round_length ||
                                   bh_membership_is_gone(&detector->members, link->id));
}

/* An evicted neighbor gets the events too, so that it learns of its eviction when it wakes. */
static bool may_listen(const struct bh_detector *detector, const struct bh_neighbor *link)
{
    const struct bh_detector_member *member = bh_membership_find(&detector->members, link->id);

    return member == NULL || !member->is_failed || member->is_excluded;
}

void bh_overlay_flush(struct bh_detector *detector)
{
    struct bh_ft_event_list events = {0};
    int kept = 0;

    for (int i = 0; i < detector->neighbor_count; i++)
        if (may_listen(detector, &detector->neighbors[i]))
            send_heartbeat(detector, &detector->neighbors[i], &events);
    free(events.items);
    for (int i = 0; i < detector->neighbor_count; i++)
        if (!has_expired(detector, &detector->neighbors[i]))
            detector->neighbors[kept++] = detector->neighbors[i];
    detector->neighbor_count = kept;
}
