#include "rma/create.h"

#include "coll/algorithm/build.h"
#include "coll/construct/construct.h"
#include "comm/device/view.h"
#include "ft/revoke/revoke.h"
#include "rma/rdma.h"
#include "rma/shm/single_copy.h"
#include "rma/sync/sync.h"
#include "runtime/progress/thread.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static enum bh_coll_kind kind_of(int flavor)
{
    return flavor == MPI_WIN_FLAVOR_CREATE     ? BH_COLL_WIN_CREATE
           : flavor == MPI_WIN_FLAVOR_ALLOCATE ? BH_COLL_WIN_ALLOCATE
           : flavor == MPI_WIN_FLAVOR_SHARED   ? BH_COLL_WIN_ALLOCATE_SHARED
                                               : BH_COLL_WIN_CREATE_DYNAMIC;
}

static struct bh_win *allocate(struct bh_comm *comm, const struct bh_win_arguments *arguments)
{
    struct bh_win *win = bh_alloc(sizeof *win);

    bh_object_init(&win->object, BH_OBJECT_WIN);
    bh_comm_registry_lock();
    comm->owner = (struct bh_comm_owner){BH_OBJECT_WIN, bh_handle_hand_out(&win->object)};
    bh_comm_registry_unlock();
    bh_errhandler_release(comm->properties.errhandler);
    comm->properties.errhandler = bh_errhandler_from_handle(MPI_ERRORS_ARE_FATAL);
    win->comm = comm;
    win->size = comm->size;
    win->rank = comm->rank;
    win->targets = bh_alloc((size_t)win->size * sizeof *win->targets);
    for (int rank = 0; rank < win->size; rank++)
        win->targets[rank].peer = bh_comm_peer(comm, rank);
    win->generation = 1;
    bh_list_init(&win->unconfirmed);
    bh_list_init(&win->lock_queue);
    win->base = arguments->base;
    win->own_size = arguments->size;
    win->own_unit = (int)BH_MIN(arguments->unit, INT_MAX);
    win->flavor = arguments->flavor;
    win->hints = bh_info_create();
    bh_win_add_hints(win, arguments->info, true);
    return win;
}

static struct bh_win_member describe_own(const struct bh_win *win,
                                         const struct bh_win_arguments *arguments)
{
    struct bh_buffer memory = bh_buffer_of_bytes(arguments->base, (size_t)arguments->size);

    return (struct bh_win_member){
        .address = (uintptr_t)arguments->base,
        .size = (uint64_t)arguments->size,
        .unit = (uint64_t)arguments->unit,
        .alignment = arguments->alignment,
        .transport_epoch = bh_transport_epoch(),
        .is_on_host = win->flavor == MPI_WIN_FLAVOR_CREATE && bh_buffer_is_on_host(&memory),
        .has_rdma = bh_rdma != NULL && win->flavor != MPI_WIN_FLAVOR_DYNAMIC,
        .may_leave_gaps = win->flavor != MPI_WIN_FLAVOR_SHARED ||
                          bh_win_hint_is_true(win, "alloc_shared_noncontig")};
}

/* The constructor's collectives run on the parent, whose revoke must end them. */
static int exchange(struct bh_comm *parent, enum bh_coll_kind kind, void *records, size_t size)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    const struct bh_blocks all = {bh_buffer_of_bytes(records, size)};
    const struct bh_buffer own = bh_block(&all, parent->rank);
    struct bh_schedule schedule;

    bh_schedule_open(&schedule, parent, NULL, &signature);
    bh_build_allgather(&schedule, &bh_coll_hierarchy_of(parent)->local, &own, &all);
    return bh_schedule_close(&schedule);
}

/* Returns an error if any rank has one. No rank leaves before all are ready for accesses. */
static int agree_on_outcome(struct bh_comm *parent, enum bh_coll_kind kind, int own_error)
{
    const struct bh_coll_signature signature = {kind, BH_COLL_NONE, BH_COLL_NONE};
    int worst[2] = {own_error, parent->rank}, error;
    const struct bh_buffer buffer = {worst, 1, bh_datatype_from_handle(MPI_2INT)};
    struct bh_schedule schedule;

    bh_schedule_open(&schedule, parent, bh_op_from_handle(MPI_MAXLOC), &signature);
    bh_build_allreduce(&schedule, &bh_coll_hierarchy_of(parent)->local, &buffer, &buffer);
    error = bh_schedule_close(&schedule);
    if (error != MPI_SUCCESS || own_error != MPI_SUCCESS || worst[0] == MPI_SUCCESS)
        return bh_win_later_error(own_error, error);
    return bh_error(worst[0], "rank %d could not make its part of the window", worst[1]);
}

/* Without locks a target is inside MPI whenever an origin has to wait for it. */
static int update_thread(struct bh_win *win)
{
    bool needs_thread = win->is_served && !bh_win_hint_is_true(win, "no_locks");
    int error = MPI_SUCCESS;

    if (needs_thread && !win->has_thread)
        error = bh_progress_thread_retain();
    else if (!needs_thread && win->has_thread)
        bh_progress_thread_release();
    win->has_thread = needs_thread && error == MPI_SUCCESS;
    return error;
}

int bh_win_set_hints(struct bh_win *win, const struct bh_info *info)
{
    bh_win_add_hints(win, info, false);
    return update_thread(win);
}

static int set_up(struct bh_win *win, const struct bh_win_member *members)
{
    struct bh_win_target *own = bh_win_own(win);
    int error;

    for (int rank = 0; rank < win->size; rank++) {
        struct bh_win_target *target = &win->targets[rank];

        target->size = members[rank].size;
        target->unit = members[rank].unit;
        target->address = members[rank].address;
        target->transport_epoch = members[rank].transport_epoch;
        target->is_on_host = members[rank].is_on_host;
    }
    error = bh_win_mapping_open(win, members);
    if (error != MPI_SUCCESS)
        return error;
    bh_win_single_copy_open(win);
    win->shares_memory = own->is_direct && win->local_count > 1;
    win->is_served = win->size > (own->is_direct ? win->local_count : 1);
    if (own->is_direct) {
        win->base = own->memory;
    } else if (members[win->rank].is_on_host) {
        own->memory = win->base;
        own->is_direct = true;
    }
    for (int slot = 0; slot < win->local_count; slot++) {
        struct bh_win_target *target = &win->targets[win->local_ranks[slot]];

        if (target->is_direct && bh_win_fault(win, target) == MPI_SUCCESS)
            target->direct_size = target->size;
    }
    return update_thread(win);
}

static int exchange_keys(struct bh_win *win, struct bh_comm *parent,
                         const struct bh_win_member *members)
{
    bool any = false;

    for (int rank = 0; rank < win->size; rank++)
        any |= members[rank].has_rdma;
    if (!any)
        return MPI_SUCCESS;
    win->keys = bh_alloc((size_t)win->size * sizeof *win->keys);
    if (win->local_count < win->size)
        bh_win_rdma_offer(win);
    return exchange(parent, kind_of(win->flavor), win->keys, sizeof *win->keys);
}

static int join(struct bh_win *win, struct bh_comm *parent,
                const struct bh_win_arguments *arguments)
{
    struct bh_win_member *members = bh_alloc((size_t)win->size * sizeof *members);
    struct bh_win_member *own = &members[win->rank];
    int own_error, error, fd;

    *own = describe_own(win, arguments);
    own_error = bh_win_mapping_offer(win, own);
    fd = own->fd;
    error = exchange(parent, kind_of(win->flavor), members, sizeof *members);
    if (error == MPI_SUCCESS && own_error == MPI_SUCCESS)
        own_error = set_up(win, members);
    if (error == MPI_SUCCESS)
        error = exchange_keys(win, parent, members);
    if (error == MPI_SUCCESS)
        error = agree_on_outcome(parent, kind_of(win->flavor), own_error);
    if (fd >= 0)
        close(fd);
    free(members);
    return error;
}

/* Without a barrier, ranks of this node may still be reading memory that the program will reuse. */
static void invalidate_gets(struct bh_win *win)
{
    if (bh_win_own(win)->is_on_host)
        bh_transport_invalidate();
}

int bh_win_create(struct bh_comm *parent, const struct bh_win_arguments *arguments,
                  struct bh_win **made)
{
    struct bh_comm *comm;
    struct bh_win *win;
    int error = bh_construct_prefix(parent, kind_of(arguments->flavor), parent->size, &comm);

    if (error != MPI_SUCCESS)
        return error;
    win = allocate(comm, arguments);
    error = join(win, parent, arguments);
    bh_trace(BH_LOG_RMA, "window %x of flavor %d: %d local ranks, error %d", comm->context,
             win->flavor, win->local_count, error);
    if (error == MPI_SUCCESS) {
        *made = win;
        return MPI_SUCCESS;
    }
    /* Others may have the window, and no failure would tell them that this rank has not. */
    if (error == MPIX_ERR_REVOKED)
        bh_revoke(comm);
    invalidate_gets(win);
    bh_win_destroy(win);
    return error;
}

static bool has_fault(struct bh_win *win)
{
    return bh_comm_is_revoked(win->comm) || bh_comm_failed_count(win->comm) > 0;
}

int bh_win_check_can_free(struct bh_win *win)
{
    bh_progress_check();
    if (has_fault(win))
        return MPI_SUCCESS;
    if (win->posted != NULL)
        return bh_error(MPI_ERR_RMA_SYNC, "an exposure epoch is open; call MPI_Win_wait first");
    return bh_win_check_can_open(win, BH_EPOCH_NONE);
}

/* So that no survivor waits for a lock of this rank's. */
static void release_locks(struct bh_win *win)
{
    if (win->epoch == BH_EPOCH_LOCK_ALL)
        bh_win_unlock_all(win);
    for (int rank = 0; rank < win->size && win->epoch == BH_EPOCH_LOCK; rank++)
        if (win->targets[rank].is_open)
            bh_win_unlock(win, &win->targets[rank]);
}

int bh_win_close(struct bh_win *win)
{
    bool was_known = has_fault(win) && bh_win_fault_is_known(win);
    int error;

    release_locks(win);
    error = bh_win_barrier(win, BH_COLL_WIN_FREE);
    if (error != MPI_SUCCESS)
        invalidate_gets(win);
    return was_known ? MPI_SUCCESS : error;
}

void bh_win_destroy(struct bh_win *win)
{
    bool has_thread = win->has_thread;

    if (bh_win_own(win)->control != NULL) {
        bh_rma_lock_close(win);
        bh_win_single_copy_close(win);
        bh_rma_serve_close(win); /* after the last progress, which may queue more */
    }
    for (int rank = 0; rank < win->size; rank++) {
        struct bh_rma_channel *channel = win->targets[rank].channel;

        if (channel != NULL)
            bh_rma_channel_fail(channel, MPIX_ERR_PROC_FAILED);
        bh_rma_channel_close(channel);
    }
    bh_win_rdma_withdraw(win);
    bh_win_mapping_close(win);
    bh_handle_retire(&win->object);
    win->comm->owner.handle = MPI_WIN_NULL;
    bh_comm_free(win->comm);
    bh_info_destroy(win->hints);
    free(win->started);
    free(win->posted);
    free(win->regions);
    free(win->keys);
    free(win->targets);
    free(win);
    if (has_thread)
        bh_progress_thread_release();
}
