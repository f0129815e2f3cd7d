#include "coll/topology/topology.h"

#include <stdlib.h>
#include <string.h>

static void detach(struct bh_comm *comm)
{
    struct bh_virtual_topology *topology = bh_virtual_topology_of(comm);

    comm->layers[BH_LAYER_TOPOLOGY] = NULL;
    if (topology == NULL || --topology->references > 0)
        return;
    free(topology->in.ranks);
    free(topology->in.weights);
    free(topology->out.ranks);
    free(topology->out.weights);
    free(topology->sizes);
    free(topology->periodic);
    free(topology->index);
    free(topology->edges);
    free(topology);
}

void bh_virtual_topology_init(void)
{
    bh_comm_observe(&(struct bh_comm_observer){.destroyed = detach});
}

struct bh_virtual_topology *bh_virtual_topology_attach(struct bh_comm *comm, int kind)
{
    struct bh_virtual_topology *topology = bh_alloc(sizeof *topology);

    bh_assert(bh_virtual_topology_of(comm) == NULL);
    topology->references = 1;
    topology->kind = kind;
    comm->layers[BH_LAYER_TOPOLOGY] = topology;
    return topology;
}

void bh_virtual_topology_share(struct bh_comm *to, const struct bh_comm *from)
{
    struct bh_virtual_topology *topology = bh_virtual_topology_of(from);

    if (topology != NULL)
        topology->references++;
    to->layers[BH_LAYER_TOPOLOGY] = topology;
}

int *bh_copy_ints(const int *values, int count)
{
    int *copy = bh_alloc(((size_t)count + 1) * sizeof *copy);

    if (values != NULL && count > 0)
        memcpy(copy, values, (size_t)count * sizeof *copy);
    return copy;
}

void bh_cart_coordinates(const struct bh_virtual_topology *grid, int rank, int *coordinates)
{
    for (int i = grid->dimensions - 1; i >= 0; i--) {
        coordinates[i] = rank % grid->sizes[i];
        rank /= grid->sizes[i];
    }
}

int bh_cart_step(const struct bh_virtual_topology *grid, int rank, int dimension, int64_t steps)
{
    int size = grid->sizes[dimension], stride = 1, from;
    int64_t to;

    for (int i = dimension + 1; i < grid->dimensions; i++)
        stride *= grid->sizes[i];
    from = rank / stride % size;
    to = from + steps;
    if (grid->periodic[dimension])
        to = (to % size + size) % size;
    return to >= 0 && to < size ? rank + (int)(to - from) * stride : MPI_PROC_NULL;
}
