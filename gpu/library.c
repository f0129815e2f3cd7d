#include "gpu/library.h"

#include <dlfcn.h>
#include <stdio.h>

bool bh_library_open(const char *file, const struct bh_library_symbol *symbols, char *why,
                     size_t size)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);

    if (library == NULL) {
        snprintf(why, size, "%s", dlerror());
        return false;
    }
    for (; symbols->name != NULL; symbols++) {
        *symbols->function = dlsym(library, symbols->name);
        if (*symbols->function == NULL) {
            snprintf(why, size, "%s is too old: it lacks %s", file, symbols->name);
            return false;
        }
    }
    return true;
}
