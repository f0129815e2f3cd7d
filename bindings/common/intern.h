/* Values that must outlive a call, though MPI never says when they are no longer needed. Equal ones
 * share one copy, which stays until the process ends. Any thread. */
#ifndef BH_BINDINGS_COMMON_INTERN_H
#define BH_BINDINGS_COMMON_INTERN_H

#include <stddef.h>
#include <stdint.h>

/* `value` has no padding. */
void *bh_intern(const void *value, size_t size);

/* C sees an attribute that Fortran has set as the address of its value. Fortran sees that value,
 * or else the address that C has set. */
void *bh_attribute_from_fortran(intptr_t value);
intptr_t bh_attribute_to_fortran(const void *attribute);

#endif
