/* Fortran's strings, which have a length and are padded with blanks. The caller frees each result,
 * lists too, with one call of free. Any thread. */
#ifndef BH_BINDINGS_FORTRAN_TEXT_H
#define BH_BINDINGS_FORTRAN_TEXT_H

#include <stddef.h>

/* Without the blanks at the end, or at both ends. */
char *bh_text_trimmed(const char *text, size_t length);
char *bh_text_stripped(const char *text, size_t length);

/* For an output that fits `length` or `limit`. Storing it frees it, and leaves `text` alone if the
 * call has written nothing. */
char *bh_text_room(size_t length, int limit);
void bh_text_store(char *text, size_t length, char *room);

/* The lists of MPI_Comm_spawn and MPI_Comm_spawn_multiple, for `count` commands. NULL for none. */
char **bh_text_list(const char *commands, size_t length, int count);
char **bh_text_argv(const char *argv, size_t length, int count);
char ***bh_text_argvs(const char *argvs, size_t length, int count);

#endif
