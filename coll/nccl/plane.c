#include "coll/nccl/plane.h"

#include "coll/algorithm/build.h"
#include "coll/nccl/translate.h"
#include "coll/nccl/vote.h"
#include "comm/ops/wait.h"
#include "comm/request/drain.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <stdlib.h>
#include <string.h>

#define HINT "bulkhead_nccl"

enum choice {
    UNSET,
    YES,
    NO
};

/* Until a member fails or the communicator is revoked, `is_connected` and `has_given_up` are the
 * same at all ranks. */
struct bh_nccl_plane {
    struct bh_comm *comm;
    enum choice hint, parent_hint;
    struct bh_nccl *nccl;
    struct bh_gpu *gpu; /* that of `nccl` */
    bool is_connected, has_given_up;
    UT_hash_handle hh;
};

struct bh_nccl_plane *bh_nccl_planes;

/* Kernels of two of NCCL's communicators deadlock if ranks launch them in different orders. So a
 * process runs one at a time, and its other threads vote no meanwhile. */
static const struct bh_nccl_plane *running;

static struct bh_nccl_plane *find(const struct bh_comm *comm)
{
    struct bh_nccl_plane *plane;

    HASH_FIND_PTR(bh_nccl_planes, &comm, plane);
    return plane;
}

static struct bh_nccl_plane *find_or_add(struct bh_comm *comm)
{
    struct bh_nccl_plane *plane = find(comm);

    if (plane == NULL) {
        plane = bh_alloc(sizeof *plane);
        plane->comm = comm;
        HASH_ADD_PTR(bh_nccl_planes, comm, plane);
    }
    return plane;
}

/* A shrunk communicator has no hints of its own at first, and keeps this one of its parent's. */
static enum choice hint_of(const struct bh_nccl_plane *plane)
{
    const struct bh_shrink_history *shrinks = &plane->comm->shrinks;
    bool is_shrunk =
        shrinks->count > 0 && shrinks->latest[(shrinks->count - 1) % BH_SHRINK_HISTORY].context ==
                                  plane->comm->parent_context;

    return plane->hint == UNSET && is_shrunk ? plane->parent_hint : plane->hint;
}

struct draining {
    struct bh_drain drain;
    struct bh_nccl *nccl;
};

static bool poll_drain(struct bh_drain *drain)
{
    return !bh_nccl_holds_buffers(bh_container_of(drain, struct draining, drain)->nccl);
}

/* It waits only if a collective was under way. */
static void disconnect(struct bh_nccl_plane *plane)
{
    struct draining draining = {{"NCCL's aborted kernel", poll_drain}, plane->nccl};
    struct bh_request request;

    if (plane->nccl == NULL)
        return;
    plane->nccl = NULL;
    plane->is_connected = false;
    bh_nccl_abort(draining.nccl);
    if (bh_nccl_holds_buffers(draining.nccl)) {
        bh_trace(BH_LOG_GPU, "NCCL is aborted in a collective on %x", plane->comm->context);
        bh_request_init(&request, NULL, plane->comm);
        bh_request_drain(&request, &draining.drain);
        bh_request_end(&request, MPI_SUCCESS);
        bh_request_wait(&request);
    }
    bh_nccl_release(draining.nccl);
}

/* Frees NCCL's device memory early. A collective that is under way sees to that itself. */
static void disconnect_if_idle(struct bh_comm *comm)
{
    struct bh_nccl_plane *plane = find(comm);

    if (plane != NULL && plane != running)
        disconnect(plane);
}

static void on_hints_changed(struct bh_comm *comm)
{
    const char *value = bh_comm_hint(comm, HINT);

    if (value == NULL)
        return;
    if (strcmp(value, "true") == 0) {
        find_or_add(comm)->hint = YES;
    } else if (strcmp(value, "false") == 0) {
        find_or_add(comm)->hint = NO;
        disconnect_if_idle(comm);
    } else {
        bh_log("warning: the hint " HINT " is \"%.40s\", and is ignored; try true or false", value);
    }
}

static void on_created(struct bh_comm *comm)
{
    const struct bh_nccl_plane *parent =
        bh_nccl_planes != NULL ? find(bh_comm_find(comm->parent_context)) : NULL;
    enum choice parent_hint = parent != NULL ? hint_of(parent) : UNSET;

    if (bh_settings.nccl || parent_hint != UNSET)
        find_or_add(comm)->parent_hint = parent_hint;
    on_hints_changed(comm);
}

static void on_failure_raised(struct bh_comm *comm)
{
    if (bh_comm_failed_count(comm) > 0)
        disconnect_if_idle(comm);
}

static void on_destroyed(struct bh_comm *comm)
{
    struct bh_nccl_plane *plane = find(comm);

    if (plane == NULL)
        return;
    disconnect(plane);
    HASH_DEL(bh_nccl_planes, plane);
    free(plane);
}

void bh_nccl_plane_init(void)
{
    static const struct bh_comm_observer observer = {.created = on_created,
                                                     .hints_changed = on_hints_changed,
                                                     .revoked = disconnect_if_idle,
                                                     .failure_raised = on_failure_raised,
                                                     .destroyed = on_destroyed};

    bh_comm_observe(&observer);
}

void bh_nccl_plane_fini(void)
{
    for (struct bh_nccl_plane *plane = bh_nccl_planes; plane != NULL; plane = plane->hh.next)
        disconnect(plane);
    bh_nccl_fini();
}

struct bh_nccl_plane *bh_nccl_plane_for(const struct bh_comm *comm, const struct bh_call *call)
{
    struct bh_nccl_plane *plane;

    if (comm->size == 1 || bh_comm_is_inter(comm) || comm->owner.kind != BH_OBJECT_NONE ||
        !bh_nccl_suits(comm, call) || (plane = find(comm)) == NULL || plane->has_given_up)
        return NULL;
    return (hint_of(plane) == UNSET ? bh_settings.nccl : hint_of(plane) == YES) ? plane : NULL;
}

static bool connect_all(struct bh_nccl_plane *plane, struct bh_schedule *schedule)
{
    struct bh_comm *comm = schedule->comm;
    struct bh_buffer on_host = bh_buffer_of_bytes(plane, 1), id;
    int dissenter;

    bh_nccl_begin_loading(plane->nccl, comm->rank, comm->size);
    dissenter = bh_vote(schedule, plane->nccl);
    id = bh_scratch_bytes(schedule, sizeof(struct bh_nccl_id), &on_host);
    if (dissenter == BH_VOTE_PASSED && schedule->error == MPI_SUCCESS) {
        memcpy(id.base, bh_nccl_id(plane->nccl), id.count);
        bh_build_bcast(schedule, &bh_coll_hierarchy_of(comm)->local, &id, 0);
        bh_step_wait_all(schedule);
    }
    if (dissenter == BH_VOTE_PASSED && schedule->error == MPI_SUCCESS) {
        memcpy(bh_nccl_id(plane->nccl), id.base, id.count);
        bh_nccl_begin_joining(plane->nccl);
        dissenter = bh_vote(schedule, plane->nccl);
    }
    if (schedule->error != MPI_SUCCESS)
        return false;
    plane->is_connected = dissenter == BH_VOTE_PASSED;
    plane->has_given_up = !plane->is_connected;
    if (plane->is_connected && comm->rank == 0)
        bh_debug(BH_LOG_GPU, "a communicator of %d ranks uses NCCL", comm->size);
    if (dissenter == comm->rank)
        bh_log("warning: rank %d cannot use NCCL, so a communicator of %d ranks does without: %s",
               bh_self->rank, comm->size, bh_nccl_error(plane->nccl));
    return plane->is_connected;
}

/* NCCL may notice a death before the failure detector does, as a broken connection. A barrier then
 * ends with the error of that death. */
static void fail_for_nccl(struct bh_nccl_plane *plane, struct bh_schedule *schedule, int dissenter)
{
    char *own = bh_strdup(bh_nccl_error(plane->nccl));

    disconnect(plane);
    bh_build_barrier(schedule, &bh_coll_hierarchy_of(schedule->comm)->local);
    bh_step_wait_all(schedule);
    if (schedule->error == MPI_SUCCESS)
        bh_schedule_fail(
            schedule, own[0] != '\0'
                          ? bh_error(MPI_ERR_OTHER, "on NCCL, %s; NCCL_DEBUG=WARN shows more", own)
                          : bh_error(MPI_ERR_OTHER, "NCCL has failed at rank %d", dissenter));
    free(own);
}

static bool run(struct bh_nccl_plane *plane, struct bh_schedule *schedule,
                const struct bh_nccl_collective *collective)
{
    int dissenter;

    bh_nccl_begin_ordering(plane->nccl);
    if (bh_vote(schedule, plane->nccl) != BH_VOTE_PASSED ||
        (!plane->is_connected && !connect_all(plane, schedule)))
        return false;
    bh_nccl_begin_collective(plane->nccl, collective);
    dissenter = bh_vote(schedule, plane->nccl);
    if (dissenter != BH_VOTE_PASSED && schedule->error == MPI_SUCCESS)
        fail_for_nccl(plane, schedule, dissenter);
    return true;
}

bool bh_nccl_plane_run(struct bh_nccl_plane *plane, struct bh_schedule *schedule,
                       const struct bh_call *call)
{
    struct bh_comm *comm = schedule->comm;
    struct bh_nccl_collective collective;
    struct bh_gpu *gpu = running == NULL && bh_nccl_may_run() && schedule->error == MPI_SUCCESS
                             ? bh_nccl_translate(comm, call, &collective)
                             : NULL;
    bool has_run;

    if (gpu != NULL && plane->nccl == NULL) {
        plane->nccl = bh_nccl_create(gpu);
        plane->gpu = gpu;
    }
    if (gpu == NULL || gpu != plane->gpu || plane->nccl == NULL) {
        bh_vote(schedule, NULL);
        return false;
    }
    running = plane;
    has_run = run(plane, schedule, &collective);
    if (schedule->error != MPI_SUCCESS || !plane->is_connected)
        disconnect(plane);
    running = NULL;
    return has_run;
}
