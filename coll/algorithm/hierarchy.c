#include "coll/algorithm/hierarchy.h"

#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Within a node, larger vectors move faster when all ranks work on them at once. */
    DOMAIN_MAX_BYTES = 16 << 10
};

/* One partition, and its tables. */
struct bh_level {
    struct bh_level *next;
    struct bh_nodes nodes;
    struct bh_node_run runs[]; /* then the leaders, and the local members */
};

static int read_block_size(const struct bh_comm *comm)
{
    const char *value = bh_comm_hint(comm, "bulkhead_ranks_per_leader");
    char *end;
    long size;

    if (value == NULL)
        return INT_MAX;
    size = strtol(value, &end, 10);
    if (*end == '\0' && size > 0 && size <= INT_MAX)
        return (int)size;
    if (comm->rank == 0)
        bh_log("ignoring the hint bulkhead_ranks_per_leader=%s; use a positive number", value);
    return INT_MAX;
}

/* For a hint with two values: whether it has the one that is not the `usual` one. */
static bool read_choice(const struct bh_comm *comm, const char *key, const char *usual,
                        const char *other)
{
    const char *value = bh_comm_hint(comm, key);

    if (value != NULL && strcmp(value, other) == 0)
        return true;
    if (value != NULL && strcmp(value, usual) != 0 && comm->rank == 0)
        bh_log("ignoring the hint %s=%s; use %s or %s", key, value, usual, other);
    return false;
}

/* The run that holds `rank`. */
static const struct bh_node_run *find_run(const struct bh_node_run *runs, int count, int rank)
{
    for (; count > 1; count -= count / 2)
        if (runs[count / 2].rank <= rank)
            runs += count / 2;
    return runs;
}

struct bh_levels bh_levels_of(struct bh_schedule *schedule, const struct bh_team *team, int root)
{
    const struct bh_nodes *nodes = team->nodes;
    const struct bh_node_run *run = find_run(nodes->runs, nodes->run_count, root);
    struct bh_levels levels = {.leaders = nodes->leaders, .root_node = run->node};
    int root_in_node = run->local_rank + root - run->rank;

    if (levels.root_node == nodes->leaders.rank)
        levels.local_root = root_in_node;
    levels.is_leader = nodes->local.rank == levels.local_root;
    if (levels.is_leader && root_in_node != 0) {
        size_t bytes = (size_t)nodes->leaders.size * sizeof(int);
        int *members =
            memcpy(bh_arena_table(&schedule->arena, bytes), nodes->leaders.members, bytes);

        members[levels.root_node] = bh_team_member(team, root);
        levels.leaders.members = members;
    }
    return levels;
}

/* The sorted parts [first, end), which are in one place, and how many ranks they hold. */
struct place {
    int first, end, size;
};

/* Returns this rank's place, and counts all. */
static struct place survey(const struct bh_parts *parts, int rank, int *places)
{
    struct place own = {0};

    *places = 0;
    for (struct place place = {0}; place.end < parts->count; ++*places) {
        bool is_own = false;

        place = (struct place){place.end, bh_parts_end_of_place(parts, place.end)};
        for (const struct bh_part *part = parts->at + place.first; part < parts->at + place.end;
             place.size += part++->count)
            is_own |= rank >= part->rank && rank < part->rank + part->count;
        if (is_own)
            own = place;
    }
    return own;
}

static int compare_runs(const void *left, const void *right)
{
    return ((const struct bh_node_run *)left)->rank - ((const struct bh_node_run *)right)->rank;
}

/* Fills in the runs, the leaders and this rank's node. */
static void number_nodes(struct bh_level *level, const struct bh_team *team,
                         const struct bh_parts *parts, int *leaders)
{
    struct bh_node_run *runs = level->runs;
    int count = 0;

    /* Until the nodes are numbered, a run's `node` is the rank of its leader. */
    for (int first = 0, end; first < parts->count; first = end) {
        end = bh_parts_end_of_place(parts, first);
        for (int i = first, local_rank = 0; i < end; local_rank += parts->at[i++].count)
            runs[i] = (struct bh_node_run){parts->at[i].rank, parts->at[first].rank, local_rank};
    }
    qsort(runs, (size_t)parts->count, sizeof *runs, compare_runs);
    for (struct bh_node_run *run = runs; run < runs + parts->count; run++) {
        if (run->local_rank == 0)
            leaders[count] = bh_team_member(team, run->rank);
        run->node = run->local_rank == 0 ? count++ : find_run(runs, parts->count, run->node)->node;
    }
    level->nodes.leaders.members = leaders;
    level->nodes.leaders.rank = find_run(runs, parts->count, team->rank)->node;
}

/* Gives the team a partition into the places of its sorted parts, if some but not all of its ranks
 * share one. Returns that, or NULL; `own` is this rank's place. */
static struct bh_nodes *divide(struct bh_coll_hierarchy *hierarchy, struct bh_team *team,
                               const struct bh_parts *parts, struct place *own)
{
    struct bh_level *level;
    int places, *members;

    *own = survey(parts, team->rank, &places);
    if (places == 1 || places == team->size)
        return NULL;
    level = bh_alloc(sizeof *level + (size_t)parts->count * sizeof *level->runs +
                     (size_t)(own->size + places) * sizeof *members);
    level->next = hierarchy->levels;
    hierarchy->levels = level;
    level->nodes = (struct bh_nodes){
        *team, *team, level->runs, parts->count, parts->count == places, SIZE_MAX};
    level->nodes.leaders.size = places;
    level->nodes.local.size = 0;
    level->nodes.local.members = members = (int *)(level->runs + parts->count);
    for (const struct bh_part *part = parts->at + own->first; part < parts->at + own->end; part++) {
        for (int rank = part->rank; rank < part->rank + part->count; rank++) {
            if (rank == team->rank)
                level->nodes.local.rank = level->nodes.local.size;
            members[level->nodes.local.size++] = bh_team_member(team, rank);
        }
    }
    number_nodes(level, team, parts, members + own->size);
    team->nodes = &level->nodes;
    return &level->nodes;
}

/* `team` is within one node. Its ranks are divided by NUMA domain, and then by cache. */
static void divide_by_domains(struct bh_coll_hierarchy *hierarchy, const struct bh_comm *comm,
                              struct bh_team *team)
{
    for (int depth = 0; depth < BH_DOMAIN_DEPTHS && team->size > 2; depth++) {
        struct bh_parts parts = {0};
        struct bh_nodes *domains;

        for (int rank = 0; rank < team->size; rank++) {
            const struct bh_address *address =
                bh_peer_address_at(bh_comm_index(comm, bh_team_member(team, rank)));

            bh_parts_append(&parts, (struct bh_part){
                                        0, address != NULL ? address->domains[depth] : 0, rank, 1});
        }
        bh_parts_sort(&parts);
        domains = divide(hierarchy, team, &parts, &(struct place){0});
        free(parts.at);
        if (domains != NULL) {
            bh_trace(BH_LOG_COLL, "%d ranks are in %d domains", team->size, domains->leaders.size);
            domains->max_bytes = DOMAIN_MAX_BYTES;
            team = &domains->local;
        }
    }
}

static void divide_by_node(struct bh_coll_hierarchy *hierarchy, const struct bh_comm *comm)
{
    struct bh_team *team = &hierarchy->local;
    struct bh_parts parts = {0};
    struct bh_nodes *nodes;
    struct place own;

    bh_parts_append_group(&parts, comm->group, 0, read_block_size(comm));
    bh_parts_sort(&parts);
    team->locality = bh_parts_locality(&parts, 0, parts.count, comm->group, NULL);
    nodes = divide(hierarchy, team, &parts, &own);
    if (nodes != NULL) {
        nodes->leaders.locality = BH_LOCALITY_NETWORK;
        nodes->local.locality = bh_parts_locality(&parts, own.first, own.end, comm->group, NULL);
        team = &nodes->local;
    }
    if (own.size == team->size)
        divide_by_domains(hierarchy, comm, team);
    free(parts.at);
}

static void join_groups(struct bh_coll_hierarchy *hierarchy, const struct bh_comm *comm)
{
    int size = comm->size + comm->remote->size;
    int shift = bh_coll_hierarchy_local_is_first(comm) ? comm->remote->size : 0;
    int *members = hierarchy->everyone_members = bh_alloc((size_t)size * sizeof *members);

    for (int rank = 0; rank < size; rank++)
        members[rank] = (rank + shift) % size;
    hierarchy->everyone =
        (struct bh_team){.size = size,
                         .rank = bh_comm_local_member(comm, comm->rank) - shift,
                         .members = members,
                         .locality = bh_coll_locality_of(comm->group, comm->remote)};
    hierarchy->remote = (struct bh_team){.size = comm->remote->size, .rank = MPI_UNDEFINED};
}

static void drop_hierarchy(struct bh_comm *comm)
{
    struct bh_coll_hierarchy *hierarchy = comm->layers[BH_LAYER_COLLECTIVES];

    if (hierarchy == NULL)
        return;
    comm->layers[BH_LAYER_COLLECTIVES] = NULL;
    for (struct bh_level *level = hierarchy->levels, *next; level != NULL; level = next) {
        next = level->next;
        free(level);
    }
    free(hierarchy->everyone_members);
    free(hierarchy);
}

void bh_coll_hierarchy_init(void)
{
    bh_comm_observe(
        &(struct bh_comm_observer){.hints_changed = drop_hierarchy, .destroyed = drop_hierarchy});
}

const struct bh_coll_hierarchy *bh_coll_hierarchy_build(struct bh_comm *comm)
{
    struct bh_coll_hierarchy *hierarchy = bh_alloc(sizeof *hierarchy);

    bh_assert_locked();
    bh_assert(comm->layers[BH_LAYER_COLLECTIVES] == NULL);
    hierarchy->local = (struct bh_team){
        .size = comm->size,
        .rank = comm->rank,
        .first = bh_comm_local_member(comm, 0),
        .forced = bh_select_read_hints(comm, hierarchy->forced) ? hierarchy->forced : NULL};
    hierarchy->sums_in_float32 = read_choice(comm, "bulkhead_sum_16bit", "native", "float32");
    hierarchy->has_device_buffers = read_choice(comm, "bulkhead_buffers", "any", "device");
    divide_by_node(hierarchy, comm);
    hierarchy->remote = hierarchy->everyone = hierarchy->local;
    if (bh_comm_is_inter(comm))
        join_groups(hierarchy, comm);
    bh_trace(BH_LOG_COLL, "communicator %x has %d ranks, with locality %d", comm->context,
             comm->size, hierarchy->local.locality);
    comm->layers[BH_LAYER_COLLECTIVES] = hierarchy;
    return hierarchy;
}
