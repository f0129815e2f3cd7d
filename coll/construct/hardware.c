/* MPI_Comm_split_type: colors from the node and from what a process is bound to. */
#include "coll/construct/construct.h"
#include "runtime/hw/topology.h"

#include <string.h>

static const char resource_key[] = "mpi_hw_resource_type";
static const char shared_memory[] = "mpi_shared_memory";
static const char provider[] = "hwloc://";

static bool is_on_this_node(int index)
{
    return bh_peer_span_at(index).node == bh_self->address->node;
}

/* The lowest rank on this node. */
static int64_t node_color(struct bh_comm *comm)
{
    const struct bh_team *team = &bh_coll_hierarchy_of(comm)->everyone;
    int rank = 0;

    while (!is_on_this_node(bh_comm_index(comm, bh_team_member(team, rank))))
        rank++;
    return rank;
}

static bool spans_nodes(const struct bh_group *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (!is_on_this_node(bh_group_index(group, rank)))
            return true;
    return false;
}

/* The first object of `type` that holds `cpus`, or NULL. */
static hwloc_obj_t covering_object(hwloc_const_cpuset_t cpus, const char *type)
{
    hwloc_obj_t object = NULL;
    int depth;

    if (strncmp(type, provider, sizeof provider - 1) == 0)
        type += sizeof provider - 1;
    if (hwloc_type_sscanf_as_depth(type, NULL, bh_topology(), &depth) != 0)
        return NULL;
    while ((object = hwloc_get_next_obj_by_depth(bh_topology(), depth, object)) != NULL)
        if (object->cpuset != NULL && hwloc_bitmap_isincluded(cpus, object->cpuset))
            break;
    return object;
}

static bool holds_all(hwloc_obj_t object, const struct bh_group *group)
{
    struct bh_address folded = {0};
    size_t words = BH_COUNT_OF(folded.cpus);

    for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0;)
        folded.cpus[(size_t)cpu / 64 % words] |= UINT64_C(1) << cpu % 64;
    for (int rank = 0; rank < group->size; rank++) {
        const struct bh_address *address = bh_peer_address_at(bh_group_index(group, rank));

        for (size_t word = 0; address != NULL && word < words; word++)
            if ((address->cpus[word] & ~folded.cpus[word]) != 0)
                return false;
    }
    return true;
}

/* The largest object that holds `cpus` but not the whole group, or NULL. */
static hwloc_obj_t largest_divider(hwloc_const_cpuset_t cpus, const struct bh_group *group)
{
    hwloc_obj_t object = hwloc_get_root_obj(bh_topology());

    do
        object = hwloc_get_child_covering_cpuset(bh_topology(), cpus, object);
    while (object != NULL && holds_all(object, group));
    return object;
}

/* Of the given type; with NULL, of the largest that divides the group. */
static hwloc_obj_t find_object(const char *type, const struct bh_group *group)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_obj_t object = NULL;

    if (cpus != NULL && bh_topology() != NULL &&
        hwloc_get_cpubind(bh_topology(), cpus, HWLOC_CPUBIND_PROCESS) == 0)
        object = type != NULL ? covering_object(cpus, type) : largest_divider(cpus, group);
    hwloc_bitmap_free(cpus);
    return object;
}

int bh_construct_split_type(struct bh_comm *parent, int type, int key, struct bh_info *info,
                            struct bh_comm **made)
{
    bool unguided = type == MPI_COMM_TYPE_HW_UNGUIDED;
    const char *resource = NULL;
    int64_t color = MPI_UNDEFINED;
    hwloc_obj_t object = NULL;
    int error;

    if (type == MPI_COMM_TYPE_SHARED || (unguided && spans_nodes(parent->group)))
        resource = shared_memory;
    else if (!unguided && type != MPI_UNDEFINED)
        resource = bh_info_get(info, resource_key);

    if (resource != NULL && strcmp(resource, shared_memory) == 0)
        color = node_color(parent);
    else if (resource != NULL || unguided)
        object = find_object(resource, parent->group);
    if (object != NULL)
        color = node_color(parent) << 32 | hwloc_bitmap_first(object->complete_cpuset);

    error = bh_construct_split(parent, BH_COLL_COMM_SPLIT_TYPE, color, key, made);
    if (*made != NULL && type != MPI_COMM_TYPE_SHARED) {
        struct bh_info *hints = bh_info_create();

        if (resource == NULL && object != NULL)
            resource = hwloc_obj_type_string(object->type);
        bh_info_set(hints, resource_key, resource);
        bh_comm_add_hints(*made, hints);
        bh_info_destroy(hints);
        /* MPICH and Open MPI answer there too, and programs look for it. */
        if (unguided && info != NULL)
            bh_info_set(info, resource_key, resource);
    }
    return error;
}
