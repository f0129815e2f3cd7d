#include "comm/communicator/registry.h"

#include "runtime/progress/progress.h"

#include <pthread.h>
#include <stdio.h>

enum {
    MAX_OBSERVERS = 16
};

struct bh_comm *bh_world, *bh_comm_self;

static struct {
    pthread_mutex_t mutex;
    struct bh_comm *by_context;
    struct bh_comm *last_found; /* the lock holder's alone */
    struct bh_comm_observer observers[MAX_OBSERVERS];
    int observer_count;
} registry = {PTHREAD_MUTEX_INITIALIZER};

void bh_comm_registry_lock(void)
{
    pthread_mutex_lock(&registry.mutex);
}

void bh_comm_registry_unlock(void)
{
    pthread_mutex_unlock(&registry.mutex);
}

void bh_comm_registry_add(struct bh_comm *comm)
{
    bh_assert_locked();
    bh_assert(comm->context != 0 && bh_comm_find(comm->context) == NULL);
    bh_comm_registry_lock();
    HASH_ADD(hh, registry.by_context, context, sizeof comm->context, comm);
    bh_comm_registry_unlock();
}

void bh_comm_registry_remove(struct bh_comm *comm)
{
    bh_assert_locked();
    bh_comm_registry_lock();
    HASH_DEL(registry.by_context, comm);
    bh_comm_registry_unlock();
    registry.last_found = NULL;
}

void bh_comm_registry_fini(void)
{
    bh_assert(registry.by_context == NULL);
    registry.observer_count = 0;
}

struct bh_comm *bh_comm_first(void)
{
    return registry.by_context;
}

struct bh_comm *bh_comm_find(uint64_t context)
{
    bh_assert_locked();
    if (registry.last_found == NULL || registry.last_found->context != context)
        HASH_FIND(hh, registry.by_context, &context, sizeof context, registry.last_found);
    return registry.last_found;
}

void bh_comm_copy_name(uint64_t context, char name[MPI_MAX_OBJECT_NAME])
{
    const struct bh_comm *comm;

    bh_comm_registry_lock();
    HASH_FIND(hh, registry.by_context, &context, sizeof context, comm);
    snprintf(name, MPI_MAX_OBJECT_NAME, "%s", comm != NULL ? comm->properties.name : "");
    bh_comm_registry_unlock();
}

void bh_comm_observe(const struct bh_comm_observer *observer)
{
    bh_check(registry.observer_count < MAX_OBSERVERS);
    registry.observers[registry.observer_count++] = *observer;
}

const struct bh_comm_observer *bh_comm_observers(int *count)
{
    *count = registry.observer_count;
    return registry.observers;
}

void bh_comm_announce_failure(struct bh_comm *comm)
{
    if (comm->context != 0)
        BH_COMM_ANNOUNCE(failure_raised, comm);
}
