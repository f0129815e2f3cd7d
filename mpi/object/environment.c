/* Memory, versions, clocks, and what hardware this process has. */
#include "mpi/api/check.h"
#include "mpi/object/memory.h"
#include "mpi/object/output.h"
#include "runtime/hw/topology.h"
#include "runtime/transport/rdma.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int bh_check_alignment_hint(const struct bh_info *info, size_t *alignment)
{
    const char *hint = bh_info_get(info, "mpi_minimum_memory_alignment");
    char *end = NULL;

    *alignment = hint != NULL ? strtoull(hint, &end, 10) : 1;
    if (*alignment == 0 || (*alignment & (*alignment - 1)) != 0 || (end != NULL && *end != '\0'))
        return bh_error(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment is not a power of two");
    return MPI_SUCCESS;
}

static int alloc_mem(MPI_Aint size, const struct bh_info *info, void **memory)
{
    size_t alignment;
    int error = bh_check_alignment_hint(info, &alignment);

    if (size < 0)
        return bh_error(MPI_ERR_SIZE, "size is negative");
    if (error != MPI_SUCCESS)
        return error;
    if (posix_memalign(memory, BH_MAX(alignment, BH_CACHE_LINE), (size_t)BH_MAX(size, 1)) != 0)
        return bh_error(MPI_ERR_NO_MEM, "%lld bytes are not available", (long long)size);
    bh_region_keep(*memory, (size_t)size);
    return MPI_SUCCESS;
}

static int free_mem(void *base)
{
    bh_lock();
    bh_region_forget(base);
    bh_unlock();
    free(base);
    return MPI_SUCCESS;
}

static int get_processor_name(char *name, int *resultlen)
{
    gethostname(name, MPI_MAX_PROCESSOR_NAME);
    *resultlen = (int)strlen(name);
    return MPI_SUCCESS;
}

static int get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

static int get_library_version(char *version, int *resultlen)
{
    *resultlen = bh_copy_text("Bulkhead " BH_VERSION, version, MPI_MAX_LIBRARY_VERSION_STRING);
    return MPI_SUCCESS;
}

static double wtime(void)
{
    return (double)bh_now() / BH_SECOND;
}

static double wtick(void)
{
    struct timespec tick;

    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec / BH_SECOND;
}

static bool is_within_one(hwloc_topology_t topology, hwloc_obj_type_t type,
                          hwloc_const_cpuset_t cpus)
{
    int touched = 0;

    for (hwloc_obj_t object = hwloc_get_next_obj_by_type(topology, type, NULL); object != NULL;
         object = object->next_cousin)
        touched += hwloc_bitmap_intersects(object->cpuset, cpus);
    return touched == 1;
}

/* For each kind of resource on this node: whether the process is confined to one of them. */
static struct bh_info *describe_hardware(void)
{
    static const hwloc_obj_type_t types[] = {
        HWLOC_OBJ_MACHINE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE,  HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE,
        HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU};
    hwloc_topology_t topology = bh_topology();
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    struct bh_info *info = bh_info_create();

    if (cpus != NULL && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS) != 0)
        hwloc_bitmap_fill(cpus);
    for (size_t i = 0; cpus != NULL && i < BH_COUNT_OF(types); i++) {
        char key[MPI_MAX_INFO_KEY];

        snprintf(key, sizeof key, "hwloc://%s", hwloc_obj_type_string(types[i]));
        if (hwloc_get_nbobjs_by_type(topology, types[i]) > 0)
            bh_info_set(info, key, is_within_one(topology, types[i], cpus) ? "true" : "false");
    }
    hwloc_bitmap_free(cpus);
    return info;
}

#include "mpi/object/environment.inc"
