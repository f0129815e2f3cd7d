#include "coll/construct/construct.h"
#include "coll/topology/topology.h"

#include <stdlib.h>

/* `remain` picks the dimensions to keep; NULL keeps all. */
static void attach_grid(struct bh_comm *comm, int dimensions, const int *sizes, const int *periodic,
                        const int *remain)
{
    struct bh_virtual_topology *grid = bh_virtual_topology_attach(comm, MPI_CART);

    grid->sizes = bh_copy_ints(NULL, dimensions);
    grid->periodic = bh_copy_ints(NULL, dimensions);
    for (int i = 0; i < dimensions; i++) {
        if (remain != NULL && !remain[i])
            continue;
        grid->sizes[grid->dimensions] = sizes[i];
        grid->periodic[grid->dimensions++] = periodic[i] != 0;
    }
    grid->in.count = grid->out.count = 2 * grid->dimensions;
    grid->in.ranks = bh_copy_ints(NULL, grid->in.count);
    for (int i = 0; i < grid->in.count; i++)
        grid->in.ranks[i] = bh_cart_step(grid, comm->rank, i / 2, i % 2 == 0 ? -1 : 1);
    grid->out.ranks = bh_copy_ints(grid->in.ranks, grid->in.count);
}

int bh_cart_create(struct bh_comm *parent, int dimensions, const int *sizes, const int *periodic,
                   struct bh_comm **made)
{
    int size = 1, error;

    for (int i = 0; i < dimensions; i++)
        size *= sizes[i];
    error = bh_construct_prefix(parent, BH_COLL_CART_CREATE, size, made);
    if (*made != NULL)
        attach_grid(*made, dimensions, sizes, periodic, NULL);
    return error;
}

int bh_cart_sub(struct bh_comm *parent, const int *remain, struct bh_comm **made)
{
    const struct bh_virtual_topology *grid = bh_virtual_topology_of(parent);
    int *coordinates = bh_copy_ints(NULL, grid->dimensions);
    int color = 0, error;

    bh_cart_coordinates(grid, parent->rank, coordinates);
    for (int i = 0; i < grid->dimensions; i++)
        if (!remain[i])
            color = color * grid->sizes[i] + coordinates[i];
    free(coordinates);
    error = bh_construct_split(parent, BH_COLL_CART_SUB, color, 0, made);
    if (*made != NULL)
        attach_grid(*made, grid->dimensions, grid->sizes, grid->periodic, remain);
    return error;
}
