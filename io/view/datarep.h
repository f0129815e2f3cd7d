/* Data representations: how large a datatype is in a file, and the conversion of its values.
 * Under the library lock, which is dropped while a function of the application runs. */
#ifndef BH_IO_VIEW_DATAREP_H
#define BH_IO_VIEW_DATAREP_H

#include "comm/datatype/datatype.h"

/* The application's conversion in one direction. With neither function the bytes are copied. */
struct bh_datarep_conversion {
    MPI_Datarep_conversion_function *function;
    MPI_Datarep_conversion_function_c *large_function;
};

struct bh_datarep {
    char name[MPI_MAX_DATAREP_STRING];
    enum {
        BH_DATAREP_NATIVE,
        BH_DATAREP_EXTERNAL32,
        BH_DATAREP_USER
    } kind;
    struct bh_datarep_conversion read, write;
    MPI_Datarep_extent_function *extent;
    void *state;
    struct bh_datarep *next;
};

int bh_datarep_find(const char *name, const struct bh_datarep **datarep);

/* Copies `functions`, which is of BH_DATAREP_USER. */
int bh_datarep_register(const char *name, const struct bh_datarep *functions);
void bh_datareps_fini(void);

/* A type whose bytes lie where those of `type` do in a file. The caller owns one reference. */
int bh_datarep_layout(const struct bh_datarep *datarep, struct bh_datatype *type,
                      struct bh_datatype **layout);

/* Conversions of a buffer in host memory, for a representation that is not native. `layout` is that
 * of the buffer's type. Decoding takes the whole values within `size` bytes, and gives their size
 * in memory. `bytes` has room for the whole buffer. */
int bh_datarep_encode(const struct bh_datarep *datarep, const struct bh_buffer *buffer,
                      void *bytes);
int bh_datarep_decode(const struct bh_datarep *datarep, const struct bh_buffer *buffer,
                      const struct bh_datatype *layout, void *bytes, size_t size, size_t *decoded);

#endif
