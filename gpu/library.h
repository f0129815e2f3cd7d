/* NVIDIA's optional libraries, which are opened at run time and never closed. Any thread. */
#ifndef BH_GPU_LIBRARY_H
#define BH_GPU_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

struct bh_library_symbol {
    const char *name; /* NULL ends the list */
    void **function;
};

/* Resolves all symbols, or else says `why` not. It reads files, and so may block. */
bool bh_library_open(const char *file, const struct bh_library_symbol *symbols, char *why,
                     size_t size);

#endif
