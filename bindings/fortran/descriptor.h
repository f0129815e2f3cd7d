/* The descriptor that Fortran passes for an assumed-rank argument. Any thread. */
#ifndef BH_BINDINGS_FORTRAN_DESCRIPTOR_H
#define BH_BINDINGS_FORTRAN_DESCRIPTOR_H

#include <mpi.h>

enum {
    BH_MAX_DIMENSIONS = 15
};

struct bh_array {
    char *base;
    ptrdiff_t element_size;
    int rank;
    struct {
        ptrdiff_t extent, stride; /* the stride is in bytes */
    } dimensions[BH_MAX_DIMENSIONS];
};

#ifdef BH_MPICH

/* MPICH's procedures are not BIND(C), so they get gfortran's own form. */
static inline void bh_array_read(struct bh_array *array, const void *descriptor)
{
    const struct {
        char *base;
        ptrdiff_t offset, element_size;
        int version;
        unsigned char rank, type;
        short attribute;
        ptrdiff_t span;
        struct {
            ptrdiff_t stride, lower, upper;
        } dimensions[];
    } *given = descriptor;

    array->base = given->base;
    array->element_size = given->element_size;
    array->rank = given->base != NULL ? given->rank : 0;
    for (int i = 0; i < array->rank; i++) {
        array->dimensions[i].extent = given->dimensions[i].upper - given->dimensions[i].lower + 1;
        array->dimensions[i].stride =
            given->dimensions[i].stride * (given->span > 0 ? given->span : given->element_size);
    }
}

#else

#include <ISO_Fortran_binding.h>

static inline void bh_array_read(struct bh_array *array, const void *descriptor)
{
    const CFI_cdesc_t *given = descriptor;

    array->base = given->base_addr;
    array->element_size = (ptrdiff_t)given->elem_len;
    array->rank = given->base_addr != NULL ? (unsigned char)given->rank : 0;
    for (int i = 0; i < array->rank; i++) {
        array->dimensions[i].extent = given->dim[i].extent;
        array->dimensions[i].stride = given->dim[i].sm;
    }
}

#endif

#endif
