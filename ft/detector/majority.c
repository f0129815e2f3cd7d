#include "ft/detector/majority.h"

#include <stdlib.h>

/* Those that the side has a process on; sorted. */
struct nodes {
    uint64_t *at;
    size_t count;
};

static bool is_on_side(const struct bh_side *side, int position)
{
    return (side->reachable == NULL || bh_bitmap_has(side->reachable, position)) &&
           !bh_membership_is_gone(side->members, bh_membership_at(side->members, position));
}

static int compare_nodes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

static struct nodes nodes_of(const struct bh_side *side)
{
    struct nodes nodes = {bh_realloc(NULL, (size_t)side->members->size * sizeof(uint64_t))};

    for (int position = 0; position < side->members->size && side->can_fence; position++) {
        if (!is_on_side(side, position))
            continue;

        uint64_t node = side->node_of(side->context, bh_membership_at(side->members, position));
        if (nodes.count == 0 || nodes.at[nodes.count - 1] != node)
            nodes.at[nodes.count++] = node;
    }
    qsort(nodes.at, nodes.count, sizeof *nodes.at, compare_nodes);
    return nodes;
}

static bool has_left(const struct bh_side *side, uint32_t left_in)
{
    return left_in != 0 && left_in <= side->committed;
}

struct tally {
    int lead, tie_break;
    bool has_rival; /* a process that is not on the side may still run */
};

static void count(struct tally *tally, int vote)
{
    tally->lead += vote;
    tally->tie_break = tally->tie_break != 0 ? tally->tie_break : vote;
}

static void count_job(const struct bh_side *side, const struct bh_member_job *job,
                      const struct nodes *nodes, struct tally *tally)
{
    for (int rank = 0; rank < job->size; rank++) {
        bh_peer_id id = bh_peer_id_of(job->number, rank);
        const struct bh_detector_member *member = bh_membership_find(side->members, id);

        if (is_on_side(side, job->first + rank)) {
            count(tally, 1);
        } else if (member == NULL || !has_left(side, member->left_in)) {
            uint64_t node = side->node_of(side->context, id);

            /* Nobody kills a process that finalizes. */
            if (!job->is_finalizing &&
                bsearch(&node, nodes->at, nodes->count, sizeof node, compare_nodes) != NULL)
                continue;
            count(tally, -1);
            tally->has_rival |= !job->is_finalizing && (member == NULL || !member->is_failed);
        }
    }
}

static bool wins_among(const struct bh_side *side, const struct nodes *nodes, uint32_t joined_by)
{
    struct tally tally = {0};

    for (int i = 0; i < side->members->job_count; i++) {
        const struct bh_member_job *job = &side->members->jobs[i];

        if (job->joined_in <= joined_by && !has_left(side, job->left_in))
            count_job(side, job, nodes, &tally);
    }
    return !tally.has_rival || (tally.lead != 0 ? tally.lead : tally.tie_break) > 0;
}

bool bh_majority_is_held(const struct bh_side *side)
{
    struct nodes nodes = nodes_of(side);
    bool is_held =
        wins_among(side, &nodes, side->committed) && wins_among(side, &nodes, UINT32_MAX);

    free(nodes.at);
    return is_held;
}
