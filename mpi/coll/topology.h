/* Checks and outputs that the calls on all kinds of topology share. Under the library lock. */
#ifndef BH_MPI_COLL_TOPOLOGY_H
#define BH_MPI_COLL_TOPOLOGY_H

#include "coll/topology/topology.h"
#include "mpi/coll/binding.h"

static inline int bh_check_topology(const struct bh_comm *comm, int kind)
{
    const struct bh_virtual_topology *topology = bh_virtual_topology_of(comm);

    if (topology != NULL && topology->kind == kind)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_TOPOLOGY, "comm has no %s topology; see MPI_Topo_test",
                    kind == MPI_CART    ? "Cartesian"
                    : kind == MPI_GRAPH ? "graph"
                                        : "distributed graph");
}

/* An array of `count` entries, which may be NULL if there are none. */
static inline int bh_check_array(const void *array, int count, const char *name)
{
    if (count < 0)
        return bh_error(MPI_ERR_ARG, "the length of %s is %d, which is negative", name, count);
    return count > 0 ? bh_check_pointer(array, name) : MPI_SUCCESS;
}

/* Fills the application's array with as many of the values as fit. */
static inline int bh_export_ints(int *array, int capacity, const int *values, int count,
                                 const char *name)
{
    int error = bh_check_array(array, BH_MIN(capacity, count), name);

    for (int i = 0; error == MPI_SUCCESS && i < capacity && i < count; i++)
        array[i] = values[i];
    return error;
}

#endif
