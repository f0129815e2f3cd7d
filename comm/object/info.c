#include "comm/object/info.h"

#include "comm/object/errhandler.h"
#include "comm/object/object.h"
#include "runtime/proc/job.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct pair {
    char *key, *value;
};

struct bh_info {
    struct bh_object object;
    struct pair *pairs;
    int count;
};

/* Descriptions of the environment. Each is built on first use and never freed, since another thread
 * may be reading it. They live outside the instance, and so have no init or fini. */
static struct {
    pthread_mutex_t mutex;
    struct bh_info *first; /* what MPI_Info_create_env copies */
    /* MPI_INFO_ENV. Before MPI_Init it lacks what only the launcher knows. */
    struct bh_info *before_init, *after_init;
} environment = {PTHREAD_MUTEX_INITIALIZER};

struct bh_info *bh_info_create(void)
{
    struct bh_info *info = bh_alloc(sizeof *info);

    bh_object_init(&info->object, BH_OBJECT_INFO);
    return info;
}

struct bh_info *bh_info_copy(const struct bh_info *info)
{
    struct bh_info *copy = bh_info_create();

    for (int i = 0; i < bh_info_count(info); i++)
        bh_info_set(copy, info->pairs[i].key, info->pairs[i].value);
    return copy;
}

void bh_info_destroy(struct bh_info *info)
{
    if (info == NULL)
        return;
    for (int i = 0; i < info->count; i++) {
        free(info->pairs[i].key);
        free(info->pairs[i].value);
    }
    bh_handle_retire(&info->object);
    free(info->pairs);
    free(info);
}

static struct pair *find(const struct bh_info *info, const char *key)
{
    for (int i = 0; i < bh_info_count(info); i++)
        if (strcmp(info->pairs[i].key, key) == 0)
            return &info->pairs[i];
    return NULL;
}

const char *bh_info_get(const struct bh_info *info, const char *key)
{
    const struct pair *pair = find(info, key);

    return pair != NULL ? pair->value : NULL;
}

void bh_info_set(struct bh_info *info, const char *key, const char *value)
{
    struct pair *pair = find(info, key);
    char *copy = bh_strdup(value);

    if (pair == NULL) {
        info->pairs = bh_realloc(info->pairs, ((size_t)info->count + 1) * sizeof *pair);
        pair = &info->pairs[info->count++];
        *pair = (struct pair){.key = bh_strdup(key)};
    }
    free(pair->value);
    pair->value = copy;
}

void bh_info_set_number(struct bh_info *info, const char *key, long long value)
{
    char text[24];

    snprintf(text, sizeof text, "%lld", value);
    bh_info_set(info, key, text);
}

bool bh_info_delete(struct bh_info *info, const char *key)
{
    struct pair *pair = find(info, key);

    if (pair == NULL)
        return false;
    free(pair->key);
    free(pair->value);
    info->count--;
    memmove(pair, pair + 1, (size_t)(info->pairs + info->count - pair) * sizeof *pair);
    return true;
}

int bh_info_count(const struct bh_info *info)
{
    return info != NULL ? info->count : 0;
}

const char *bh_info_key(const struct bh_info *info, int index)
{
    return info->pairs[index].key;
}

/* The kernel's copy serves also where the application passed no arguments to MPI_Init. */
static void describe_command_line(struct bh_info *info)
{
    char line[MPI_MAX_INFO_VAL];
    FILE *file = fopen("/proc/thread-self/cmdline", "re");
    size_t length, arguments;

    if (file == NULL)
        return;
    length = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    line[length] = '\0';
    bh_info_set(info, "command", line);
    arguments = strlen(line) + 1;
    if (arguments >= length)
        return;
    for (size_t i = arguments; i + 1 < length; i++)
        if (line[i] == '\0')
            line[i] = ' ';
    bh_info_set(info, "argv", line + arguments);
}

static struct bh_info *describe_environment(void)
{
    struct bh_info *info = bh_info_create();
    char directory[MPI_MAX_INFO_VAL];
    struct utsname system;

    describe_command_line(info);
    if (bh_job.phase >= BH_JOB_RUNNING)
        bh_info_set_number(info, "maxprocs", bh_job.size);
    bh_info_set(info, "mpi_initial_errhandler", bh_errhandler_initial_anytime()->name);
    if (uname(&system) == 0) {
        bh_info_set(info, "host", system.nodename);
        bh_info_set(info, "arch", system.machine);
    }
    if (getcwd(directory, sizeof directory) != NULL)
        bh_info_set(info, "wdir", directory);
    return info;
}

static struct bh_info *describe_once(struct bh_info **place)
{
    struct bh_info *info;

    pthread_mutex_lock(&environment.mutex);
    if (*place == NULL)
        *place = describe_environment();
    info = *place;
    pthread_mutex_unlock(&environment.mutex);
    return info;
}

struct bh_info *bh_info_copy_of_environment(void)
{
    return bh_info_copy(describe_once(&environment.first));
}

int bh_info_check(MPI_Info handle, struct bh_info **info)
{
    if (handle == MPI_INFO_ENV)
        *info = describe_once(bh_job.phase >= BH_JOB_RUNNING ? &environment.after_init
                                                             : &environment.before_init);
    else
        *info = bh_handle_object(BH_OBJECT_INFO, handle);
    if (*info == NULL && handle != MPI_INFO_NULL)
        return bh_handle_reject(MPI_ERR_INFO, "info", false, "info object");
    return MPI_SUCCESS;
}

MPI_Info bh_info_to_handle(struct bh_info *info)
{
    return bh_handle_hand_out(&info->object);
}
