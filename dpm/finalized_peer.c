/* Finalizing is no error by itself: what the process has sent is still to be received, and a
 * receive from it may yet be canceled. So only blocked calls count, and the service thread has the
 * lock holder look at them now and then.
 *
 * A process that waits in MPI_Finalize still makes progress. Asked, it says so behind all that it
 * has sent. One that has left cannot answer, and its last messages are given time to arrive. */
#include "dpm/finalized_peer.h"

#include "comm/ops/wait_state.h"
#include "comm/p2p/am.h"
#include "comm/p2p/protocol.h"
#include "comm/p2p/unexpected.h"
#include "ft/agree/agree.h"
#include "ft/revoke/revoke.h"
#include "runtime/control/service.h"
#include "runtime/proc/job.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/endpoint.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>

enum {
    MAX_BLOCKED_THREADS = 16
};

enum message {
    QUESTION,
    IS_RUNNING,
    IS_FINALIZING
};

static const struct timeval POLL_INTERVAL = {0, 100000};
/* For what is still in the network, when BULKHEAD_FAILURE_TIMEOUT is shorter or off. */
static const int64_t MIN_DRAIN_TIMEOUT = 3 * BH_SECOND;

/* A peer that a call has been blocked on. Times are 0 for never. */
struct awaited {
    const struct bh_peer *peer;
    int64_t asked_at;      /* of the question that is unanswered */
    int64_t finalizing_at; /* of the latest one that found it in MPI_Finalize */
    int64_t finalized_at;  /* when it was first seen to have left */
    UT_hash_handle hh;
};

static struct {
    struct event *timer; /* never freed: the failure log's listeners stay */
    atomic_bool is_watching;
    struct awaited *awaited;
} watch;

static struct awaited *awaited_of(const struct bh_peer *peer)
{
    struct awaited *awaited;

    HASH_FIND_PTR(watch.awaited, &peer, awaited);
    if (awaited == NULL) {
        awaited = bh_alloc(sizeof *awaited);
        awaited->peer = peer;
        HASH_ADD_PTR(watch.awaited, peer, awaited);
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
    awaited->asked_at = 0;
}

static bool is_of_other_job(const struct bh_peer *peer)
{
    return peer->index >= bh_job.size;
}

/* Whether a peer that has left has nothing on its way to a call that has waited since `since`. */
static bool is_drained(struct bh_peer *peer, int64_t since)
{
    struct awaited *awaited = awaited_of(peer);

    if (awaited->finalized_at == 0)
        awaited->finalized_at = bh_now();
    if (peer->endpoint != NULL && bh_endpoint_is_remote(peer->endpoint) &&
        bh_now() - BH_MAX(since, awaited->finalized_at) <
            BH_MAX(bh_settings.failure_timeout, MIN_DRAIN_TIMEOUT))
        return false;
    bh_transport_drain(peer);
    return true;
}

/* Whether the peer will do no more for such a call. If that is open, it is asked. */
static bool has_left(struct bh_peer *peer, int64_t since)
{
    if (peer == bh_self || peer->dead || !(is_of_other_job(peer) || bh_failure_count() > 0))
        return false;

    struct awaited *awaited = awaited_of(peer);

    if (awaited->finalizing_at > since)
        return true;
    if (peer->finalized)
        return is_drained(peer, since);
    if (awaited->asked_at == 0) {
        awaited->asked_at = bh_now();
        tell(peer, QUESTION);
    }
    return false;
}

/* Returns one of the possible senders if all have left or failed. Each that has left lets two more
 * be asked, so a busy communicator costs one question and a deserted one few polls. */
static struct bh_peer *last_sender(const struct bh_comm *comm, int64_t since)
{
    struct bh_peer *last = NULL;
    int left = 0, open = 0;

    /* Another thread may send to its own rank. */
    if (bh_threaded && !bh_comm_is_inter(comm))
        return NULL;
    for (int rank = 0; rank < comm->remote->size && open <= left; rank++) {
        struct bh_peer *peer = bh_group_peer(comm->remote, rank);

        if (peer == bh_self || peer->failed)
            continue;
        if (has_left(peer, since)) {
            last = peer;
            left++;
        } else {
            open++;
        }
    }
    return open == 0 ? last : NULL;
}

/* A process in MPI_Finalize still serves a rendezvous that has been matched. */
static bool is_unserved(const struct bh_transfer *transfer)
{
    return transfer->stage == BH_STAGE_POSTED || transfer->stage == BH_STAGE_RTS_SENT ||
           transfer->peer->finalized;
}

static bool still_waits(struct bh_comm *comm, const struct bh_dependency *dependency)
{
    if (dependency->is_probe) {
        int member = dependency->peer == NULL ? MPI_ANY_SOURCE
                                              : bh_group_rank_of(comm->remote, dependency->peer);

        return bh_unexpected_find(comm, member, dependency->tag, false) == NULL;
    }
    bh_list_for_each (link, &bh_transfers.in_progress) {
        const struct bh_transfer *transfer = bh_container_of(link, struct bh_transfer, pending);

        if (transfer->peer == dependency->peer && transfer->request.comm == comm &&
            (transfer->collective != NULL ? transfer->collective->tag : transfer->tag) ==
                dependency->tag &&
            is_unserved(transfer))
            return true;
    }
    return false;
}

/* The peer whose leaving keeps a message from ever being sent or received, or NULL. */
static const struct bh_peer *find_cause(const struct bh_dependency *dependency, int64_t since)
{
    struct bh_comm *comm = bh_comm_find(dependency->context);
    struct bh_peer *peer = dependency->peer;

    if (comm == NULL || bh_comm_is_revoked(comm) || (peer == NULL && !dependency->is_receive))
        return NULL;
    if (peer == NULL)
        peer = last_sender(comm, since);
    else if (!has_left(peer, since))
        peer = NULL;
    /* Draining may have ended the communicator's last operation. */
    comm = bh_comm_find(dependency->context);
    return peer != NULL && comm != NULL && still_waits(comm, dependency) ? peer : NULL;
}

/* A process that waits in MPI_Finalize takes part in agreements by itself (ft/agree/absent.h). */
static void agree_without_finalized(uint64_t context, int64_t since)
{
    for (int i = bh_job.size; i < bh_peer_count(); i++) {
        struct bh_peer *peer = bh_peer_at(i);

        if (peer->finalized && !peer->dead && is_drained(peer, since))
            bh_agree_without(context, peer);
    }
}

static void examine(const struct bh_wait_state *state)
{
    const struct bh_peer *cause = NULL;
    uint64_t context = 0;
    int hopeless = 0;

    for (int i = 0; i < BH_MIN(state->count, BH_WAIT_STATE_MAX_DEPENDENCIES); i++) {
        const struct bh_dependency *dependency = &state->dependencies[i];
        const struct bh_peer *found = NULL;

        if (dependency->round_kind != BH_ROUND_NONE)
            agree_without_finalized(dependency->context, state->since);
        else
            found = find_cause(dependency, state->since);
        if (found != NULL) {
            cause = found;
            context = dependency->context;
            hopeless++;
        }
    }

    struct bh_comm *comm = cause != NULL ? bh_comm_find(context) : NULL;

    if (comm == NULL || !(state->needs_all || hopeless == state->count))
        return;
    bh_log("rank %d waits for %s, which has called MPI_Finalize; their communicator is revoked",
           bh_job.rank, bh_peer_name(cause).text);
    bh_revoke(comm);
}

static void examine_blocked_calls(const void *unused BH_UNUSED, size_t size BH_UNUSED)
{
    struct bh_wait_state blocked[MAX_BLOCKED_THREADS];
    int count = bh_wait_states_read(blocked, MAX_BLOCKED_THREADS);

    bh_assert_locked();
    for (int i = 0; i < count && bh_job.phase == BH_JOB_RUNNING; i++)
        examine(&blocked[i]);
}

static void on_timer(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    if (bh_wait_states_read(&(struct bh_wait_state){0}, 1) > 0)
        bh_progress_post(examine_blocked_calls, NULL, 0);
}

void bh_finalized_peers_watch(void)
{
    if (!atomic_exchange(&watch.is_watching, true) && event_add(watch.timer, &POLL_INTERVAL) != 0)
        bh_die("cannot start a timer: %s", bh_explain_errno(ENOMEM));
}

void bh_finalized_peers_init(void)
{
    watch.timer = event_new(bh_service_base(), -1, EV_PERSIST, on_timer, NULL);
    if (watch.timer == NULL)
        bh_die("cannot start a timer: %s", bh_explain_errno(ENOMEM));
    bh_am_register(BH_AM_FINALIZING, on_message);
    bh_failure_listen(bh_finalized_peers_watch);
    if (bh_failure_count() > 0)
        bh_finalized_peers_watch();
}

void bh_finalized_peers_fini(void)
{
    struct awaited *awaited = watch.awaited;

    HASH_CLEAR(hh, watch.awaited);
    for (struct awaited *next; awaited != NULL; awaited = next) {
        next = awaited->hh.next;
        free(awaited);
    }
}
