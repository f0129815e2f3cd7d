#include "coll/construct/construction.h"

#include "coll/algorithm/build.h"
#include "coll/algorithm/hierarchy.h"
#include "runtime/util/trace.h"

void bh_build_context_agreement(struct bh_schedule *schedule, const struct bh_team *team,
                                uint64_t *context)
{
    struct bh_buffer buffer = {.count = 1, .type = bh_datatype_from_handle(MPI_UINT64_T)};

    buffer.base = context;
    schedule->op = bh_op_from_handle(MPI_MAX);
    bh_build_allreduce(schedule, team, &buffer, &buffer);
}

static void propose(struct bh_construction *construction)
{
    bh_context_proposal_open(&construction->proposal);
    construction->context = construction->proposal.context;
}

void bh_construction_open(struct bh_construction *construction, struct bh_comm *parent,
                          enum bh_coll_kind kind)
{
    struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};

    propose(construction);
    bh_schedule_open(&construction->schedule, parent, NULL, &signature);
}

struct bh_team bh_construction_open_among(struct bh_construction *construction,
                                          struct bh_comm *parent, struct bh_group *group, int tag)
{
    int *members;

    bh_assert(group->rank != MPI_UNDEFINED);
    propose(construction);
    bh_schedule_open_among(&construction->schedule, parent, group, tag);
    members = bh_arena_table(&construction->schedule.arena, (size_t)group->size * sizeof *members);
    for (int rank = 0; rank < group->size; rank++)
        members[rank] = bh_group_rank_of_index(parent->group, bh_group_index(group, rank));
    return (struct bh_team){.size = group->size,
                            .rank = group->rank,
                            .members = members,
                            .locality = bh_coll_locality_of(group, NULL)};
}

void bh_construction_agree(struct bh_construction *construction, const struct bh_team *team)
{
    bh_build_context_agreement(&construction->schedule, team, &construction->context);
}

int bh_construction_close(struct bh_construction *construction, struct bh_group *group,
                          struct bh_group *remote, struct bh_comm **made)
{
    int error = bh_schedule_close(&construction->schedule);

    if (error != MPI_SUCCESS)
        bh_trace(BH_LOG_COLL, "a constructor on %x fails with error %d",
                 construction->schedule.comm->context, error);
    *made = NULL;
    if (error == MPI_SUCCESS && group != NULL)
        *made = bh_comm_create(construction->context, group, remote, construction->schedule.comm);
    bh_context_proposal_close(&construction->proposal);
    return error;
}
