/* Each edge of a tree carries one message each way. A yes goes up once the subtree is done, and
 * down from the root; a no goes at once over all edges that have not been used. */
#include "coll/nccl/vote.h"

#include "coll/algorithm/hierarchy.h"
#include "comm/ops/wait_state.h"

#include <sched.h>

enum {
    RADIX = 8, /* a node's GPUs in one level */
    SILENT = -2
};

/* Nothing wakes a rank when its kernel ends. After this long a millisecond's sleep costs little. */
static const int64_t STAYS_AWAKE = 50 * BH_MILLISECOND;

struct edge {
    int rank;
    int in, out;
};

struct vote {
    struct bh_request request; /* only describes the wait */
    struct bh_poller poller;
    struct bh_schedule *schedule;
    struct bh_nccl *nccl;
    enum bh_nccl_state state;
    struct edge *edges; /* to the children, and then to the parent */
    int children, count;
};

static bool poll_work(struct bh_poller *poller)
{
    struct vote *vote = bh_container_of(poller, struct vote, poller);

    if (vote->state != BH_NCCL_PENDING)
        return false;
    vote->state = bh_nccl_test(vote->nccl);
    /* NCCL's threads launch the kernel and feed the network, and may share this rank's core. */
    if (vote->state == BH_NCCL_PENDING)
        sched_yield();
    return vote->state != BH_NCCL_PENDING;
}

static bool subtree_is_done(const struct vote *vote)
{
    for (int i = 0; i < vote->children; i++)
        if (vote->edges[i].in == SILENT)
            return false;
    return vote->state == BH_NCCL_DONE;
}

/* Receives are posted on all edges, but only these hold the vote up. */
static void describe(const struct bh_request *request, struct bh_wait_description *description)
{
    const struct vote *vote = bh_container_of(request, struct vote, request);
    struct bh_dependency dependency = {request->comm->context};

    if (vote->state == BH_NCCL_PENDING) {
        bh_wait_describe(description, dependency);
        return;
    }
    dependency.tag = vote->schedule->scope.tag;
    dependency.is_receive = dependency.is_collective = true;
    for (int i = 0; i < (subtree_is_done(vote) ? vote->count : vote->children); i++) {
        dependency.peer = bh_comm_peer(request->comm, vote->edges[i].rank);
        if (vote->edges[i].in == SILENT)
            bh_wait_describe(description, dependency);
    }
}

static int result_so_far(const struct vote *vote)
{
    for (int i = 0; i < vote->count && vote->state != BH_NCCL_FAILED; i++)
        if (vote->edges[i].in >= 0)
            return vote->edges[i].in;
    return vote->state == BH_NCCL_FAILED ? vote->request.comm->rank : BH_VOTE_PASSED;
}

/* Returns whether all have been sent. */
static bool send_what_is_due(struct vote *vote, const struct bh_team *team)
{
    int result = result_so_far(vote);
    bool goes_up = result != BH_VOTE_PASSED || subtree_is_done(vote);
    bool goes_down = result != BH_VOTE_PASSED ||
                     (goes_up && (team->rank == 0 || vote->edges[vote->children].in != SILENT));

    for (int i = goes_down ? 0 : vote->children; goes_up && i < vote->count; i++) {
        struct edge *edge = &vote->edges[i];
        struct bh_buffer message = bh_buffer_of_bytes(&edge->out, sizeof edge->out);

        if (edge->out != SILENT)
            continue;
        edge->out = result;
        bh_step_send(vote->schedule, &message, team, edge->rank);
    }
    return goes_down;
}

static void add_edge(struct vote *vote, const struct bh_team *team, int rank)
{
    struct edge *edge = &vote->edges[vote->count++];
    struct bh_buffer message = bh_buffer_of_bytes(&edge->in, sizeof edge->in);

    *edge = (struct edge){rank, SILENT, SILENT};
    bh_step_receive(vote->schedule, &message, team, rank);
}

/* Work that a failed rank has a part in may never end. Once it has, the receives decide. */
static void check_members(const struct vote *vote)
{
    struct bh_comm *comm = vote->request.comm;

    if (bh_comm_is_revoked(comm))
        bh_schedule_fail(vote->schedule, MPIX_ERR_REVOKED);
    else if (vote->state == BH_NCCL_PENDING && bh_comm_failed_count(comm) > 0)
        bh_schedule_fail(vote->schedule, MPIX_ERR_PROC_FAILED);
}

int bh_vote(struct bh_schedule *schedule, struct bh_nccl *nccl)
{
    static const struct bh_request_ops ops = {.describe = describe};
    const struct bh_team team = {schedule->comm->size, schedule->comm->rank};
    struct vote vote = {.poller.poll = poll_work, .schedule = schedule, .nccl = nccl};
    struct bh_buffer on_host = bh_buffer_of_bytes(&vote, 1);
    struct bh_blocking_wait wait = {0};

    /* Not on the stack: after a failure the transfers last until the schedule ends. */
    vote.edges = bh_scratch_bytes(schedule, (RADIX + 1) * sizeof *vote.edges, &on_host).base;
    if (schedule->error != MPI_SUCCESS)
        return team.rank;
    vote.state = nccl != NULL ? bh_nccl_test(nccl) : BH_NCCL_FAILED;
    bh_request_init(&vote.request, &ops, schedule->comm);
    for (int64_t child = (int64_t)team.rank * RADIX + 1; child < team.size && vote.count < RADIX;)
        add_edge(&vote, &team, (int)child++);
    vote.children = vote.count;
    if (team.rank > 0)
        add_edge(&vote, &team, (team.rank - 1) / RADIX);
    bh_poller_add(&vote.poller);
    for (int64_t began = bh_now();;) {
        check_members(&vote);
        if (schedule->error != MPI_SUCCESS || send_what_is_due(&vote, &team))
            break;
        if (vote.state == BH_NCCL_PENDING && bh_now() - began < STAYS_AWAKE)
            wait.waiter = (struct bh_waiter){0};
        bh_blocking_wait_step(&wait, &vote.request);
    }
    bh_blocking_wait_end(&wait);
    bh_list_remove(&vote.poller.link);
    bh_step_wait_all(schedule);
    return schedule->error == MPI_SUCCESS ? result_so_far(&vote) : team.rank;
}
