/* A uniform collective is followed by an agreement on its outcome.
 *
 * After a revoke some members never enter a collective that others are in. So a member that sees
 * the revoke, or frees the communicator, closes the series: it votes at once in its next round, and
 * rejects that one and all later ones. All members take part in the lowest such round, and learn
 * from its decision that the later ones will never be decided. */
#include "ft/agree/uniform.h"

#include "ft/agree/driver.h"
#include "ft/revoke/revoke.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <stdlib.h>
#include <string.h>

enum range {
    RANGE_OPERATION,
    RANGE_GROUP,
    RANGE_UNIVERSE
};

enum uniformity {
    UNIFORM_LOCAL,
    UNIFORM_CONSTRUCTORS,
    UNIFORM_COLLECTIVES
};

struct hint {
    const char *key, *advice;
    struct {
        const char *name;
        int value;
    } choices[4];
};

static const struct hint range_hint = {"mpi_error_range",
                                       "operation, group or universe",
                                       {{"operation", RANGE_OPERATION},
                                        {"group", RANGE_GROUP},
                                        {"universe", RANGE_UNIVERSE},
                                        {"global", RANGE_UNIVERSE}}};

static const struct hint uniformity_hint = {"mpi_error_uniform",
                                            "local, coll or create",
                                            {{"local", UNIFORM_LOCAL},
                                             {"coll", UNIFORM_COLLECTIVES},
                                             {"create", UNIFORM_CONSTRUCTORS},
                                             {"construct", UNIFORM_CONSTRUCTORS}}};

/* The marks of a vote. */
enum {
    MARK_OTHER_ERROR = 1,
    MARK_PROC_FAILED = 2,
    MARK_REVOKED = 4,
    MARK_CLOSED = 8
};

#define STILL_OPEN UINT64_MAX

struct policy {
    struct bh_list link;
    struct bh_comm *comm;
    enum range range;
    enum uniformity uniformity;
    struct bh_task revoke;
    bool has_outcomes;      /* `uniformity` has been other than local */
    uint64_t closed_at;     /* the first round that is rejected */
    struct bh_list waiting; /* requests that have contributed */
};

struct bh_uniform_request {
    struct bh_list link;
    struct bh_agree_request agree;
    struct policy *policy;
    int error; /* the operation's own */
    struct bh_request *outcome;
};

static struct {
    struct bh_list policies;
} state;

static void deliver(struct bh_uniform_request *uniform, int error)
{
    struct bh_request *outcome = uniform->outcome;

    bh_agree_request_cancel(&uniform->agree);
    bh_list_remove(&uniform->link);
    /* A REVOKED error promises that the communicator is revoked here. */
    if (error == MPIX_ERR_REVOKED && !bh_comm_is_revoked(uniform->policy->comm))
        bh_revoke(uniform->policy->comm);
    free(uniform);
    bh_request_complete(outcome, error);
}

static void reject_from(struct policy *policy, uint64_t number)
{
    struct bh_comm *comm = policy->comm;

    policy->closed_at = BH_MIN(policy->closed_at, number);
    /* Completing a request may release the last other reference, and with it the policy. */
    bh_comm_retain(comm);
    bh_list_for_each_safe (link, &policy->waiting) {
        struct bh_uniform_request *uniform = bh_container_of(link, struct bh_uniform_request, link);

        if (uniform->agree.number >= policy->closed_at)
            deliver(uniform, MPIX_ERR_REVOKED);
    }
    bh_comm_release(comm);
}

static int error_of(const struct bh_uniform_request *uniform, const struct bh_vote *decision)
{
    if (decision->marks & MARK_REVOKED)
        return MPIX_ERR_REVOKED;
    if ((decision->marks & MARK_PROC_FAILED) || decision->failure_count > 0)
        return MPIX_ERR_PROC_FAILED;
    if (uniform->error != MPI_SUCCESS || decision->marks == 0)
        return uniform->error;
    return bh_error(MPI_ERR_OTHER, "it failed at another rank, and mpi_error_uniform is set");
}

static void complete(struct bh_agree_request *agree, const struct bh_vote *decision)
{
    struct bh_uniform_request *uniform = bh_container_of(agree, struct bh_uniform_request, agree);

    if (decision->marks & MARK_CLOSED)
        reject_from(uniform->policy, agree->number);
    else
        deliver(uniform, error_of(uniform, decision));
}

struct bh_uniform_request *bh_uniform_reserve(struct bh_comm *comm, bool is_constructor)
{
    struct policy *policy = comm->layers[BH_LAYER_UNIFORM];

    bh_assert_locked();
    if (policy->uniformity < (is_constructor ? UNIFORM_CONSTRUCTORS : UNIFORM_COLLECTIVES))
        return NULL;

    struct bh_uniform_request *uniform = bh_alloc(sizeof *uniform);

    uniform->policy = policy;
    uniform->agree.complete = complete;
    bh_list_init(&uniform->link);
    bh_agree_request_reserve(&uniform->agree, comm, BH_SERIES_UNIFORM);
    return uniform;
}

static uint16_t mark_of(int error)
{
    switch (error) {
    case MPI_SUCCESS:
        return 0;
    case MPIX_ERR_PROC_FAILED:
        return MARK_PROC_FAILED;
    case MPIX_ERR_REVOKED:
        return MARK_REVOKED;
    default:
        return MARK_OTHER_ERROR;
    }
}

void bh_uniform_decide(struct bh_uniform_request *uniform, int error, struct bh_request *outcome)
{
    struct bh_vote vote = BH_VOTE_BLANK(BH_VOTE_UP);

    bh_assert_locked();
    bh_assert(uniform->outcome == NULL);
    uniform->error = error;
    uniform->outcome = outcome;
    if (uniform->agree.number >= uniform->policy->closed_at) {
        deliver(uniform, MPIX_ERR_REVOKED);
        return;
    }
    vote.marks = mark_of(error);
    bh_list_append(&uniform->policy->waiting, &uniform->link);
    bh_agree_request_contribute(&uniform->agree, &vote, NULL);
}

bool bh_uniform_pending_round(const struct bh_comm *comm, uint64_t *round)
{
    const struct policy *policy = comm->layers[BH_LAYER_UNIFORM];

    if (policy == NULL || bh_list_is_empty(&policy->waiting))
        return false;
    *round = bh_container_of(policy->waiting.next, struct bh_uniform_request, link)->agree.number;
    return true;
}

static void close_series(struct policy *policy)
{
    struct bh_vote vote = BH_VOTE_BLANK(BH_VOTE_UP);
    struct bh_agree_request agree;

    if (!policy->has_outcomes || policy->closed_at != STILL_OPEN)
        return;
    vote.marks = MARK_CLOSED;
    bh_agree_request_reserve(&agree, policy->comm, BH_SERIES_UNIFORM);
    policy->closed_at = agree.number;
    bh_trace(BH_LOG_AGREE, "context %x: uniform outcomes end at round %d", policy->comm->context,
             agree.number);
    bh_agree_request_contribute(&agree, &vote, NULL);
    bh_agree_request_cancel(&agree);
}

static void on_revoked(struct bh_comm *comm)
{
    if (comm->layers[BH_LAYER_UNIFORM] != NULL)
        close_series(comm->layers[BH_LAYER_UNIFORM]);
}

static void revoke_now(struct bh_task *task)
{
    struct bh_comm *comm = bh_container_of(task, struct policy, revoke)->comm;

    if (!bh_comm_is_revoked(comm))
        bh_revoke(comm);
}

/* For failures whose task has not run yet, or that came before the hint. */
static void revoke_if_failed(struct bh_comm *comm)
{
    struct policy *policy = comm->layers[BH_LAYER_UNIFORM];

    if (policy != NULL && policy->range != RANGE_OPERATION && bh_comm_failed_count(comm) > 0)
        revoke_now(&policy->revoke);
}

static bool is_in_range(const struct policy *policy, const struct bh_peer *failed)
{
    return policy->range == RANGE_UNIVERSE ||
           (policy->range == RANGE_GROUP && bh_comm_includes(policy->comm, failed));
}

static void on_failure(struct bh_peer *peer)
{
    bh_list_for_each (link, &state.policies) {
        struct policy *policy = bh_container_of(link, struct policy, link);

        if (is_in_range(policy, peer))
            bh_task_defer(&policy->revoke);
    }
}

/* An unknown value leaves the setting as it is: a hint cannot raise an error. */
static int read_hint(const struct bh_comm *comm, const struct hint *hint, int current)
{
    const char *text = bh_comm_hint(comm, hint->key);

    if (text == NULL)
        return current;
    for (size_t i = 0; i < BH_COUNT_OF(hint->choices); i++) {
        if (strcmp(text, hint->choices[i].name) == 0)
            return hint->choices[i].value;
    }
    if (comm->rank == 0)
        bh_log("the hint %s=%s is ignored; try %s", hint->key, text, hint->advice);
    return current;
}

static struct policy *create_policy(struct bh_comm *comm)
{
    struct policy *policy = bh_alloc(sizeof *policy);

    policy->comm = comm;
    policy->closed_at = STILL_OPEN;
    policy->revoke.run = revoke_now;
    bh_list_init(&policy->revoke.link);
    bh_list_init(&policy->waiting);
    bh_list_append(&state.policies, &policy->link);
    comm->layers[BH_LAYER_UNIFORM] = policy;
    return policy;
}

static void on_hints_changed(struct bh_comm *comm)
{
    struct policy *policy = comm->layers[BH_LAYER_UNIFORM];

    if (bh_comm_hint(comm, range_hint.key) == NULL &&
        bh_comm_hint(comm, uniformity_hint.key) == NULL)
        return;
    if (policy == NULL)
        policy = create_policy(comm);
    policy->range = read_hint(comm, &range_hint, policy->range);
    policy->uniformity = read_hint(comm, &uniformity_hint, policy->uniformity);
    policy->has_outcomes |= policy->uniformity != UNIFORM_LOCAL;
    if (bh_comm_is_revoked(comm))
        close_series(policy);
    revoke_if_failed(comm);
}

static void drop(struct policy *policy)
{
    policy->comm->layers[BH_LAYER_UNIFORM] = NULL;
    bh_list_remove(&policy->link);
    bh_list_remove(&policy->revoke.link);
    free(policy);
}

void bh_uniform_destroy(struct bh_comm *comm)
{
    struct policy *policy = comm->layers[BH_LAYER_UNIFORM];

    if (policy != NULL) {
        close_series(policy);
        drop(policy);
    }
}

void bh_uniform_init(void)
{
    static const struct bh_comm_observer observer = {.created = on_hints_changed,
                                                     .hints_changed = on_hints_changed,
                                                     .revoked = on_revoked,
                                                     .failure_raised = revoke_if_failed};

    bh_list_init(&state.policies);
    bh_comm_observe(&observer);
    bh_failure_on_processed(on_failure);
}

void bh_uniform_fini(void)
{
    bh_list_for_each_safe (link, &state.policies)
        drop(bh_container_of(link, struct policy, link));
}
