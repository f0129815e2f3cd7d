/* The calls on Cartesian topologies. */
#include "mpi/coll/topology.h"

static int check_grid(const struct bh_comm *comm, int ndims, const int *dims, const int *periods)
{
    int size = 1, error = bh_check_intracomm(comm);

    if (error == MPI_SUCCESS && ndims < 0)
        error = bh_error(MPI_ERR_DIMS, "ndims is %d, which is negative", ndims);
    if (error == MPI_SUCCESS)
        error = bh_check_array(dims, ndims, "dims");
    if (error == MPI_SUCCESS)
        error = bh_check_array(periods, ndims, "periods");
    for (int i = 0; error == MPI_SUCCESS && i < ndims; i++) {
        if (dims[i] <= 0)
            return bh_error(MPI_ERR_DIMS, "dims[%d] is %d; it must be positive", i, dims[i]);
        if (dims[i] > comm->size / size)
            return bh_error(MPI_ERR_ARG, "dims needs more than the %d ranks of comm", comm->size);
        size *= dims[i];
    }
    return error;
}

static int check_cart(const struct bh_comm *comm)
{
    return bh_check_topology(comm, MPI_CART);
}

static int check_per_dimension(const struct bh_comm *comm, const int *array, const char *name)
{
    return bh_check_array(array, bh_virtual_topology_of(comm)->dimensions, name);
}

static int check_direction(const struct bh_comm *comm, int direction)
{
    int dimensions = bh_virtual_topology_of(comm)->dimensions;

    if (direction < 0 || direction >= dimensions)
        return bh_error(MPI_ERR_ARG, "direction is %d, but the grid has %d dimensions", direction,
                        dimensions);
    return MPI_SUCCESS;
}

static int map_rank(const struct bh_comm *comm, int ndims, const int *dims)
{
    int size = 1;

    for (int i = 0; i < ndims; i++)
        size *= dims[i];
    return comm->rank < size ? comm->rank : MPI_UNDEFINED;
}

static int cart_coords(const struct bh_comm *comm, int rank, int maxdims, int *coords)
{
    const struct bh_virtual_topology *grid = bh_virtual_topology_of(comm);
    int error = bh_check_array(coords, grid->dimensions, "coords");

    if (error == MPI_SUCCESS && maxdims < grid->dimensions)
        error = bh_error(MPI_ERR_ARG, "maxdims is %d, but the grid has %d dimensions", maxdims,
                         grid->dimensions);
    if (error == MPI_SUCCESS)
        bh_cart_coordinates(grid, rank, coords);
    return error;
}

static int cart_get(const struct bh_comm *comm, int maxdims, int *dims, int *periods, int *coords)
{
    const struct bh_virtual_topology *grid = bh_virtual_topology_of(comm);
    int error = cart_coords(comm, comm->rank, maxdims, coords);

    if (error == MPI_SUCCESS)
        error = bh_export_ints(dims, maxdims, grid->sizes, grid->dimensions, "dims");
    if (error == MPI_SUCCESS)
        error = bh_export_ints(periods, maxdims, grid->periodic, grid->dimensions, "periods");
    return error;
}

static int cart_rank(const struct bh_comm *comm, const int *coords, int *rank)
{
    const struct bh_virtual_topology *grid = bh_virtual_topology_of(comm);
    int found = 0;

    for (int i = 0; i < grid->dimensions; i++) {
        found = bh_cart_step(grid, found, i, coords[i]);
        if (found == MPI_PROC_NULL)
            return bh_error(MPI_ERR_ARG,
                            "coords[%d] is %d; that dimension is not periodic and ends at %d", i,
                            coords[i], grid->sizes[i] - 1);
    }
    return bh_export_ints(rank, 1, &found, 1, "rank");
}

static int cart_shift(const struct bh_comm *comm, int direction, int disp, int *source, int *dest)
{
    const struct bh_virtual_topology *grid = bh_virtual_topology_of(comm);

    *source = bh_cart_step(grid, comm->rank, direction, -(int64_t)disp);
    *dest = bh_cart_step(grid, comm->rank, direction, disp);
    return MPI_SUCCESS;
}

/* Divides `rest` by the sizes that the application has fixed. */
static int check_fixed_dims(int ndims, const int *dims, int *rest)
{
    int nnodes = *rest;
    bool any_free = false;

    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0 || (dims[i] > 0 && *rest % dims[i] != 0))
            return bh_error(MPI_ERR_DIMS, "dims[%d] is %d; it must be 0 or a factor of %d", i,
                            dims[i], *rest);
        any_free |= dims[i] == 0;
        *rest /= BH_MAX(dims[i], 1);
    }
    if (!any_free && *rest != 1)
        return bh_error(MPI_ERR_DIMS, "the product of dims is not %d; set one to 0", nnodes);
    return MPI_SUCCESS;
}

static int dims_create(int nnodes, int ndims, int *dims)
{
    int error;

    if (nnodes <= 0)
        return bh_error(MPI_ERR_ARG, "nnodes is %d; it must be positive", nnodes);
    if (ndims < 0)
        return bh_error(MPI_ERR_DIMS, "ndims is %d, which is negative", ndims);
    error = bh_check_array(dims, ndims, "dims");
    if (error == MPI_SUCCESS)
        error = check_fixed_dims(ndims, dims, &nnodes);
    if (error == MPI_SUCCESS)
        bh_cart_balance(nnodes, ndims, dims);
    return error;
}

#include "mpi/coll/cart.inc"
