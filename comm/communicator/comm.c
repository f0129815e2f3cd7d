#include "comm/communicator/comm.h"

#include "comm/communicator/context_id.h"
#include "comm/communicator/registry.h"
#include "comm/object/errhandler.h"
#include "runtime/progress/progress.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

/* A process outside the revoke root would not hear of its revoke. */
static uint64_t inherit_revoke_root(const struct bh_comm *parent, const struct bh_group *remote)
{
    const struct bh_comm *root =
        parent == NULL || parent->revoke_root == 0 ? NULL : bh_comm_find(parent->revoke_root);

    for (int rank = 0; root != NULL && remote != NULL && rank < remote->size; rank++)
        if (!bh_comm_includes(root, bh_group_peer(remote, rank)))
            return 0;
    return root == NULL ? 0 : root->context;
}

struct bh_comm *bh_comm_prepare(struct bh_group *group, struct bh_group *remote,
                                const struct bh_comm *parent)
{
    struct bh_comm *comm = bh_alloc(sizeof *comm);

    bh_object_init(&comm->object, BH_OBJECT_COMM);
    bh_handle_hand_out(&comm->object);
    comm->parent_context = parent == NULL ? 0 : parent->context;
    comm->revoke_root = inherit_revoke_root(parent, remote);
    comm->group = comm->remote = bh_group_retain(group);
    if (remote != NULL)
        comm->remote = bh_group_retain(remote);
    comm->rank = group->rank;
    comm->size = group->size;
    bh_list_init(&comm->collectives);
    bh_list_init(&comm->unexpected);
    comm->properties.errhandler = bh_errhandler_retain(
        parent != NULL ? parent->properties.errhandler : bh_errhandler_initial());
    return comm;
}

void bh_comm_establish(struct bh_comm *comm, uint64_t context)
{
    const struct bh_comm *root = comm->revoke_root == 0 ? NULL : bh_comm_find(comm->revoke_root);

    bh_assert(comm->context == 0);
    bh_trace(BH_LOG_COMM, "communicator %x is made from %x: rank %d of %d", context,
             comm->parent_context, comm->rank, comm->size);
    comm->context = context;
    bh_comm_registry_add(comm);
    bh_context_established(context);
    BH_COMM_ANNOUNCE(created, comm);
    if (root != NULL && bh_comm_is_revoked(root))
        bh_comm_mark_revoked(comm);
}

struct bh_comm *bh_comm_create(uint64_t context, struct bh_group *group, struct bh_group *remote,
                               const struct bh_comm *parent)
{
    struct bh_comm *comm = bh_comm_prepare(group, remote, parent);

    bh_comm_establish(comm, context);
    return comm;
}

void bh_comm_free(struct bh_comm *comm)
{
    bh_assert(!comm->freed);
    bh_comm_registry_lock();
    comm->freed = true;
    bh_comm_registry_unlock();
    bh_handle_take_back(&comm->object);
    bh_comm_release(comm);
}

void bh_comm_destroy(struct bh_comm *comm)
{
    if (comm->context != 0) {
        bh_comm_registry_remove(comm);
        BH_COMM_ANNOUNCE(destroyed, comm);
    }
    bh_handle_retire(&comm->object);
    bh_properties_destroy(&comm->properties);
    if (bh_comm_is_inter(comm))
        bh_group_release(comm->remote);
    bh_group_release(comm->group);
    free(comm);
}

void bh_comm_add_hints(struct bh_comm *comm, const struct bh_info *info)
{
    if (bh_properties_add_hints(&comm->properties, info) && comm->context != 0)
        BH_COMM_ANNOUNCE(hints_changed, comm);
}

const char *bh_comm_hint(const struct bh_comm *comm, const char *key)
{
    return bh_info_get(comm->properties.hints, key);
}

struct bh_attribute_owner bh_comm_attributes(struct bh_comm *comm)
{
    return (struct bh_attribute_owner){BH_ATTRIBUTE_OF_COMM, comm->object.handle,
                                       &comm->properties.attributes};
}

int bh_comm_copy_attributes(struct bh_comm *to, struct bh_comm *from)
{
    return bh_attributes_copy(bh_comm_attributes(to), bh_comm_attributes(from));
}

static bool is_of_fault_class(int error)
{
    return bh_error_is_fault(bh_error_class(error));
}

int bh_comm_delete_attributes(struct bh_comm *comm)
{
    return bh_attributes_delete_despite(bh_comm_attributes(comm), is_of_fault_class);
}

static void mark_revoked(struct bh_comm *comm)
{
    if (atomic_exchange(&comm->revoked, true) || comm->context == 0)
        return;
    bh_trace(BH_LOG_REVOKE, "communicator %x is revoked here", comm->context);
    BH_COMM_ANNOUNCE(revoked, comm);
}

void bh_comm_mark_revoked(struct bh_comm *comm)
{
    bool is_root = comm->revoke_root == comm->context && comm->revoke_root != 0;

    bh_assert_locked();
    bh_comm_retain(comm);
    mark_revoked(comm);
    for (struct bh_comm *other = is_root ? bh_comm_first() : NULL, *next; other != NULL;
         other = next) {
        bh_comm_retain(other);
        if (other->revoke_root == comm->context)
            mark_revoked(other);
        next = bh_comm_next(other);
        bh_comm_release(other);
    }
    bh_comm_release(comm);
}

static void apply_revoke(const void *data, size_t size)
{
    uint64_t context = *(const uint64_t *)data;
    struct bh_comm *comm = bh_comm_find(context);

    if (comm == NULL && bh_context_may_come(context))
        bh_context_hold(context, apply_revoke, data, size);
    else if (comm != NULL && !bh_comm_is_revoked(comm))
        bh_comm_mark_revoked(comm);
}

void bh_comm_post_revoke(uint64_t context)
{
    bh_progress_post(apply_revoke, &context, sizeof context);
}
