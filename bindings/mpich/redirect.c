/* For LD_AUDIT (see rtld-audit(7)): gives a process Bulkhead's library whenever it asks for one of
 * MPICH's. Unlike LD_LIBRARY_PATH this overrides an RPATH, and unlike LD_PRELOAD it does nothing to
 * the shells and other programs that inherit the variable. */
#include <dlfcn.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Debian has its own names for MPICH's libraries. */
static const struct redirection {
    const char *asked, *given;
    bool also_by_path; /* if not, LD_PRELOAD can still name MPICH's own */
} redirections[] = {
    {"libmpi.so.12", "libmpi.so.12", true},     {"libmpi.so", "libmpi.so.12", true},
    {"libmpich.so.12", "libmpi.so.12", true},   {"libmpifort.so.12", "libmpifort.so.12"},
    {"libmpichfort.so.12", "libmpifort.so.12"}, {"libmpicxx.so.12", "libmpicxx.so.12"},
    {"libmpichcxx.so.12", "libmpicxx.so.12"},   {"libmpi_abi.so.1", "../../libmpi_abi.so.1"},
};

static char folder[PATH_MAX];

unsigned la_version(unsigned version)
{
    Dl_info self;

    if (dladdr(folder, &self) == 0 || realpath(self.dli_fname, folder) == NULL)
        return 0;
    *strrchr(folder, '/') = '\0';
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

static bool is_of_ucx(const char *file)
{
    return fnmatch("libuc[mpst].so.*", file, 0) == 0;
}

/* The loader calls it under its lock, and copies the result. */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag)
{
    static char path[PATH_MAX + 32];
    const char *asker = ((const struct link_map *)*cookie)->l_name;

    if (flag != LA_SER_ORIG)
        return (char *)name;
    *path = '\0';
    /* A program's RPATH may lead to MPICH's own UCX, which does not mix with another version. */
    if (is_of_ucx(name) && is_of_ucx(basename(asker)))
        snprintf(path, sizeof path, "%.*s%s", (int)(basename(asker) - asker), asker, name);
    for (size_t i = 0; i < sizeof redirections / sizeof *redirections; i++)
        if (strcmp(redirections[i].also_by_path ? basename(name) : name, redirections[i].asked) ==
            0)
            snprintf(path, sizeof path, "%s/%s", folder, redirections[i].given);
    return *path != '\0' && access(path, F_OK) == 0 ? path : (char *)name;
}
