/* What the calls that allocate memory share. */
#ifndef BH_MPI_OBJECT_MEMORY_H
#define BH_MPI_OBJECT_MEMORY_H

#include "comm/object/info.h"

#include <stddef.h>

/* Reads mpi_minimum_memory_alignment, which is 1 by default. `info` may be NULL. */
int bh_check_alignment_hint(const struct bh_info *info, size_t *alignment);

#endif
