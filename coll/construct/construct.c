/* The constructors whose members are known beforehand, which only agree on a context id. */
#include "coll/construct/construct.h"

#include "coll/construct/construction.h"
#include "coll/engine/stored.h"
#include "coll/topology/topology.h"

#include <stdlib.h>

static struct bh_group *remote_or_null(const struct bh_comm *comm)
{
    return bh_comm_is_inter(comm) ? comm->remote : NULL;
}

/* For a duplicate that the application will not get. */
static void discard(struct bh_comm *comm)
{
    bh_comm_delete_attributes(comm);
    bh_comm_free(comm);
}

int bh_construct_dup(struct bh_comm *parent, struct bh_comm **made)
{
    struct bh_construction construction;
    int error;

    bh_construction_open(&construction, parent, BH_COLL_COMM_DUP);
    bh_construction_agree(&construction, &bh_coll_hierarchy_of(parent)->everyone);
    error = bh_construction_close(&construction, parent->group, remote_or_null(parent), made);
    if (*made == NULL)
        return error;
    bh_virtual_topology_share(*made, parent);
    error = bh_comm_copy_attributes(*made, parent);
    if (error != MPI_SUCCESS) {
        discard(*made);
        *made = NULL;
    }
    return error;
}

struct pending_dup {
    struct bh_context_proposal proposal;
    uint64_t context;
    struct bh_comm *parent, *comm;
    struct bh_info *hints;
    MPI_Comm *handle;
    int copy_error;
};

static int finish_dup(void *state, int error)
{
    struct pending_dup *dup = state;

    if (error == MPI_SUCCESS)
        error = dup->copy_error;
    if (error == MPI_SUCCESS) {
        bh_comm_establish(dup->comm, dup->context);
        bh_virtual_topology_share(dup->comm, dup->parent);
        if (dup->hints != NULL)
            bh_comm_add_hints(dup->comm, dup->hints);
    } else {
        discard(dup->comm);
        *dup->handle = MPI_COMM_NULL;
    }
    bh_context_proposal_close(&dup->proposal);
    bh_info_destroy(dup->hints);
    free(dup);
    return error;
}

struct bh_request *bh_construct_idup(struct bh_comm *parent, const struct bh_info *hints,
                                     MPI_Comm *handle)
{
    struct bh_coll_signature signature = {BH_COLL_COMM_DUP, BH_COLL_NONE, BH_COLL_NONE};
    struct pending_dup *dup = bh_alloc(sizeof *dup);
    struct bh_schedule *schedule;

    dup->parent = parent;
    dup->comm = bh_comm_prepare(parent->group, remote_or_null(parent), parent);
    dup->hints = hints != NULL ? bh_info_copy(hints) : NULL;
    dup->handle = handle;
    /* The attributes are those at the start. If a callback fails, this rank still takes part. */
    dup->copy_error = bh_comm_copy_attributes(dup->comm, parent);
    *handle = dup->comm->object.handle;
    bh_context_proposal_open(&dup->proposal);
    dup->context = dup->proposal.context;
    schedule = bh_stored_schedule_create(parent, NULL);
    bh_build_context_agreement(schedule, &bh_coll_hierarchy_of(parent)->everyone, &dup->context);
    return bh_stored_schedule_start(schedule, &signature, finish_dup, dup);
}

int bh_construct_prefix(struct bh_comm *parent, enum bh_coll_kind kind, int size,
                        struct bh_comm **made)
{
    struct bh_construction construction;

    if (size < parent->size)
        return bh_construct_split(parent, kind, parent->rank < size ? 0 : MPI_UNDEFINED, 0, made);
    bh_construction_open(&construction, parent, kind);
    bh_construction_agree(&construction, &bh_coll_hierarchy_of(parent)->local);
    return bh_construction_close(&construction, parent->group, NULL, made);
}

int bh_construct_create_group(struct bh_comm *parent, struct bh_group *group, int tag,
                              struct bh_comm **made)
{
    struct bh_construction construction;
    struct bh_team team;

    *made = NULL;
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    team = bh_construction_open_among(&construction, parent, group, tag);
    bh_construction_agree(&construction, &team);
    return bh_construction_close(&construction, group, NULL, made);
}
