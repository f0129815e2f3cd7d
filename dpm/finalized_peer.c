/* Finalizing is no error by itself: what the process has sent is still to be received, and a
 * receive from it may yet be canceled. So only blocked calls count, which look for themselves now
 * and then.
 *
 * A process that waits in MPI_Finalize still makes progress. Asked, it says so behind all that it
 * has sent. One that has left cannot answer, and its last messages are given time to arrive. Either
 * counts from the next look on, when the call has seen all those messages and still waits. */
#include "dpm/finalized_peer.h"

#include "comm/ops/wait_state.h"
#include "comm/p2p/am.h"
#include "ft/agree/agree.h"
#include "ft/revoke/revoke.h"
#include "runtime/proc/job.h"
#include "runtime/proc/wakeup.h"
#include "runtime/transport/endpoint.h"
#include "runtime/util/hash.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <stdlib.h>

enum message {
    QUESTION,
    IS_RUNNING,
    IS_FINALIZING
};

/* For what is still in the network, when BULKHEAD_FAILURE_TIMEOUT is shorter or off. */
static const int64_t MIN_DRAIN_TIMEOUT = 3 * BH_SECOND;

/* A peer that a call has been blocked on. Times are 0 for never. */
struct awaited {
    struct bh_peer *peer;
    int64_t asked_at;      /* of the question that is unanswered */
    int64_t finalizing_at; /* of the latest one that found it in MPI_Finalize */
    int64_t finalized_at;  /* when it was first seen to have left */
    int64_t drained_at;
    int64_t known_at; /* when it was first known to be in MPI_Finalize, or past it */
    bool is_in_doubt;
    struct awaited *next_in_doubt;
    UT_hash_handle hh;
};

/* One look at a blocked call. What would move its operations is put off until the end. */
struct examination {
    int64_t since;
    struct awaited *in_doubt;
    uint64_t *agreements; /* their contexts */
    size_t agreement_count;
    const struct bh_comm *wildcard_comm; /* the latest, and its last_sender */
    struct bh_peer *wildcard_cause;
    /* Of the request at hand. */
    bool waits;
    struct bh_peer *cause; /* whose leaving keeps it from ever completing */
    uint64_t context;
};

static struct awaited *all_awaited;

static struct awaited *awaited_of(struct bh_peer *peer)
{
    struct awaited *awaited;

    HASH_FIND_PTR(all_awaited, &peer, awaited);
    if (awaited == NULL) {
        awaited = bh_alloc(sizeof *awaited);
        awaited->peer = peer;
        HASH_ADD_PTR(all_awaited, peer, awaited);
    }
    return awaited;
}

static void tell(struct bh_peer *peer, enum message message)
{
    bh_am_send(peer, BH_AM_FINALIZING, 0, message, "", 0);
}

static void on_message(struct bh_peer *from, uint64_t context BH_UNUSED, uint64_t message,
                       const void *bytes BH_UNUSED, size_t size BH_UNUSED)
{
    if (message == QUESTION) {
        tell(from, bh_job.phase == BH_JOB_FINALIZE ? IS_FINALIZING : IS_RUNNING);
        return;
    }

    struct awaited *awaited = awaited_of(from);

    if (message == IS_FINALIZING)
        awaited->finalizing_at = awaited->asked_at;
    if (message == IS_FINALIZING && awaited->known_at == 0)
        awaited->known_at = bh_now();
    awaited->asked_at = 0;
}

static bool is_of_other_job(const struct bh_peer *peer)
{
    return peer->index >= bh_job.size;
}

/* Takes in the last messages of a peer that has left. False if more may be on their way to a call
 * that has waited since `since`. */
static bool drain(struct awaited *awaited, int64_t since)
{
    struct bh_peer *peer = awaited->peer;

    if (awaited->finalized_at == 0)
        awaited->finalized_at = bh_now();
    if (awaited->known_at == 0)
        awaited->known_at = awaited->finalized_at;
    if (peer->endpoint != NULL && bh_endpoint_is_remote(peer->endpoint) &&
        bh_now() - BH_MAX(since, awaited->finalized_at) <
            BH_MAX(bh_settings.failure_timeout, MIN_DRAIN_TIMEOUT))
        return false;
    bh_transport_drain(peer);
    awaited->drained_at = bh_now();
    return true;
}

/* Whether the peer is known to do no more for the call. One in MPI_Finalize still serves what has
 * been matched. */
static bool has_left(struct examination *examination, struct bh_peer *peer, bool is_matched)
{
    if (peer == bh_self || peer->dead || !(is_of_other_job(peer) || bh_failure_count() > 0) ||
        (is_matched && !peer->finalized))
        return false;

    struct awaited *awaited = awaited_of(peer);

    if (BH_MAX(awaited->drained_at, is_matched ? 0 : awaited->finalizing_at) > examination->since)
        return true;
    if (!awaited->is_in_doubt) {
        awaited->is_in_doubt = true;
        awaited->next_in_doubt = examination->in_doubt;
        examination->in_doubt = awaited;
    }
    return false;
}

/* Returns one of the possible senders if all have left or failed. Each that has left lets two more
 * be asked, so a busy communicator costs one question and a deserted one few looks. */
static struct bh_peer *last_sender(struct examination *examination, const struct bh_comm *comm)
{
    struct bh_peer *last = NULL;
    int left = 0, open = 0;

    /* Another thread may send to its own rank. */
    if (bh_threaded && !bh_comm_is_inter(comm))
        return NULL;
    if (comm == examination->wildcard_comm)
        return examination->wildcard_cause;
    for (int rank = 0; rank < comm->remote->size && open <= left; rank++) {
        struct bh_peer *peer = bh_group_peer(comm->remote, rank);

        if (peer == bh_self || peer->failed)
            continue;
        if (has_left(examination, peer, false)) {
            last = peer;
            left++;
        } else {
            open++;
        }
    }
    examination->wildcard_comm = comm;
    return examination->wildcard_cause = open == 0 ? last : NULL;
}

static void add_agreement(struct examination *examination, uint64_t context)
{
    size_t count = examination->agreement_count++;

    if ((count & (count - 1)) == 0)
        examination->agreements =
            bh_realloc(examination->agreements, 2 * (count + 1) * sizeof context);
    examination->agreements[count] = context;
}

static void examine_dependency(const struct bh_dependency *dependency, void *context)
{
    struct examination *examination = context;
    const struct bh_comm *comm = bh_comm_find(dependency->context);
    struct bh_peer *cause = dependency->peer;

    examination->waits = true;
    if (dependency->round_kind == BH_ROUND_AGREEMENT || dependency->round_kind == BH_ROUND_UNIFORM)
        add_agreement(examination, dependency->context);
    if (comm == NULL || bh_comm_is_revoked(comm))
        return;
    if (cause == NULL && dependency->is_receive)
        cause = last_sender(examination, comm);
    else if (cause != NULL && !has_left(examination, cause, dependency->is_matched))
        cause = NULL;
    /* It may have done its part just before it left. */
    if (cause != NULL &&
        (dependency->as_of == 0 || dependency->as_of > awaited_of(cause)->known_at)) {
        examination->cause = cause;
        examination->context = dependency->context;
    }
}

/* Returns the communicator to revoke, if the call can never end. */
static struct bh_comm *judge(const struct bh_blocked_call *call, struct examination *examination)
{
    struct bh_peer *cause = NULL;
    bool has_hope = false;

    for (int i = -1; i < call->count; i++) {
        examination->waits = false;
        examination->cause = NULL;
        bh_wait_visit(i < 0 ? call->request : bh_request_from_handle(call->handles[i]),
                      examine_dependency, examination);
        has_hope |= examination->waits && examination->cause == NULL;
        if (examination->cause != NULL)
            cause = examination->cause;
    }
    if (cause == NULL || (has_hope && !call->needs_all))
        return NULL;
    bh_log("rank %d waits for %s, which has called MPI_Finalize; their communicator is revoked",
           bh_job.rank, bh_peer_name(cause).text);
    return bh_comm_find(examination->context);
}

static void resolve_doubts(const struct examination *examination)
{
    for (struct awaited *awaited = examination->in_doubt; awaited != NULL;
         awaited = awaited->next_in_doubt) {
        awaited->is_in_doubt = false;
        if (awaited->peer->finalized) {
            drain(awaited, examination->since);
        } else if (awaited->asked_at == 0) {
            awaited->asked_at = bh_now();
            tell(awaited->peer, QUESTION);
        }
    }
}

/* A process that waits in MPI_Finalize takes part in agreements by itself (ft/agree/absent.h). */
static void agree_without_finalized(const struct examination *examination)
{
    for (int i = bh_job.size; i < bh_peer_count() && examination->agreement_count > 0; i++) {
        struct bh_peer *peer = bh_peer_at(i);

        if (!peer->finalized || peer->dead || !drain(awaited_of(peer), examination->since))
            continue;
        for (size_t each = 0; each < examination->agreement_count; each++)
            bh_agree_without(examination->agreements[each], peer);
    }
}

static void examine(const struct bh_blocked_call *call)
{
    struct examination examination = {call->since};
    struct bh_comm *comm;

    if (bh_job.phase != BH_JOB_RUNNING ||
        (bh_failure_count() == 0 && bh_peer_count() == bh_job.size))
        return;
    comm = judge(call, &examination);
    if (comm != NULL)
        bh_revoke(comm);
    resolve_doubts(&examination);
    agree_without_finalized(&examination);
    free(examination.agreements);
    bh_wakeup(); /* the call may be over, and must not go back to sleep */
}

void bh_finalized_peers_init(void)
{
    bh_am_register(BH_AM_FINALIZING, on_message);
    bh_wait_set_examiner(examine);
}

void bh_finalized_peers_fini(void)
{
    struct awaited *awaited = all_awaited;

    HASH_CLEAR(hh, all_awaited);
    for (struct awaited *next; awaited != NULL; awaited = next) {
        next = awaited->hh.next;
        free(awaited);
    }
}
