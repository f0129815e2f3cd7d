/* The buffers of mpi_f08, which may be array sections with gaps. MPI treats one as if its elements
 * were contiguous. Any thread. */
#ifndef BH_BINDINGS_FORTRAN_SECTION_H
#define BH_BINDINGS_FORTRAN_SECTION_H

#include <mpi.h>
#include <stdbool.h>

/* What may be done about gaps. The first that is allowed and possible is taken. */
enum {
    BH_SECTION_ADDRESS = 1, /* nothing: only the first element's address counts */
    BH_SECTION_TYPE = 2,    /* replace the count and the datatype */
    BH_SECTION_COPY = 4,
    BH_SECTION_COPY_BACK = 8
};

struct bh_section {
    void *base;
    /* For BH_SECTION_TYPE the caller sets these two. */
    MPI_Count count;
    int datatype;
    bool owns_datatype;
    struct bh_section_copy *copy;
};

/* Does nothing if `*error` is set, and sets it if there is no way to handle the gaps. */
void bh_section_open(struct bh_section *section, const void *descriptor, int handling,
                     const char *name, int *error);

/* In bytes. For an array of assumed size it sets `*error`, and returns 0. */
size_t bh_section_size(const void *descriptor, int *error);

/* With a request, a copy lasts until that completes. */
void bh_section_close(struct bh_section *section, const int *request);

#endif
