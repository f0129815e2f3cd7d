/* MPI_Intercomm_create. A leader runs the leader exchange even when its own group has failed, and
 * broadcasts the result even when that is an error, so that no rank of either group waits forever.
 */
#include "coll/algorithm/build.h"
#include "coll/construct/construct.h"
#include "coll/construct/construction.h"
#include "comm/ops/wait.h"
#include "comm/p2p/transfer.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>

/* The first message of the leader exchange; the members' addresses follow in a second message. */
struct summary {
    uint64_t context, address_bytes;
    int32_t size, error;
};

static int swap_messages(struct bh_leader_exchange *exchange, const struct bh_buffer *out,
                         const struct bh_buffer *in)
{
    struct bh_p2p_leader_exchange *p2p =
        bh_container_of(exchange, struct bh_p2p_leader_exchange, bridge);
    struct bh_transfer send, receive;
    int error, receive_error;

    bh_transfer_init(&send, p2p->comm, out, p2p->leader, p2p->tag);
    bh_transfer_init(&receive, p2p->comm, in, p2p->leader, p2p->tag);
    bh_receive_start(&receive);
    bh_send_start(&send);
    error = bh_request_wait(&send.request);
    receive_error = bh_request_wait(&receive.request);
    /* Nothing is needed from a leader that failed after its message had arrived. */
    if (receive_error != MPI_SUCCESS || error == MPIX_ERR_PROC_FAILED)
        error = receive_error;
    if (error == MPIX_ERR_PROC_FAILED)
        bh_failure_mark_handled(bh_comm_peer(p2p->comm, p2p->leader));
    if (error == MPI_SUCCESS && receive.request.status.size != bh_buffer_size(in))
        error = MPI_ERR_TRUNCATE;
    if (error == MPI_ERR_TRUNCATE)
        return bh_error(MPI_ERR_TAG,
                        "another message with tag %d is under way between the leaders; "
                        "use a tag of its own",
                        p2p->tag);
    return error;
}

struct bh_p2p_leader_exchange bh_p2p_leader_exchange_to(struct bh_comm *comm, int leader, int tag)
{
    return (struct bh_p2p_leader_exchange){{swap_messages}, comm, leader, tag};
}

static struct bh_buffer table_of(struct bh_schedule *schedule, size_t size)
{
    return bh_buffer_of_bytes(bh_arena_table(&schedule->arena, size), size);
}

/* Only a failed process has no address, and then the schedule has failed. */
static struct bh_buffer pack_addresses(struct bh_schedule *schedule, const struct bh_group *group)
{
    struct bh_buffer packed;
    size_t size = 0;

    for (int rank = 0; rank < group->size; rank++)
        size += bh_address_size(bh_group_peer(group, rank)->address);
    packed = table_of(schedule, size);
    size = 0;
    for (int rank = 0; rank < group->size; rank++) {
        const struct bh_address *address = bh_group_peer(group, rank)->address;

        memcpy((char *)packed.base + size, address, bh_address_size(address));
        size += bh_address_size(address);
    }
    return packed;
}

static int unpack_addresses(struct bh_schedule *schedule, const struct bh_buffer *packed, int size,
                            struct bh_group *local, struct bh_group **group)
{
    struct bh_peer **peers = table_of(schedule, (size_t)size * sizeof(struct bh_peer *)).base;
    size_t at = 0;

    for (int rank = 0; rank < size; rank++) {
        const char *bytes = (const char *)packed->base + at;
        struct bh_address head;

        peers[rank] = bh_peer_add(bytes, packed->count - at);
        if (peers[rank] == NULL)
            return bh_error(MPI_ERR_OTHER, "the remote group runs another version of Bulkhead");
        if (bh_group_rank_of(local, peers[rank]) != MPI_UNDEFINED)
            return bh_error(MPI_ERR_COMM, "%s is in both groups, which must be disjoint",
                            bh_peer_name(peers[rank]).text);
        memcpy(&head, bytes, sizeof head);
        at += bh_address_size(&head);
    }
    *group = bh_group_create(peers, size);
    return MPI_SUCCESS;
}

static int explain_remote_error(int error)
{
    return bh_error(error, "the remote group could not be reached, or has failed");
}

static int swap_nothing(struct bh_leader_exchange *exchange)
{
    const struct bh_buffer nothing = bh_buffer_of_bytes(exchange, 0);

    return exchange->swap(exchange, &nothing, &nothing);
}

/* The leader of a group that has failed stays silent, and its caller must end it. */
static void report_readiness(struct bh_construction *construction, const struct bh_team *team,
                             int leader, struct bh_leader_exchange *exchange)
{
    struct bh_schedule *schedule = &construction->schedule;
    uint64_t largest;
    const struct bh_buffer in = {&construction->context, 1, bh_datatype_from_handle(MPI_UINT64_T)};

    bh_build_reduce(schedule, team, &in, &(struct bh_buffer){&largest, 1, in.type}, leader);
    bh_step_wait_all(schedule);
    if (schedule->error == MPI_SUCCESS && team->rank == leader)
        swap_nothing(exchange);
}

/* Fills in `theirs` and `addresses`, unless it returns an error. */
static int exchange_summaries(struct bh_construction *construction, const struct bh_group *group,
                              struct bh_leader_exchange *exchange, struct summary *theirs,
                              struct bh_buffer *addresses)
{
    struct bh_schedule *schedule = &construction->schedule;
    struct summary ours = {construction->context, 0, group->size, schedule->error};
    struct bh_buffer out = bh_buffer_of_bytes(&ours, sizeof ours), packed = {0};
    struct bh_buffer in = bh_buffer_of_bytes(theirs, sizeof *theirs);
    int error;

    if (exchange->error != MPI_SUCCESS)
        return exchange->error;
    if (ours.error == MPI_SUCCESS)
        packed = pack_addresses(schedule, group);
    ours.address_bytes = packed.count;
    error = exchange->swap(exchange, &out, &in);
    if (error != MPI_SUCCESS || ours.error != MPI_SUCCESS)
        return error;
    if (theirs->error != MPI_SUCCESS)
        return explain_remote_error(theirs->error);
    *addresses = table_of(schedule, theirs->address_bytes);
    error = exchange->swap(exchange, &packed, addresses);
    if (error == MPI_SUCCESS && exchange->awaits_readiness)
        error = swap_nothing(exchange);
    exchange->has_ended = error == MPI_SUCCESS;
    return error;
}

/* Finishes a construction that is open on `group`. */
static int join(struct bh_construction *construction, const struct bh_team *team,
                struct bh_group *group, int leader, struct bh_leader_exchange *exchange,
                struct bh_comm **made)
{
    struct bh_schedule *schedule = &construction->schedule;
    struct summary theirs = {0};
    struct bh_buffer summary = bh_buffer_of_bytes(&theirs, sizeof theirs), addresses = {0};
    struct bh_group *remote = NULL;
    int error;

    bh_construction_agree(construction, team);
    if (team->rank == leader)
        theirs.error = exchange_summaries(construction, group, exchange, &theirs, &addresses);
    bh_build_bcast(schedule, team, &summary, leader);
    if (schedule->error == MPI_SUCCESS && theirs.error != MPI_SUCCESS)
        bh_schedule_fail(schedule,
                         team->rank == leader ? theirs.error : explain_remote_error(theirs.error));
    if (schedule->error == MPI_SUCCESS) {
        if (team->rank != leader)
            addresses = table_of(schedule, theirs.address_bytes);
        bh_build_bcast(schedule, team, &addresses, leader);
    }
    if (schedule->error == MPI_SUCCESS)
        bh_schedule_fail(schedule,
                         unpack_addresses(schedule, &addresses, theirs.size, group, &remote));
    if (schedule->error == MPI_SUCCESS && exchange->reports_readiness)
        report_readiness(construction, team, leader, exchange);
    construction->context = BH_MAX(construction->context, theirs.context);
    error = bh_construction_close(construction, group, remote, made);
    if (remote != NULL)
        bh_group_release(remote);
    return error;
}

int bh_construct_intercomm(struct bh_comm *local, int leader, struct bh_leader_exchange *exchange,
                           struct bh_comm **made)
{
    struct bh_construction construction;

    bh_construction_open(&construction, local, BH_COLL_INTERCOMM_CREATE);
    return join(&construction, &bh_coll_hierarchy_of(local)->local, local->group, leader, exchange,
                made);
}

/* A collective of the two leaders alone, which no message of the application can disturb. */
static int swap_in_private(struct bh_leader_exchange *exchange, const struct bh_buffer *out,
                           const struct bh_buffer *in)
{
    struct bh_p2p_leader_exchange *p2p =
        bh_container_of(exchange, struct bh_p2p_leader_exchange, bridge);
    struct bh_peer *other = bh_comm_peer(p2p->comm, p2p->leader);
    bool first = bh_self->id < other->id;
    struct bh_group *pair =
        bh_group_create((struct bh_peer *[]){first ? bh_self : other, first ? other : bh_self}, 2);
    const struct bh_team *team = &bh_coll_hierarchy_of(p2p->comm)->local;
    struct bh_schedule schedule;
    int error;

    bh_schedule_open_among(&schedule, p2p->comm, pair, p2p->tag);
    bh_step_send(&schedule, out, team, p2p->leader);
    bh_step_receive(&schedule, in, team, p2p->leader);
    error = bh_schedule_close(&schedule);
    if (error == MPIX_ERR_PROC_FAILED)
        bh_failure_mark_handled(other);
    bh_group_release(pair);
    return error;
}

int bh_construct_intercomm_among(struct bh_comm *parent, struct bh_group *group, int leader,
                                 struct bh_comm *bridge, int remote_leader, int tag, int error,
                                 struct bh_comm **made)
{
    struct bh_p2p_leader_exchange p2p = {{swap_in_private, error}, bridge, remote_leader, tag};
    struct bh_construction construction;
    struct bh_team team = bh_construction_open_among(&construction, parent, group, tag);

    return join(&construction, &team, group, leader, &p2p.bridge, made);
}
