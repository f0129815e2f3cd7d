#include "recovery/team/launch.h"

#include "recovery/disk/file.h"
#include "recovery/team/internal.h"

#include <hwloc.h>
#include <jansson.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* A constructor records these, in every application, because main may change directory, binding or
 * environment, or overwrite argv and with it /proc/self/cmdline, even before MPI_Init. */
static struct {
    char **argv, *directory;
    size_t argc;
    json_t *command; /* as the launcher ran it, or NULL */
    cpu_set_t cpus;
    char variables[sizeof((struct bh_launch_record *)NULL)->variables];
    char executable[PATH_MAX];
} launch;

static void read_arguments(void)
{
    FILE *file = fopen("/proc/thread-self/cmdline", "re");
    char *word = NULL;
    size_t capacity = 0;

    launch.argv = bh_alloc(2 * sizeof *launch.argv);
    while (file != NULL && getdelim(&word, &capacity, '\0', file) > 0) {
        launch.argv = bh_realloc(launch.argv, (launch.argc + 2) * sizeof *launch.argv);
        launch.argv[launch.argc++] = bh_strdup(word);
        launch.argv[launch.argc] = NULL;
    }
    free(word);
    if (file != NULL)
        fclose(file);
}

static void read_variables(void)
{
    static const char *const names[] = {"BULKHEAD_RANK", "BULKHEAD_SIZE", "BULKHEAD_LOCAL_RANK",
                                        "BULKHEAD_LOCAL_SIZE", "CUDA_VISIBLE_DEVICES"};

    for (size_t i = 0, used = 0; i < BH_COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        size_t room = sizeof launch.variables - used;

        if (value != NULL && strlen(names[i]) + strlen(value) + 2 < room)
            used += (size_t)snprintf(launch.variables + used, room, "%s=%s\n", names[i], value);
    }
}

/* Before the application starts threads, which inherit it. */
static void bind_like_the_original(const char *list)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    hwloc_bitmap_list_sscanf(bitmap, list);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (hwloc_bitmap_isset(bitmap, cpu))
            CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    hwloc_bitmap_free(bitmap);
}

__attribute__((constructor)) static void record_start(void)
{
    const char *command = getenv("BULKHEAD_COMMAND"), *cpus = getenv("BULKHEAD_REPLACEMENT_CPUS");

    read_arguments();
    read_variables();
    launch.directory = getcwd(NULL, 0);
    launch.command = command != NULL ? json_loads(command, 0, NULL) : NULL;
    if (cpus != NULL) {
        bind_like_the_original(cpus);
        unsetenv("BULKHEAD_REPLACEMENT_CPUS");
    }
    sched_getaffinity(0, sizeof launch.cpus, &launch.cpus);
}

__attribute__((destructor)) static void free_start(void)
{
    for (char **word = launch.argv; *word != NULL; word++)
        free(*word);
    free(launch.argv);
    free(launch.directory);
    json_decref(launch.command);
}

struct bh_launch_record bh_launch_own_record(void)
{
    struct bh_launch_record record = {bh_recovery_own_node(), getpid()};
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();

    gethostname(record.host, sizeof record.host - 1);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &launch.cpus))
            hwloc_bitmap_set(bitmap, cpu);
    if (hwloc_bitmap_list_snprintf(record.cpus, sizeof record.cpus, bitmap) >=
        (int)sizeof record.cpus)
        record.cpus[0] = '\0';
    hwloc_bitmap_free(bitmap);
    memcpy(record.variables, launch.variables, sizeof record.variables);
    return record;
}

char *const *bh_launch_arguments(void)
{
    return launch.argv;
}

const char *bh_launch_directory(void)
{
    return launch.directory;
}

/* Leaves the absolute path in `launch.executable`. */
static bool is_own_executable(const char *name)
{
    struct stat own, named;

    if (name == NULL || (name[0] != '/' && launch.directory == NULL) ||
        strncmp(name, "/proc/", strlen("/proc/")) == 0)
        return false;
    if (name[0] == '/')
        snprintf(launch.executable, PATH_MAX, "%s", name);
    else
        snprintf(launch.executable, PATH_MAX, "%s/%s", launch.directory, name);
    return stat("/proc/thread-self/exe", &own) == 0 && stat(launch.executable, &named) == 0 &&
           own.st_dev == named.st_dev && own.st_ino == named.st_ino;
}

/* The name that this process was started by comes first: through a link, an interpreter finds its
 * virtual environment. */
bool bh_launch_is_rebuilt(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes it as a number */
    const char *executed = (const char *)getauxval(AT_EXECFN);
    char link[PATH_MAX] = "";

    return !is_own_executable(executed) && !is_own_executable(launch.argv[0]) &&
           (readlink("/proc/thread-self/exe", link, sizeof link - 1) < 0 ||
            !is_own_executable(link));
}

static const char *command_word(size_t index)
{
    const char *word = json_string_value(json_array_get(launch.command, index));

    return word != NULL ? word : "";
}

static bool command_ends_with_arguments(void)
{
    size_t count = json_array_size(launch.command);

    for (size_t i = 0; i < launch.argc && count >= launch.argc; i++)
        if (strcmp(command_word(count - launch.argc + i), launch.argv[i]) != 0)
            return false;
    return count >= launch.argc;
}

/* A wrapper gets the program as its last arguments, or ends by executing it and so leaves it to
 * lead the process group. Any other script may run further programs, and is not run again. */
const char **bh_launch_command(const char *executable)
{
    size_t count = json_array_size(launch.command), own = launch.argc;
    const char *first = command_word(0), **words = bh_alloc((count + own + 2) * sizeof *words);
    size_t wrapper = 0;

    if (count > 0 && (strchr(first, '/') == NULL || first[0] == '/' || launch.directory == NULL ||
                      access(bh_path_format("%s/%s", launch.directory, first).text, X_OK) == 0)) {
        if (command_ends_with_arguments()) {
            wrapper = count - own;
        } else if (getpgrp() == getpid()) {
            wrapper = count;
            own = 0;
        }
    }
    for (size_t i = 0; i < wrapper + own; i++)
        words[i] = i < wrapper ? command_word(i) : launch.argv[i - wrapper];
    if (own > 0)
        words[wrapper] = executable != NULL ? executable : launch.executable;
    if (own > 0 || (executable == NULL && wrapper > 0))
        return words;
    free(words);
    return NULL;
}
