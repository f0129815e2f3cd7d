/* Suspicions: which monitor finds which process silent, or has lost messages to it. Only the
 * monitor changes a suspicion, so its serial numbers order the versions. */
#include "ft/detector/state.h"
#include "runtime/util/assert.h"

#include <stdlib.h>

/* A withdrawal is kept for new links, until a process that missed it would long have been
 * evicted. */
enum {
    WINDOWS_PER_WITHDRAWAL = 8
};

static struct bh_suspicion *find(const struct bh_detector *detector, struct bh_suspicion_key key)
{
    struct bh_suspicion *suspicion;

    HASH_FIND(hh, detector->suspicions, &key, sizeof key, suspicion);
    return suspicion;
}

const struct bh_suspicion *bh_suspicion_find(const struct bh_detector *detector, bh_peer_id monitor,
                                             bh_peer_id subject)
{
    return find(detector, (struct bh_suspicion_key){monitor, subject});
}

static void count_monitor(struct bh_detector *detector, bh_peer_id id, int change)
{
    struct bh_detector_member *member = bh_membership_intern(&detector->members, id);
    bool was_responsive = member->monitors == 0;

    member->monitors += change;
    bh_assert(member->monitors >= 0);
    if (was_responsive)
        member->silent_since = detector->clock - detector->suspicion_timeout;
    if (was_responsive != (member->monitors == 0) && id != detector->config.self &&
        !bh_membership_is_gone(&detector->members, id))
        detector->config.callbacks->responsiveness(detector->config.context, id, !was_responsive);
}

static void change_kind(struct bh_detector *detector, struct bh_suspicion *suspicion,
                        enum bh_suspicion_kind kind)
{
    enum bh_suspicion_kind old = suspicion->kind;

    suspicion->kind = kind;
    suspicion->since = detector->clock;
    detector->active_suspicions +=
        (kind != BH_SUSPICION_WITHDRAWN) - (old != BH_SUSPICION_WITHDRAWN);
    if ((kind == BH_SUSPICION_SILENT) != (old == BH_SUSPICION_SILENT))
        count_monitor(detector, suspicion->key.subject, kind == BH_SUSPICION_SILENT ? 1 : -1);
    bh_assert(detector->active_suspicions >= 0);
    if (detector->active_suspicions == 0)
        detector->quorum.stage = BH_QUORUM_CLOSED;
}

static bool is_obsolete(const struct bh_detector *detector, struct bh_suspicion_key key)
{
    return bh_membership_is_gone(&detector->members, key.monitor) ||
           bh_membership_is_gone(&detector->members, key.subject);
}

bool bh_suspicion_learn(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_suspicion_key key = {event->origin, event->subject};
    struct bh_suspicion *suspicion = find(detector, key);

    if (is_obsolete(detector, key))
        return false;
    if (suspicion == NULL) {
        suspicion = bh_alloc(sizeof *suspicion);
        suspicion->key = key;
        HASH_ADD(hh, detector->suspicions, key, sizeof key, suspicion);
    } else if (event->serial <= suspicion->serial || bh_suspicion_is_final(suspicion)) {
        return false;
    }
    suspicion->serial = event->serial;
    change_kind(detector, suspicion, (enum bh_suspicion_kind)event->detail);
    return true;
}

void bh_suspicion_on_broken_link(struct bh_detector *detector, bh_peer_id id)
{
    if (id == detector->config.self || bh_membership_position(&detector->members, id) < 0)
        return;
    detector->broken_links =
        bh_realloc(detector->broken_links,
                   (size_t)(detector->broken_link_count + 1) * sizeof(struct bh_broken_link));
    detector->broken_links[detector->broken_link_count++] =
        (struct bh_broken_link){id, detector->clock};
}

/* A suspicion of silence is more precise, and takes precedence. The silence may also be the cause:
 * the listen backlog of a rank that is stopped for hours fills with reachability probes. */
void bh_suspicion_on_partition(struct bh_detector *detector, bh_peer_id id)
{
    const struct bh_detector_member *member = bh_membership_find(&detector->members, id);

    if (bh_membership_position(&detector->members, id) >= 0 &&
        !bh_detector_is_finalizing(detector) && (member == NULL || member->monitors == 0))
        bh_flood_originate(detector, BH_FT_EVENT_SUSPICION, id, BH_SUSPICION_PARTITIONED);
}

void bh_suspicion_collect(const struct bh_detector *detector, struct bh_ft_event_list *events)
{
    for (const struct bh_suspicion *each = detector->suspicions; each; each = each->hh.next)
        bh_ft_event_list_append(events, (struct bh_ft_event){BH_FT_EVENT_SUSPICION,
                                                             (int32_t)each->kind, each->key.subject,
                                                             each->key.monitor, each->serial});
}

void bh_suspicion_sweep(struct bh_detector *detector)
{
    struct bh_suspicion *suspicion, *next;

    HASH_ITER (hh, detector->suspicions, suspicion, next) {
        bool is_stale =
            suspicion->kind == BH_SUSPICION_WITHDRAWN &&
            (detector->clock - suspicion->since) / WINDOWS_PER_WITHDRAWAL > detector->round_length;

        if (is_stale || is_obsolete(detector, suspicion->key)) {
            change_kind(detector, suspicion, BH_SUSPICION_WITHDRAWN);
            HASH_DEL(detector->suspicions, suspicion);
            free(suspicion);
        }
    }
}

void bh_suspicion_tick(struct bh_detector *detector)
{
    int kept = 0;

    for (int i = 0; i < detector->broken_link_count; i++) {
        struct bh_broken_link broken = detector->broken_links[i];

        if (detector->clock - broken.at < detector->suspicion_timeout)
            detector->broken_links[kept++] = broken;
        else if (!bh_detector_is_finalizing(detector))
            bh_flood_originate(detector, BH_FT_EVENT_SUSPICION, broken.id, BH_SUSPICION_BROKEN);
    }
    detector->broken_link_count = kept;
    bh_suspicion_sweep(detector);
}

void bh_suspicion_release(struct bh_detector *detector)
{
    struct bh_suspicion *suspicion = detector->suspicions;

    HASH_CLEAR(hh, detector->suspicions);
    for (struct bh_suspicion *next; suspicion != NULL; suspicion = next) {
        next = suspicion->hh.next;
        free(suspicion);
    }
    free(detector->broken_links);
}
