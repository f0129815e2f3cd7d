/* Process sets. All are subsets of the job, and are found without communication. */
#include "mpi/object/output.h"
#include "mpi/session/session.h"

#include <stdlib.h>
#include <string.h>

static bool is_any(const struct bh_peer *peer BH_UNUSED)
{
    return true;
}

static bool is_self(const struct bh_peer *peer)
{
    return peer == bh_self;
}

/* Leaving a process out is how the application handles its failure. */
static bool is_survivor(const struct bh_peer *peer)
{
    if (peer->failed)
        bh_failure_mark_handled(peer);
    return !peer->failed;
}

static const struct {
    const char *name;
    bool (*includes)(const struct bh_peer *peer);
} psets[] = {{"mpi://WORLD", is_any},
             {"mpi://SELF", is_self},
             {"bulkhead://NODE", bh_peer_is_on_this_node},
             {"bulkhead://SURVIVORS", is_survivor}};

static int group_of(const char *name, struct bh_group **group)
{
    size_t index = 0;
    struct bh_peer **peers;
    int count = 0;

    while (index < BH_COUNT_OF(psets) && strcasecmp(name, psets[index].name) != 0)
        index++;
    if (index == BH_COUNT_OF(psets))
        return bh_error(MPI_ERR_ARG, "\"%.100s\" is not a process set; try mpi://WORLD", name);
    bh_progress_check();
    peers = bh_alloc((size_t)bh_world->size * sizeof(struct bh_peer *));
    for (int rank = 0; rank < bh_world->size; rank++)
        if (psets[index].includes(bh_comm_peer(bh_world, rank)))
            peers[count++] = bh_comm_peer(bh_world, rank);
    *group = bh_group_create(peers, count);
    free(peers);
    return MPI_SUCCESS;
}

static int group_from_pset(const char *name, MPI_Group *handle)
{
    struct bh_group *group = NULL;
    int error = group_of(name, &group);

    *handle = error == MPI_SUCCESS ? bh_group_to_handle(group) : MPI_GROUP_NULL;
    return error;
}

static int get_pset_info(const char *name, MPI_Info *handle)
{
    struct bh_group *group = NULL;
    struct bh_info *info;
    int error = group_of(name, &group);

    if (error != MPI_SUCCESS)
        return error;
    info = bh_info_create();
    bh_info_set_number(info, "mpi_size", group->size);
    bh_group_release(group);
    *handle = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

static int get_nth_pset(int n, int *length, char *name)
{
    if (n < 0 || (size_t)n >= BH_COUNT_OF(psets))
        return bh_error(MPI_ERR_ARG, "n is %d, but there are %zu process sets", n,
                        BH_COUNT_OF(psets));
    if (*length < 0 || (*length > 0 && name == NULL))
        return bh_error(MPI_ERR_ARG, "pset_len is negative, or pset_name is NULL");
    if (*length > 0)
        bh_copy_text(psets[n].name, name, (size_t)*length);
    *length = (int)strlen(psets[n].name) + 1;
    return MPI_SUCCESS;
}

#include "mpi/session/pset.inc"
