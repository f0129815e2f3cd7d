#include "bindings/common/intern.h"

#include "bindings/common/support.h"

#include <pthread.h>
#include <string.h>
#include <uthash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "C may read an attribute as an int");

struct entry {
    UT_hash_handle by_value, by_address;
    const void *address; /* of `value` */
    intptr_t value[];
};

static struct {
    pthread_mutex_t mutex;
    struct entry *by_value, *by_address;
} state = {PTHREAD_MUTEX_INITIALIZER};

void *bh_intern(const void *value, size_t size)
{
    struct entry *entry;

    pthread_mutex_lock(&state.mutex);
    HASH_FIND(by_value, state.by_value, value, size, entry);
    if (entry == NULL) {
        entry = bh_binding_alloc(1, sizeof *entry + size);
        entry->address = memcpy(entry->value, value, size);
        HASH_ADD(by_value, state.by_value, value, size, entry);
        HASH_ADD(by_address, state.by_address, address, sizeof entry->address, entry);
    }
    pthread_mutex_unlock(&state.mutex);
    return entry->value;
}

void *bh_attribute_from_fortran(intptr_t value)
{
    return bh_intern(&value, sizeof value);
}

intptr_t bh_attribute_to_fortran(const void *attribute)
{
    struct entry *entry;

    pthread_mutex_lock(&state.mutex);
    HASH_FIND(by_address, state.by_address, &attribute, sizeof attribute, entry);
    pthread_mutex_unlock(&state.mutex);
    return entry != NULL ? entry->value[0] : (intptr_t)attribute;
}
