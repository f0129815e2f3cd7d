#include "comm/p2p/unexpected.h"

#include "comm/communicator/context_id.h"
#include "comm/p2p/protocol.h"

#include <stdlib.h>

enum {
    /* Messages that a wildcard looks at in order, before it uses the index. */
    SHORT_SEARCH = 16,
    /* In the index, in place of match bits. It equals neither a pattern nor a peer's index. */
    EARLY = INT32_MAX
};

static struct {
    struct bh_match_table table; /* by envelope */
    /* By each wildcard pattern, and an RTS by its id. A communicator's messages enter it only when
     * a search gets long; those that have come first in its list. Early ones enter at once. */
    struct bh_match_table index;
    struct bh_list early;                   /* for communicators that are not built yet */
    size_t early_arrivals, early_survivors; /* since, and of, the last look for stale ones */
} unexpected;

static struct bh_message *message_at(struct bh_list *arrival)
{
    return bh_container_of(arrival, struct bh_message, arrival);
}

static void destroy(struct bh_message *message)
{
    if (message->is_rts) {
        if (message->peer->newest_rts.message == message)
            message->peer->newest_rts.message = NULL;
        free(message->unsolicited);
    }
    free(message);
}

void bh_unexpected_init(void)
{
    bh_list_init(&unexpected.early);
    unexpected.early_arrivals = unexpected.early_survivors = 0;
    bh_match_table_init(&unexpected.table);
    bh_match_table_init(&unexpected.index);
}

void bh_unexpected_fini(void)
{
    struct bh_list *link;

    while ((link = bh_list_pop(&unexpected.early)) != NULL) {
        bh_message_claim(message_at(link));
        destroy(message_at(link));
    }
    bh_match_table_destroy(&unexpected.index);
    bh_match_table_destroy(&unexpected.table);
}

static void add_key(struct bh_message *message, uint64_t context, uint64_t match_bits)
{
    bh_match_keys_add(&unexpected.index, &message->index, message, context, match_bits);
}

static void add_to_index(struct bh_message *message)
{
    uint64_t context = message->entry.context, match_bits = message->entry.match_bits;

    if (message->is_rts)
        add_key(message, message->rts.id, (uint32_t)message->peer->index);
    if (message->comm == NULL || bh_match_bits_is_collective(match_bits)) {
        add_key(message, context, message->comm == NULL ? EARLY : match_bits);
        return;
    }
    add_key(message, context, bh_match_bits(MPI_ANY_SOURCE, false, bh_match_bits_tag(match_bits)));
    add_key(message, context, bh_match_bits(bh_match_bits_member(match_bits), false, MPI_ANY_TAG));
    add_key(message, context, bh_match_bits(MPI_ANY_SOURCE, false, MPI_ANY_TAG));
}

static void complete_index(struct bh_comm *comm)
{
    struct bh_list *link = comm->unexpected.previous;

    while (link != &comm->unexpected && message_at(link)->index == NULL)
        link = link->previous;
    while ((link = link->next) != &comm->unexpected)
        add_to_index(message_at(link));
}

static struct bh_message *find_in_index(uint64_t context, uint64_t match_bits)
{
    struct bh_match_entry *entry = bh_match_find(&unexpected.index, context, match_bits);

    return entry == NULL ? NULL : bh_match_key_owner(&entry->link);
}

static void enter(struct bh_message *message, struct bh_comm *comm)
{
    message->comm = comm;
    bh_match_add(&unexpected.table, &message->entry);
    bh_list_append(&comm->unexpected, &message->arrival);
}

void bh_unexpected_add(struct bh_peer *from, const struct bh_frame *frame, const void *payload)
{
    struct bh_comm *comm = bh_comm_find(frame->context);
    bool is_rts = frame->kind == BH_FRAME_RTS;
    struct bh_rts rts = {frame->size, from->eager_received};
    size_t skipped = is_rts ? sizeof rts : 0;
    struct bh_message *message;

    if (comm != NULL ? bh_comm_is_revoked(comm) : !bh_context_may_come(frame->context)) {
        if (is_rts)
            from->newest_rts = (struct bh_newest_rts){0};
        else
            bh_credit_consumed(from, frame->size);
        return;
    }
    message = bh_realloc(NULL, sizeof *message + frame->size - skipped);
    if (is_rts) {
        memcpy(&rts, payload, sizeof rts);
        message->unsolicited = NULL;
        message->unsolicited_size = 0;
        from->newest_rts = (struct bh_newest_rts){message};
    }
    bh_copy_bytes(message->data, (const char *)payload + skipped, frame->size - skipped);
    bh_object_init(&message->object, BH_OBJECT_MESSAGE);
    message->is_rts = is_rts;
    message->comm = NULL;
    message->peer = from;
    message->rts = rts;
    message->entry.context = frame->context;
    message->entry.match_bits = frame->match_bits;
    message->index = NULL;
    if (comm != NULL) {
        enter(message, comm);
        return;
    }
    bh_list_append(&unexpected.early, &message->arrival);
    unexpected.early_arrivals++;
    add_to_index(message);
}

static bool is_acknowledged(const struct bh_comm *comm, const struct bh_peer *peer)
{
    for (int i = 0, left = comm->acknowledged; left > 0; i++) {
        if (bh_failure_at(i)->peer == peer)
            return true;
        left -= bh_comm_includes(comm, bh_failure_at(i)->peer);
    }
    return false;
}

static struct bh_message *oldest_with(const struct bh_comm *comm, uint64_t match_bits)
{
    struct bh_match_entry *entry = bh_match_find(&unexpected.table, comm->context, match_bits);

    return entry == NULL ? NULL : bh_container_of(entry, struct bh_message, entry);
}

/* A lost message stays, so that a call which names its sender gets the error. After the
 * acknowledgement MPI_ANY_SOURCE passes over it, and over those behind it with the same envelope,
 * which a receive that follows a probe could not get. */
static bool is_passed_over(const struct bh_message *message)
{
    return bh_unlikely(message->peer->failed) &&
           bh_message_is_lost(oldest_with(message->comm, message->entry.match_bits)) &&
           is_acknowledged(message->comm, message->peer);
}

static struct bh_message *search_index(struct bh_comm *comm, int member, int tag)
{
    uint64_t pattern = bh_match_bits(member, false, tag);

    complete_index(comm);
    bh_list_for_each_safe (link, bh_match_chain(&unexpected.index, comm->context, pattern)) {
        struct bh_message *message = bh_match_key_owner(link);

        if (!bh_match_entry_is(link, comm->context, pattern))
            continue;
        if (member != MPI_ANY_SOURCE || !is_passed_over(message))
            return message;
        /* A lost one will be passed over for good. */
        if (bh_message_is_lost(message))
            bh_list_remove(link);
    }
    return NULL;
}

struct bh_message *bh_unexpected_search(struct bh_comm *comm, int member, int tag,
                                        bool is_collective)
{
    int passed = 0;

    if (is_collective || (member != MPI_ANY_SOURCE && tag != MPI_ANY_TAG))
        return oldest_with(comm, bh_match_bits(member, is_collective, tag));
    bh_list_for_each (link, &comm->unexpected) {
        uint64_t match_bits = message_at(link)->entry.match_bits;

        if (!bh_match_bits_is_collective(match_bits) &&
            (tag == MPI_ANY_TAG || tag == bh_match_bits_tag(match_bits)) &&
            (member == MPI_ANY_SOURCE ? !is_passed_over(message_at(link))
                                      : member == bh_match_bits_member(match_bits)))
            return message_at(link);
        if (message_at(link)->index != NULL || ++passed == SHORT_SEARCH)
            return search_index(comm, member, tag);
    }
    return NULL;
}

void bh_message_claim(struct bh_message *message)
{
    if (message->comm != NULL)
        bh_match_remove(&unexpected.table, &message->entry);
    if (bh_unlikely(message->index != NULL))
        bh_match_keys_remove(&unexpected.index, &message->index);
    bh_list_remove(&message->arrival);
}

void bh_message_free(struct bh_message *message)
{
    if (!message->is_rts)
        bh_credit_consumed(message->peer, message->rts.size);
    bh_handle_retire(&message->object);
    destroy(message);
}

void bh_message_drop(struct bh_message *message)
{
    bh_message_claim(message);
    bh_message_free(message);
}

/* Credits bound the length of this search. Returns whether the message was there. */
static bool drop_eager(struct bh_list *messages, const struct bh_peer *from, const void *payload)
{
    uint64_t number;

    memcpy(&number, payload, sizeof number);
    bh_list_for_each (link, messages) {
        struct bh_message *message = message_at(link);

        if (!message->is_rts && message->peer == from && message->rts.id == number) {
            bh_message_drop(message);
            return true;
        }
    }
    return false;
}

void bh_unexpected_on_cancel(struct bh_peer *from, const struct bh_frame *frame,
                             const void *payload)
{
    struct bh_frame ack = {.context = frame->match_bits, .kind = BH_FRAME_CANCEL_ACK};
    struct bh_comm *comm = bh_comm_find(frame->context);
    struct bh_message *message;

    if (frame->size > 0) {
        ack.detail =
            !drop_eager(comm != NULL ? &comm->unexpected : &unexpected.early, from, payload);
        bh_send_queue_send(from, &ack, NULL);
        return;
    }
    if (comm != NULL)
        complete_index(comm);
    message = find_in_index(frame->match_bits, (uint32_t)from->index);
    if (message != NULL)
        bh_message_drop(message);
    if (message != NULL || comm == NULL)
        bh_send_queue_send(from, &ack, NULL);
}

void bh_unexpected_adopt_early(struct bh_comm *comm)
{
    struct bh_message *message;

    while ((message = find_in_index(comm->context, EARLY)) != NULL) {
        bh_message_claim(message);
        enter(message, comm);
    }
}

/* A stale message costs only memory and its sender's credit. So while constructions go on, this
 * looks only after as many have arrived as it left the last time. */
void bh_unexpected_drop_stale(void)
{
    if (unexpected.early_arrivals < unexpected.early_survivors && bh_context_may_come(UINT64_MAX))
        return;
    unexpected.early_arrivals = unexpected.early_survivors = 0;
    bh_list_for_each_safe (link, &unexpected.early) {
        uint64_t context = message_at(link)->entry.context;

        if (bh_context_may_come(context) || bh_comm_find(context) != NULL)
            unexpected.early_survivors++;
        else
            bh_message_drop(message_at(link));
    }
}

void bh_unexpected_drop(struct bh_comm *comm)
{
    bh_list_for_each_safe (link, &comm->unexpected)
        bh_message_drop(message_at(link));
}

struct bh_status bh_message_status(const struct bh_message *message)
{
    return (struct bh_status){.source = bh_match_bits_member(message->entry.match_bits),
                              .tag = bh_match_bits_tag(message->entry.match_bits),
                              .size = message->rts.size};
}
