/* The quorum round, which finds out whom to exclude. Its timeouts can cost ranks, but cannot split
 * the job, since view.c has to commit what it proposes.
 *
 * Silence on a link does not say which end is at fault, nor how many processes lie behind it. So a
 * process that suspects a neighbor starts a quorum round: for one failure timeout, processes gossip
 * a bitmap of those reachable in both directions. Then each process decides for itself:
 *
 *   1. it fences (kills) the unreachable processes on its own node, which is proof, unless it sees
 *      that they are only delayed;
 *   2. if the reachable processes are no quorum (majority.h), it exits;
 *   3. else it excludes the unreachable ones;
 *   4. where the link between two reachable processes is down, one of them exits (vertex_cover.h).
 */
#include "ft/detector/majority.h"
#include "ft/detector/state.h"
#include "ft/detector/vertex_cover.h"
#include "runtime/util/assert.h"

#include <stdlib.h>

static void mark_reachable(struct bh_quorum_round *quorum, int position)
{
    bh_check(position >= 0);
    quorum->reachable[position / 64] |= UINT64_C(1) << (position % 64);
    quorum->has_grown = true;
}

static bool is_reachable(const struct bh_detector *detector, bh_peer_id id)
{
    return bh_bitmap_has(detector->quorum.reachable,
                         bh_membership_position(&detector->members, id));
}

void bh_quorum_cancel(struct bh_detector *detector)
{
    free(detector->quorum.reachable);
    detector->quorum = (struct bh_quorum_round){.round = detector->quorum.round};
}

static void open_round(struct bh_detector *detector, uint32_t round)
{
    struct bh_quorum_round *quorum = &detector->quorum;

    bh_quorum_cancel(detector);
    quorum->round = round;
    quorum->stage = detector->active_suspicions > 0 ? BH_QUORUM_OPEN : BH_QUORUM_CLOSED;
    quorum->opened_at = detector->clock;
    quorum->reachable =
        bh_alloc(bh_bitmap_words((size_t)detector->members.size) * sizeof(uint64_t));
    mark_reachable(quorum, bh_membership_position(&detector->members, detector->config.self));
    bh_overlay_heartbeat_all(detector);
}

void bh_quorum_on_message(struct bh_detector *detector, const struct bh_heartbeat *message)
{
    const struct bh_heartbeat_header *header = &message->header;
    struct bh_quorum_round *quorum = &detector->quorum;

    if (header->round > quorum->round ||
        (header->round == quorum->round && header->bitmap_bits > 0 && quorum->reachable == NULL))
        open_round(detector, header->round);
    /* The sender's jobs are among ours, so the same size means the same ring. */
    if (header->round != quorum->round || header->bitmap_bits != (uint32_t)detector->members.size)
        return;
    for (size_t i = 0; i < bh_bitmap_words(header->bitmap_bits); i++) {
        quorum->has_grown |= (message->bitmap[i] & ~quorum->reachable[i]) != 0;
        quorum->reachable[i] |= message->bitmap[i];
    }
}

bool bh_quorum_is_held(const struct bh_detector *detector, const uint64_t *reachable)
{
    const struct bh_detector_config *config = &detector->config;

    return !config->needs_quorum ||
           bh_majority_is_held(
               &(struct bh_side){&detector->members, detector->views.committed.number, reachable,
                                 config->callbacks->can_fence(config->context, config->self),
                                 config->callbacks->node_of, config->context});
}

static void for_each_unreachable(struct bh_detector *detector,
                                 void (*act)(struct bh_detector *detector, bh_peer_id id))
{
    for (int position = 0; position < detector->members.size; position++) {
        bh_peer_id id = bh_membership_at(&detector->members, position);

        if (!bh_bitmap_has(detector->quorum.reachable, position) &&
            !bh_membership_is_gone(&detector->members, id))
            act(detector, id);
    }
}

static void exempt_if_delayed(struct bh_detector *detector, bh_peer_id id)
{
    if (bh_detector_sees_delayed(detector, id))
        mark_reachable(&detector->quorum, bh_membership_position(&detector->members, id));
}

static void exclude(struct bh_detector *detector, bh_peer_id id)
{
    bh_flood_originate(detector, BH_FT_EVENT_EXCLUSION, id, 0);
}

void bh_quorum_fence(struct bh_detector *detector, bh_peer_id id)
{
    const struct bh_detector_config *config = &detector->config;

    if (bh_detector_shares_node(detector, id) && config->callbacks->can_fence(config->context, id))
        exclude(detector, id);
}

void bh_quorum_quit(struct bh_detector *detector, enum bh_exit_reason reason)
{
    bh_detector_must_exit(detector, reason);
    bh_flood_originate(detector, BH_FT_EVENT_QUIT, detector->config.self, (int)reason);
}

static bool is_old_silence(const struct bh_detector *detector, const struct bh_suspicion *suspicion)
{
    return suspicion != NULL && suspicion->kind != BH_SUSPICION_WITHDRAWN &&
           detector->clock - suspicion->since >=
               detector->round_length - detector->suspicion_timeout;
}

/* A process that does not run suspects nobody, so silence both ways is the network's fault. Then
 * the two nodes' other ranks cannot talk either, although few of them are neighbors. */
static bool is_partition(const struct bh_detector *detector, const struct bh_suspicion *suspicion)
{
    struct bh_suspicion_key key = suspicion->key;

    if (suspicion->kind == BH_SUSPICION_PARTITIONED)
        return is_old_silence(detector, suspicion);
    return detector->config.timeout != 0 && suspicion->kind == BH_SUSPICION_SILENT &&
           is_old_silence(detector, suspicion) &&
           is_old_silence(detector, bh_suspicion_find(detector, key.subject, key.monitor)) &&
           bh_detector_node_of(detector, key.monitor) != bh_detector_node_of(detector, key.subject);
}

static uint64_t vertex_of(const struct bh_detector *detector, bh_peer_id id, bool by_node)
{
    return by_node ? bh_detector_node_of(detector, id) : id;
}

static void weigh(const struct bh_detector *detector, struct bh_vertex_cover *cover, bool by_node)
{
    for (int position = detector->members.size - 1; position >= 0; position--) {
        bh_peer_id id = bh_membership_at(&detector->members, position);
        struct bh_vertex *vertex =
            bh_membership_is_gone(&detector->members, id)
                ? NULL
                : bh_vertex_cover_find(cover, vertex_of(detector, id, by_node));

        if (vertex != NULL) {
            vertex->ranks++;
            vertex->first = id;
        }
    }
}

/* Returns whether there is a bad link of the kind: a partition between nodes, or lost messages. */
static bool resolve_broken_links(struct bh_detector *detector, bool by_node)
{
    struct bh_vertex_cover cover = {0};

    for (const struct bh_suspicion *each = detector->suspicions; each; each = each->hh.next)
        if ((by_node ? is_partition(detector, each) : each->kind == BH_SUSPICION_BROKEN) &&
            is_reachable(detector, each->key.monitor) && is_reachable(detector, each->key.subject))
            bh_vertex_cover_add_link(&cover, vertex_of(detector, each->key.monitor, by_node),
                                     vertex_of(detector, each->key.subject, by_node));
    if (cover.link_count == 0)
        return false;
    weigh(detector, &cover, by_node);
    if (bh_vertex_cover_takes(&cover, vertex_of(detector, detector->config.self, by_node)))
        bh_quorum_quit(detector, by_node ? BH_EXIT_PARTITIONED : BH_EXIT_BROKEN);
    return true;
}

static void decide(struct bh_detector *detector)
{
    bh_assert(detector->quorum.reachable != NULL);
    if (detector->config.timeout != 0) {
        if (!bh_quorum_is_held(detector, detector->quorum.reachable)) {
            bh_quorum_quit(detector, BH_EXIT_MINORITY);
            return;
        }
        for_each_unreachable(detector, exclude);
    }
    if (!resolve_broken_links(detector, true))
        resolve_broken_links(detector, false);
}

/* The suspicions of the first process to quit become obsolete, so the others on its side must
 * follow now. */
void bh_quorum_on_quit(struct bh_detector *detector, const struct bh_ft_event *event)
{
    struct bh_quorum_round *quorum = &detector->quorum;

    if (event->detail == BH_EXIT_PARTITIONED && bh_detector_shares_node(detector, event->subject))
        bh_detector_must_exit(detector, BH_EXIT_PARTITIONED);
    if (event->detail == BH_EXIT_MINORITY && quorum->stage >= BH_QUORUM_EXEMPTED &&
        !bh_quorum_is_held(detector, quorum->reachable))
        bh_detector_must_exit(detector, BH_EXIT_MINORITY);
    if (event->detail == BH_EXIT_PARTITIONED && quorum->stage != BH_QUORUM_CLOSED)
        quorum->stage = BH_QUORUM_DECIDED;
}

int64_t bh_quorum_deadline(const struct bh_detector *detector)
{
    int64_t opened_at = detector->quorum.opened_at, round_length = detector->round_length;

    if (bh_detector_is_finalizing(detector))
        return INT64_MAX;
    switch (detector->quorum.stage) {
    case BH_QUORUM_OPEN: /* early enough for the exemptions to spread */
        return opened_at + round_length / 2;
    case BH_QUORUM_EXEMPTED:
        return opened_at + round_length;
    case BH_QUORUM_FENCED: /* the kills count as proof once their events have spread */
        return opened_at + round_length + detector->suspicion_timeout / 2;
    case BH_QUORUM_DECIDED: /* a new round would cut short this one where it opened later */
        return opened_at + round_length + detector->suspicion_timeout;
    default:
        return INT64_MAX;
    }
}

static bool has_own_suspicion(const struct bh_detector *detector)
{
    for (const struct bh_suspicion *each = detector->suspicions; each; each = each->hh.next)
        if (each->key.monitor == detector->config.self &&
            (bh_suspicion_is_final(each) ||
             (each->kind == BH_SUSPICION_SILENT && detector->config.timeout != 0)))
            return true;
    return false;
}

void bh_quorum_tick(struct bh_detector *detector)
{
    struct bh_quorum_round *quorum = &detector->quorum;

    if (detector->clock >= bh_quorum_deadline(detector)) {
        quorum->stage = quorum->stage == BH_QUORUM_DECIDED ? BH_QUORUM_CLOSED : quorum->stage + 1;
        if (quorum->stage == BH_QUORUM_EXEMPTED || quorum->stage == BH_QUORUM_FENCED)
            for_each_unreachable(detector, exempt_if_delayed);
        if (quorum->stage == BH_QUORUM_FENCED && detector->config.timeout != 0)
            for_each_unreachable(detector, bh_quorum_fence);
        else if (quorum->stage == BH_QUORUM_DECIDED)
            decide(detector);
    }
    if (quorum->stage == BH_QUORUM_CLOSED && !bh_detector_is_finalizing(detector) &&
        has_own_suspicion(detector))
        open_round(detector, quorum->round + 1);
}
