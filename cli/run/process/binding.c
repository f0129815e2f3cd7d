#include "cli/run/process/binding.h"

#include "cli/common/argv.h"
#include "cli/common/cpus.h"
#include "gpu/locality.h"
#include "runtime/hw/topology.h"
#include "runtime/util/log.h"

#include <ctype.h>
#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <stdio.h>
#include <string.h>

/* The CPUs of each of some objects. */
struct objects {
    hwloc_cpuset_t *cpus;
    int count;
};

static hwloc_const_cpuset_t all_cpus(void)
{
    return hwloc_topology_get_topology_cpuset(bh_cpu_topology());
}

static hwloc_obj_type_t type_of(enum bh_level level)
{
    static const hwloc_obj_type_t types[] = {
        [BH_LEVEL_HWTHREAD] = HWLOC_OBJ_PU,     [BH_LEVEL_CORE] = HWLOC_OBJ_CORE,
        [BH_LEVEL_L1] = HWLOC_OBJ_L1CACHE,      [BH_LEVEL_L2] = HWLOC_OBJ_L2CACHE,
        [BH_LEVEL_L3] = HWLOC_OBJ_L3CACHE,      [BH_LEVEL_NUMA] = HWLOC_OBJ_NUMANODE,
        [BH_LEVEL_PACKAGE] = HWLOC_OBJ_PACKAGE, [BH_LEVEL_MACHINE] = HWLOC_OBJ_MACHINE};

    if (hwloc_get_nbobjs_by_type(bh_cpu_topology(), types[level]) > 0)
        return types[level];
    if (level == BH_LEVEL_CORE)
        return HWLOC_OBJ_PU;
    return level < BH_LEVEL_L3 ? type_of(BH_LEVEL_CORE) : HWLOC_OBJ_MACHINE;
}

static hwloc_cpuset_t cpus_of(enum bh_level level, int index)
{
    hwloc_obj_t object =
        level == BH_LEVEL_GPU
            ? bh_gpu_in_topology(bh_topology(), index)
            : hwloc_get_obj_by_type(bh_cpu_topology(), type_of(level), (unsigned)index);

    if (object == NULL)
        return NULL;
    return level == BH_LEVEL_GPU ? bh_gpu_near_cpus(bh_topology(), object, all_cpus())
                                 : hwloc_bitmap_dup(object->cpuset);
}

/* Those that overlap `domain`. A NUMA node or package can have memory but none of our CPUs. */
static struct objects list_objects(enum bh_level level, hwloc_const_cpuset_t domain)
{
    struct objects objects = {.cpus = bh_alloc(0)};
    hwloc_cpuset_t cpus;

    for (int index = 0; (cpus = cpus_of(level, index)) != NULL; index++) {
        if (!hwloc_bitmap_intersects(cpus, domain)) {
            hwloc_bitmap_free(cpus);
            continue;
        }
        objects.cpus = bh_realloc(objects.cpus, (size_t)(objects.count + 1) * sizeof(void *));
        objects.cpus[objects.count++] = cpus;
    }
    return objects;
}

static void free_objects(struct objects objects)
{
    for (int i = 0; i < objects.count; i++)
        hwloc_bitmap_free(objects.cpus[i]);
    free(objects.cpus);
}

static int count_objects(enum bh_level level)
{
    struct objects objects = list_objects(level, all_cpus());

    free_objects(objects);
    return objects.count;
}

/* Narrows `cpus` to the group `index` of `width` objects that overlap it, going round if there are
 * too few. Returns their number. */
static int narrow(hwloc_cpuset_t cpus, enum bh_level level, int index, int width)
{
    struct objects objects = list_objects(level, cpus);

    hwloc_bitmap_zero(cpus);
    for (int64_t i = 0; i < BH_MIN(width, objects.count); i++)
        hwloc_bitmap_or(cpus, cpus, objects.cpus[((int64_t)index * width + i) % objects.count]);
    free_objects(objects);
    return objects.count;
}

static enum bh_level cpu_level(const struct bh_binding_policy *policy)
{
    return policy->uses_hwthreads || policy->bind == BH_LEVEL_HWTHREAD ? BH_LEVEL_HWTHREAD
                                                                       : BH_LEVEL_CORE;
}

int bh_binding_slots(const struct bh_binding_policy *policy)
{
    int cpus = count_objects(policy->uses_hwthreads ? BH_LEVEL_HWTHREAD : BH_LEVEL_CORE);

    return BH_MAX(cpus / BH_MAX(policy->cpus_per_rank, 1), 1);
}

int bh_binding_objects(const struct bh_binding_policy *policy)
{
    int objects = count_objects(policy->map) / BH_MAX(policy->map_width, 1);

    return BH_MAX(objects, 1);
}

/* Narrows `cpus` to the rank's object, and returns how many ranks there come before it. */
static int map_rank(const struct bh_binding_policy *policy, int rank, int size, hwloc_cpuset_t cpus)
{
    int objects = bh_binding_objects(policy), object = rank % objects, before = rank / objects;

    if (policy->per_object != 0 && !policy->alternates) {
        object = rank / policy->per_object;
        before = rank % policy->per_object;
    } else if (!policy->alternates && rank < size) {
        object = 0;
        before = rank;
        for (int share; before >= (share = size / objects + (object < size % objects)); object++)
            before -= share;
    }
    narrow(cpus, policy->map, object, BH_MAX(policy->map_width, 1));
    return before;
}

/* A rank's CPUs lie in one package, if all ranks fit that way. Narrows `cpus` to that, and returns
 * how many ranks there come before it; for a spawned rank that does not fit, more than there is
 * room for. */
static int choose_package(enum bh_level level, int width, int rank, int size, hwloc_cpuset_t cpus)
{
    struct objects packages = list_objects(BH_LEVEL_PACKAGE, cpus);
    int room = 0, chosen = 0, before = rank;

    for (int i = 0; i < packages.count; i++) {
        struct objects inside = list_objects(level, packages.cpus[i]);

        if (rank >= room) {
            chosen = i;
            before = rank - room;
        }
        room += inside.count / width;
        free_objects(inside);
    }
    if (room >= BH_MAX(size, 1))
        hwloc_bitmap_copy(cpus, packages.cpus[chosen]);
    free_objects(packages);
    return room >= BH_MAX(size, 1) ? before : rank;
}

/* A CPU for each thread if there are enough for all ranks, and else no binding. */
static void bind_by_default(const struct bh_binding_policy *policy, int rank, int size,
                            hwloc_cpuset_t cpus)
{
    int threads = BH_MAX(policy->threads, 1);
    int64_t needed = (int64_t)size * threads;
    enum bh_level level = cpu_level(policy);

    if (threads > 1 && needed > count_objects(level))
        level = BH_LEVEL_HWTHREAD;

    int index = choose_package(level, threads, rank, size, cpus);

    if (needed > count_objects(level) ||
        (int64_t)(index + 1) * threads > narrow(cpus, level, index, threads))
        hwloc_bitmap_zero(cpus);
}

static int bind_by_policy(const struct bh_binding_policy *policy, int rank, int size,
                          hwloc_cpuset_t cpus)
{
    int width = policy->cpus_per_rank, index = rank;
    bool is_mapped = policy->map != BH_LEVEL_AUTO && (width == 0 || policy->map > BH_LEVEL_CORE);

    if (is_mapped)
        index = map_rank(policy, rank, size, cpus);
    else if (width != 0)
        index = choose_package(cpu_level(policy), width, rank, size, cpus);
    if (width != 0) {
        int count = narrow(cpus, cpu_level(policy), index, width);

        if ((int64_t)(index + 1) * width > count && rank < size && !policy->may_overload)
            return bh_error(EINVAL,
                            "%d ranks with %d CPUs each do not fit: %s has %d; ask for fewer, or "
                            "add --use-hwthread-cpus or --oversubscribe",
                            is_mapped ? index + 1 : size, width,
                            is_mapped ? "their object" : "the host", count);
    } else if (policy->bind != BH_LEVEL_AUTO) {
        if (narrow(cpus, policy->bind, index, BH_MAX(policy->bind_width, 1)) == 0 && rank == 0)
            bh_log("warning: --bind-to gpu binds nothing: this node has no NVIDIA GPU, or "
                   "CUDA_VISIBLE_DEVICES lists none by number");
    } else if (!is_mapped && policy->gpus_per_rank != 0) {
        narrow(cpus, BH_LEVEL_GPU, rank, policy->gpus_per_rank);
    } else if (!is_mapped) {
        bind_by_default(policy, rank, size, cpus);
    }
    return 0;
}

/* Adds the objects inside `domain` that "0-3,8" or "*" names. */
static bool add_listed(hwloc_cpuset_t cpus, enum bh_level level, hwloc_const_cpuset_t domain,
                       char *list)
{
    struct objects objects = list_objects(level, domain);
    bool is_valid = true;

    for (char *range; is_valid && (range = strsep(&list, ",")) != NULL;) {
        const char *from = strsep(&range, "-");
        int first = 0, last = objects.count - 1;

        is_valid = strcmp(from, "*") == 0 ||
                   (bh_parse_int(from, 0, objects.count - 1, &first) &&
                    bh_parse_int(range != NULL ? range : from, first, objects.count - 1, &last));
        for (; is_valid && first <= last; first++)
            hwloc_bitmap_or(cpus, cpus, objects.cpus[first]);
    }
    free_objects(objects);
    return is_valid;
}

static int bind_by_list(const struct bh_binding_policy *policy, const char *list,
                        hwloc_cpuset_t cpus)
{
    hwloc_cpuset_t domain = hwloc_bitmap_alloc();
    char *copy = bh_strdup(list), *rest = *list != '\0' && *list != 'P' ? copy : NULL;
    bool is_valid = true;

    hwloc_bitmap_zero(cpus);
    if (*list == 'P')
        is_valid = isdigit((unsigned char)list[1]) &&
                   strspn(list + 1, "0123456789,") == strlen(list + 1) &&
                   strtol(list + 1, NULL, 10) < CPU_SETSIZE &&
                   hwloc_bitmap_list_sscanf(cpus, list + 1) == 0 &&
                   hwloc_bitmap_isincluded(cpus, all_cpus());
    for (char *cores; is_valid && (cores = strsep(&rest, ";")) != NULL;) {
        char *packages = strchr(cores, ':') != NULL ? strsep(&cores, ":") : (char[]){"*"};

        hwloc_bitmap_zero(domain);
        is_valid = add_listed(domain, BH_LEVEL_PACKAGE, all_cpus(), packages) &&
                   add_listed(cpus, cpu_level(policy), domain, cores);
    }
    free(copy);
    hwloc_bitmap_free(domain);
    if (is_valid)
        return 0;
    return bh_error(
        EINVAL, "cannot bind to `%s`: the host has %d cores in %d packages; count from 0",
        list + (*list == 'P'), count_objects(BH_LEVEL_CORE), count_objects(BH_LEVEL_PACKAGE));
}

/* As CUDA_VISIBLE_DEVICES names them, by number or UUID. */
static char **list_gpus(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    char **names = NULL, *copy = bh_strdup(visible != NULL ? visible : ""), *rest;

    for (char *name = strtok_r(copy, ", ", &rest); name != NULL; name = strtok_r(NULL, ", ", &rest))
        bh_argv_add(&names, name);
    for (int i = 0; visible == NULL && bh_gpu_in_topology(bh_topology(), i) != NULL; i++)
        bh_argv_addf(&names, "%d", i);
    free(copy);
    return names;
}

static int choose_gpus(const struct bh_binding_policy *policy, int rank, int size,
                       struct bh_binding *binding)
{
    char **names = list_gpus();
    int64_t count = (int64_t)bh_argv_count(names), width = policy->gpus_per_rank;
    int error = 0;

    if (count < (policy->may_overload ? 1 : BH_MAX(size, 1)) * width)
        error = bh_error(
            EINVAL, "%d ranks with %d GPUs each do not fit: the host has %d; ask for fewer%s", size,
            (int)width, (int)count, count >= width ? ", or share them with --oversubscribe" : "");
    for (int64_t i = 0; error == 0 && i < width && count > 0; i++) {
        size_t length = strlen(binding->gpus);

        snprintf(binding->gpus + length, sizeof binding->gpus - length, "%s%s", i > 0 ? "," : "",
                 names[(rank * width + i) % count]);
    }
    bh_argv_free(names);
    return error;
}

int bh_binding_choose(const struct bh_binding_policy *policy, const char *cpu_list, int local_rank,
                      int local_size, struct bh_binding *binding)
{
    int error = 0;

    *binding = (struct bh_binding){0};
    if (policy->gpus_per_rank != 0)
        error = choose_gpus(policy, local_rank, local_size, binding);
    if (error != 0 || (cpu_list == NULL && policy->bind == BH_LEVEL_NONE))
        return error;

    hwloc_cpuset_t cpus = hwloc_bitmap_dup(all_cpus());

    error = cpu_list != NULL ? bind_by_list(policy, cpu_list, cpus)
                             : bind_by_policy(policy, local_rank, local_size, cpus);
    binding->is_bound = !hwloc_bitmap_iszero(cpus);
    hwloc_cpuset_to_glibc_sched_affinity(bh_cpu_topology(), cpus, &binding->cpus,
                                         sizeof binding->cpus);
    hwloc_bitmap_free(cpus);
    return error;
}

void bh_binding_add_variables(const struct bh_binding *binding, char ***environment)
{
    if (binding->gpus[0] == '\0')
        return;

    char *assignment = bh_format("CUDA_VISIBLE_DEVICES=%s", binding->gpus);

    /* The numbers are by PCI address, and CUDA's own order is by speed. */
    if (getenv("CUDA_VISIBLE_DEVICES") == NULL)
        bh_argv_assign(environment, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    bh_argv_assign(environment, assignment);
    free(assignment);
}

char *bh_binding_describe(const struct bh_binding *binding)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    char list[1024] = "";

    hwloc_cpuset_from_glibc_sched_affinity(NULL, cpus, &binding->cpus, sizeof binding->cpus);
    hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    hwloc_bitmap_free(cpus);
    return bh_format("%s%s%s%s", binding->is_bound ? "CPUs " : "not bound", list,
                     binding->gpus[0] != '\0' ? ", GPUs " : "", binding->gpus);
}
