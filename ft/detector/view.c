/* Membership views, which make evictions safe whatever the delays. Timeouts only *exclude* a
 * process, which nobody above the detector sees. It fails once a view without it is committed.
 *
 * A process proposes the view that holds all whom it knows of and who are not gone. Exclusions and
 * failures are flooded and final, so the proposals of connected processes converge. A view is
 * committed when all its members have signed it, and a process signs only if
 *
 *   - it has killed the excluded processes on its own node, and
 *   - the members are a quorum of the last view that it knows to be committed (majority.h).
 *
 * Two quorums of one view share a signer, whose proposals only lose members; so committed views
 * form one chain. doc/failures.md has the whole argument.
 *
 * Signatures cost no message of their own: a heartbeat names the view that its sender has signed.
 * They are collected up a spanning tree of the overlay, since a process shows its parent the view
 * only once its higher neighbors have shown it theirs. A proven failure waits for none of this. */
#include "ft/detector/state.h"

#include <stdlib.h>

/* SplitMix64's finalizer. A digest is a sum of these, so the order of events does not matter. */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

uint32_t bh_view_change(struct bh_detector *detector, enum bh_ft_event_kind kind, uint64_t subject)
{
    struct bh_views *views = &detector->views;

    views->proposed.digest += mix(mix(subject) + kind + 1);
    views->stage = BH_VIEW_CHANGED;
    /* Until a view holds both jobs, a quorum of each is needed. */
    views->is_urgent |= kind == BH_FT_EVENT_JOIN;
    detector->needs_repair = true;
    return ++views->proposed.number;
}

void bh_view_start(struct bh_detector *detector)
{
    struct bh_views *views = &detector->views;

    bh_view_change(detector, BH_FT_EVENT_JOIN, bh_job_of(detector->config.self));
    *views = (struct bh_views){views->proposed, views->proposed, .stage = BH_VIEW_COMMITTED};
}

static void commit(struct bh_detector *detector, int index)
{
    struct bh_views *views = &detector->views;

    views->committed = views->signatures[index];
    views->signature_count -= index + 1;
    memmove(views->signatures, views->signatures + index + 1,
            (size_t)views->signature_count * sizeof *views->signatures);
    if (views->committed.number == views->proposed.number)
        views->stage = BH_VIEW_COMMITTED;
    bh_overlay_heartbeat_all(detector);
}

void bh_view_on_message(struct bh_detector *detector, struct bh_neighbor *link,
                        const struct bh_heartbeat_header *header)
{
    if (link != NULL)
        link->signed_view = header->signed_view;
    for (int i = 0; i < detector->views.signature_count; i++)
        if (detector->views.signatures[i].digest == header->committed_view) {
            commit(detector, i);
            return;
        }
}

uint64_t bh_view_shown_to(const struct bh_detector *detector, const struct bh_neighbor *link)
{
    const struct bh_views *views = &detector->views;

    return views->stage >= (link->id == views->parent ? BH_VIEW_COLLECTED : BH_VIEW_SIGNED)
               ? views->proposed.digest
               : 0;
}

void bh_view_tick(struct bh_detector *detector)
{
    detector->views.is_urgent |= detector->views.stage == BH_VIEW_CHANGED;
}

/* `act` may add members, at the end. */
static void for_each_excluded(struct bh_detector *detector,
                              void (*act)(struct bh_detector *detector, bh_peer_id id))
{
    for (const struct bh_detector_member *each = detector->members.known; each;
         each = each->hh.next)
        if (each->is_excluded && !bh_member_is_settled(each))
            act(detector, each->id);
}

static void evict(struct bh_detector *detector, bh_peer_id id)
{
    bh_flood_originate(detector, BH_FT_EVENT_FAILURE, id, BH_DETECTED_BY_SILENCE);
}

static void evict_if_own(struct bh_detector *detector, bh_peer_id id)
{
    if (bh_job_of(id) == bh_job_of(detector->config.self))
        evict(detector, id);
}

static void fence(struct bh_detector *detector, bh_peer_id id)
{
    if (bh_detector_shares_node(detector, id) &&
        detector->config.callbacks->fence(detector->config.context, id))
        bh_flood_originate(detector, BH_FT_EVENT_FAILURE, id, BH_DETECTED_BY_FENCING);
}

void bh_view_fence(struct bh_detector *detector)
{
    for_each_excluded(detector, fence);
    detector->views.needs_fencing = false;
}

static void sign(struct bh_detector *detector)
{
    struct bh_views *views = &detector->views;

    views->is_urgent = false;
    if (views->unsettled > 0 && !bh_quorum_is_held(detector, NULL)) {
        bh_quorum_quit(detector, BH_EXIT_MINORITY);
        return;
    }
    views->signatures = bh_realloc(views->signatures, (size_t)(views->signature_count + 1) *
                                                          sizeof *views->signatures);
    views->signatures[views->signature_count++] = views->proposed;
    views->parent = bh_overlay_parent(detector);
    views->stage = BH_VIEW_SIGNED;
    bh_overlay_heartbeat_all(detector);
}

static bool have_higher_signed(const struct bh_detector *detector)
{
    for (int i = 0; i < detector->neighbor_count; i++) {
        const struct bh_neighbor *link = &detector->neighbors[i];

        if (link->is_monitored && link->id > detector->config.self &&
            link->signed_view != detector->views.proposed.digest)
            return false;
    }
    return true;
}

void bh_view_advance(struct bh_detector *detector)
{
    struct bh_views *views = &detector->views;

    if (views->needs_fencing)
        return;
    /* No rank continues after MPI_Finalize, so these evictions need no view. */
    if (bh_detector_is_finalizing(detector)) {
        if (views->unsettled > 0)
            for_each_excluded(detector, evict_if_own);
        return;
    }
    /* After a proven failure it waits for the next tick, to stay out of the recovery's way. */
    if (views->stage == BH_VIEW_CHANGED && (views->is_urgent || views->unsettled > 0))
        sign(detector);
    if (views->stage != BH_VIEW_SIGNED || !have_higher_signed(detector))
        return;
    views->stage = BH_VIEW_COLLECTED;
    if (views->parent != detector->config.self) {
        bh_overlay_find(detector, views->parent)->needs_heartbeat = true;
        return;
    }
    commit(detector, views->signature_count - 1);
    for_each_excluded(detector, evict);
}
