/* MPI_LB and MPI_UB, which MPI-3 removed and the library rejects. Handles are the standard ABI's.
 * The includer defines LIBRARY(name) as its way to make the MPI call of that name. Any thread. */
#ifndef BH_BINDINGS_COMMON_MARKERS_H
#define BH_BINDINGS_COMMON_MARKERS_H

#include "bindings/common/support.h"

#include <stdio.h>

/* No datatype has these values. They are also Fortran's constants. */
#define BH_LB ((MPI_Datatype)1)
#define BH_UB ((MPI_Datatype)2)

struct bh_bounds {
    bool has_lower, has_upper;
    MPI_Aint lower, upper;
};

static inline void bh_bounds_add(struct bh_bounds *bounds, MPI_Datatype marker,
                                 MPI_Aint displacement)
{
    if (marker == BH_LB && (!bounds->has_lower || displacement < bounds->lower))
        bounds->lower = displacement;
    if (marker == BH_UB && (!bounds->has_upper || displacement > bounds->upper))
        bounds->upper = displacement;
    bounds->has_lower |= marker == BH_LB;
    bounds->has_upper |= marker == BH_UB;
}

static inline int bh_bounds_apply(struct bh_bounds bounds, MPI_Datatype *type)
{
    MPI_Datatype inner = *type;
    MPI_Aint lower = 0, extent = 0;
    int error;

    LIBRARY(MPI_Type_get_extent)(inner, &lower, &extent);
    if (!bounds.has_lower)
        bounds.lower = lower;
    if (!bounds.has_upper)
        bounds.upper = lower + extent;
    error =
        LIBRARY(MPI_Type_create_resized)(inner, bounds.lower, bounds.upper - bounds.lower, type);
    LIBRARY(MPI_Type_free)(&inner);
    return error;
}

/* A marker becomes an empty block, and the bound of a resized type. */
static inline int bh_markers_create_struct(int count, const int lengths[],
                                           const MPI_Aint displacements[],
                                           const MPI_Datatype types[], MPI_Datatype *type)
{
    struct bh_bounds bounds = {0};
    int *new_lengths, error;
    MPI_Datatype *new_types;

    for (int i = 0; types != NULL && lengths != NULL && displacements != NULL && i < count; i++)
        bh_bounds_add(&bounds, types[i], displacements[i]);
    if (!bounds.has_lower && !bounds.has_upper)
        return LIBRARY(MPI_Type_create_struct)(count, lengths, displacements, types, type);
    new_lengths = bh_binding_alloc((size_t)count, sizeof(int));
    new_types = bh_binding_alloc((size_t)count, sizeof(MPI_Datatype));
    for (int i = 0; i < count; i++) {
        bool is_marker = types[i] == BH_LB || types[i] == BH_UB;

        new_lengths[i] = is_marker ? 0 : lengths[i];
        new_types[i] = is_marker ? MPI_BYTE : types[i];
    }
    error = LIBRARY(MPI_Type_create_struct)(count, new_lengths, displacements, new_types, type);
    free(new_lengths);
    free((void *)new_types);
    return error == MPI_SUCCESS ? bh_bounds_apply(bounds, type) : error;
}

static inline int bh_markers_get_name(MPI_Datatype type, char *name, int *length)
{
    if ((type != BH_LB && type != BH_UB) || name == NULL || length == NULL)
        return LIBRARY(MPI_Type_get_name)(type, name, length);
    *length = snprintf(name, sizeof "MPI_LB", type == BH_LB ? "MPI_LB" : "MPI_UB");
    return MPI_SUCCESS;
}

#endif
