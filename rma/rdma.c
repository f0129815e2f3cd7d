#include "rma/rdma.h"

#include "comm/request/drain.h"
#include "rma/window/wait.h"
#include "runtime/transport/endpoint.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

/* Below this, registering the origin's buffer and waiting cost more than the copies. */
enum {
    SHORTEST = 256 << 10
};

struct transfer {
    struct bh_rdma_op op;
    struct bh_drain drain;
};

/* Not from the registration cache, whose keys outlive their users. */
void bh_win_rdma_offer(struct bh_win *win)
{
    if (bh_rdma == NULL || !bh_win_own(win)->is_direct || win->own_size < SHORTEST ||
        bh_comm_failed_count(win->comm) > 0)
        return;
    win->region = bh_alloc(sizeof *win->region);
    *win->region = (struct bh_region){win->base, (size_t)win->own_size};
    if (bh_rdma->map(win->region))
        win->keys[win->rank] = (struct bh_win_key){win->region->key, (uintptr_t)win->base, true};
}

void bh_win_rdma_withdraw(struct bh_win *win)
{
    if (win->region != NULL && win->region->handle != NULL)
        bh_rdma->unmap(win->region);
    free(win->region);
    win->region = NULL;
}

static bool poll_drain(struct bh_drain *drain)
{
    bh_rdma_poll();
    return bh_container_of(drain, struct transfer, drain)->op.state != BH_RDMA_PENDING;
}

static void force_drain(struct bh_drain *drain)
{
    bh_rdma_abort(bh_container_of(drain, struct transfer, drain)->op.peer);
}

static void run(struct bh_win *win, struct bh_win_target *target, struct transfer *transfer)
{
    struct bh_win_wait wait;

    bh_rdma_start(&transfer->op);
    bh_win_wait_begin(&wait, win, target, NULL);
    while (transfer->op.state == BH_RDMA_PENDING && bh_win_fault(win, target) == MPI_SUCCESS)
        bh_win_wait_step(&wait);
    if (transfer->op.state == BH_RDMA_PENDING) {
        transfer->drain = (struct bh_drain){"an access by RDMA", poll_drain, force_drain};
        bh_request_drain(&wait.request, &transfer->drain);
        bh_request_end(&wait.request, bh_win_fault(win, target));
        while (bh_request_is_pending(&wait.request))
            bh_win_wait_step(&wait);
    }
    bh_win_wait_end(&wait);
}

/* After a failure the keys are gone, and trying one would break other operations with the peer. */
bool bh_win_rdma_access(struct bh_win *win, struct bh_win_target *target,
                        const struct bh_rma_access *access)
{
    int rank = bh_win_rank_of(win, target);
    struct bh_region *region;
    struct transfer transfer;
    char *local;

    if (win->keys == NULL || access->size < SHORTEST || !win->keys[rank].is_valid ||
        bh_comm_failed_count(win->comm) > 0 ||
        !bh_endpoint_is_remote(bh_endpoint_to(target->peer)) || !bh_rdma_reaches(target->peer))
        return false;
    local = bh_rma_plain_bytes(access);
    region = local != NULL ? bh_region_acquire(local, access->size) : NULL;
    if (region == NULL)
        return false;
    transfer.op = (struct bh_rdma_op){.peer = target->peer,
                                      .is_put = access->action == BH_RMA_PUT,
                                      .local = local,
                                      .region = region,
                                      .remote = win->keys[rank].address +
                                                (uintptr_t)bh_rma_bytes(&access->target),
                                      .key = &win->keys[rank].key,
                                      .size = access->size};
    run(win, target, &transfer);
    bh_region_release(region, false);
    win->keys[rank].is_valid = transfer.op.state == BH_RDMA_DONE;
    bh_trace(BH_LOG_RMA, "%d bytes by RDMA with rank %d of window %x: done %d", access->size, rank,
             win->comm->context, win->keys[rank].is_valid);
    return transfer.op.state == BH_RDMA_DONE;
}
