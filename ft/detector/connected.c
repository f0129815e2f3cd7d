#include "ft/detector/connected.h"

#include <stdlib.h>

struct set {
    uint64_t *at;
    int count;
};

/* Under the registry lock. */
static struct {
    struct set jobs;    /* that it has met and not disconnected from */
    struct set parting; /* the contexts of communicators in MPI_Comm_disconnect */
} connected;

static bool set_has(const struct set *set, uint64_t item)
{
    for (int i = 0; i < set->count; i++)
        if (set->at[i] == item)
            return true;
    return false;
}

static void set_add(struct set *set, uint64_t item)
{
    if (set_has(set, item))
        return;
    set->at = bh_realloc(set->at, (size_t)(set->count + 1) * sizeof item);
    set->at[set->count++] = item;
}

static bool has_job(const struct bh_group *group, uint32_t job)
{
    for (int rank = 0; rank < group->size; rank++)
        if (bh_job_of(bh_peer_id_at(bh_group_index(group, rank))) == job)
            return true;
    return false;
}

static bool spans_job(const struct bh_comm *comm, uint32_t job)
{
    return has_job(comm->remote, job) || (bh_comm_is_inter(comm) && has_job(comm->group, job));
}

void bh_connected_add(uint32_t job)
{
    bh_comm_registry_lock();
    set_add(&connected.jobs, job);
    bh_comm_registry_unlock();
}

void bh_connected_remove(const struct bh_comm *comm)
{
    struct set *jobs = &connected.jobs, *parting = &connected.parting;

    bh_comm_registry_lock();
    for (int i = jobs->count - 1; i >= 0; i--)
        if (spans_job(comm, (uint32_t)jobs->at[i]))
            jobs->at[i] = jobs->at[--jobs->count];
    for (int i = parting->count - 1; i >= 0; i--)
        if (bh_comm_find(parting->at[i]) == NULL)
            parting->at[i] = parting->at[--parting->count];
    set_add(parting, comm->context);
    bh_comm_registry_unlock();
}

bool bh_is_connected(uint32_t job)
{
    bh_comm_registry_lock();

    bool is_connected = set_has(&connected.jobs, job);

    for (const struct bh_comm *comm = bh_comm_first(); comm != NULL && !is_connected;
         comm = bh_comm_next(comm))
        is_connected =
            !comm->freed && !set_has(&connected.parting, comm->context) && spans_job(comm, job);
    bh_comm_registry_unlock();
    return is_connected;
}

void bh_connected_fini(void)
{
    free(connected.jobs.at);
    free(connected.parting.at);
    connected.jobs = connected.parting = (struct set){0};
}
