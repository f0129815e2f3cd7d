/* Ties windows to the active messages, the failure log and revokes. */
#include "rma/init.h"

#include "rma/am/wire.h"
#include "rma/create.h"
#include "rma/rdma.h"
#include "rma/shm/single_copy.h"

/* Ends the accesses that can no longer complete, and closes the fast path to their targets. */
static void sweep(struct bh_win *win)
{
    bh_win_rdma_withdraw(win);
    for (int rank = 0; rank < win->size; rank++) {
        struct bh_win_target *target = &win->targets[rank];
        int fault = bh_win_fault(win, target);

        if (fault == MPI_SUCCESS)
            continue;
        target->direct_size = 0;
        if (target->channel != NULL)
            bh_rma_channel_fail(target->channel, fault);
    }
}

static void on_revoke(struct bh_comm *comm)
{
    if (bh_win_of(comm) != NULL)
        sweep(bh_win_of(comm));
}

/* A window's own reference keeps its communicator in the registry meanwhile. */
static void on_failure(struct bh_peer *peer)
{
    for (struct bh_comm *comm = bh_comm_first(); comm != NULL; comm = bh_comm_next(comm)) {
        struct bh_win *win = bh_win_of(comm);
        int rank = win == NULL ? MPI_UNDEFINED : bh_group_rank_of(comm->group, peer);

        if (rank == MPI_UNDEFINED)
            continue;
        sweep(win);
        bh_win_single_copy_drain(&win->targets[rank]);
        if (bh_win_own(win)->control != NULL)
            bh_rma_serve_failure(win, &win->targets[rank]);
    }
}

void bh_rma_init(void)
{
    static const struct bh_comm_observer observer = {.revoked = on_revoke};

    bh_rma_channels_init();
    bh_am_register(BH_AM_RMA_COMMANDS, bh_rma_on_commands);
    bh_am_register(BH_AM_RMA_PIECE, bh_rma_on_piece);
    bh_am_register(BH_AM_RMA_REPLY, bh_rma_on_reply);
    bh_am_register(BH_AM_RMA_LOCK, bh_rma_on_lock);
    bh_am_register(BH_AM_RMA_WAKE, bh_rma_on_wake);
    bh_comm_observe(&observer);
    bh_failure_on_processed(on_failure);
}

void bh_rma_fini(void)
{
    for (struct bh_comm *comm = bh_comm_first(), *next; comm != NULL; comm = next) {
        bh_comm_retain(comm);
        if (bh_win_of(comm) != NULL)
            bh_win_destroy(bh_win_of(comm));
        next = bh_comm_next(comm);
        bh_comm_release(comm);
    }
    bh_rma_channels_fini();
}
