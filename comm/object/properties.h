/* What the application sets on an object: its name, attributes, hints and error handler.
 * Under the library lock. */
#ifndef BH_COMM_OBJECT_PROPERTIES_H
#define BH_COMM_OBJECT_PROPERTIES_H

#include "comm/object/attribute.h"
#include "comm/object/info.h"

struct bh_errhandler;

/* Zero it. */
struct bh_properties {
    struct bh_errhandler *errhandler; /* a reference; NULL for a kind of object that has none */
    struct bh_info *hints;            /* NULL without any */
    struct bh_attribute *attributes;  /* NULL without any */
    char name[MPI_MAX_OBJECT_NAME];
};

/* Adds the pairs of `info`, which may be NULL. Returns whether it had any. */
bool bh_properties_add_hints(struct bh_properties *properties, const struct bh_info *info);

/* Drops what is left, without calling the application. */
void bh_properties_destroy(struct bh_properties *properties);

#endif
