/* Datatypes: the bounds markers of MPI-1, and the constants among a datatype's contents. */
#include "bindings/mpich/convert.h"

int bh_mpich_type_create_struct(int count, const int lengths[], const MPI_Aint displacements[],
                                const MPI_Datatype types[], MPI_Datatype *type)
{
    return bh_markers_create_struct(count, lengths, displacements, types, type);
}

int bh_mpich_type_get_name(MPI_Datatype type, char *name, int *length)
{
    return bh_markers_get_name(type, name, length);
}

/* In both count forms the order comes last. Before it, a darray has three lists of ndims: the
 * distributions, their arguments and the grid. */
static int convert_integers(int error, MPI_Datatype type, int integers[])
{
    MPI_Count count = 0, unused;
    int combiner = MPI_COMBINER_NAMED;

    if (error == MPI_SUCCESS)
        bh_abi.MPI_Type_get_envelope_c(type, &count, &unused, &unused, &unused, &combiner);
    if (combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_DARRAY)
        integers[count - 1] = from_order(integers[count - 1]);
    if (combiner == MPI_COMBINER_DARRAY) {
        MPI_Count dimensions = integers[2];
        int *distributions = integers + count - 1 - 3 * dimensions;

        for (int i = 0; i < dimensions; i++) {
            distributions[i] = from_distribution(distributions[i]);
            distributions[dimensions + i] = from_darg(distributions[dimensions + i]);
        }
    }
    return error;
}

int bh_mpich_type_get_contents(MPI_Datatype type, int max_integers, int max_addresses,
                               int max_types, int integers[], MPI_Aint addresses[],
                               MPI_Datatype types[])
{
    int error = bh_abi.MPI_Type_get_contents(type, max_integers, max_addresses, max_types, integers,
                                             addresses, types);

    return convert_integers(error, type, integers);
}

int bh_mpich_type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                                 MPI_Count max_counts, MPI_Count max_types, int integers[],
                                 MPI_Aint addresses[], MPI_Count counts[], MPI_Datatype types[])
{
    int error = bh_abi.MPI_Type_get_contents_c(type, max_integers, max_addresses, max_counts,
                                               max_types, integers, addresses, counts, types);

    return convert_integers(error, type, integers);
}
