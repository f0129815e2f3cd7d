/* Strings that entry points return or store. Any thread. */
#ifndef BH_MPI_OBJECT_OUTPUT_H
#define BH_MPI_OBJECT_OUTPUT_H

#include <stddef.h>

/* Copies as much of `text` as fits in `size` bytes, and returns the length of the copy. */
int bh_copy_text(const char *text, char *out, size_t size);

/* Fills a name of MPI_MAX_OBJECT_NAME bytes; what is too long and trailing blanks are cut. */
void bh_set_object_name(char *name, const char *text);

#endif
