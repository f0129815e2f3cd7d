/* The dynamic linker appends each library that it loads to a list. The driver-loaded flag is the
 * `l_next` of that list's last entry, so it becomes non-NULL when anything is loaded, the driver
 * included. */
#include "gpu/presence.h"

#include "gpu/driver.h"
#include "runtime/util/log.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

static void *const never = NULL;
static void *const always = (void *)&always;

void *const volatile *bh_gpu_driver_loaded = &always;

/* Once per process, like the loading of the driver. */
static struct {
    bool is_watching, is_present;
    void *last_library;
} presence;

static int copy_name(struct dl_phdr_info *library, size_t size BH_UNUSED, void *name)
{
    snprintf(name, PATH_MAX, "%s", library->dlpi_name);
    return 0;
}

/* Holds a reference to the last library, or the application could unload it with the flag in it. */
static void watch_last_library(void)
{
    char name[PATH_MAX] = "";
    struct link_map *entry;
    void *last;

    dl_iterate_phdr(copy_name, name);
    last = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    bh_gpu_driver_loaded = &always;
    if (last != NULL && dlinfo(last, RTLD_DI_LINKMAP, (void *)&entry) == 0)
        bh_gpu_driver_loaded = (void *const volatile *)&entry->l_next;
    if (presence.last_library != NULL)
        dlclose(presence.last_library);
    presence.last_library = last;
}

/* A library that is there but not loaded is no error to RTLD_NOLOAD. The device files stand for a
 * driver that only the application's own search path would find. */
static bool driver_is_installed(void)
{
    void *library;

    dlerror();
    library = dlopen(BH_CUDA_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (library != NULL)
        dlclose(library);
    return library != NULL || dlerror() == NULL || access("/dev/nvidiactl", F_OK) == 0 ||
           access("/dev/dxg", F_OK) == 0;
}

static BH_COLD void detect_driver(void)
{
    const char *missing;
    void *library;

    if (!presence.is_watching && (!bh_gpu_is_enabled() || !driver_is_installed())) {
        bh_gpu_driver_loaded = &never;
        return;
    }
    presence.is_watching = true;
    /* First, so that a load by another thread is either seen below or sets the flag. */
    watch_last_library();
    library = dlopen(BH_CUDA_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    if (library == NULL)
        return;
    missing = bh_cuda_bind(library);
    presence.is_present = missing == NULL;
    bh_gpu_driver_loaded = presence.is_present ? &always : &never;
    if (!presence.is_present)
        bh_log("warning: the CUDA driver lacks %s, so device memory cannot be used; update it",
               missing);
}

bool bh_gpu_is_present(void)
{
    if (!presence.is_present && *bh_gpu_driver_loaded != NULL)
        detect_driver();
    return presence.is_present;
}
