/* The constructors that take no communicator. They run among their groups on a *carrier*, a hidden
 * communicator that nobody can revoke, and raise errors on the handler that they are given. */
#include "coll/construct/construct.h"
#include "comm/communicator/context_id.h"
#include "comm/object/errhandler.h"
#include "ft/watchdog.h"
#include "mpi/coll/binding.h"

#include <stdio.h>
#include <string.h>

/* Those of both constructors, checked. */
struct arguments {
    struct bh_errhandler *errhandler;
    struct bh_group *group;
    int tag;
};

/* One carrier serves all groups within the job. It stays, since messages of the next construction
 * may come before this process begins that. */
static struct bh_comm *carrier_of(struct bh_group *group)
{
    bool is_within_job = true;
    struct bh_comm *carrier;
    uint64_t context;

    for (int rank = 0; rank < group->size; rank++)
        is_within_job &= bh_job_of(bh_group_peer(group, rank)->id) == bh_job.number;
    context = bh_context_of_carrier(is_within_job ? NULL : group);
    carrier = bh_comm_find(context);
    if (carrier != NULL)
        return carrier;
    carrier = bh_comm_prepare(is_within_job ? bh_world->group : group, NULL, NULL);
    snprintf(carrier->properties.name, sizeof carrier->properties.name,
             "MPI_Comm_create_from_group");
    bh_comm_establish(carrier, context);
    return carrier;
}

static int enter(const char *call, MPI_Group group, const char *stringtag, MPI_Info info,
                 MPI_Errhandler errhandler, const MPI_Comm *result, struct arguments *arguments)
{
    struct bh_info *hints;
    int error = bh_enter(call);

    if (error == MPI_SUCCESS)
        error = bh_info_check(info, &hints);
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(result, "newcomm");
    arguments->errhandler = bh_errhandler_from_handle(errhandler);
    if (error == MPI_SUCCESS && arguments->errhandler == NULL)
        error = bh_error(MPI_ERR_ERRHANDLER, "errhandler is null, freed, or no error handler");
    if (arguments->errhandler != NULL &&
        bh_check_errhandler_kind(arguments->errhandler, BH_OBJECT_COMM) != MPI_SUCCESS) {
        arguments->errhandler = NULL;
        error = MPI_ERR_ERRHANDLER;
    }
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(stringtag, "stringtag");
    if (error != MPI_SUCCESS)
        return error;
    arguments->tag = (int)(bh_hash(0, stringtag, strlen(stringtag)) & INT32_MAX);
    if (arguments->errhandler->kind == BH_ERRORS_RETURN ||
        arguments->errhandler->kind == BH_ERRORS_USER)
        bh_watchdog_disarm();
    return bh_group_check(group, "the group", &arguments->group);
}

static int leave(const struct arguments *arguments, int error, struct bh_comm *made, MPI_Info info,
                 MPI_Comm *result)
{
    struct bh_comm *temporary;

    if (made != NULL)
        bh_set_errhandler(made, arguments->errhandler);
    if (error == MPI_SUCCESS || !bh_instance_exists() || arguments->errhandler == NULL)
        return bh_leave_constructor(NULL, error, made, info, result);
    if (result != NULL)
        *result = MPI_COMM_NULL;
    /* Errors are raised on communicators, so a temporary one carries the handler. */
    temporary = bh_comm_prepare(bh_error_is_fault(error) ? arguments->group : bh_comm_self->group,
                                NULL, bh_comm_self);
    bh_set_errhandler(temporary, arguments->errhandler);
    bh_comm_retain(temporary);
    bh_comm_free(temporary);
    return bh_raise_and_release(temporary, error, error);
}

static int comm_create_from_group(const char *call, MPI_Group group, const char *stringtag,
                                  MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    struct bh_comm *made = NULL;
    struct arguments arguments = {0};
    int error = enter(call, group, stringtag, info, errhandler, newcomm, &arguments);

    if (error == MPI_SUCCESS && arguments.group->rank != MPI_UNDEFINED)
        error = bh_construct_create_group(carrier_of(arguments.group), arguments.group,
                                          arguments.tag, &made);
    return leave(&arguments, error, made, info, newcomm);
}

/* Finds the carrier of the two leaders, and turns `leader`, a rank of the remote group, into one of
 * that. */
static int find_remote_leader(const struct arguments *arguments, MPI_Group handle, int *leader,
                              struct bh_comm **bridge)
{
    struct bh_group *remote = NULL, *pair;
    struct bh_peer *other;
    int error = bh_group_check(handle, "remote_group", &remote);

    if (error == MPI_SUCCESS)
        error = bh_check_rank_below(*leader, remote->size, "remote_leader");
    if (error != MPI_SUCCESS)
        return error;
    other = bh_group_peer(remote, *leader);
    if (bh_group_rank_of(arguments->group, other) != MPI_UNDEFINED)
        return bh_error(MPI_ERR_RANK, "remote_leader is %d, which is in local_group", *leader);
    pair = bh_self->id < other->id ? bh_group_create((struct bh_peer *[]){bh_self, other}, 2)
                                   : bh_group_create((struct bh_peer *[]){other, bh_self}, 2);
    *bridge = carrier_of(pair);
    *leader = bh_group_rank_of((*bridge)->group, other);
    bh_group_release(pair);
    return MPI_SUCCESS;
}

static int intercomm_create_from_groups(const char *call, MPI_Group local_group, int local_leader,
                                        MPI_Group remote_group, int remote_leader,
                                        const char *stringtag, MPI_Info info,
                                        MPI_Errhandler errhandler, MPI_Comm *newintercomm)
{
    struct bh_comm *made = NULL;
    struct arguments arguments = {0};
    int error = enter(call, local_group, stringtag, info, errhandler, newintercomm, &arguments);

    if (error != MPI_SUCCESS || arguments.group->rank == MPI_UNDEFINED ||
        remote_group == MPI_GROUP_EMPTY)
        return leave(&arguments, error, NULL, info, newintercomm);
    error = bh_check_rank_below(local_leader, arguments.group->size, "local_leader");
    if (error == MPI_SUCCESS) {
        struct bh_comm *bridge = NULL;

        if (arguments.group->rank == local_leader)
            error = find_remote_leader(&arguments, remote_group, &remote_leader, &bridge);
        error =
            bh_construct_intercomm_among(carrier_of(arguments.group), arguments.group, local_leader,
                                         bridge, remote_leader, arguments.tag, error, &made);
    }
    return leave(&arguments, error, made, info, newintercomm);
}

#include "mpi/coll/from_group.inc"
