#include "comm/p2p/coll_scope.h"

#include "comm/p2p/protocol.h"
#include "runtime/progress/progress.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

struct requester {
    struct bh_list link;
    struct bh_peer *peer;
};

static struct bh_match_table scopes;

void bh_coll_scopes_init(void)
{
    bh_match_table_init(&scopes);
}

void bh_coll_scopes_fini(void)
{
    bh_match_table_destroy(&scopes);
}

/* A participant whose failure the lock holder has processed, or NULL. */
static BH_INLINE const struct bh_peer *find_failed(struct bh_comm *comm, struct bh_group *subgroup)
{
    if (bh_likely(bh_comm_failed_count(comm) == 0))
        return NULL;
    for (int i = bh_failures_processed - 1; i >= 0; i--) {
        const struct bh_peer *peer = bh_failure_at(i)->peer;

        if (subgroup != NULL ? bh_group_rank_of(subgroup, peer) != MPI_UNDEFINED
                             : bh_comm_includes(comm, peer))
            return peer;
    }
    return NULL;
}

static BH_INLINE int begin(struct bh_coll_scope *collective, struct bh_comm *comm,
                           struct bh_group *subgroup, int tag)
{
    const struct bh_peer *failed;

    bh_progress_check();
    if (bh_unlikely(bh_comm_is_revoked(comm)))
        return bh_comm_explain(comm, MPIX_ERR_REVOKED, NULL);
    failed = find_failed(comm, subgroup);
    if (bh_unlikely(failed != NULL))
        return bh_comm_explain(comm, MPIX_ERR_PROC_FAILED, failed);
    collective->comm = comm;
    collective->subgroup = subgroup;
    collective->tag = tag;
    collective->ordered_on = NULL;
    bh_list_init(&collective->requesters);
    collective->is_in_table = false;
    bh_list_append(&comm->collectives, &collective->entry.link);
    return MPI_SUCCESS;
}

int bh_coll_scope_reserve(struct bh_comm *comm)
{
    return (int)(comm->collectives_begun++ & INT32_MAX);
}

int bh_coll_scope_begin_reserved(struct bh_coll_scope *collective, struct bh_comm *comm, int tag)
{
    return begin(collective, comm, NULL, tag);
}

int bh_coll_scope_begin(struct bh_coll_scope *collective, struct bh_comm *comm)
{
    return begin(collective, comm, NULL, bh_coll_scope_reserve(comm));
}

int bh_coll_scope_begin_among(struct bh_coll_scope *collective, struct bh_comm *comm,
                              struct bh_group *subgroup, int tag)
{
    /* The members are mixed in, so that what a failed attempt left behind cannot match a second
     * one, without the failed, under the same tag. Such tags are negative. */
    uint64_t hash = bh_hash(0, &tag, sizeof tag);

    for (int rank = 0; rank < subgroup->size; rank++)
        hash = bh_hash(hash, &(bh_peer_id){bh_peer_id_at(bh_group_index(subgroup, rank))},
                       sizeof(bh_peer_id));
    return begin(collective, comm, subgroup, -1 - (int)(hash & INT32_MAX));
}

static void reply(struct bh_peer *requester, uint64_t context, int tag)
{
    const struct bh_frame frame = {context, (uint32_t)tag, .kind = BH_FRAME_COLL_REPLY};

    bh_send_queue_send(requester, &frame, NULL);
}

void bh_coll_scope_end(struct bh_coll_scope *collective)
{
    struct bh_list *link;

    if (bh_unlikely(collective->is_in_table))
        bh_match_remove(&scopes, &collective->entry);
    else
        bh_list_remove(&collective->entry.link);
    while (bh_unlikely((link = bh_list_pop(&collective->requesters)) != NULL)) {
        struct requester *requester = bh_container_of(link, struct requester, link);

        reply(requester->peer, collective->comm->context, collective->tag);
        free(requester);
    }
}

void bh_coll_scope_send_query(struct bh_transfer *transfer)
{
    const struct bh_coll_scope *collective = transfer->collective;
    const struct bh_frame frame = {collective->comm->context, (uint32_t)collective->tag,
                                   sizeof(bh_peer_id), BH_FRAME_COLL_QUERY};
    const struct bh_peer *failed;

    if (transfer->queried || transfer->peer == bh_self)
        return;
    failed = find_failed(collective->comm, collective->subgroup);
    if (failed == NULL)
        return;
    bh_transfer_untrack(transfer); /* its key in the index changes */
    transfer->queried = true;
    bh_transfer_track(transfer);
    bh_trace(
        BH_LOG_COLL,
        "asks rank %d whether it is in collective %d of communicator %x, since rank %d has failed",
        transfer->peer->rank, collective->tag, frame.context, failed->rank);
    bh_send_queue_send(transfer->peer, &frame, &failed->id);
}

static struct bh_coll_scope *find_in_progress(uint64_t context, int tag)
{
    struct bh_comm *comm = bh_comm_find(context);
    struct bh_match_entry *entry;
    struct bh_list *link;

    while (comm != NULL && (link = bh_list_pop(&comm->collectives)) != NULL) {
        struct bh_coll_scope *collective = bh_container_of(link, struct bh_coll_scope, entry.link);

        collective->is_in_table = true;
        collective->entry.context = context;
        collective->entry.match_bits = (uint32_t)collective->tag;
        bh_match_add(&scopes, &collective->entry);
    }
    entry = bh_match_find(&scopes, context, (uint32_t)tag);
    return entry == NULL ? NULL : bh_container_of(entry, struct bh_coll_scope, entry);
}

void bh_coll_scope_on_query(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    int tag = bh_match_bits_tag(frame->match_bits);
    struct bh_coll_scope *collective = find_in_progress(frame->context, tag);
    struct requester *requester;
    bh_peer_id failed;

    /* Knowing of the failure is what makes "never will begin" true. */
    memcpy(&failed, payload, sizeof failed);
    bh_failure_declare(bh_peer_intern(failed), BH_DETECTED_INDIRECTLY);
    if (collective == NULL) {
        reply(from, frame->context, tag);
        return;
    }
    requester = bh_alloc(sizeof *requester);
    requester->peer = from;
    bh_list_append(&collective->requesters, &requester->link);
}
