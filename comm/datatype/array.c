/* Parts of multidimensional arrays: subarrays, and block-cyclic distributions. */
#include "comm/datatype/contents.h"
#include "comm/datatype/flat.h"
#include "runtime/util/log.h"

#include <inttypes.h>

static int check_array(MPI_Count dimensions, MPI_Count order)
{
    if (dimensions < 1 || dimensions > BH_MAX_DIMENSIONS)
        return bh_error(MPI_ERR_ARG, "ndims is %" PRId64 "; it must be from 1 to %d", dimensions,
                        BH_MAX_DIMENSIONS);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return bh_error(MPI_ERR_ARG, "order is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN");
    return MPI_SUCCESS;
}

/* The dimension that varies `step`th fastest. */
static int dimension_at(int step, MPI_Count dimensions, MPI_Count order)
{
    return order == MPI_ORDER_C ? (int)dimensions - 1 - step : step;
}

int bh_typemap_subarray(struct bh_typemap *map, MPI_Aint extent,
                        const struct bh_type_contents *contents)
{
    const struct bh_type_argument *arguments = contents->arguments;
    MPI_Count dimensions = bh_type_argument_at(&arguments[0], 0),
              order = bh_type_argument_at(&arguments[4], 0);
    int error = check_array(dimensions, order);

    if (error != MPI_SUCCESS)
        return error;
    for (int step = 0; step < dimensions; step++) {
        int dimension = dimension_at(step, dimensions, order);
        MPI_Count size = bh_type_argument_at(&arguments[1], dimension);
        MPI_Count subsize = bh_type_argument_at(&arguments[2], dimension);
        MPI_Count start = bh_type_argument_at(&arguments[3], dimension);

        if (size < 0 || subsize < 0 || start < 0 || start > size - subsize)
            return bh_error(MPI_ERR_ARG,
                            "in dimension %d, subsize %" PRId64 " from start %" PRId64
                            " does not lie within size %" PRId64,
                            dimension, subsize, start, size);
        bh_typemap_repeat(map, bh_typemap_multiply(map, start, extent), subsize, extent);
        extent = bh_typemap_multiply(map, size, extent);
    }
    bh_typemap_resize(map, 0, extent);
    return MPI_SUCCESS;
}

/* One dimension of a distributed array. */
struct distribution {
    MPI_Count size, block, processes, coordinate;
};

static int choose_block(struct distribution *axis, MPI_Count kind, MPI_Count argument,
                        int dimension)
{
    MPI_Count even_share;

    if (axis->size < 1)
        return bh_error(MPI_ERR_ARG, "gsizes[%d] is not positive", dimension);
    even_share = (axis->size - 1) / axis->processes + 1;
    if (kind == MPI_DISTRIBUTE_NONE)
        axis->block = axis->size;
    else if (kind == MPI_DISTRIBUTE_BLOCK)
        axis->block = argument == MPI_DISTRIBUTE_DFLT_DARG ? even_share : argument;
    else if (kind == MPI_DISTRIBUTE_CYCLIC)
        axis->block = argument == MPI_DISTRIBUTE_DFLT_DARG ? 1 : argument;
    else
        return bh_error(MPI_ERR_ARG, "distribs[%d] is not an MPI_DISTRIBUTE_ constant", dimension);
    if (axis->block < (kind == MPI_DISTRIBUTE_BLOCK ? even_share : 1))
        return bh_error(MPI_ERR_ARG, "dargs[%d] is too small for the blocks to cover the array",
                        dimension);
    return MPI_SUCCESS;
}

/* This process has every `processes`th whole block, and perhaps the short one at the end. */
static void distribute(struct bh_typemap *map, MPI_Aint extent, const struct distribution *axis)
{
    MPI_Count whole = axis->size / axis->block;
    MPI_Count own = whole / axis->processes + (axis->coordinate < whole % axis->processes);
    struct bh_typemap element = *map;

    *map = (struct bh_typemap){.overflowed = element.overflowed};
    if (own > 0) {
        MPI_Aint block = bh_typemap_multiply(map, axis->block, extent);

        bh_typemap_add(map, 0, axis->block, extent, &element);
        bh_typemap_repeat(map, bh_typemap_multiply(map, axis->coordinate, block), own,
                          own > 1 ? bh_typemap_multiply(map, axis->processes, block) : 0);
    }
    if (axis->coordinate == whole % axis->processes)
        bh_typemap_add(map, bh_typemap_multiply(map, whole * axis->block, extent),
                       axis->size % axis->block, extent, &element);
    bh_type_flat_release(element.flat);
}

/* The grid of processes is in row-major order, whatever the array's order. */
static int place_in_grid(struct distribution *axes, MPI_Count size, MPI_Count rank,
                         const struct bh_type_argument *grid)
{
    if (rank < 0 || rank >= size)
        return bh_error(MPI_ERR_RANK, "rank %" PRId64 " is not below size %" PRId64, rank, size);
    for (MPI_Count dimension = grid->length - 1; dimension >= 0 && size > 0; dimension--) {
        MPI_Count processes = bh_type_argument_at(grid, dimension);

        if (processes < 1 || size % processes != 0) {
            size = 0;
        } else {
            axes[dimension].processes = processes;
            axes[dimension].coordinate = rank % processes;
            rank /= processes;
            size /= processes;
        }
    }
    return size == 1 ? MPI_SUCCESS : bh_error(MPI_ERR_ARG, "the product of psizes is not size");
}

int bh_typemap_darray(struct bh_typemap *map, MPI_Aint extent,
                      const struct bh_type_contents *contents)
{
    const struct bh_type_argument *arguments = contents->arguments;
    MPI_Count dimensions = bh_type_argument_at(&arguments[2], 0),
              order = bh_type_argument_at(&arguments[7], 0);
    struct distribution axes[BH_MAX_DIMENSIONS] = {0};
    int error = check_array(dimensions, order);

    if (error == MPI_SUCCESS)
        error = place_in_grid(axes, bh_type_argument_at(&arguments[0], 0),
                              bh_type_argument_at(&arguments[1], 0), &arguments[6]);
    for (int step = 0; error == MPI_SUCCESS && step < dimensions; step++) {
        int dimension = dimension_at(step, dimensions, order);
        struct distribution *axis = &axes[dimension];

        axis->size = bh_type_argument_at(&arguments[3], dimension);
        error = choose_block(axis, bh_type_argument_at(&arguments[4], dimension),
                             bh_type_argument_at(&arguments[5], dimension), dimension);
        if (error == MPI_SUCCESS) {
            distribute(map, extent, axis);
            extent = bh_typemap_multiply(map, axis->size, extent);
        }
    }
    bh_typemap_resize(map, 0, extent);
    return error;
}
