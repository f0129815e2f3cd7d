/* MPI_IN_PLACE and its like are variables in Fortran, which only their addresses tell apart. Each
 * to_ function gives C's constant for one, and any other address as it is. Any thread. */
#ifndef BH_BINDINGS_FORTRAN_SENTINEL_H
#define BH_BINDINGS_FORTRAN_SENTINEL_H

#include <stdbool.h>

void *to_buffer(const void *buffer);
void *to_status(const void *status);
int *to_weights(const int *weights);
int *to_errcodes(const int *codes);

bool bh_is_argv_null(const char *argv);

#endif
