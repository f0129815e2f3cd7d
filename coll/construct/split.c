/* Constructors that allgather every member's color and key. */
#include "coll/algorithm/build.h"
#include "coll/construct/construct.h"
#include "coll/construct/construction.h"

#include <stdlib.h>

struct split_entry {
    uint64_t context;
    int64_t color;
    int key;
    int position; /* in the team of everyone */
};

static int compare_entries(const void *left, const void *right)
{
    const struct split_entry *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->position - b->position;
}

/* Returns the entries of this process's color, in their new order, and takes their largest
 * context: no other color can have that one. They last as long as the schedule. */
static struct split_entry *gather_color(struct bh_construction *construction,
                                        const struct bh_team *team, int64_t color, int key,
                                        int *count)
{
    struct bh_schedule *schedule = &construction->schedule;
    struct split_entry own = {construction->context, color, key, team->rank};
    struct split_entry *entries = bh_arena_table(&schedule->arena, (size_t)team->size * sizeof own);
    struct bh_buffer in = bh_buffer_of_bytes(&own, sizeof own);

    bh_build_allgather(schedule, team, &in,
                       &(struct bh_blocks){bh_buffer_of_bytes(entries, sizeof own)});
    *count = 0;
    if (schedule->error != MPI_SUCCESS || color == MPI_UNDEFINED)
        return entries;
    for (int i = 0; i < team->size; i++) {
        if (entries[i].color != color)
            continue;
        construction->context = BH_MAX(construction->context, entries[i].context);
        entries[(*count)++] = entries[i];
    }
    qsort(entries, (size_t)*count, sizeof own, compare_entries);
    return entries;
}

/* The group of those entries whose members are in [first, end), or NULL if there are none. */
static struct bh_group *group_of(struct bh_schedule *schedule, const struct split_entry *entries,
                                 int count, int first, int end)
{
    const struct bh_team *team = &bh_coll_hierarchy_of(schedule->comm)->everyone;
    int *indices = bh_arena_table(&schedule->arena, (size_t)count * sizeof *indices);
    int size = 0;

    for (int i = 0; i < count; i++) {
        int member = bh_team_member(team, entries[i].position);

        if (member >= first && member < end)
            indices[size++] = bh_comm_index(schedule->comm, member);
    }
    return size > 0 ? bh_group_of_indices(indices, size) : NULL;
}

int bh_construct_split(struct bh_comm *parent, enum bh_coll_kind kind, int64_t color, int key,
                       struct bh_comm **made)
{
    const struct bh_team *team = &bh_coll_hierarchy_of(parent)->everyone;
    /* Members before this one go to the remote group. */
    int border = kind == BH_COLL_INTERCOMM_MERGE ? 0 : bh_comm_local_member(parent, 0);
    struct bh_construction construction;
    struct bh_group *group, *remote;
    struct split_entry *entries;
    int count, error;

    bh_construction_open(&construction, parent, kind);
    entries = gather_color(&construction, team, color, key, &count);
    group = group_of(&construction.schedule, entries, count, border, team->size);
    remote = group_of(&construction.schedule, entries, count, 0, border);
    error = bh_construction_close(&construction, border > 0 && remote == NULL ? NULL : group,
                                  remote, made);
    if (group != NULL)
        bh_group_release(group);
    if (remote != NULL)
        bh_group_release(remote);
    return error;
}

int bh_construct_create(struct bh_comm *parent, struct bh_group *group, struct bh_comm **made)
{
    int color = MPI_UNDEFINED;

    /* The members of an intracommunicator may name disjoint groups. */
    if (group->rank != MPI_UNDEFINED)
        color =
            bh_comm_is_inter(parent) ? 0 : bh_group_rank_of(parent->group, bh_group_peer(group, 0));
    return bh_construct_split(parent, BH_COLL_COMM_CREATE, color, group->rank, made);
}

int bh_construct_merge(struct bh_comm *parent, bool high, struct bh_comm **made)
{
    return bh_construct_split(parent, BH_COLL_INTERCOMM_MERGE, 0, high, made);
}
