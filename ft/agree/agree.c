#include "ft/agree/agree.h"

#include "comm/communicator/context_id.h"
#include "comm/ops/wait_state.h"
#include "ft/agree/absent.h"
#include "ft/agree/driver.h"
#include "ft/agree/uniform.h"
#include "ft/event_log.h"
#include "runtime/util/log.h"

#include <stdlib.h>

struct agreement {
    struct bh_request request;
    struct bh_agree_request agree;
    int *flag;
    MPI_Group *failed;
    MPI_Comm *shrunk;
    struct bh_context_proposal proposal;
};

static void destroy(struct bh_request *request)
{
    bh_comm_release(request->comm);
    free(bh_container_of(request, struct agreement, request));
}

static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    bh_wait_describe(
        description,
        (struct bh_dependency){
            request->comm->context, .round_kind = BH_ROUND_AGREEMENT,
            .round = bh_container_of(request, struct agreement, request)->agree.number});
}

static const struct bh_request_ops agreement_ops = {.destroy = destroy, .describe = describe};

static struct agreement *create(struct bh_comm *comm)
{
    struct agreement *agreement = bh_alloc(sizeof *agreement);

    bh_assert_locked();
    /* The vote should name every failure that this process could know of. */
    bh_progress_check();
    bh_comm_retain(comm);
    bh_request_init(&agreement->request, &agreement_ops, comm);
    bh_agree_request_reserve(&agreement->agree, comm, BH_SERIES_APPLICATION);
    return agreement;
}

static struct bh_peer *listed(const struct bh_agree_request *agree, const struct bh_vote *decision,
                              uint32_t index)
{
    return bh_agree_context_peer(agree->context, bh_vote_failed_member(decision, index));
}

/* Exposes an erroneous application, in which not all members have made the same call. */
static int check_calls(const struct bh_agree_request *agree, const struct bh_vote *decision)
{
    bool has_finalized = decision->marks & BH_MARK_FINALIZE;

    for (uint32_t i = 0; i < decision->failure_count; i++)
        has_finalized |= !listed(agree, decision, i)->dead;
    if (has_finalized)
        return bh_error(MPI_ERR_OTHER, "a member of the communicator has called MPI_Finalize");
    if ((decision->marks & (decision->marks - 1)) == 0)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_OTHER,
                    "some ranks called %s where others called %s; all must make these calls "
                    "on a communicator in the same order",
                    decision->marks & BH_MARK_AGREE ? "agree" : "agree_failed",
                    decision->marks & BH_MARK_SHRINK ? "shrink" : "agree_failed");
}

static void complete_agree(struct bh_agree_request *agree, const struct bh_vote *decision)
{
    struct agreement *agreement = bh_container_of(agree, struct agreement, agree);
    struct bh_comm *comm = agreement->request.comm;
    int side = bh_agree_context_local_side(agree->context) ^ bh_comm_is_inter(comm);
    int error = check_calls(agree, decision);

    *agreement->flag = (int)decision->flags[side];
    for (uint32_t i = 0; i < decision->failure_count && error == MPI_SUCCESS; i++) {
        if (!bh_vote_is_acknowledged(decision, i))
            error = bh_comm_explain(comm, MPIX_ERR_PROC_FAILED, listed(agree, decision, i));
    }
    bh_request_complete(&agreement->request, error);
}

struct bh_request *bh_agree_begin(struct bh_comm *comm, int *flag)
{
    struct agreement *agreement = create(comm);
    struct bh_vote vote = BH_VOTE_BLANK(BH_VOTE_UP);
    struct bh_group *acknowledged =
        comm->acknowledged > 0 ? bh_comm_failed_group(comm, comm->acknowledged) : NULL;

    agreement->flag = flag;
    agreement->agree.complete = complete_agree;
    vote.marks = BH_MARK_AGREE;
    vote.flags[bh_agree_context_local_side(agreement->agree.context)] = (uint32_t)*flag;
    bh_agree_request_contribute(&agreement->agree, &vote, acknowledged);
    if (acknowledged != NULL)
        bh_group_release(acknowledged);
    return &agreement->request;
}

static void complete_agree_failed(struct bh_agree_request *agree, const struct bh_vote *decision)
{
    struct agreement *agreement = bh_container_of(agree, struct agreement, agree);
    int error = check_calls(agree, decision);
    uint32_t count = error == MPI_SUCCESS ? decision->failure_count : 0;
    struct bh_peer **peers = bh_alloc(count * sizeof(struct bh_peer *));

    for (uint32_t i = 0; i < count; i++) {
        peers[i] = listed(agree, decision, i);
        bh_failure_mark_handled(peers[i]);
    }
    *agreement->failed = bh_group_to_handle(bh_group_create(peers, (int)count));
    free(peers);
    bh_request_complete(&agreement->request, error);
}

struct bh_request *bh_agree_failed_begin(struct bh_comm *comm, MPI_Group *failed)
{
    struct agreement *agreement = create(comm);
    struct bh_vote vote = BH_VOTE_BLANK(BH_VOTE_UP);

    agreement->failed = failed;
    agreement->agree.complete = complete_agree_failed;
    vote.marks = BH_MARK_AGREE_FAILED;
    bh_agree_request_contribute(&agreement->agree, &vote, NULL);
    return &agreement->request;
}

/* Those of `group` that the decision does not list, or NULL if that is none. `first` is the member
 * that its rank 0 is. */
static struct bh_group *survivors_of(struct bh_group *group, int first,
                                     const struct bh_vote *decision)
{
    if (decision->failure_count == 0)
        return bh_group_retain(group);

    int *ranks = bh_alloc(decision->failure_count * sizeof *ranks);
    int count = 0;

    for (uint32_t i = 0; i < decision->failure_count; i++) {
        int rank = bh_vote_failed_member(decision, i) - first;

        if (rank >= 0 && rank < group->size) {
            bh_failure_mark_handled(bh_group_peer(group, rank));
            ranks[count++] = rank;
        }
    }

    struct bh_group *survivors = count < group->size ? bh_group_without(group, ranks, count) : NULL;

    free(ranks);
    return survivors;
}

static void record_shrink(const struct bh_comm *parent, struct bh_comm *child)
{
    struct bh_ft_log_entry entry = {BH_FT_LOG_SHRINK,
                                    .context = parent->context,
                                    .new_context = child->context,
                                    .size = bh_comm_local_member(parent, parent->size),
                                    .new_size = bh_comm_local_member(child, child->size),
                                    .new_rank = child->rank};

    bh_comm_registry_lock();
    child->shrinks = parent->shrinks;
    child->shrinks.latest[child->shrinks.count++ % BH_SHRINK_HISTORY] =
        (struct bh_shrink_record){parent->context, (uint64_t)entry.size};
    bh_comm_registry_unlock();
    memcpy(entry.name, parent->properties.name, sizeof entry.name);
    bh_ft_log_append(&entry);
}

static MPI_Comm build_shrunk(struct bh_comm *comm, int local_side, const struct bh_vote *decision)
{
    bool is_inter = bh_comm_is_inter(comm);
    struct bh_group *local = survivors_of(comm->group, local_side * comm->remote->size, decision);
    struct bh_group *remote =
        is_inter ? survivors_of(comm->remote, !local_side * comm->size, decision) : NULL;
    MPI_Comm handle = MPI_COMM_NULL;

    /* As with a split, there is no intercommunicator without a remote group. */
    if (!is_inter || remote != NULL) {
        struct bh_comm *shrunk = bh_comm_create(decision->proposal, local, remote, comm);

        record_shrink(comm, shrunk);
        handle = shrunk->object.handle;
    }
    bh_group_release(local);
    if (remote != NULL)
        bh_group_release(remote);
    return handle;
}

static void complete_shrink(struct bh_agree_request *agree, const struct bh_vote *decision)
{
    struct agreement *agreement = bh_container_of(agree, struct agreement, agree);
    int error = check_calls(agree, decision);

    *agreement->shrunk = MPI_COMM_NULL;
    if (error == MPI_SUCCESS)
        *agreement->shrunk = build_shrunk(agreement->request.comm,
                                          bh_agree_context_local_side(agree->context), decision);
    bh_context_proposal_close(&agreement->proposal);
    bh_request_complete(&agreement->request, error);
}

struct bh_request *bh_shrink_begin(struct bh_comm *comm, MPI_Comm *shrunk)
{
    struct agreement *agreement = create(comm);
    struct bh_vote vote = BH_VOTE_BLANK(BH_VOTE_UP);

    agreement->shrunk = shrunk;
    agreement->agree.complete = complete_shrink;
    bh_context_proposal_open(&agreement->proposal);
    vote.marks = BH_MARK_SHRINK;
    vote.proposal = agreement->proposal.context;
    bh_agree_request_contribute(&agreement->agree, &vote, NULL);
    return &agreement->request;
}

void bh_agree_without(uint64_t context, const struct bh_peer *finalized)
{
    bh_assert_locked();
    bh_agree_contexts_drop(context, finalized);
}

uint64_t bh_agree_count(uint64_t context)
{
    return bh_agree_context_round_count(context, BH_SERIES_APPLICATION);
}

uint64_t bh_uniform_count(uint64_t context)
{
    return bh_agree_context_round_count(context, BH_SERIES_UNIFORM);
}

int bh_acknowledge(struct bh_comm *comm, int count)
{
    bh_assert_locked();
    count = BH_MIN(count, bh_comm_failed_count(comm));
    if (count > comm->acknowledged) {
        comm->acknowledged = count;
        bh_comm_mark_handled(comm, count);
    }
    return comm->acknowledged;
}

/* The policy contributes to one more round, which must precede the closing round. */
static void on_destroyed(struct bh_comm *comm)
{
    bh_uniform_destroy(comm);
    bh_agree_contexts_close(comm);
}

void bh_agree_init(void)
{
    static const struct bh_comm_observer observer = {.destroyed = on_destroyed};

    bh_agree_contexts_init();
    bh_uniform_init();
    bh_comm_observe(&observer);
}

void bh_agree_finalize_barrier(void)
{
    bh_absent_votes_begin();
    bh_agree_contexts_barrier();
    bh_absent_votes_end();
    bh_uniform_fini();
}

void bh_agree_fini(void)
{
    bh_agree_contexts_fini();
}
