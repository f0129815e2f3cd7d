/* A communicator's view of the failure log. Declared in comm/communicator/comm.h. */
#include "comm/communicator/comm.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <stdlib.h>

bool bh_comm_includes(const struct bh_comm *comm, const struct bh_peer *peer)
{
    return bh_group_rank_of(comm->group, peer) != MPI_UNDEFINED ||
           (bh_comm_is_inter(comm) && bh_group_rank_of(comm->remote, peer) != MPI_UNDEFINED);
}

int bh_comm_recount_failed(struct bh_comm *comm)
{
    for (; comm->failures_checked < bh_failures_processed; comm->failures_checked++)
        comm->failed_count += bh_comm_includes(comm, bh_failure_at(comm->failures_checked)->peer);
    return comm->failed_count;
}

/* The member of the next log entry from `*index` on that has one. There must be such an entry. */
static struct bh_peer *next_failed(const struct bh_comm *comm, int *index)
{
    while (!bh_comm_includes(comm, bh_failure_at(*index)->peer))
        ++*index;
    return bh_failure_at((*index)++)->peer;
}

struct bh_group *bh_comm_failed_group(struct bh_comm *comm, int count)
{
    struct bh_peer **peers = bh_alloc((size_t)count * sizeof(struct bh_peer *));
    struct bh_group *group;

    for (int i = 0, index = 0; i < count; i++)
        peers[i] = next_failed(comm, &index);
    group = bh_group_create(peers, count);
    free(peers);
    return group;
}

void bh_comm_mark_handled(struct bh_comm *comm, int count)
{
    for (int i = 0, index = 0; i < count; i++)
        bh_failure_mark_handled(next_failed(comm, &index));
}

bool bh_comm_wildcards_fail(struct bh_comm *comm, bool blocking)
{
    int count = bh_comm_failed_count(comm), senders = comm->remote->size;

    if (count == 0 || (count == comm->acknowledged && count < senders - 1))
        return false;
    /* Only a member of the remote group could have sent the message. */
    for (int i = 0, index = 0; i < count; i++) {
        if (bh_group_rank_of(comm->remote, next_failed(comm, &index)) == MPI_UNDEFINED)
            continue;
        if (i >= comm->acknowledged)
            return true;
        senders--;
    }
    /* A rank can send to itself, but not while its only thread is blocked. */
    return blocking && senders == (bh_comm_is_inter(comm) ? 0 : bh_threaded ? -1 : 1);
}

int bh_comm_explain(struct bh_comm *comm, int code, const struct bh_peer *peer)
{
    const char *name =
        comm->properties.name[0] != '\0' ? comm->properties.name : "the communicator";

    if (code == MPIX_ERR_REVOKED && comm->owner.kind != BH_OBJECT_NONE)
        return bh_error(code, "this %s is revoked; make a new one on a shrunk communicator",
                        comm->owner.kind == BH_OBJECT_FILE ? "file handle" : "window");
    if (code == MPIX_ERR_REVOKED)
        return bh_error(code, "no call on %s reaches other ranks now; shrink it", name);
    for (int i = bh_failure_count() - 1; (peer == NULL || !peer->dead) && i >= 0; i--)
        if (bh_comm_includes(comm, bh_failure_at(i)->peer))
            peer = bh_failure_at(i)->peer;
    if (peer == NULL || !peer->dead)
        return bh_error(code, "a process that %s depends on has died", name);
    return bh_error(code, "%s has died", bh_peer_name(peer).text);
}
