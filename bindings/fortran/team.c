/* The calls of the module `bulkhead` that take a buffer, whose size its descriptor gives. */
#include "bindings/fortran/section.h"

#include <bulkhead.h>

int bh_fortran_protect(bulkhead_team *team, int id, const void *buffer, const size_t *offset);
int bh_fortran_fetch(bulkhead_team *team, int origin, int id, const void *buffer);

int bh_fortran_protect(bulkhead_team *team, int id, const void *buffer, const size_t *offset)
{
    struct bh_section section = {0};
    int error = MPI_SUCCESS;
    size_t size = bh_section_size(buffer, &error);

    bh_section_open(&section, buffer, 0, "buffer", &error);
    if (error != MPI_SUCCESS)
        return error;
    if (offset == NULL)
        return bulkhead_protect(team, id, section.base, size);
    return bulkhead_protect_slice(team, id, section.base, size, *offset);
}

/* It is collective, so it goes on with a buffer of unknown size, as if that were empty. */
int bh_fortran_fetch(bulkhead_team *team, int origin, int id, const void *buffer)
{
    struct bh_section section = {0};
    int error = MPI_SUCCESS;

    bh_section_open(&section, buffer, BH_SECTION_COPY | BH_SECTION_COPY_BACK, "buffer", &error);
    error = bulkhead_fetch(team, origin, id, section.base, bh_section_size(buffer, &error));
    bh_section_close(&section, NULL);
    return error;
}
